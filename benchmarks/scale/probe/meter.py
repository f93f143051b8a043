"""Times work, and the longest turn of the event loop during it.

A turn is every callback that was ready: nothing that arrives meanwhile is served before
it ends. It is timed by its thread's CPU clock, so other programs do not lengthen it.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
import gc
from statistics import median
import threading
from time import perf_counter, thread_time
from typing import Any

REPEATS = 5


class Meter:
    """Each of `rows` is seconds: in all, of the longest turn, of the longest pause."""

    def __init__(self) -> None:
        self.rows: dict[str, tuple[float, float, float]] = {}
        self._turn = self._pause = self._pause_began = self._paused = 0.0
        loop = asyncio.get_running_loop()
        self._run_once, loop._run_once = loop._run_once, self._timed_turn  # noqa: SLF001
        gc.callbacks.append(self._collecting)

    def _timed_turn(self) -> None:
        self._paused, began = 0.0, thread_time()
        self._run_once()
        self._turn = max(self._turn, thread_time() - began - self._paused)

    def _collecting(self, phase: str, _info: dict) -> None:
        """Time the garbage collector, which stops every thread."""
        if phase == "start":
            self._pause_began = thread_time()
            return
        pause = thread_time() - self._pause_began
        self._pause = max(self._pause, pause)
        if threading.current_thread() is threading.main_thread():
            self._paused += pause

    @asynccontextmanager
    async def once(self, name: str) -> AsyncIterator[None]:
        await asyncio.sleep(0)
        self._turn = self._pause = 0.0
        began = perf_counter()
        yield
        seconds = perf_counter() - began
        await asyncio.sleep(0)
        self.rows[name] = (seconds, self._turn, self._pause)

    async def repeated(self, name: str, work: Callable[[int], Awaitable]) -> list[Any]:
        """Keep the median time, and the worst turn and pause. Return the results."""
        results, rows = [], []
        for number in range(REPEATS):
            async with self.once(name):
                results.append(await work(number))
            rows.append(self.rows[name])
        times, turns, pauses = zip(*rows, strict=True)
        self.rows[name] = (median(times), max(turns), max(pauses))
        return results
