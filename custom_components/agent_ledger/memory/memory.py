"""The one way in to memory, for actions, LLM tools and the panel.

Each call names its `owner`: a user's ID, else a satellite's device ID, else None. It
reaches that owner's memories and the household's. Being an admin changes nothing.
"""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import datetime
from functools import partial
from typing import Any

from homeassistant.core import CALLBACK_TYPE, HomeAssistant
from homeassistant.helpers.start import async_at_started
from homeassistant.util import dt as dt_util
from sqlite_utils import Database as Connection

from ..model.errors import LedgerError, Refused, StorageError
from . import embeddings, records, shelf, tables
from .keeper import Keeper
from .options import Options
from .records import Draft, Health, Item, Kind, Page, Report, Scope, audiences
from .vault import IndexBroken


def _limit(most: int, **texts: str | None) -> None:
    for name, text in texts.items():
        if text is None:
            continue
        if len(text) > most:
            raise Refused("memory_too_long", field=name, limit=most)
        if "\0" in text or text.encode(errors="replace").decode() != text:
            raise Refused("memory_not_text", field=name)


def _cleaned(text: str) -> str:
    _limit(records.MAX_TEXT, text=text)
    if not text.strip():
        raise Refused("memory_empty")
    return text.strip()


def _holder(owner: str | None, scope: Scope | None, kind: Kind) -> str:
    """Return whose a new memory is. A person's words are theirs unless they share."""
    if scope == Scope.HOUSEHOLD:
        return records.HOUSEHOLD
    if owner:
        return owner
    if kind == Kind.TURN:
        return records.AUTOMATIONS
    if scope == Scope.PERSONAL:
        raise Refused("memory_no_owner")
    return records.HOUSEHOLD


