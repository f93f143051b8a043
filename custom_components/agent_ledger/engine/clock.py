"""A clock that never runs backwards, on a hub whose own clock may.

While the wall clock is behind what the ledger has seen, time is counted monotonically.
When it jumps ahead, alarms are aimed again.
"""

import asyncio
from collections.abc import Callable
import time

_TOLERANCE = 2
_CHECK_SECONDS = 10


class Clock:
    """Tells the time, and rings alarms."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        # What to add to the event loop's monotonic time.
        self._offset = time.time() - self._loop.time()
        self._aimed_with = self._offset
        self._alarms: dict[Callable[[], None], tuple[float, asyncio.TimerHandle]] = {}
        self._check: asyncio.TimerHandle | None = None

    def now(self) -> float:
        """Return a Unix timestamp."""
        wall, monotonic = time.time(), self._loop.time()
        if wall - monotonic < self._offset - _TOLERANCE:
            return monotonic + self._offset
        self._offset = wall - monotonic
        return wall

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
        self._alarms[ring] = (due, self._loop.call_later(due - self.now(), ring))
        if self._check is None:
            self._aimed_with = self._offset
            self._check = self._loop.call_later(_CHECK_SECONDS, self._aim_again)

    def clear_alarm(self, ring: Callable[[], None]) -> None:
        """Undo `set_alarm`, if it was called."""
        if alarm := self._alarms.pop(ring, None):
            alarm[1].cancel()
        if not self._alarms and self._check:
            self._check.cancel()
            self._check = None

    def _aim_again(self) -> None:
        self._check = self._loop.call_later(_CHECK_SECONDS, self._aim_again)
        self.now()
        if abs(self._offset - self._aimed_with) > _TOLERANCE:
            self._aimed_with = self._offset
            for ring, (due, timer) in list(self._alarms.items()):
                timer.cancel()
                self.set_alarm(due, ring)
