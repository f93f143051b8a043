"""Moving a damaged file aside, and copying out the rows that can still be read."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
import sqlite3
from typing import Any

from homeassistant.util.ulid import ulid_now
from sqlite_utils import Database as Connection

_LARGEST_ROWID = 2**63 - 1


def is_damage(err: Exception) -> bool:
    """Tell damage from a full, busy or read-only disk."""
    code = getattr(err, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def open_read_only(path: Path) -> sqlite3.Connection:
    """Connect without ever writing to the file."""
    # Without a log there is nothing to share, and a full disk has no room to share it.
    log = Path(f"{path}-wal")
    how = "mode=ro" if log.exists() and log.stat().st_size else "immutable=1"
    return sqlite3.connect(f"{path.absolute().as_uri()}?{how}", uri=True)


def is_whole(conn: sqlite3.Connection) -> bool:
    """Check a file's pages. Virtual tables are derived, and their owner mends them."""
    tables = dict(
        conn.execute("SELECT name, rootpage FROM sqlite_schema WHERE type = 'table'")
    )
    parts = ["1"] if all(tables.values()) else [f'"{t}"' for t in tables if tables[t]]
    return all(
        conn.execute(f"PRAGMA quick_check({part})").fetchone() == ("ok",)
        for part in parts
    )


def _rename(path: Path, to: Path) -> Path:
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{to}{suffix}")
    return to


def _pending(path: Path) -> Path:
    return path.with_name(f"{path.stem}.salvaging.db")


def _for_good(path: Path) -> Path:
    return path.with_name(f"{path.stem}.damaged-{ulid_now()}.db")


def is_pending(path: Path) -> bool:
    """Tell whether a salvage has begun. One that is cut short is begun again."""
    return _pending(path).exists()


def move_aside(path: Path) -> None:
    """Begin a salvage: rename a database, with its log."""
    _rename(path, _for_good(path) if is_pending(path) else _pending(path))


def finish(path: Path, db: Connection) -> Path:
    """Copy what can be read into `db`, and return where the damaged file is kept."""
    _copy_rows(_pending(path), db)
    return _rename(_pending(path), _for_good(path))


def _copy_rows(damaged: Path, db: Connection) -> None:
    """Fill the ordinary tables of `db` from `damaged`. Virtual tables are derived."""
    tables = db.execute(
        "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table'"
        r" AND NOT wr AND name NOT LIKE 'sqlite\_%' ESCAPE '\'"
        r" AND name NOT LIKE '\_%' ESCAPE '\'"
    ).fetchall()
    with closing(open_read_only(damaged)) as source, db.atomic():
        with suppress(sqlite3.DatabaseError):
            # Lets SQLite read a file that is shorter than its header says.
            source.execute("PRAGMA writable_schema=ON")
        for (table,) in tables:
            columns = [f'"{column.name}"' for column in db.table(table).columns]
            names, marks = ",".join(columns), ",".join("?" * len(columns))
            db.conn.executemany(
                f'INSERT OR IGNORE INTO "{table}" ({names}) VALUES ({marks})',
                _readable(source, f'SELECT rowid, {names} FROM "{table}"'),
            )


def _readable(source: sqlite3.Connection, select: str) -> Iterator[list[Any]]:
    """Yield rows in order, stepping over damaged pages in ever longer strides."""
    after, stride = -1, 1
    while after < _LARGEST_ROWID:
        try:
            for rowid, *row in source.execute(
                f"{select} WHERE rowid > ? ORDER BY rowid LIMIT ?",
                # The cursor reads one row ahead, and would lose the last good one.
                (after, 1),
            ):
                after, stride = max(rowid, after + 1), 1
                yield row
                break
            else:
                return
        except sqlite3.DatabaseError:
            after += stride
            stride += 1 + stride // 16
