"""What ranking needs to know of every passage, as arrays in RAM. It holds no passage.

It is loaded at the first recall. Temporary triggers note each later change inside the
transaction that makes it, so the arrays never show what was not committed.
"""

from collections.abc import Sequence
import json
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlite_utils import Database as Connection

from ..store.queries import AMONG
from .records import Kind

type Rows = NDArray[np.intp]
type Mask = NDArray[np.bool_]
type Scores = NDArray[np.float32]

# A longer silence between two turns starts a new episode.
_PAUSE = 3600
_BATCH = 2000
_NOBODY = -1
_LAST_CHARACTER = "\U0010ffff"
_WATCH = """
    PRAGMA temp_store=MEMORY;
    CREATE TEMP TABLE IF NOT EXISTS removed (id INTEGER);
    CREATE TEMP TABLE IF NOT EXISTS embedded (id INTEGER);
    CREATE TEMP TRIGGER IF NOT EXISTS on_remove AFTER DELETE ON passages
        BEGIN INSERT INTO removed VALUES (old.id); END;
    CREATE TEMP TRIGGER IF NOT EXISTS on_embed AFTER INSERT ON vectors
        BEGIN INSERT INTO embedded SELECT id FROM passages
        WHERE memory = new.memory AND digest = new.digest; END;
    DELETE FROM removed;
    DELETE FROM embedded;
"""
_VECTORS = "SELECT p.id, vector FROM passages p JOIN vectors USING (memory, digest)"


