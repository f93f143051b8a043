"""A clock that never runs backwards, on a hub whose own clock may.

While the wall clock is behind what the ledger has seen, time is counted monotonically.
When it jumps ahead, alarms are aimed again.
"""

import asyncio
from collections.abc import Callable
import heapq
from itertools import count
import time

from ..home import host

_TOLERANCE = 2
# A smaller step forward cannot hide an outage that matters.
_JUMP_SECONDS = 60
_CHECK_SECONDS = 10
_RINGS_PER_TURN = 250

# When, a number that keeps equal times in order, and what to call.
type _Alarm = tuple[float, int, Callable[[], None]]


class Clock:
    """Tells the time, and rings alarms."""

    def __init__(self, on_jump: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_jump = on_jump
        self._jumped_to = 0.0
        # What to add to the event loop's monotonic time.
        self._offset = time.time() - self._loop.time()
        self._alarms: dict[Callable[[], None], _Alarm] = {}
        # Cleared alarms stay in here until they are due, or outnumber the others.
        self._heap: list[_Alarm] = []
        self._order = count()
        self._timer: asyncio.TimerHandle | None = None
        self._check: asyncio.TimerHandle | None = None

    def now(self) -> float:
        """Return a Unix timestamp."""
        wall, monotonic = time.time(), self._loop.time()
        if wall - monotonic < self._offset - _TOLERANCE:
            return monotonic + self._offset
        if wall - monotonic > self._offset + _JUMP_SECONDS:
            self._jumped_to = wall
            self._on_jump()
        self._offset = wall - monotonic
        return wall

    def is_sure(self) -> bool:
        """Tell whether `now` is the hub's clock, and a time server vouches for that."""
        return self.now() <= time.time() + _TOLERANCE and host.clock_is_set()

    def was_right_since(self, moment: float) -> bool:
        """Tell whether the clock is sure, and has not had to jump ahead to be so."""
        return self.is_sure() and self._jumped_to <= moment

    def not_before(self, seen: float) -> bool:
        """Take account of a time in the ledger. Return whether the hub is behind it."""
        if behind := seen > self.now() + _TOLERANCE:
            self._offset = seen - self._loop.time()
        return behind

    def trust_wall(self) -> None:
        """Follow the wall clock again. Safe when no deadline is pending."""
        self._offset = time.time() - self._loop.time()

    def from_wall(self, moment: float) -> float:
        """Translate a time that a caller took from the hub's clock."""
        now = self.now()
        return moment + now - time.time() if time.time() < moment < now else moment

    def set_alarm(self, due: float, ring: Callable[[], None]) -> None:
        """Call `ring` at `due`. The caller clears the alarm, rung or not."""
        alarm = self._alarms[ring] = (due, next(self._order), ring)
        heapq.heappush(self._heap, alarm)
        if self._heap[0] is alarm:
            self._aim()
        if self._check is None:
            self._check = self._loop.call_later(_CHECK_SECONDS, self._aim_again)

    def clear_alarm(self, ring: Callable[[], None]) -> None:
        """Undo `set_alarm`, if it was called."""
        self._alarms.pop(ring, None)
        if len(self._heap) > 2 * len(self._alarms):
            self._heap = [*self._alarms.values()]
            heapq.heapify(self._heap)
            self._aim()
        if not self._alarms and self._check:
            self._check.cancel()
            self._check = None

    def _aim(self) -> None:
        """Set the one timer, for the first alarm."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._heap:
            due = self._heap[0][0]
            self._timer = self._loop.call_later(due - self.now(), self._ring, due)

    def _ring(self, aimed_at: float) -> None:
        now = max(aimed_at, self.now())
        for _ in range(_RINGS_PER_TURN):
            if not self._heap or self._heap[0][0] > now:
                break
            alarm = heapq.heappop(self._heap)
            if self._alarms.get(ring := alarm[2]) is alarm:
                del self._alarms[ring]
                ring()
        self._aim()

    def _aim_again(self) -> None:
        self._check = self._loop.call_later(_CHECK_SECONDS, self._aim_again)
        self._aim()
