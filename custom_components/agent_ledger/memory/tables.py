"""Reading and writing memories. Whatever a caller can reach is limited by `owners`."""

from collections.abc import Sequence
import json
import time
from typing import Any

from homeassistant.util import dt as dt_util
from homeassistant.util.ulid import ulid_now
from sqlite_utils import Database as Connection

from ..store.queries import AMONG
from . import index
from .records import HOUSEHOLD, MAX_TEXT, Draft, Item, Kind, Page, Scope
from .text import Analyser, digest, passages

_COLUMNS = "memory_id, kind, path, owner, at, key, speaker, thread, expires"
_VISIBLE = f"owner {AMONG} AND (expires IS NULL OR expires > ?)"
# All of a fact or a turn, and the opening of a document.
_SHOWN = "iif(kind = 'document', substr(text, 1, 300), text)"


def _visible(owners: Sequence[str]) -> list[Any]:
    return [json.dumps(owners), time.time()]


def _item(row: Sequence[Any], score: float | None = None) -> Item:
    text, memory_id, kind, path, owner, at, key, speaker, thread, expires = row
    return Item(
        memory_id=memory_id,
        text=text.strip(),
        kind=Kind(kind),
        source=path or kind,
        scope=Scope.HOUSEHOLD if owner == HOUSEHOLD else Scope.PERSONAL,
        at=dt_util.utc_from_timestamp(at),
        key=key,
        speaker=speaker,
        thread=thread,
        expires=None if expires is None else dt_util.utc_from_timestamp(expires),
        score=score,
    )


def put(db: Connection, analyser: Analyser, draft: Draft) -> str:
    """Store a memory, in place of its owner's one with the same key or path."""
    values = draft._asdict() | {
        "memory_id": ulid_now(),
        "stored": time.time(),
        "digest": digest(draft.text),
    }
    memory, memory_id = db.execute(
        f"INSERT INTO memories ({', '.join(values)})"
        f" VALUES ({', '.join(f':{name}' for name in values)})"
        " ON CONFLICT DO UPDATE SET text = :text, digest = :digest, at = :at,"
        " stored = :stored, expires = :expires, speaker = :speaker, thread = :thread"
        " RETURNING id, memory_id",
        values,
    ).fetchall()[0]
    _index(db, analyser, memory, draft.text)
    return str(memory_id)


def rewrite(db: Connection, analyser: Analyser, memory: int, text: str) -> None:
    """Change a memory's text. A corrected fact is dated now; a turn keeps its place."""
    db.execute(
        "UPDATE memories SET text = ?, digest = ?, at = iif(kind = 'fact', ?, at)"
        " WHERE id = ?",
        [text, digest(text), time.time(), memory],
    )
    _index(db, analyser, memory, text)


def _index(db: Connection, analyser: Analyser, memory: int, text: str) -> None:
    index.redo(db, [memory])
    # Anything but a long document can be recalled as soon as it is acknowledged.
    if len(text) <= MAX_TEXT:
        index.add(db, analyser, memory, passages(text))
        index.finish(db, memory)


def find(db: Connection, owners: Sequence[str], **equal: str | None) -> list[int]:
    """Return the memories whose columns have the values that are given."""
    given = {name: value for name, value in equal.items() if value is not None}
    rows = db.execute(
        f"SELECT id FROM memories WHERE owner {AMONG}"
        + "".join(f" AND {name} = ?" for name in given),
        [json.dumps(owners), *given.values()],
    )
    return [memory for (memory,) in rows]


def erase(db: Connection, memories: list[int]) -> int:
    """Erase memories, with all that was derived from them."""
    ids = [json.dumps(memories)]
    index.remove(db, memories)
    db.execute(f"DELETE FROM vectors WHERE memory {AMONG}", ids)
    db.execute(f"DELETE FROM pending WHERE memory {AMONG}", ids)
    db.execute(f"DELETE FROM memories WHERE id {AMONG}", ids)
    return len(memories)


def outdated(db: Connection, keep_seconds: float) -> list[int]:
    """Return expired memories, and turns that were stored too long ago."""
    now = time.time()
    rows = db.execute(
        "SELECT id FROM memories WHERE expires <= ?"
        " UNION ALL SELECT id FROM memories WHERE kind = 'turn' AND stored < ?",
        [now, now - keep_seconds],
    )
    return [memory for (memory,) in rows]


def recalled(
    db: Connection, owners: Sequence[str], scores: dict[int, float]
) -> list[Item]:
    """Return passages, in the order of `scores`. A fact or a turn comes once, whole."""
    rows = db.execute(
        f"SELECT p.id, iif(kind = 'document', p.text, m.text), {_COLUMNS}"
        # CROSS makes SQLite start from the few passages, not the owner's many rows.
        " FROM passages p CROSS JOIN memories m ON m.id = p.memory"
        f" WHERE p.id {AMONG} AND {_VISIBLE}",
        [json.dumps(list(scores)), *_visible(owners)],
    )
    found = {passage: row for passage, *row in rows}
    items: dict[tuple[str, str], Item] = {}
    for passage, score in scores.items():
        if row := found.get(passage):
            items.setdefault((row[0], row[1]), _item(row, round(score, 4)))
    return list(items.values())


def newest(
    db: Connection, owners: Sequence[str], kind: Kind | None, limit: int, offset: int
) -> list[Item]:
    """Return memories, newest first."""
    order = "ORDER BY at DESC, id DESC"
    rows = db.execute(
        f"SELECT {_SHOWN}, {_COLUMNS} FROM memories WHERE id IN (SELECT id FROM"
        f" memories WHERE {_VISIBLE} AND kind = ifnull(?, kind) {order}"
        f" LIMIT ? OFFSET ?) {order}",
        [*_visible(owners), kind, limit, offset],
    )
    return [_item(row) for row in rows]


def page(
    db: Connection, owners: Sequence[str], kind: Kind | None, limit: int, offset: int
) -> Page:
    """Return one page of memories."""
    (total,) = db.execute(
        f"SELECT count(*) FROM memories WHERE {_VISIBLE} AND kind = ifnull(?, kind)",
        [*_visible(owners), kind],
    ).fetchone()
    return Page(newest(db, owners, kind, limit, offset), total)
