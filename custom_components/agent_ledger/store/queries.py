"""Reading the ledger. Each query costs what it returns, however long history grows."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field
import json
from typing import Any, NamedTuple

from sqlite_utils import Database as Connection

from ..model import codec
from ..model.records import STEP_BITS, Row, RunRecord, Step
from ..model.status import RunStatus

# Takes its values as one JSON list, however many they are.
AMONG = "IN (SELECT value FROM json_each(?))"
# By filter: the table whose index answers it, and that table's name for a run's ID.
_FILTERS = dict.fromkeys(("status", "key", "user_id", "speaker"), ("runs", "id")) | {
    "entity_id": ("touches", "run")
}
_NEXT = "best - (best IS tried)"


class OpenRun(NamedTuple):
    """All that is stored of an open run."""

    record: RunRecord
    updated: float
    cursor: dict[str, Any]
    slots: dict[str, dict[str, Any]]
    steps: list[Step]


@dataclass(slots=True)
class Stored:
    """What start-up needs."""

    runs: list[OpenRun] = field(default_factory=list)
    routines: dict[str, str] = field(default_factory=dict)
    notes: dict[str, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))
    last_id: int = 0


def load(db: Connection) -> Stored:
    """Read the open runs, and the state that outlives runs."""
    stored = Stored(routines=dict(db.execute("SELECT digest, source FROM routines")))
    for kind, name, value in db.execute("SELECT kind, name, value FROM notes"):
        stored.notes[kind][name] = codec.loads(value)
    # After a salvage, any table may name a run that the others have lost.
    (stored.last_id,) = db.execute(
        f"""SELECT coalesce(max(id), 0) FROM (
            SELECT max(id) AS id FROM runs
            UNION SELECT max(id) >> {STEP_BITS} FROM steps
            UNION SELECT max(run) FROM cursors UNION SELECT max(run) FROM slots
            UNION SELECT max(run) FROM touches
            UNION SELECT max(run) FROM checkpoints)"""
    ).fetchone()

    runs: dict[int, OpenRun] = {}
    for updated, cursor, *row in db.execute(
        "SELECT updated, cursor, runs.* FROM cursors CROSS JOIN runs ON id = run"
    ).fetchall():
        record = RunRecord.from_row(tuple(row))
        runs[record.id] = OpenRun(record, updated, codec.loads(cursor), {}, [])
    # A scope's first values share one row with an empty name, which sorts first.
    for run, scope, name, value in db.execute(
        "SELECT * FROM slots ORDER BY run, scope, name"
    ).fetchall():
        if run in runs:
            values = codec.loads(value)
            slots = runs[run].slots.setdefault(scope, {})
            slots.update({name[1:]: values} if name else values)
    open_ids = [id_ for run in runs.values() for id_ in run.cursor["open"]]
    for step in steps_by_id(db, open_ids):
        runs[step.run].steps.append(step)
    stored.runs = list(runs.values())
    return stored


def notes(db: Connection, kinds: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Read the notes of some kinds, by kind and name."""
    sql = "SELECT name, value FROM notes WHERE kind = ?"
    return {
        kind: {name: codec.loads(value) for name, value in db.execute(sql, [kind])}
        for kind in kinds
    }


def steps_by_id(db: Connection, ids: Iterable[int]) -> list[Step]:
    """Read particular steps."""
    rows = db.execute(f"SELECT * FROM steps WHERE id {AMONG}", [json.dumps([*ids])])
    return [Step.from_row(row) for row in rows.fetchall()]


def step_rows(db: Connection, ids: range) -> list[Row]:
    """Read a stretch of one run's steps."""
    return db.execute(
        "SELECT * FROM steps WHERE id >= ? AND id < ?", [ids.start, ids.stop]
    ).fetchall()


def find_run(db: Connection, run_id: str) -> RunRecord | None:
    """Read a run. Of one that was pruned, only the ID and the outcome are left."""
    if row := db.execute("SELECT * FROM runs WHERE run_id = ?", [run_id]).fetchone():
        return RunRecord.from_row(row)
    for taken in db.query("SELECT * FROM taken WHERE run_id = ?", [run_id]):
        status = RunStatus(taken.pop("status"))
        return RunRecord(id=0, name=run_id, status=status, outcome=status, **taken)
    return None


@dataclass(frozen=True, slots=True, kw_only=True)
class RunFilter:
    """Which runs to list. An unset field matches every run."""

    statuses: Collection[str] = ()
    key: str | None = None
    user_id: str | None = None
    speaker: str | None = None
    entity_id: str | None = None
    since: float | None = None
    # Only runs older than the one with this record ID.
    before: int | None = None
    limit: int = 50


def list_runs(db: Connection, which: RunFilter) -> list[RunRecord]:
    """Read runs, newest first."""
    found: list[Row] = []
    # One query for each status, so that each is answered in order from an index.
    statuses: set[str | None] = {*which.statuses}
    for status in statuses or {None}:
        values = asdict(which) | {"status": status}
        found += db.execute(_listing(values), values).fetchall()
    found.sort(reverse=True)
    return [RunRecord.from_row(row) for row in found[: which.limit]]


def _listing(values: dict[str, Any]) -> str:
    """Write a query that leaps from index to index, down the runs' IDs.

    Each filter names its newest run up to the one `tried`, and the oldest of those is
    tried next. So the rarest filter sets the cost, which SQLite could not know.
    """
    seeks = [
        f"(SELECT max({id_}) FROM {table} WHERE {name} = :{name} AND {id_} <= {_NEXT})"
        for name, (table, id_) in _FILTERS.items()
        if values[name] is not None
    ] or [f"(SELECT max(id) FROM runs WHERE id <= {_NEXT})"]
    oldest = "0"
    if values["since"] is not None:
        oldest = "SELECT id FROM runs WHERE created >= :since ORDER BY created LIMIT 1"
    return f"""WITH RECURSIVE leaps (tried, best) AS (
            SELECT NULL, coalesce(:before, 1 << {STEP_BITS}) - 1
            UNION ALL SELECT {_NEXT}, min({_NEXT}, {", ".join(seeks)})
            FROM leaps WHERE best >= ({oldest})
        )
        SELECT runs.* FROM leaps CROSS JOIN runs ON id = best
        WHERE best = tried AND (:since IS NULL OR created >= :since) LIMIT :limit"""
