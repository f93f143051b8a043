"""Group commit for the ledger.

Changes made in one turn of the event loop land in one transaction, so a step's result
and the next step's intent share an fsync, as do all the runs that moved meanwhile.
Changes whose commit fails are kept, and go first in the next one.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
import logging
import time
from typing import Any, Protocol

from ..model import codec
from ..model.errors import StorageError
from ..model.records import Row, Step
from .batch import Batch
from .database import Database

_LOGGER = logging.getLogger(__name__)

_RETRY_SECONDS = 5
# How long a change that no promise depends on waits for a commit to ride along with.
_LAZY_SECONDS = 2


class Source(Protocol):
    """Something whose rows are made at the last moment before a commit."""

    def collect(self, batch: Batch) -> None:
        """Put the present state in `batch`."""

    def committed(self) -> None:
        """Learn that what was last collected is on disk."""


class Journal:
    """Collects changes in the event loop and commits them on the database's thread."""

    def __init__(self, db: Database, on_health: Callable[[], None]) -> None:
        self.db = db
        self.pending = Batch()
        # Why the last commit failed. None while the disk works.
        self.error: StorageError | None = None
        self._on_health = on_health
        self._loop = asyncio.get_running_loop()
        self._sources: dict[Source, None] = {}
        self._waiters: list[asyncio.Future[None]] = []
        self._writing: Batch | None = None
        self._wanted = False
        self._closed = False
        self._timer: asyncio.TimerHandle | None = None

    def changed(self, source: Source) -> None:
        """Commit `source` as it stands when the event loop next turns."""
        self._sources[source] = None
        self._want()

    def put_step(self, step: Step, *, lazy: bool = False) -> None:
        """Commit a step as it stands now."""
        self.pending.steps[step.id] = step.as_row()
        self._want(_LAZY_SECONDS if lazy else 0)

    def put_note(self, kind: str, name: str, value: Any, *, lazy: bool = False) -> None:
        """Commit a note. None deletes it."""
        self.pending.notes[kind, name] = None if value is None else codec.dumps(value)
        self._want(_LAZY_SECONDS if lazy else 0)

    def unwritten_steps(self, ids: range) -> dict[int, Row]:
        """Return the steps that a read begun now may not find in the file."""
        steps = (self._writing.steps if self._writing else {}) | self.pending.steps
        return {id_: row for id_, row in steps.items() if id_ in ids}

    def commit(self) -> asyncio.Future[None]:
        """Return a future that is done when every change so far is on disk."""
        waiter = self._loop.create_future()
        self._waiters.append(waiter)
        self._want()
        return waiter

    async def flush(self) -> None:
        """Commit if the disk allows. A failure is reported through `error`."""
        if self._writing or self._sources or self.pending:
            with suppress(StorageError):
                await self.commit()

    async def close(self) -> None:
        """Commit what is left, and close the file."""
        await self.flush()
        self._closed = True
        if self._timer:
            self._timer.cancel()
        await self.db.close()

    def _want(self, after: float = 0) -> None:
        if self._wanted:
            return
        if after:
            if self._timer is None and not self._closed:
                self._timer = self._loop.call_later(after, self._want)
            return
        self._wanted = True
        if not self._writing:
            self._loop.call_soon(self._write)

    def _write(self) -> None:
        self._wanted = False
        if self._timer:
            self._timer.cancel()
            self._timer = None
        waiters, self._waiters = self._waiters, []
        if self._closed:
            _answer(waiters, StorageError("not_loaded"))
            return
        sources, self._sources = self._sources, {}
        for source in sources:
            source.collect(self.pending)
        batch, self.pending = self.pending, Batch()
        if not batch:
            self._finish(sources, waiters, None)
            return
        self._writing = batch
        self.db.write(batch.write).add_done_callback(
            partial(self._written, batch, sources, waiters)
        )

    def _written(
        self,
        batch: Batch,
        sources: dict[Source, None],
        waiters: list[asyncio.Future[None]],
        result: asyncio.Future[None],
    ) -> None:
        self._writing = None
        again = self._wanted
        error = result.exception()
        if error is not None:
            if not isinstance(error, StorageError):
                _LOGGER.error("Unexpected error in a commit", exc_info=error)
                error = StorageError("storage_failed", file="ledger.db", error=error)
            batch.absorb(self.pending)
            # Something to write: only a real write can show that the disk works.
            batch.notes["meta", "failed"] = codec.dumps(time.time())
            self.pending = batch
            self._sources = sources | self._sources
            self._want(_RETRY_SECONDS)
        self._finish(sources, waiters, error)
        if again:
            # Scheduled after the waiters, so that their next steps join this commit.
            self._loop.call_soon(self._write)

    def _finish(
        self,
        sources: dict[Source, None],
        waiters: list[asyncio.Future[None]],
        error: StorageError | None,
    ) -> None:
        _answer(waiters, error)
        flipped = (error is None) != (self.error is None)
        self.error = error
        if error is None:
            for source in sources:
                source.committed()
        if flipped:
            self._on_health()


def _answer(waiters: list[asyncio.Future[None]], error: StorageError | None) -> None:
    for waiter in waiters:
        if waiter.done():
            continue
        if error:
            waiter.set_exception(error)
        else:
            waiter.set_result(None)
