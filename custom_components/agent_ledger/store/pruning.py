"""Deleting old runs, in pieces small enough that no run waits long for the disk."""

from collections.abc import Collection
import json

from sqlite_utils import Database as Connection

from ..model.records import step_ids

_RUNS_AT_ONCE = 100
_STEPS_AT_ONCE = 2000


def prune_some(db: Connection, before: float, keep: Collection[int]) -> bool:
    """Delete some runs that ended before a time. Return whether more may be left."""
    old = db.execute(
        """SELECT id FROM runs WHERE created < :before AND ended < :before
        AND id NOT IN (SELECT run FROM cursors)
        AND id NOT IN (SELECT value FROM json_each(:keep)) ORDER BY created LIMIT :n""",
        {"before": before, "keep": json.dumps([*keep]), "n": _RUNS_AT_ONCE},
    ).fetchall()
    allowance = _STEPS_AT_ONCE
    for (run,) in old:
        ids = step_ids(run)
        allowance -= db.execute(
            """DELETE FROM steps WHERE id IN
            (SELECT id FROM steps WHERE id >= ? AND id < ? LIMIT ?)""",
            [ids.start, ids.stop, allowance],
        ).rowcount
        if not allowance:
            break
        db.execute(
            """INSERT OR IGNORE INTO taken
            SELECT run_id, user_id, status, created, ended, fingerprint
            FROM runs WHERE id = ? AND chosen""",
            [run],
        )
        db.execute("DELETE FROM touches WHERE run = ?", [run])
        db.execute("DELETE FROM checkpoints WHERE run = ?", [run])
        db.execute("DELETE FROM runs WHERE id = ?", [run])
    return bool(old)


def drop_routines(db: Connection, digests: Collection[str]) -> None:
    """Delete snapshots that no open run uses."""
    db.conn.executemany("DELETE FROM routines WHERE digest = ?", [[d] for d in digests])
