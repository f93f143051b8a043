"""One SQLite file and the one thread that touches it.

A write that has returned is on disk: the file is in WAL mode with
`synchronous=FULL`. A file that cannot be used is never changed or deleted.
"""

import asyncio
from collections.abc import Callable
from contextlib import closing
from functools import partial
import logging
from pathlib import Path
import sqlite3

from sqlite_utils import Database as Connection, Migrations

from ..model.errors import NewerFormat, StorageError
from . import salvage
from .worker import Worker

_LOGGER = logging.getLogger(__name__)

# Checking takes time in proportion to size. Damage to a larger file is found when
# a query meets it.
_CHECK_UP_TO_BYTES = 32 * 2**20
_CHECKPOINT_PAGES = 1000


class Database:
    """Runs functions against one file, in the order that they were given.

    `on_damage` is called in the event loop when a query meets damage. Opening the
    file again then moves it aside and salvages it.
    """

    def __init__(
        self, path: Path, migrations: Migrations, on_damage: Callable[[], object]
    ) -> None:
        self.path = path
        # Where a damaged file was moved to, if opening met one.
        self.moved_to: Path | None = None
        self._migrations = migrations
        self._on_damage = on_damage
        self._loop = asyncio.get_running_loop()
        self._thread = Worker(f"agent_ledger_{path.stem}")
        self._damage_flag = path.with_suffix(".damaged")
        self._db: Connection | None = None
        self._only_reading = False
        self._frozen = False

    async def open(self) -> None:
        """Open the file, creating, migrating or salvaging it as needed."""
        try:
            await self._run(self._open)
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        """Finish what was asked for, and end the thread."""
        await self._thread.run(self._disconnect)
        await self._thread.stop()

    def read[T](self, work: Callable[[Connection], T]) -> asyncio.Future[T]:
        """Run `work` outside a transaction."""
        return self._run(lambda: work(self._connection()))

    def write[T](self, work: Callable[[Connection], T]) -> asyncio.Future[T]:
        """Run `work` in a transaction that is on disk when the future is done."""

        def commit() -> T:
            db = self._connection(to_write=True)
            try:
                with db.conn:
                    db.conn.execute("BEGIN IMMEDIATE")
                    return work(db)
            except sqlite3.OperationalError as err:
                # A connection that was opened read-only stays so. Start afresh.
                if err.sqlite_errorcode & 0xFF == sqlite3.SQLITE_READONLY:
                    self._disconnect()
                raise

        return self._run(commit)

    def beside[T](self, work: Callable[[Path], T]) -> asyncio.Future[T]:
        """Run `work` on the file's folder, in turn with reads and writes."""
        return self._thread.run(partial(work, self.path.parent))

    async def freeze(self) -> None:
        """Keep the main file still, so that a file-by-file copy is consistent.

        Writes go on into the log, which only grows and is valid at any length.
        """
        self._frozen = True
        await self.read(self._set_checkpoints)

    async def thaw(self) -> None:
        """Undo `freeze`."""
        self._frozen = False
        await self.read(self._set_checkpoints)

    def _run[T](self, work: Callable[[], T]) -> asyncio.Future[T]:
        return self._thread.run(partial(self._guard, work))

    def _guard[T](self, work: Callable[[], T]) -> T:
        try:
            return work()
        except sqlite3.IntegrityError, sqlite3.ProgrammingError:
            raise
        except (sqlite3.DatabaseError, OSError) as err:
            if salvage.is_damage(err) and not self._damage_flag.exists():
                self._damage_flag.touch(0o600)
                self._loop.call_soon_threadsafe(self._on_damage)
            raise StorageError(
                "storage_failed", file=self.path.name, error=err
            ) from err

    def _connection(self, *, to_write: bool = False) -> Connection:
        """Connect. On a disk that takes no writes, what is there can still be read."""
        if to_write and self._only_reading:
            self._disconnect()
        if self._db is None:
            try:
                self._db, self._only_reading = self._connect(), False
            except sqlite3.OperationalError, OSError:
                if to_write or not self.path.exists():
                    raise
                conn = salvage.open_read_only(self.path)
                self._db = Connection(conn, execute_plugins=False)
                self._only_reading = True
        return self._db

    def _connect(self) -> Connection:
        self.path.touch(0o600)
        if self.path.stat().st_mode & 0o077:
            self.path.chmod(0o600)
        db = Connection(self.path, execute_plugins=False, recursive_triggers=False)
        try:
            db.execute("PRAGMA journal_mode=WAL")
            db.execute("PRAGMA synchronous=FULL")
            self._set_checkpoints(db)
        except sqlite3.Error:
            db.close()
            raise
        return db

    def _set_checkpoints(self, db: Connection) -> None:
        pages = 0 if self._frozen else _CHECKPOINT_PAGES
        db.execute(f"PRAGMA wal_autocheckpoint={pages}")
        db.conn.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, self._frozen)

    def _disconnect(self) -> None:
        if self._db is not None:
            self._db.close()
            self._db = None

    def _open(self) -> None:
        self.path.parent.mkdir(0o700, exist_ok=True)
        if self.path.exists() and not self._is_sound():
            salvage.move_aside(self.path)
        if self._damage_flag.exists():
            self._damage_flag.unlink()
        if self._migrations.pending(self._connection()):
            self._migrations.apply(self._connection(to_write=True))
        if salvage.is_pending(self.path):
            self.moved_to = salvage.finish(self.path, self._connection(to_write=True))
            _LOGGER.error(
                "%s was damaged; it is kept as %s", self.path, self.moved_to.name
            )

    def _is_sound(self) -> bool:
        """Look at the file without writing to it. Refuse one from a later release."""
        try:
            with closing(salvage.open_read_only(self.path)) as conn:
                db = Connection(conn, execute_plugins=False)
                blank = Connection(memory=True, execute_plugins=False)
                with closing(blank):
                    known = {m.name for m in self._migrations.pending(blank)}
                if {m.name for m in self._migrations.applied(db)} - known:
                    raise NewerFormat("newer_format", file=self.path.name)
                if self._damage_flag.exists():
                    return False
                too_large = self.path.stat().st_size > _CHECK_UP_TO_BYTES
                return too_large or salvage.is_whole(conn)
        except sqlite3.DatabaseError as err:
            if salvage.is_damage(err):
                return False
            raise
