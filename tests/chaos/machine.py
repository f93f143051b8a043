"""Virtual time, and an event loop that lives in it and can be stopped dead.

Nothing here depends on the real clock or on threads, so a seed decides everything.
"""

import asyncio
from collections import deque
import ctypes
import heapq
from itertools import count
from time import process_time

SHIM = ctypes.PyDLL(None)
EPOCH = 1_800_000_000
_TURN_SECONDS = 0.0002
# Of processor time. A seed takes about half a second.
_STUCK_SECONDS = 30


class Time:
    """The true time, the hub's clocks, and what happens with or without the hub."""

    def __init__(self):
        self.now = 1000.0
        # How far the hub's wall clock is ahead of the truth.
        self.skew = 0.0
        self._events, self._order = [], count()
        self._clocks = [
            ctypes.c_int64.in_dll(SHIM, name)
            for name in ("chaos_wall", "chaos_monotonic")
        ]
        self.move_to(self.now)

    @property
    def wall(self):
        return EPOCH + self.now + self.skew

    def move_to(self, now):
        self.now = now
        self._clocks[0].value = int(self.wall * 1e9)
        self._clocks[1].value = int(now * 1e9)

    def release(self):
        """Give the process its real clocks back."""
        for clock in self._clocks:
            clock.value = 0

    def set_skew(self, skew):
        self.skew = skew
        self.move_to(self.now)

    def after(self, seconds, happen, *args):
        event = (self.now + seconds, next(self._order), happen, args)
        heapq.heappush(self._events, event)

    def step(self, until):
        """Go on to the next event, or to `until`. Return whether there was an event."""
        if not self._events or self._events[0][0] > until:
            self.move_to(until)
            return False
        at, _, happen, args = heapq.heappop(self._events)
        self.move_to(max(at, self.now))
        happen(*args)
        return True

    def pass_(self, seconds):
        until = self.now + seconds
        while self.step(until):
            pass


class Loop(asyncio.BaseEventLoop):
    """Never sleeps. Work for a thread is done in line."""

    def __init__(self, time, latency, on_turn):
        super().__init__()
        self._selector = self
        self._time, self.latency, self._on_turn = time, latency, on_turn

    def time(self):
        return self._time.now

    def select(self, timeout):
        self._on_turn()
        assert process_time() < _STUCK_SECONDS, "Stuck"
        assert timeout is not None, "Nothing will ever happen"
        self._time.step(self._time.now + max(timeout, _TURN_SECONDS))

    def _process_events(self, _events):
        pass

    def _write_to_self(self):
        pass

    def run_in_executor(self, _executor, func, *args):
        self.call_soon(_do, future := self.create_future(), func, args)
        return future


class Worker:
    """Stands in for a database's thread: jobs are done in order, after a latency."""

    def __init__(self, _name):
        self._loop, self._jobs = asyncio.get_running_loop(), deque()

    def run(self, work):
        self._jobs.append((future := self._loop.create_future(), work, ()))
        if len(self._jobs) == 1:
            self._loop.call_later(self._loop.latency(), self._next_job)
        return future

    async def stop(self):
        await self.run(bool)

    def _next_job(self):
        _do(*self._jobs.popleft())
        if self._jobs:
            self._loop.call_later(self._loop.latency(), self._next_job)


def _do(future, func, args):
    if future.cancelled():
        return
    try:
        future.set_result(func(*args))
    except Exception as err:  # noqa: BLE001 - the future carries it.
        future.set_exception(err)
