"""Sharing the event loop: runs get a few milliseconds of each turn, between them."""

import asyncio
from collections import deque
from time import perf_counter

from ..store.journal import Journal

SLICE_SECONDS = 0.004
_LET_THROUGH = 32
# All who share a commit go on in one turn, so a slow disk must not gather too many.
_STEPS_PER_COMMIT = 150


class Turnstile:
    """Work that finds the slice `spent` goes on in a later turn, in order."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._loop = asyncio.get_running_loop()
        self._ends: float | None = None
        self._queue: deque[asyncio.Future[None]] = deque()
        # The part of a crowd that is still to be woken, behind those in the queue.
        self._crowd: deque[asyncio.Future[None]] = deque()
        self._woken = 0
        self._held = False

    def spent(self) -> bool:
        """Tell whether runs have had their share of this turn of the event loop."""
        if self._ends is None:
            self._ends = perf_counter() + SLICE_SECONDS
            self._loop.call_soon(self._next_turn)
            return False
        return perf_counter() > self._ends

    def wait(self) -> asyncio.Future[None]:
        """Queue for a later turn."""
        self._queue.append(future := self._loop.create_future())
        return future

    def wake(self, waiter: asyncio.Future[None]) -> None:
        """End a wait. A crowd goes on over many turns, and a lone run overtakes it."""
        self.spent()
        self._woken += 1
        if self._woken > _LET_THROUGH:
            self._crowd.append(waiter)
        else:
            waiter.set_result(None)

    def _next_turn(self) -> None:
        self._ends = None
        # Those woken straight after a crowd are more of it.
        self._woken = _LET_THROUGH if self._woken > _LET_THROUGH else 0
        room = max(1, _LET_THROUGH - len(self._queue))
        _let_through(self._queue)
        if self._crowd and not self._held:
            if len(self._journal.pending.steps) > _STEPS_PER_COMMIT:
                self._held = True
                self._journal.commit().add_done_callback(self._committed)
            else:
                _let_through(self._crowd, room)
        if self._queue or self._woken or (self._crowd and not self._held):
            self.spent()

    def _committed(self, commit: asyncio.Future[None]) -> None:
        # Go on even if it failed: clean-ups are still sent then.
        commit.exception()
        self._held = False
        _let_through(self._crowd)
        self.spent()


def _let_through(queue: deque[asyncio.Future[None]], most: int = _LET_THROUGH) -> None:
    for _ in range(min(most, len(queue))):
        if not (future := queue.popleft()).done():
            future.set_result(None)
