"""Making a long history quickly, by copying a run that really ran."""

from contextlib import closing
import sqlite3


def multiply(path: str, run_id: str, copies: int) -> None:
    """Copy a finished run in a closed ledger."""
    with closing(sqlite3.connect(path)) as db, db:
        (run,) = db.execute("SELECT id FROM runs WHERE run_id = ?", [run_id]).fetchone()
        (last,) = db.execute("SELECT max(id) FROM runs").fetchone()
        db.execute("CREATE TEMP TABLE copies (copy INTEGER PRIMARY KEY)")
        db.executemany(
            "INSERT INTO copies VALUES (?)", ([last + 1 + n] for n in range(copies))
        )
        for table, own, changed in (
            ("runs", "id = :run", {"id": "copy", "run_id": "'old-' || copy"}),
            ("touches", "run = :run", {"run": "copy"}),
            (
                "steps",
                "id >= :run << 32 AND id < :run + 1 << 32",
                {"id": "id + (copy - :run << 32)"},
            ),
        ):
            names = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
            columns = ", ".join(changed.get(name, name) for name in names)
            db.execute(
                f"INSERT INTO {table} SELECT {columns}"
                f" FROM copies CROSS JOIN {table} WHERE {own}",
                {"run": run},
            )
