"""Working off what is pending, in small commits that other calls can get between."""

import asyncio
from collections.abc import Callable
from functools import partial
from itertools import islice
import logging
import time

from sqlite_utils import Database as Connection

from . import embeddings, index
from .embeddings import Embedded, Endpoint, EndpointError
from .records import Kind
from .text import passages
from .vault import Vault

_LOGGER = logging.getLogger(__name__)

_PASSAGES_PER_COMMIT = 100
_BATCH_SECONDS = 120
_QUERY_SECONDS = 5
_FIRST_RETRY, _LAST_RETRY = 5, 300


class Indexer:
    """Makes passages, terms and vectors."""

    def __init__(
        self, vault: Vault, endpoint: Endpoint | None, progress: Callable[[], None]
    ) -> None:
        self.endpoint = endpoint
        self.problem: str | None = None
        self.retry_in = 0
        # Passages up to this ID have a vector, or were refused one.
        self.embedded_to = 0
        self._vault, self._progress = vault, progress
        self._retry_at = 0.0
        self._embedding = asyncio.Lock()
        # The long text in hand: its digest and its passages.
        self._cut: tuple[bytes, list[str]] = (b"", [])

    async def index_text(self) -> None:
        """Index every memory that is pending."""
        while await self._vault.read(_next_pending):
            await self._vault.write(self._index_some)
            self._progress()
        self._cut = (b"", [])

    async def settle(self) -> None:
        """Give a rebuild a moment, so that a recall does not miss what is stored."""
        deadline = time.monotonic() + _QUERY_SECONDS
        while time.monotonic() < deadline and await self._vault.read(_is_rebuilding):
            await self._vault.write(self._index_some)

    async def embed(self, *, afresh: bool = False) -> None:
        """Embed every passage without a vector, unless the endpoint is down."""
        if self.endpoint is None or not (afresh or self._may_try):
            return
        async with self._embedding:
            try:
                if afresh or self.problem:
                    self.embedded_to = 0
                    await self._embed(self.endpoint, [])
                while batch := await self._vault.read(
                    partial(embeddings.missing, after=self.embedded_to)
                ):
                    await self._embed(self.endpoint, batch)
                    self._progress()
            except EndpointError as err:
                self._failed(err)

    async def embed_query(self, query: str) -> Embedded | None:
        """Return a query's vector, or None without keeping the caller waiting."""
        if self.endpoint is None or self.problem or not query.strip():
            return None
        try:
            return await self.endpoint.embed([query], _QUERY_SECONDS)
        except EndpointError as err:
            # One query that is too long says nothing about the next.
            if err.translation_key != "embeddings_rejected":
                self._failed(err)
            return None

    @property
    def _may_try(self) -> bool:
        return time.monotonic() >= self._retry_at

    def _failed(self, err: EndpointError) -> None:
        if self.problem is None:
            _LOGGER.warning("Memory is recalled by text alone for now: %s", err)
        self.problem = err.translation_key
        self.retry_in = min(self.retry_in * 2 or _FIRST_RETRY, _LAST_RETRY)
        self._retry_at = time.monotonic() + self.retry_in - 1

    async def _embed(self, endpoint: Endpoint, batch: list[tuple[int, str]]) -> None:
        try:
            answer = await endpoint.embed([text for _, text in batch], _BATCH_SECONDS)
        except EndpointError as err:
            if not batch or err.translation_key != "embeddings_rejected":
                raise
            # If the landmark alone is accepted, one passage is to blame, or their size.
            await endpoint.embed([], _BATCH_SECONDS)
            if half := len(batch) // 2:
                await self._embed(endpoint, batch[:half])
                await self._embed(endpoint, batch[half:])
            else:
                self._passed(batch)
            return
        if self.problem:
            _LOGGER.info("The embeddings server answers again")
        self.problem, self.retry_in = None, 0
        if await self._vault.write(partial(self._store, answer, batch)):
            self._passed(batch)
        else:
            self.embedded_to = 0

    def _passed(self, batch: list[tuple[int, str]]) -> None:
        if batch:
            self.embedded_to = batch[-1][0]

    def _store(
        self, answer: Embedded, batch: list[tuple[int, str]], db: Connection
    ) -> bool:
        """Store vectors. Return whether the earlier ones still stand."""
        if not (same := embeddings.is_stored_space(db, answer.landmark)):
            if db.execute("SELECT 1 FROM vectors LIMIT 1").fetchall():
                self._vault.rebuilt.add("vectors")
            embeddings.start_space(db, answer.landmark)
            self._vault.drop_catalogue()
        ids = [passage for passage, _ in batch]
        embeddings.store(db, list(zip(answer.vectors, ids, strict=True)))
        return same

    def _index_some(self, db: Connection) -> None:
        room = _PASSAGES_PER_COMMIT
        while room > 0 and (memory := _next_pending(db)):
            pieces = self._pieces(db, memory)
            query = "SELECT count(*) FROM passages WHERE memory = ?"
            (done,) = db.execute(query, [memory]).fetchone()
            batch = list(islice(pieces, done, done + room))
            index.add(db, self._vault.analyser, memory, batch)
            if done + len(batch) >= len(pieces):
                index.finish(db, memory)
            room -= len(batch) or 1

    def _pieces(self, db: Connection, memory: int) -> list[str]:
        where = "FROM memories WHERE id = ?"
        if not (row := db.execute(f"SELECT digest {where}", [memory]).fetchone()):
            return []
        if row[0] != self._cut[0]:
            query = f"SELECT CAST(text AS BLOB) {where}"
            (text,) = db.execute(query, [memory]).fetchone()
            self._cut = (row[0], list(passages(text.decode(errors="replace"))))
        return self._cut[1]


def _is_rebuilding(db: Connection) -> bool:
    query = "SELECT 1 FROM pending CROSS JOIN memories ON id = memory WHERE kind != ?"
    return bool(db.execute(f"{query} LIMIT 1", [Kind.DOCUMENT]).fetchall())


def _next_pending(db: Connection) -> int | None:
    first: int | None = db.execute("SELECT min(memory) FROM pending").fetchone()[0]
    return first
