"""Comparing what is derived with its source, and queueing only what differs."""

from functools import partial
import sqlite3

from sqlite_utils import Database as Connection

from . import index
from .records import Report
from .text import digest, passages
from .vault import IndexBroken, Vault

_BATCH = 200
_QUERIES = 20


async def inspect(vault: Vault, report: Report) -> None:
    """Find what is broken, and leave it for the indexer to make again."""
    await vault.read(_check_pages)
    try:
        sound = await vault.write(partial(_index_is_sound, vault))
    except IndexBroken:
        sound = False
    if not sound:
        await start_over(vault)
    await vault.write(partial(_drop_strays, vault))
    after: int | None = 0
    while after is not None:
        after = await vault.write(partial(_compare, vault, report, after))


async def start_over(vault: Vault) -> None:
    """Have the whole text index made again. Vectors are kept."""
    await vault.write(vault.reindex)
    vault.rebuilt.add("text_index")


def _check_pages(db: Connection) -> None:
    for table in {"memories", "files", "passages", "vectors"} & set(db.table_names()):
        if db.execute(f"PRAGMA integrity_check({table})").fetchall() != [("ok",)]:
            # Reported as SQLite would, which has the file moved aside and salvaged.
            damage = sqlite3.DatabaseError(f"table {table} is damaged")
            damage.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
            raise damage


def _index_is_sound(vault: Vault, db: Connection) -> bool:
    if not index.is_current(db, vault.analyser):
        return False
    db.execute("INSERT INTO terms (terms) VALUES ('integrity-check')")
    return True


def _drop_strays(vault: Vault, db: Connection) -> None:
    """Remove what was derived from a memory that is gone."""
    stray = "memory NOT IN (SELECT id FROM memories)"
    db.execute(f"DELETE FROM passages WHERE {stray}")
    db.execute(f"DELETE FROM pending WHERE {stray}")
    db.execute("DELETE FROM terms WHERE rowid NOT IN (SELECT id FROM passages)")
    if db.execute(
        f"DELETE FROM vectors WHERE {stray} OR length(vector) IS NOT"
        " (SELECT length(value) FROM settings WHERE name = 'landmark')"
    ).rowcount:
        vault.rebuilt.add("vectors")
    # Files are read again if their text was lost, or if the trouble may have passed.
    db.execute(
        "UPDATE files SET signature = ''"
        " WHERE forgotten IS NULL AND NOT EXISTS (SELECT 1 FROM memories m"
        " WHERE m.owner = files.owner AND m.path = files.path)"
    )
    db.execute("UPDATE files SET signature = '' WHERE problem = 'document_unreadable'")
    vault.drop_catalogue()


def _compare(vault: Vault, report: Report, after: int, db: Connection) -> int | None:
    """Check the next memories. Return the last one's number, or None at the end."""
    last = None
    for memory, memory_id, stored, waiting in db.execute(
        "SELECT id, memory_id, digest, id IN pending FROM memories WHERE id > ?"
        f" ORDER BY id LIMIT {_BATCH}",
        [after],
    ).fetchall():
        last = memory
        report.checked += 1
        # As bytes, because damaged text may not decode.
        (source,) = db.execute(
            "SELECT CAST(text AS BLOB) FROM memories WHERE id = ?", [memory]
        ).fetchone()
        rows = db.execute(
            "SELECT CAST(text AS BLOB), EXISTS (SELECT 1 FROM terms WHERE rowid = p.id)"
            " FROM passages p WHERE memory = ? ORDER BY id",
            [memory],
        ).fetchall()
        text = source.decode(errors="replace")
        pieces = [piece.decode(errors="replace") for piece, _ in rows]
        if digest(text) != stored:
            if digest(copy := "".join(pieces)) == stored:
                text = copy
                vault.rebuilt.add("source")
            else:
                report.altered.append(memory_id)
            db.execute("UPDATE memories SET text = ? WHERE id = ?", [text, memory])
        if not waiting and (
            pieces != list(passages(text)) or not all(held for _, held in rows)
        ):
            index.redo(db, [memory])
            vault.rebuilt.add("passages")
    return last


def try_queries(vault: Vault, db: Connection) -> tuple[int, int]:
    """Search for the words of passages from all over. Return (tried, found)."""
    catalogue = vault.catalogue(db)
    tried = found = 0
    for row in range(1, len(catalogue.id), len(catalogue.id) // _QUERIES + 1):
        query = "SELECT text FROM passages WHERE id = ?"
        for (text,) in db.execute(query, [int(catalogue.id[row])]).fetchall():
            if concepts := vault.analyser.concepts(text)[:5]:
                tried += 1
                found += all(row in catalogue.holding(c.term) for c in concepts)
    return tried, found
