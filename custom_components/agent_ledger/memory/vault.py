"""memory.db, opened on demand. Its failures are errors of memory calls and no more.

Every call tries again, so a fault clears by itself once its cause has gone.
"""

import asyncio
from collections.abc import Callable
from contextlib import closing
from functools import partial
from io import FileIO
from pathlib import Path
import sqlite3
from typing import TYPE_CHECKING

from homeassistant.core import HomeAssistant
from sqlite_utils import Database as Connection

from ..const import DOMAIN
from ..model.errors import Refused, StorageError
from ..store import salvage
from ..store.database import Database
from . import index, schema, slack
from .issues import Issue
from .text import Analyser

if TYPE_CHECKING:
    from .catalogue import Catalogue

_LENIENT = partial(str, encoding="utf-8", errors="replace")


class IndexBroken(StorageError):
    """Something derived is damaged. The file itself may well be sound."""


class Vault:
    """The file, and what lives on its thread."""

    analyser: Analyser

    def __init__(self, hass: HomeAssistant, wake: Callable[[], None]) -> None:
        self.path = Path(hass.config.path(DOMAIN, "memory.db"))
        self.problem: str | None = None
        self.needs_check = self.needs_scrub = False
        # The damaged file and the number of memories lost with it, until reported.
        self.salvaged: tuple[str, int | None] | None = None
        self.rebuilt: set[str] = set()
        self._hass, self._wake = hass, wake
        self._db: Database | None = None
        # Outlives the connection: closing it would drop SQLite's locks on the file.
        self._file: FileIO | None = None
        self._opening = asyncio.Lock()
        self._catalogue: Catalogue | None = None
        self._closed = self._frozen = self._damaged = False

    async def read[T](self, work: Callable[[Connection], T]) -> T:
        """Run `work` on the file's thread."""
        return await self._run(work, write=False)

    async def write[T](self, work: Callable[[Connection], T]) -> T:
        """Run `work` in a transaction that overwrites whatever it deletes."""

        def securely(db: Connection) -> T:
            db.execute("PRAGMA secure_delete=ON")
            return work(db)

        return await self._run(securely, write=True)

    async def scrub(self) -> None:
        """Overwrite what deleted rows left in the log and the file.

        A backup, a failing disk or another program's reading leaves `needs_scrub` set.
        """

        def wipe(db: Connection) -> None:
            self.needs_scrub = True
            if not self._frozen:
                self._file = self._file or FileIO(self.path, "r+")
                self.needs_scrub = not slack.wipe(db, self._file)

        await self.read(wipe)

    async def freeze(self, frozen: bool) -> None:
        """Hold the main file still, or let it go."""
        self._frozen = frozen
        db = await self._open()
        await (db.freeze() if frozen else db.thaw())
        if self.needs_scrub:
            await self.scrub()

    async def close(self) -> None:
        """Close for good."""
        self._closed = True
        async with self._opening:
            await self._disconnect()

    def catalogue(self, db: Connection) -> Catalogue:
        """Return the catalogue, up to date. Only for the file's thread."""
        from .catalogue import Catalogue  # numpy is loaded by the first recall.

        held, self._catalogue = self._catalogue, None
        if held is None or held.db is not db or held.is_sparse:
            held = Catalogue(db)
        held.refresh()
        self._catalogue = held
        return held

    def drop_catalogue(self) -> None:
        """Have the catalogue loaded afresh. Only for the file's thread."""
        self._catalogue = None

    def reindex(self, db: Connection) -> None:
        """Start the index over. Only for the file's thread."""
        self.drop_catalogue()
        index.redo_all(db, self.analyser)

    async def _run[T](self, work: Callable[[Connection], T], *, write: bool) -> T:
        def watched(db: Connection) -> T:
            # The error for a damaged text would quote it, in a repair issue too.
            db.conn.text_factory = _LENIENT
            try:
                return work(db)
            except sqlite3.DatabaseError as err:
                if getattr(err, "sqlite_errorcode", None) not in (
                    sqlite3.SQLITE_CORRUPT_VTAB,
                    sqlite3.SQLITE_ERROR,
                ):
                    raise
                raise IndexBroken("memory_index_broken") from err

        try:
            db = await self._open()
            result = await (db.write(watched) if write else db.read(watched))
        except IndexBroken:
            self.needs_check = True
            self._wake()
            raise
        except StorageError as err:
            if self.problem is None:
                self.problem = err.translation_key
                Issue.UNAVAILABLE.show(self._hass, error=str(err))
                self._wake()
            raise
        if write:
            self._recovered()
        return result

    def _recovered(self) -> None:
        if self.problem:
            self.problem = None
            self._wake()
        Issue.UNAVAILABLE.clear(self._hass)

    def _on_damage(self) -> None:
        self._damaged = True
        self._wake()

    async def _disconnect(self) -> None:
        db, self._db, self._catalogue = self._db, None, None
        if db is not None:
            await db.close()
        file, self._file = self._file, None
        if file is not None:
            await self._hass.async_add_executor_job(file.close)

    async def _open(self) -> Database:
        async with self._opening:
            if self._closed:
                raise Refused("not_loaded")
            if self._db is not None and (self._frozen or not self._damaged):
                return self._db
            await self._disconnect()
            self._damaged = False
            await self._hass.async_add_executor_job(self._prepare)
            db = Database(self.path, schema.MIGRATIONS, self._on_damage)
            await db.open()
            try:
                await self._take_up(db)
            except BaseException:
                await db.close()
                raise
            self._db = db
            self._recovered()
            return db

    def _prepare(self) -> None:
        self.analyser = Analyser(self._hass.config.language)
        # SQLite removes the log when it closes, so one that is left marks a crash.
        self.needs_check |= Path(f"{self.path}-wal").exists()

    async def _take_up(self, db: Database) -> None:
        if self._frozen:
            await db.freeze()
        if damaged := db.moved_to:
            lost = await db.read(lambda new: _count_lost(damaged, new))
            self.salvaged, self.needs_check = (damaged.name, lost), True
            Issue.SALVAGED.show(
                self._hass,
                file=damaged.name,
                lost="?" if lost is None else str(lost),
            )
        if damaged or not await db.read(lambda c: index.is_current(c, self.analyser)):
            await db.write(self.reindex)
            if await db.read(lambda c: c.table("pending").count):
                self.rebuilt.add("text_index")
            self._wake()


def _count_lost(damaged: Path, db: Connection) -> int | None:
    # An index usually outlives the damage to its table, and can still be counted.
    for name, column in (("by_time", "owner"), ("by_age", "kind")):
        try:
            with closing(salvage.open_read_only(damaged)) as old:
                query = f"SELECT count({column}) FROM memories INDEXED BY {name}"
                held: int = old.execute(query).fetchone()[0]
        except sqlite3.DatabaseError:
            continue
        return max(held - db.table("memories").count, 0)
    return None
