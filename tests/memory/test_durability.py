import asyncio
from contextlib import closing
import random
import sqlite3
import sys

from homeassistant.helpers import issue_registry as ir
import pytest

from custom_components.agent_ledger.memory import tables
from custom_components.agent_ledger.memory.records import Draft, Kind
from custom_components.agent_ledger.model.errors import StorageError


def sql(file, script):
    with closing(sqlite3.connect(file)) as db:
        db.executescript(script)


def on_disk(file):
    return b"".join(p.read_bytes() for p in sorted(file.parent.glob("memory.db*")))


async def fill(memory, count=30):
    for n in range(count):
        await memory.remember(None, f"shelf{n} holds jam " + "and more " * 40)


@pytest.mark.parametrize("repeats", [1, 100_000])
async def test_forgotten_text_is_in_no_file(memory, file, folder, repeats):
    await fill(memory)
    (folder / "a.txt").write_text("zyxwombat lives here. " * repeats)
    fact = await memory.remember(None, "The zyxwombat code")
    document = await memory.add_document(None, "docs/a.txt")
    await fill(memory)
    assert b"zyxwombat" in on_disk(file)
    await memory.forget(None, memory_id=document)
    await memory.forget(None, memory_id=fact)
    assert b"wombat" not in on_disk(file)
    assert b"tabmow" not in on_disk(file)
    await memory.catch_up()
    assert await memory.recall(None, "zyxwombat") == []


async def test_a_forgotten_code_does_not_stay_as_the_label_of_a_page(memory, file):
    codes = " ".join(f"zq{n}" for n in range(10_000, 14_000))
    await memory.remember(None, codes)
    await memory.remember(None, codes.replace("zq", "zr"))
    with closing(sqlite3.connect(file)) as db:
        labels = db.execute("SELECT CAST(term AS TEXT) FROM terms_idx").fetchall()
    code = next(term[1:] for (term,) in labels if len(term) == 8 and "zq" in term)
    oldest = (await memory.browse(None)).items[-1]
    await memory.edit(None, oldest.memory_id, codes.replace(code, ""))
    assert code.encode() not in on_disk(file)


async def test_a_backup_sees_a_still_file_and_only_defers_erasing(memory, file):
    fact = await memory.remember(None, "zyxwombat")
    await memory.freeze()
    before = file.read_bytes()
    await memory.forget(None, memory_id=fact)
    assert file.read_bytes() == before
    await memory.thaw()
    assert b"wombat" not in on_disk(file)


async def test_an_idle_memory_writes_nothing(reopen, model, file, folder):
    memory = await reopen(embeddings_url=model.url)
    (folder / "a.md").write_text("jam")
    (folder / "bad.txt").write_bytes(b"\xe9t\xe9")
    await memory.catch_up()
    await memory.recall(None, "jam")
    logged = [file.read_bytes(), file.with_suffix(".db-wal").read_bytes()]
    await memory.catch_up()
    await memory.recall(None, "jam")
    assert [file.read_bytes(), file.with_suffix(".db-wal").read_bytes()] == logged


@pytest.mark.parametrize("running", [True, False])
@pytest.mark.parametrize(
    "damage",
    [
        "DROP TABLE terms",
        "DROP TABLE terms_data",
        "DROP TABLE terms_config",
        "DROP TABLE passages",
        "DELETE FROM terms",
        "DELETE FROM passages WHERE id = 8",
        "UPDATE terms SET t = 'other'",
        "UPDATE terms_data SET block = x'ffffffff' WHERE id > 10",
        "UPDATE memories SET text = 'flipped' WHERE id = 8",
    ],
)
async def test_a_damaged_index_is_rebuilt(memory, reopen, file, damage, running):
    await fill(memory)
    if not running:
        memory = await reopen()
    sql(file, damage)
    report = await memory.check()
    assert report.ok
    assert report.rebuilt
    assert report.queries_passed > 0
    assert (await memory.recall(None, "shelf7"))[0].text.startswith("shelf7 ")
    assert (await memory.check()).rebuilt == []


@pytest.mark.parametrize("running", [True, False])
async def test_recall_mends_the_index_it_finds_broken(memory, reopen, file, running):
    await fill(memory)
    if not running:
        memory = await reopen()
    sql(file, "DROP TABLE terms")
    assert len(await memory.recall(None, "shelf7")) == 1


async def test_a_damaged_file_is_salvaged_and_the_loss_counted(
    hass, memory, reopen, file
):
    await fill(memory, 100)
    memory = await reopen()
    data = bytearray(file.read_bytes())
    pages = [p for p in range(0, len(data), 4096) if b"shelf50 h" in data[p : p + 4096]]
    for start in pages:
        data[start : start + 4096] = b"\xff" * 4096
    file.write_bytes(data)
    report = await memory.check()
    assert 0 < report.lost == 100 - (await memory.browse(None)).total
    assert (file.parent / report.damaged_file).exists()
    assert await memory.recall(None, "shelf99")
    await memory.catch_up()
    assert ir.async_get(hass).async_get_issue("agent_ledger", "memory_salvaged")
    (file.parent / report.damaged_file).unlink()
    await memory.catch_up()
    assert not ir.async_get(hass).issues


