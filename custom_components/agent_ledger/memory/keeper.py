"""Upkeep in the background. With nothing to do, it only reads."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
import logging
import time

from homeassistant.core import CALLBACK_TYPE, HomeAssistant
from sqlite_utils import Database as Connection

from ..const import DOMAIN
from ..model.errors import LedgerError, StorageError
from . import check, embeddings, schema, tables
from .indexer import Indexer
from .issues import Issue, follow_damaged_file
from .options import Options
from .records import HOUSEHOLD, Health, Report, State
from .shelf import Shelf
from .vault import IndexBroken, Vault

_LOGGER = logging.getLogger(__name__)

_ROUND_SECONDS = 300
_NEWS_SECONDS = 1


class Keeper:
    """Owns the parts of memory, and keeps them in step."""

    def __init__(self, hass: HomeAssistant, options: Options) -> None:
        self.health = Health(State.INDEXING)
        self.listeners: list[CALLBACK_TYPE] = []
        self._hass, self._options = hass, options
        self._work, self._news = asyncio.Event(), asyncio.Event()
        self._checking = asyncio.Lock()
        self._tasks: list[asyncio.Task[None]] = []
        self._next_round = 0.0
        self.vault = Vault(hass, self.wake)
        self.shelf = Shelf(hass, self.vault, options.folders)
        self.indexer = Indexer(self.vault, options.endpoint(hass), self._news.set)

    def start(self) -> None:
        """Begin the upkeep."""
        self._tasks = [
            self._hass.async_create_background_task(loop(), f"{DOMAIN} memory")
            for loop in (self._keep, self._publish)
        ]

    async def stop(self) -> None:
        """End it. What is unfinished is taken up at the next start."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.vault.close()

    def wake(self) -> None:
        """Note that something has changed."""
        self._work.set()
        self._news.set()

    async def catch_up(self, *, everything: bool) -> None:
        """Do what is pending. `everything` also prunes, and looks at the folders."""
        await self.indexer.index_text()
        if everything:
            await self.prune()
            await self.shelf.sync(self._news.set)
            await self.indexer.index_text()
            await self._report_skipped()
            await follow_damaged_file(self._hass, self.vault.path.parent)
            if self.vault.needs_scrub:
                await self.vault.scrub()
        await self.indexer.embed()
        if everything and self.vault.problem:
            # Only a write shows that the disk takes writes again.
            await self.vault.write(
                lambda db: schema.set_setting(db, "tried", time.time())
            )

    async def prune(self) -> int:
        """Erase expired memories and old turns."""
        outdated = partial(tables.outdated, keep_seconds=self._options.keep_seconds)
        if not await self.vault.read(outdated):
            return 0
        return await self.erase(lambda db: tables.erase(db, outdated(db)))

    async def erase(self, work: Callable[[Connection], int]) -> int:
        """Run a deletion, and leave none of its text in the files."""
        count = await self.vault.write(work)
        await self.vault.scrub()
        self._news.set()
        return count

    async def check(self, owners: Sequence[str]) -> Report:
        """Check and repair. Files are named only if they belong to `owners`."""
        async with self._checking:
            try:
                report = await self._check()
            except StorageError:
                # Meeting damage has the file salvaged, so the second try is different.
                report = await self._check()
            vault = self.vault
            vault.needs_check = False
            if vault.salvaged:
                (report.damaged_file, report.lost), vault.salvaged = (
                    vault.salvaged,
                    None,
                )
                vault.rebuilt.add("file")
            report.rebuilt, vault.rebuilt = sorted(vault.rebuilt), set()
        if report.altered:
            Issue.ALTERED.show(self._hass, count=str(len(report.altered)))
        else:
            Issue.ALTERED.clear(self._hass)
        await vault.scrub()
        await self.indexer.embed(afresh=True)
        report.skipped = await self.shelf.skipped(owners)
        report.embeddings_problem = self.indexer.problem
        self.wake()
        return report

    async def measure(self) -> None:
        """Bring `health` up to date, and tell the listeners if it has changed."""
        try:
            health = await self.vault.read(self._health)
        except LedgerError as err:
            health = Health(State.FAILED, problem=err.translation_key)
        if health != self.health:
            self.health = health
            for listener in list(self.listeners):
                listener()

    async def _check(self) -> Report:
        report = Report()
        await check.inspect(self.vault, report)
        await self.shelf.sync(self._news.set)
        for last_try in (False, True):
            await self.indexer.index_text()
            tried, found = await self.vault.read(partial(check.try_queries, self.vault))
            if found == tried or last_try:
                break
            await check.start_over(self.vault)
        report.queries_tried, report.queries_passed = tried, found
        await self._report_skipped()
        return report

    async def _report_skipped(self) -> None:
        every = await self.shelf.skipped([HOUSEHOLD])
        # A file that was added by name and then deleted can still be recalled.
        if skipped := [s for s in every if s.reason != "document_missing"]:
            files = "\n".join(f"- `{s.path.replace('`', '')}`" for s in skipped[:20])
            Issue.SKIPPED.show(self._hass, files=files)
        else:
            Issue.SKIPPED.clear(self._hass)

    def _health(self, db: Connection) -> Health:
        memories, documents, skipped, pending = db.execute(
            "SELECT (SELECT count(*) FROM memories),"
            " (SELECT count(*) FROM memories WHERE kind = 'document'),"
            " (SELECT count(problem) FROM files), (SELECT count(*) FROM pending)"
        ).fetchone()
        pending += self.shelf.pending
        if self.indexer.endpoint:
            pending += embeddings.count_missing(db, self.indexer.embedded_to)
        state = State.INDEXING if pending or self.vault.needs_check else State.READY
        if problem := self.vault.problem or self.indexer.problem:
            state = State.FAILED if self.vault.problem else State.DEGRADED
        skipped += len(self.shelf.failed)
        return Health(state, memories - documents, documents, skipped, pending, problem)

    async def _publish(self) -> None:
        while True:
            self._news.clear()
            await self.measure()
            await asyncio.sleep(_NEWS_SECONDS)
            await self._news.wait()

    async def _keep(self) -> None:
        while True:
            self._work.clear()
            try:
                await self._round()
            except IndexBroken:
                await asyncio.sleep(_NEWS_SECONDS)
            except LedgerError as err:
                _LOGGER.debug("Memory upkeep failed: %s", err)
            except Exception:
                _LOGGER.exception("Memory upkeep failed")
            self._news.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(self.indexer.retry_in or _ROUND_SECONDS):
                    await self._work.wait()

    async def _round(self) -> None:
        await self.vault.read(lambda _db: None)
        if self.vault.needs_check:
            salvaged = self.vault.salvaged
            report = await self.check([])
            # Nobody asked for this check, so the next one still tells of the loss.
            self.vault.salvaged = salvaged
            self.vault.rebuilt.update(report.rebuilt)
        if due := time.monotonic() >= self._next_round:
            self._next_round = time.monotonic() + _ROUND_SECONDS - 1
        await self.catch_up(everything=due)
