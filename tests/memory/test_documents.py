import unicodedata

from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject
import pytest

from custom_components.agent_ledger.model.errors import Refused

TEXT = "# Chaudière\n\nPurger le radiateur."


def pdf(path, text="", password=None):
    writer = PdfWriter()
    page = writer.add_blank_page(200, 200)
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(k): NameObject(v) for k, v in font.items()})
    fonts = DictionaryObject({NameObject("/F"): font})
    page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
    stream = DecodedStreamObject()
    stream.set_data(f"BT /F 12 Tf ({text}) Tj ET".encode())
    page.replace_contents(stream)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(path)


async def test_files_read_the_same_however_they_were_saved(memory, folder):
    saved = [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        unicodedata.normalize("NFD", TEXT).encode(),
    ]
    for n, data in enumerate(saved):
        (folder / f"é {n}.MD").write_bytes(data)
    await memory.catch_up()
    assert [item.text for item in await memory.recall(None, "chaudiere")] == [TEXT] * 4


async def test_bad_files_are_named_and_the_rest_go_on(memory, folder):
    pdf(folder / "good.PDF", "Descale monthly", password="")
    pdf(folder / "locked.pdf", "Descale secretly", password="x")
    pdf(folder / "scan.pdf")
    (folder / "broken.pdf").write_text("no")
    (folder / "latin.txt").write_bytes(TEXT.encode("cp1252"))
    (folder.parent / "secret.txt").write_text("Descale")
    (folder / "link.txt").symlink_to(folder.parent / "secret.txt")
    report = await memory.check()
    assert {s.path.rpartition("/")[2]: s.reason for s in report.skipped} == {
        "locked.pdf": "document_encrypted",
        "scan.pdf": "document_empty",
        "broken.pdf": "document_unreadable",
        "latin.txt": "document_undecodable",
        "link.txt": "path_not_allowed",
    }
    assert [i.text for i in await memory.recall(None, "descale")] == ["Descale monthly"]
    with pytest.raises(Refused):
        await memory.add_document(None, "docs/../secret.txt")


async def test_a_folder_is_followed_but_its_absence_deletes_nothing(memory, folder):
    async def found():
        await memory.catch_up()
        return [item.text for item in await memory.recall(None, "jam")]

    (folder / "a.txt").write_text("plum jam")
    assert await found() == ["plum jam"]
    (folder / "a.txt").write_text("apricot jam")
    assert await found() == ["apricot jam"]
    away = folder.rename(folder.with_name("away"))
    assert await found() == ["apricot jam"]
    away.rename(folder)
    (folder / "a.txt").unlink()
    assert await found() == []


async def test_a_forgotten_document_stays_so_until_its_text_changes(memory, folder):
    async def found_after(data):
        (folder / "a.txt").write_bytes(data)
        await memory.check()
        return await memory.recall(None, "jam")

    (item,) = await found_after(b"plum jam")
    await memory.forget(None, memory_id=item.memory_id)
    # As a restore, a sync client or an editor would leave it.
    for data in (b"plum jam", b"", b"plum jam\r\n"):
        assert await found_after(data) == []
    assert await found_after(b"fig jam")
    assert await found_after(b"plum jam")


async def test_a_personal_documents_name_is_forgotten_with_it(reopen, folder, file):
    memory = await reopen(document_folders=[])
    (folder / "divorce.txt").write_text("jam")
    stored = await memory.add_document("ann", "docs/divorce.txt")
    await memory.forget("ann", memory_id=stored)
    assert b"divorce" not in file.read_bytes()


async def test_a_file_that_is_given_a_password_is_no_longer_recalled(memory, folder):
    for password, count in ((None, 1), ("x", 0)):
        pdf(folder / "a.pdf", "Salary", password=password)
        await memory.catch_up()
        assert len(await memory.recall(None, "salary")) == count


@pytest.mark.parametrize("name", ["#recycle", "$RECYCLE.BIN", "@Recycle", ".Trash"])
async def test_a_file_in_the_recycle_bin_is_forgotten(memory, folder, name):
    (folder / "a.txt").write_text("jam")
    await memory.catch_up()
    (folder / name).mkdir()
    (folder / "a.txt").rename(folder / name / "a.txt")
    await memory.catch_up()
    assert await memory.recall(None, "jam") == []


async def test_a_link_to_a_folder_outside_is_not_followed(memory, folder):
    (outside := folder.with_name("outside")).mkdir()
    (outside / "a.txt").write_text("jam")
    (folder / "link").symlink_to(outside)
    with pytest.raises(Refused):
        await memory.add_document(None, "docs/link/a.txt")
    await memory.catch_up()
    assert await memory.recall(None, "jam") == []