async def test_a_newer_file_is_refused_untouched(hass, memory, reopen, file):
    await fill(memory, 1)
    memory = await reopen()
    columns = "migration_set, name, applied_at"
    sql(file, f"INSERT INTO _sqlite_migrations ({columns}) VALUES ('memory','x','')")
    before = file.read_bytes()
    await memory.freeze()
    await memory.thaw()
    with pytest.raises(StorageError):
        await memory.remember(None, "jam")
    assert file.read_bytes() == before
    assert ir.async_get(hass).async_get_issue("agent_ledger", "memory_unavailable")


DYING = """
import asyncio, sys
from benchmarks.memory.hub import opened
async def main():
    async with opened(*sys.argv[1:], document_folders=["docs"]) as memory:
        await memory.remember("ann", "acknowledged")
        await memory.catch_up()
asyncio.run(main())
"""


async def test_indexing_resumes_after_sigkill(hass, reopen, model, folder):
    for n in range(1000):
        (folder / f"{n}.txt").write_text(f"manual{n}")
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-c", DYING, model.url, hass.config.config_dir
    )
    seen = []

    def kill():
        if len(model.texts) > 400 and not seen:
            seen.extend(model.texts)
            child.kill()

    model.on_request = kill
    assert await child.wait() == -9
    model.texts.clear()
    memory = await reopen(embeddings_url=model.url)
    assert (await memory.check()).ok
    assert sorted(seen + model.texts) == sorted(
        ["acknowledged", *(f"manual{n}" for n in range(1000))]
    )
    assert (await memory.browse("ann")).total == 1001
    assert (await memory.recall("ann", "acknowledged"))[0].text == "acknowledged"


async def test_no_copy_of_a_forgotten_row_stays_in_a_rearranged_page(memory, file):
    dice, held = random.Random(1), {}

    def store(db, word):
        text = f"{word} " + "and more " * dice.randrange(dice.choice([3, 20, 80]))
        draft = Draft(Kind.FACT, "ann", text, 0, key=word)
        return tables.put(db, memory._vault.analyser, draft)

    def churn(db):
        for _ in range(1500):
            word = "".join(dice.choices("bcdfghjklmnpqrtvwxz", k=12))
            held[word] = store(db, word)
            if len(held) > 300:
                del held[gone := dice.choice(list(held))]
                tables.erase(db, tables.find(db, ["ann"], key=gone))
                erased.append(gone)

    erased = []
    await memory._vault.write(churn)
    await memory.forget("ann", key=held.popitem()[0])
    data = on_disk(file)
    assert [word for word in erased if word[3:].encode() in data] == []
    report = await memory.check()
    assert (report.ok, report.rebuilt, report.checked) == (True, [], len(held))


async def test_erasing_is_finished_once_another_reader_has_gone(memory, file):
    fact = await memory.remember(None, "zyxwombat")
    await memory._vault.read(lambda db: db.execute("PRAGMA busy_timeout=0").fetchall())
    with closing(sqlite3.connect(file)) as viewer:
        viewer.execute("BEGIN")
        viewer.execute("SELECT * FROM memories").fetchall()
        await memory.forget(None, memory_id=fact)
    await memory.catch_up()
    assert b"wombat" not in on_disk(file)


async def test_damaged_text_is_quoted_in_no_error(hass, memory, file):
    await memory.remember("ann", "zyxwombat jam")
    sql(file, "UPDATE memories SET text = CAST(text || x'ff' AS TEXT)")
    assert (await memory.browse("ann")).total == 1
    assert not ir.async_get(hass).issues
    assert (await memory.check()).rebuilt == ["source"]
    assert (await memory.recall("ann", "jam"))[0].text == "zyxwombat jam"


async def test_a_full_disk_is_reported_and_clears_by_itself(hass, memory):
    async def allow(pages):
        query = f"PRAGMA max_page_count={pages}"
        await memory._vault.read(lambda db: db.execute(query).fetchall())

    await memory.remember(None, "jam")
    await allow(1)
    with pytest.raises(StorageError):
        await memory.remember(None, "plum " * 10_000)
    assert [item.text for item in await memory.recall(None, "plum jam")] == ["jam"]
    assert (await memory.diagnostics())["state"] == "failed"
    await allow(100_000)
    await memory.catch_up()
    assert memory.health.state == "ready"
    assert not ir.async_get(hass).issues
