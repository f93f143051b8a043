"""Reading history for a search, in pieces so small that no commit waits long.

No query here is given the words that are searched for. What it reads, and how long that
takes, therefore says nothing of the secrets in a run's data.
"""

import json
from typing import NamedTuple

from sqlite_utils import Database as Connection

from ..model.records import STEP_BITS, RunRecord
from .queries import AMONG

RUNS_AT_ONCE = 250
STEPS_AT_ONCE = 2500


class Entry(NamedTuple):
    """What a search looks at in one run."""

    id: int
    status: str
    name: str
    detail: str | None
    secrets: list[str]
    # Run ID, key, script and origin.
    labels: list[str | None]
    entities: list[str]


def entries(
    db: Connection, before: int | None, user_id: str | None, status: str | None
) -> list[Entry]:
    """Read the next runs, newest first. Some may have another status than `status`."""
    # Only what one index can answer, so that no query passes over rows.
    tests = {"id < ?": before} | (
        {"user_id = ?": user_id} if user_id else {"status = ?": status}
    )
    tests = {sql: value for sql, value in tests.items() if value is not None}
    # One row in all: each further one would queue for the interpreter lock.
    (text,) = db.execute(
        f"""SELECT json_group_array(json_array(
            id, status, name, run_id, key,
            json_extract(info, '$.detail', '$.secrets', '$.script', '$.origin'),
            json((SELECT json_group_array(entity_id) FROM touches WHERE run = found.id))
        )) FROM (
            SELECT * FROM runs WHERE {" AND ".join(tests) or "true"}
            ORDER BY id DESC LIMIT {RUNS_AT_ONCE}
        ) AS found""",
        [*tests.values()],
    ).fetchone()
    found = [
        Entry(id_, state, name, info[0], info[1] or [], [run_id, key, *info[2:]], used)
        for id_, state, name, run_id, key, info, used in json.loads(text)
    ]
    return sorted(found, key=lambda entry: -entry.id)


def actions(
    db: Connection, runs: list[int], after: int
) -> tuple[dict[int, str], int | None]:
    """Read the actions of these runs' steps, from the step after `after` onward.

    Return them by run, and the step to go on after if there may be more.
    """
    (text,) = db.execute(
        f"""SELECT json_group_array(json_array(run, names, steps, last)) FROM (
            SELECT run, group_concat(DISTINCT action) AS names,
                count(*) AS steps, max(id) AS last
            FROM (
                SELECT value AS run, steps.id, action
                FROM json_each(:runs) CROSS JOIN steps
                ON steps.id >= max(value << {STEP_BITS}, :after + 1)
                AND steps.id < (value + 1) << {STEP_BITS}
                LIMIT {STEPS_AT_ONCE}
            ) GROUP BY run
        )""",
        {"runs": json.dumps(sorted(runs)), "after": after},
    ).fetchone()
    rows = json.loads(text)
    more = sum(row[2] for row in rows) == STEPS_AT_ONCE
    return {row[0]: row[1] for row in rows}, max(r[3] for r in rows) if more else None


def records(db: Connection, ids: list[int]) -> list[RunRecord]:
    """Read particular runs, newest first."""
    sql = f"SELECT * FROM runs WHERE id {AMONG} ORDER BY id DESC"
    rows = db.execute(sql, [json.dumps(ids)])
    return [RunRecord.from_row(row) for row in rows.fetchall()]