class Catalogue:
    """One row per passage, in order of ID. Row 0 is nobody's, and stands for none."""

    def __init__(self, db: Connection) -> None:
        db.conn.executescript(_WATCH)
        self.db = db
        self.id = np.zeros(1, np.int64)
        self.owner = np.full(1, _NOBODY, np.int32)
        self.speaker = np.zeros(1, np.int32)
        # A conversation without a long pause, a document, or a fact.
        self.episode = np.zeros(1, np.int32)
        # The same for passages that come back as one result: those of a fact or turn.
        self.result = np.zeros(1, np.int64)
        self.before = np.zeros(1, np.int32)
        self.after = np.zeros(1, np.int32)
        self.at = np.zeros(1, np.float64)
        self.expires = np.zeros(1, np.float64)
        self.length = np.ones(1, np.float32)
        self.is_turn = np.zeros(1, np.bool_)
        self.is_fact = np.zeros(1, np.bool_)
        self.asks = np.zeros(1, np.bool_)
        self.tells_when = np.zeros(1, np.bool_)
        # By owner, so that one person's labels mean nothing in another's query.
        self.speakers: dict[tuple[str, str], int] = {}
        self.episodes = 1
        self._owners: dict[str, int] = {}
        self._latest: dict[object, tuple[int, int, float]] = {}
        # The sign of each number of each vector: an eighth of the stored size.
        self._signs: NDArray[np.uint64] | None = None
        self._embedded = np.zeros(1, np.bool_)
        self._signed_to = 0

    @property
    def is_sparse(self) -> bool:
        """Whether so much has been removed that loading afresh would pay."""
        return bool(np.count_nonzero(self.owner == _NOBODY) > 1000 + len(self.id) // 2)

    def refresh(self) -> None:
        """Catch up with the file."""
        cursor = self.db.execute(
            "SELECT p.id, memory, kind, owner, speaker, thread, at, expires, length,"
            " asks, tells_when FROM passages p CROSS JOIN memories m ON m.id = p.memory"
            " WHERE p.id > ? ORDER BY p.id",
            [int(self.id[-1])],
        )
        while batch := cursor.fetchmany(_BATCH):
            self._append(batch)
        self.owner[self.rows(self._drain("removed"))] = _NOBODY
        embedded = self._drain("embedded")
        if embedded and self._signs is not None:
            self._load_signs(f"p.id {AMONG}", json.dumps(embedded))

    def rows(self, ids: Sequence[int] | NDArray[np.int64]) -> Rows:
        """Return the row of each passage, or 0."""
        rows = np.searchsorted(self.id, ids).clip(max=len(self.id) - 1)
        return np.where(self.id[rows] == ids, rows, 0)

    def visible(self, owners: Sequence[str], now: float) -> Mask:
        """Return which passages belong to `owners` and have not expired."""
        theirs = np.zeros(len(self.id), np.bool_)
        for owner in self._owners.keys() & owners:
            theirs |= self.owner == self._owners[owner]
        return theirs & (self.expires > now)

    def holding(self, term: str) -> Rows:
        """Return a passage's row once for each time that it holds a term."""
        return self._occurrences("term = ?", term)

    def holding_longer(self, start: str) -> Rows:
        """Do the same for terms that go on for at least three letters after `start`."""
        return self._occurrences(
            "term >= ? AND term <= ? AND length(term) >= ?",
            f"{start}a",
            start + _LAST_CHARACTER,
            len(start) + 3,
        )

    def knows(self, term: str) -> bool:
        """Whether any passage holds a term."""
        query = "SELECT 1 FROM occurrences WHERE term = ? LIMIT 1"
        return bool(self.db.execute(query, [term]).fetchall())

    def nearest(self, vector: bytes, visible: Mask, count: int) -> Rows:
        """Return the passages whose vectors agree with `vector` in the most signs."""
        wanted = _signs([vector])
        if self._signs is None:
            self._signs = np.zeros((len(wanted), 0), np.uint64)
        if self._signed_to < self.id[-1]:
            self._load_signs("p.id > ?", self._signed_to)
            self._signed_to = int(self.id[-1])
        rows = np.flatnonzero(visible & self._embedded)
        if len(rows) <= count:
            return rows
        differing = np.zeros(len(self.id), np.uint16)
        for stored, word in zip(self._signs, wanted, strict=True):
            differing += np.bitwise_count(stored ^ word)
        return rows[np.argpartition(differing[rows], count)[:count]]

    def cosines(self, vector: bytes, rows: Rows) -> tuple[Rows, Scores]:
        """Return those of `rows` that have a vector, and its likeness to `vector`."""
        found = self.db.execute(
            f"{_VECTORS} WHERE p.id {AMONG} AND length(vector) = ?",
            [json.dumps(self.id[rows].tolist()), len(vector)],
        ).fetchall()
        matrix = _matrix([vector, *(row[1] for row in found)]).astype(np.float32)
        # Not `@`, which would start a pool of threads for so small a job.
        lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix)).clip(min=1)
        products = np.einsum("ij,j->i", matrix[1:], matrix[0])
        return self.rows([row[0] for row in found]), products / lengths[1:] / lengths[0]

    def _occurrences(self, where: str, *values: object) -> Rows:
        # One string crosses into Python many times faster than a tuple per row.
        (ids,) = self.db.execute(
            f"SELECT group_concat(doc) FROM occurrences WHERE {where}", values
        ).fetchone()
        if ids is None:
            return np.zeros(0, np.intp)
        return self.rows(np.fromstring(ids, np.int64, sep=","))

    def _drain(self, table: str) -> list[int]:
        ids = [row[0] for row in self.db.execute(f"SELECT id FROM temp.{table}")]
        if ids:
            self.db.conn.executescript(f"DELETE FROM temp.{table}")
        return ids

    def _load_signs(self, where: str, value: object) -> None:
        assert self._signs is not None
        if missing := len(self.id) - self._signs.shape[1]:
            self._signs = np.pad(self._signs, ((0, 0), (0, missing)))
        cursor = self.db.execute(
            f"{_VECTORS} WHERE {where} AND length(vector) ="
            " (SELECT length(value) FROM settings WHERE name = 'landmark')",
            [value],
        )
        while batch := cursor.fetchmany(_BATCH):
            ids, vectors = zip(*batch, strict=True)
            rows = self.rows(ids)
            self._signs[:, rows] = _signs(vectors)
            self._embedded[rows] = True

    def _append(self, batch: list[tuple[Any, ...]]) -> None:
        first = len(self.id)
        added = []
        for row, values in enumerate(batch, first):
            passage, memory, kind, owner, speaker, thread, at, expires, *marks = values
            is_turn = kind == Kind.TURN
            group = (owner, thread) if is_turn else memory
            before, episode, then = self._latest.get(group, (0, 0, -math.inf))
            if abs(at - then) > _PAUSE:
                before, episode = 0, self.episodes
                self.episodes += 1
            if kind != Kind.FACT:
                self._latest[group] = (row, episode, at)
            who = speaker and self.speakers.setdefault(
                (owner, speaker), len(self.speakers) + 1
            )
            whose = self._owners.setdefault(owner, len(self._owners))
            until = math.inf if expires is None else expires
            added.append(
                (passage, whose, who or 0, episode, before, 0, at, until, *marks,
                 is_turn, kind == Kind.FACT, False,
                 -passage if kind == Kind.DOCUMENT else memory)
            )  # fmt: skip
        names = (
            "id owner speaker episode before after at expires length asks tells_when"
            " is_turn is_fact _embedded result"
        )
        for name, column in zip(names.split(), zip(*added, strict=True), strict=True):
            held = getattr(self, name)
            setattr(self, name, np.concatenate((held, np.array(column, held.dtype))))
        self.after[self.before[first:]] = np.arange(first, len(self.id))
        self.after[0] = 0


def _matrix(vectors: Sequence[bytes]) -> NDArray[np.int8]:
    return np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1)


def _signs(vectors: Sequence[bytes]) -> NDArray[np.uint64]:
    """Pack signs into 64-bit words, with one column per vector."""
    positive = _matrix(vectors) > 0
    padded = np.pad(positive, ((0, 0), (0, -positive.shape[1] % 64)))
    return np.packbits(padded, axis=1).view(np.uint64).T