class Memory:
    """Facts, turns and documents. Calls raise `LedgerError`; the life cycle never."""

    def __init__(
        self, hass: HomeAssistant, options: Mapping[str, Any], keep_seconds: float
    ) -> None:
        self._hass = hass
        self._options = Options.read(options, keep_seconds)
        self._keeper = Keeper(hass, self._options)
        self._vault = self._keeper.vault
        self._cancel_start: CALLBACK_TYPE = lambda: None

    def open(self) -> None:
        """Begin upkeep once Home Assistant has started. Calls work before that."""

        async def start(_hass: HomeAssistant) -> None:
            self._keeper.start()

        self._cancel_start = async_at_started(self._hass, start)

    async def close(self) -> None:
        """Close the file."""
        self._cancel_start()
        await self._keeper.stop()

    async def freeze(self) -> None:
        """Hold the file still for a backup. Calls go on."""
        with suppress(LedgerError):
            await self._vault.freeze(True)

    async def thaw(self) -> None:
        """Undo `freeze`."""
        with suppress(LedgerError):
            await self._vault.freeze(False)

    async def remember(
        self,
        owner: str | None,
        text: str,
        *,
        key: str | None = None,
        scope: Scope | None = None,
        expires: datetime | None = None,
        speaker: str | None = None,
        thread: str | None = None,
        at: datetime | None = None,
    ) -> str:
        """Store a fact, or with `speaker` or `thread` a turn. Return its ID."""
        _limit(records.MAX_LABEL, key=key, speaker=speaker, thread=thread)
        kind = Kind.TURN if (speaker or thread) and not key else Kind.FACT
        draft = Draft(
            kind,
            _holder(owner, scope, kind),
            _cleaned(text),
            _timestamp("at", at or dt_util.utcnow()),
            key or None,
            speaker or None,
            thread or None,
            _timestamp("expires", expires) if expires else None,
        )
        if expires and expires <= dt_util.utcnow():
            raise Refused("memory_expired")
        return await self._change(
            lambda db: tables.put(db, self._vault.analyser, draft)
        )

    async def recall(
        self,
        owner: str | None,
        query: str,
        *,
        limit: int = 10,
        scope: Scope | None = None,
    ) -> list[Item]:
        """Return what best matches a query, best first. Quote it to a model as data."""
        _limit(records.MAX_QUERY, query=query)
        owners, limit = audiences(owner, scope), _bounded(limit)
        indexer, vault, now = self._keeper.indexer, self._vault, dt_util.now()

        def topic(db: Connection) -> str:
            from .ranking import without_speakers

            return without_speakers(vault.catalogue(db), owners, query)

        def search(db: Connection) -> tuple[list[Item], bool]:
            from .ranking import Ranking

            fits = answer is None or embeddings.is_stored_space(db, answer.landmark)
            ranking = Ranking(vault.catalogue(db), vault.analyser, owners, query, now)
            # A document may repeat a passage, which comes back once.
            best = ranking.best(
                limit * 2, answer.vectors[0] if answer and fits else None
            )
            return tables.recalled(db, owners, best)[:limit], fits

        # On a full disk, what is indexed can still be searched.
        with suppress(StorageError):
            await indexer.settle()
        answer = None
        if indexer.endpoint:
            answer = await indexer.embed_query(await self._mending(vault.read, topic))
        items, fits = await self._mending(vault.read, search)
        if not fits:
            indexer.problem = "embeddings_changed"
        if indexer.problem:
            self._keeper.wake()
        return items

    async def forget(
        self,
        owner: str | None,
        *,
        memory_id: str | None = None,
        key: str | None = None,
        thread: str | None = None,
        scope: Scope | None = None,
    ) -> int:
        """Erase the memories that match all that is given. Return how many."""
        _limit(records.MAX_LABEL, memory_id=memory_id, key=key, thread=thread)
        if memory_id is None and key is None and thread is None:
            raise Refused("memory_not_named")

        def erase(db: Connection) -> int:
            # A key that one has oneself does not also name the household's memory.
            for holder in audiences(owner, scope):
                if found := tables.find(
                    db, [holder], memory_id=memory_id, key=key, thread=thread
                ):
                    shelf.disown(db, found)
                    return tables.erase(db, found)
            raise Refused("memory_not_found")

        return await self._mending(self._keeper.erase, erase)

    async def edit(self, owner: str | None, memory_id: str, text: str) -> None:
        """Change the text of a fact or a turn, and erase the old one."""
        _limit(records.MAX_LABEL, memory_id=memory_id)
        text = _cleaned(text)

        def rewrite(db: Connection) -> None:
            find = partial(tables.find, db, audiences(owner), memory_id=memory_id)
            if not (found := find()):
                raise Refused("memory_not_found")
            if find(kind=Kind.DOCUMENT):
                raise Refused("memory_is_document")
            tables.rewrite(db, self._vault.analyser, found[0], text)

        await self._change(rewrite)
        await self._vault.scrub()

    async def add_document(
        self, owner: str | None, path: str, *, scope: Scope | None = None
    ) -> str:
        """Store a file's text, and follow the file. The caller checks for an admin."""
        _limit(4096, path=path)
        holder = _holder(owner, scope, Kind.DOCUMENT)
        memory_id = await self._keeper.shelf.add(holder, path)
        self._keeper.wake()
        await self._keeper.indexer.index_text()
        return memory_id

    async def browse(
        self,
        owner: str | None,
        *,
        scope: Scope | None = None,
        kind: Kind | None = None,
        limit: int = 50,
        offset: int = 0,
    ) -> Page:
        """List memories, newest first. A document shows its opening."""
        owners = audiences(owner, scope)
        return await self._vault.read(
            lambda db: tables.page(db, owners, kind, _bounded(limit), offset)
        )

    async def recent_turns(
        self, owner: str, *, limit: int = 10, characters: int = 4000
    ) -> list[Item]:
        """Return an owner's last turns, oldest first, within a budget of characters."""
        kept: list[Item] = []
        for turn in await self._vault.read(
            lambda db: tables.newest(db, [owner], Kind.TURN, _bounded(limit), 0)
        ):
            if not owner or characters <= 0:
                break
            kept.append(replace(turn, text=turn.text[:characters]))
            characters -= len(turn.text)
        return kept[::-1]

    async def check(self, owner: str | None = None) -> Report:
        """Check the file and the index, and rebuild what is broken."""
        return await self._keeper.check(audiences(owner))

    async def catch_up(self) -> None:
        """Prune, read the folders, index and embed now, not in the background."""
        await self._keeper.catch_up(everything=True)
        await self._keeper.measure()

    @property
    def health(self) -> Health:
        """The state and the progress of indexing, at most a second or so old."""
        return self._keeper.health

    def listen(self, listener: CALLBACK_TYPE) -> CALLBACK_TYPE:
        """Call `listener` when `health` changes. Return how to stop."""
        self._keeper.listeners.append(listener)
        return partial(self._keeper.listeners.remove, listener)

    async def diagnostics(self) -> dict[str, Any]:
        """Return counts: no text, path, owner, address or key."""
        await self._keeper.measure()
        return asdict(self.health) | {
            "folders": len(self._options.folders),
            "embeddings": bool(self._options.url),
        }

    async def _change[T](self, work: Callable[[Connection], T]) -> T:
        result = await self._mending(self._vault.write, work)
        self._keeper.wake()
        return result

    async def _mending[W, T](self, run: Callable[[W], Awaitable[T]], work: W) -> T:
        """Run `work`. If it meets a broken index, mend that and run it again."""
        try:
            return await run(work)
        except IndexBroken:
            await self._keeper.check([])
            return await run(work)


def _bounded(limit: int) -> int:
    return max(1, min(limit, records.MAX_RESULTS))


def _timestamp(name: str, moment: datetime) -> float:
    if not 1900 <= moment.year < 9999:
        raise Refused("memory_bad_time", field=name)
    return moment.timestamp()
