"""The rows of one commit. A later row for the same thing replaces an earlier one."""

from collections.abc import Collection
from dataclasses import dataclass, field, fields
from functools import lru_cache
from itertools import batched, chain
from typing import Any

from sqlite_utils import Database as Connection

from ..model.records import STEP_BITS, Row

# One statement carries many rows. With a statement per row, the database thread would
# queue for the interpreter lock behind a busy event loop once for each.
_ROWS_PER_STATEMENT = 250


@dataclass(slots=True)
class Batch:
    """Changes that reach the disk together or not at all."""

    routines: dict[str, Row] = field(default_factory=dict)
    runs: dict[int, Row] = field(default_factory=dict)
    cursors: dict[int, Row] = field(default_factory=dict)
    steps: dict[int, Row] = field(default_factory=dict)
    touches: set[tuple[str, int]] = field(default_factory=set)
    # None deletes the slot, or the note.
    slots: dict[tuple[int, str, str], str | None] = field(default_factory=dict)
    notes: dict[tuple[str, str], str | None] = field(default_factory=dict)
    left_scopes: set[tuple[int, str]] = field(default_factory=set)
    closed: set[int] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.steps) or any(getattr(self, part) for part in _PARTS)

    def absorb(self, later: Batch) -> None:
        """Add the changes that were made since."""
        for part in _PARTS:
            getattr(self, part).update(getattr(later, part))

    def forget(self, run: int) -> None:
        """Drop every trace of a run that was never written."""
        self.runs.pop(run, None)
        self.cursors.pop(run, None)
        self.steps = {k: v for k, v in self.steps.items() if k >> STEP_BITS != run}
        self.slots = {k: v for k, v in self.slots.items() if k[0] != run}
        self.touches = {touch for touch in self.touches if touch[1] != run}

    def write(self, db: Connection) -> None:
        """Apply the changes, inside the caller's transaction."""
        _put(db, "IGNORE INTO routines", self.routines.values())
        _put(db, "REPLACE INTO runs", self.runs.values())
        _put(db, "REPLACE INTO cursors", self.cursors.values())
        _put(db, "REPLACE INTO steps", self.steps.values())
        _put(db, "IGNORE INTO touches", self.touches)
        if self.slots:
            slots = {k: v for k, v in self.slots.items() if k[0] not in self.closed}
            _set(db, "slots", "run, scope, name", slots)
        if self.notes:
            _set(db, "notes", "kind, name", self.notes)
        if self.left_scopes:
            db.conn.executemany(
                "DELETE FROM slots WHERE run = ? AND scope = ?", self.left_scopes
            )
        if self.closed:
            runs = ",".join(map(str, self.closed))
            db.conn.execute(f"DELETE FROM cursors WHERE run IN ({runs})")
            db.conn.execute(f"DELETE FROM slots WHERE run IN ({runs})")


_PARTS = [part.name for part in fields(Batch)]


def _set(db: Connection, table: str, key: str, values: dict[Any, str | None]) -> None:
    rows = [(*k, value) for k, value in values.items() if value is not None]
    _put(db, f"INTO {table}", rows, "ON CONFLICT DO UPDATE SET value = excluded.value")
    if gone := [k for k, value in values.items() if value is None]:
        marks = ",".join("?" * len(gone[0]))
        db.conn.executemany(f"DELETE FROM {table} WHERE ({key}) = ({marks})", gone)


@lru_cache(maxsize=256)
def _insert(into: str, upsert: str, columns: int, rows: int) -> str:
    marks = ",".join([f"({','.join('?' * columns)})"] * rows)
    return f"INSERT {'' if upsert else 'OR '}{into} VALUES {marks} {upsert}"


def _put(db: Connection, into: str, rows: Collection[Row], upsert: str = "") -> None:
    for chunk in batched(rows, _ROWS_PER_STATEMENT, strict=False) if rows else ():
        sql = _insert(into, upsert, len(chunk[0]), len(chunk))
        db.conn.execute(sql, [*chain.from_iterable(chunk)])
