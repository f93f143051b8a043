"""Passages and their terms.

A memory is either fully indexed or listed in `pending`, and the passages that it has
are its first ones. Indexing can therefore stop after any commit and go on later.
"""

from collections.abc import Iterable
import json

from sqlite_utils import Database as Connection

from ..store.queries import AMONG
from . import dates, schema
from .text import Analyser, digest

# Erasing in place costs time per term. From here on, rewriting the index is quicker.
_MANY_PASSAGES = 1000


def add(db: Connection, analyser: Analyser, memory: int, texts: Iterable[str]) -> None:
    """Append passages to a memory."""
    for text in texts:
        passage = db.execute(
            "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            [
                memory,
                digest(text),
                len(text),
                text.rstrip().endswith(("?", "\uff1f")),
                dates.tells_when(text),
                text,
            ],
        ).lastrowid
        db.execute(
            "INSERT OR REPLACE INTO terms (rowid, t) VALUES (?, ?)",
            [passage, " ".join(analyser.terms(text))],
        )


def finish(db: Connection, memory: int) -> None:
    """Mark a memory as indexed, and drop the vectors of text that it no longer has."""
    db.execute("DELETE FROM pending WHERE memory = ?", [memory])
    db.execute(
        "DELETE FROM vectors WHERE memory = :memory AND digest NOT IN"
        " (SELECT digest FROM passages WHERE memory = :memory)",
        {"memory": memory},
    )


def remove(db: Connection, memories: list[int]) -> None:
    """Erase the passages and terms of memories. Their vectors stay, for reuse."""
    ids = [json.dumps(memories)]
    theirs = f"FROM passages WHERE memory {AMONG}"
    (count,) = db.execute(f"SELECT count(*) {theirs}", ids).fetchone()
    if not count:
        return
    entries = f"FROM terms WHERE rowid IN (SELECT id {theirs})"
    erased: set[str] = set()
    if many := count >= _MANY_PASSAGES:
        schema.erase_in_place(db, False)
    else:
        erased.update(*(t.split() for (t,) in db.execute(f"SELECT t {entries}", ids)))
    db.execute(f"DELETE {entries}", ids)
    db.execute(f"DELETE {theirs}", ids)
    if many or _left_a_trace(db, erased):
        db.execute("INSERT INTO terms (terms) VALUES ('rebuild')")
        schema.erase_in_place(db, True)


def _left_a_trace(db: Connection, erased: set[str]) -> bool:
    """Whether a page of the index is still labelled with an erased word's beginning."""
    starts = {
        term[:end]
        for term in map(str.encode, erased)
        for end in range(3, len(term) + 1)
    }
    labels = {term[1:] for (term,) in db.execute("SELECT term FROM terms_idx")}
    return any(
        not db.execute(
            "SELECT 1 FROM occurrences WHERE term >= CAST(? AS TEXT)"
            " AND term <= CAST(? AS TEXT) LIMIT 1",
            [label, label + b"\xff"],
        ).fetchall()
        for label in labels & starts
    )


def redo(db: Connection, memories: list[int]) -> None:
    """Queue memories to be indexed from their first passage."""
    remove(db, memories)
    db.conn.executemany("INSERT OR IGNORE INTO pending VALUES (?)", zip(memories))


def redo_all(db: Connection, analyser: Analyser) -> None:
    """Queue every memory to be indexed afresh."""
    schema.create_derived(db)
    schema.reset_terms(db)
    db.execute("DELETE FROM passages")
    db.execute("INSERT OR IGNORE INTO pending SELECT id FROM memories")
    schema.set_setting(db, "recipe", analyser.recipe)


def is_current(db: Connection, analyser: Analyser) -> bool:
    """Whether the index is all there, and was made the way that it would be now."""
    needed = {"files", "settings", "pending", "passages", "vectors", "occurrences"}
    needed |= {"terms", "terms_data", "terms_idx", "terms_content", "terms_config"}
    return (
        needed <= set(db.table_names())
        and schema.setting(db, "recipe") == analyser.recipe
    )
