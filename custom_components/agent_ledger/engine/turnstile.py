"""Sharing the event loop: runs get a few milliseconds of each turn, between them."""

import asyncio
from collections import deque
from time import perf_counter

SLICE_SECONDS = 0.004
_LET_THROUGH = 32


class Turnstile:
    """Work that finds the slice `spent` goes on in a later turn, in order."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._ends: float | None = None
        self._queue: deque[asyncio.Future[None]] = deque()
        self._woken = 0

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
        """End a wait. Of a crowd that is woken together, most go on in later turns."""
        self.spent()
        self._woken += 1
        if self._woken > _LET_THROUGH:
            self._queue.append(waiter)
        else:
            waiter.set_result(None)

    def _next_turn(self) -> None:
        self._ends, self._woken = None, 0
        for _ in range(min(_LET_THROUGH, len(self._queue))):
            if not (future := self._queue.popleft()).done():
                future.set_result(None)
        if self._queue:
            self.spent()
