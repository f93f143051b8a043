"""What outside programs look up: their steps by name, and their checkpoints."""

from typing import Any, NamedTuple

from sqlite_utils import Database as Connection

from ..model import codec
from ..model.records import Step, step_ids

CHECKPOINTS_KEPT = 100


class Checkpoint(NamedTuple):
    """A checkpoint without its state."""

    id: int
    saved: float
    # Each file's SHA-256, by path.
    files: dict[str, str]


def last_try(db: Connection, run: int, step_id: str) -> Step | None:
    """Read the latest try at one of a program's steps."""
    ids = step_ids(run)
    row = db.execute(
        """SELECT * FROM steps INDEXED BY steps_of_programs
        WHERE action = 'program' AND step_id = ? AND id >= ? AND id < ?
        ORDER BY id DESC LIMIT 1""",
        [step_id, ids.start, ids.stop],
    ).fetchone()
    return Step.from_row(row) if row else None


def add_checkpoint(
    db: Connection, run: int, saved: float, files: dict[str, str], state: str
) -> int:
    """Store a checkpoint, drop the oldest beyond the limit, and return its ID."""
    (added,) = db.execute(
        "INSERT INTO checkpoints VALUES (NULL, ?, ?, ?, ?) RETURNING id",
        [run, saved, codec.dumps(files), state],
    ).fetchall()
    db.execute(
        """DELETE FROM checkpoints WHERE id IN (SELECT id FROM checkpoints
        WHERE run = ? ORDER BY id DESC LIMIT -1 OFFSET ?)""",
        [run, CHECKPOINTS_KEPT],
    )
    return int(added[0])


def checkpoints(db: Connection, run: int) -> list[Checkpoint]:
    """Read a run's checkpoints, newest first."""
    rows = db.execute(
        "SELECT id, saved, files FROM checkpoints WHERE run = ? ORDER BY id DESC", [run]
    ).fetchall()
    return [Checkpoint(id_, saved, codec.loads(files)) for id_, saved, files in rows]


def states(db: Connection, checkpoint: int) -> list[Any]:
    """Read a checkpoint's state. The list is empty if it was dropped meanwhile."""
    rows = db.execute("SELECT state FROM checkpoints WHERE id = ?", [checkpoint])
    return [codec.loads(state) for (state,) in rows.fetchall()]
