"""One line of execution in a run: the plan, a parallel branch, or a called script.

A strand is stopped only where it waits, so it never leaves the run's state half made.
"""

import asyncio
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from homeassistant.core import Event, EventStateChangedData, callback
from homeassistant.helpers.event import async_track_state_change_event

from ..model.records import Step
from .halts import Dozing, Stopped

if TYPE_CHECKING:
    from .run import Run

# A hold-up shorter than this is the hub being busy, not the run being late.
_SLACK_SECONDS = 1
_DOZE_FROM_SECONDS = 5

# A time, what tells one, or a step that has one. The last two may move.
type Deadline = float | Callable[[], float | None] | Step | None


def _moment(due: Deadline) -> float | None:
    if isinstance(due, Step):
        return due.facts.get("due")
    return due() if callable(due) else due


class Strand:
    """Waits, stops, and keeps account of lateness.

    `pace` is stored in the cursor. `at` is when the strand should have got to where it
    is, and `late` is how far behind it was by then. `resting` says that its last
    command, messages aside, was a clean-up.
    """

    __slots__ = (
        *("_brief", "_waiter", "children", "limit", "pace", "parent", "patience"),
        *("_due", "_rang", "run", "script_ended", "scripts", "stopped", "unreached"),
    )

    def __init__(
        self, run: Run, pace: dict[str, float], parent: Strand | None = None
    ) -> None:
        self.run = run
        self.pace = pace
        self.parent = parent
        self.children: list[Strand] = []
        self.stopped: bool = run.stopping or bool(parent and parent.stopped)
        # The scripts that this strand is inside.
        self.scripts: tuple[str, ...] = parent.scripts if parent else ()
        # When a script that this strand waits for should have ended.
        self.script_ended: float | None = None
        # Entities that a clean-up could not reach yet. The next command waits for them.
        self.unreached: tuple[str, ...] = ()
        # The time limit of the call in flight, and how long a stop lets it go on.
        self.limit: asyncio.Timeout | None = None
        self.patience = 0.0
        self._waiter: asyncio.Future[None] | None = None
        self._brief = False
        # The deadline that an alarm was last set for, and the one that it rang for.
        self._due: float | None = None
        self._rang: float | None = None
        if parent:
            parent.children.append(self)

    def leave(self) -> None:
        """Detach from the parent."""
        if self.parent:
            self.parent.children.remove(self)
            self.parent.unreached += self.unreached
            self.run.changed()
            self.run.pulse()

    # Lateness

    def lateness(self) -> float:
        """Count the time since the strand last moved, and return how late it is."""
        pace, now = self.pace, self.run.engine.clock.now()
        self._forgive()
        if now - pace["at"] > _SLACK_SECONDS:
            pace["late"] += now - pace["at"]
        pace["at"] = now
        return pace["late"]

    def reached(self, moment: float | None = None) -> None:
        """Note that the time up to `moment`, or up to now, was spent as planned."""
        self._forgive()
        self.pace["at"] = self.run.engine.clock.now() if moment is None else moment

    def go_ahead(self) -> None:
        """Note a live trigger, after which the strand is not late."""
        self.reached()
        self.pace["late"] = 0

    def answered(self, step: Step) -> None:
        """Note a person's answer. As of then, no strand of the run is late."""
        run, at = self.run, step.facts["answered"]
        run.cursor["answered"] = at
        run.cursor.pop("late", None)
        self.pace.update(at=at, late=0)

    def _forgive(self) -> None:
        if self.pace["at"] < (answered := self.run.cursor.get("answered", 0)):
            self.pace.update(at=answered, late=0)

    def hand_in(self) -> None:
        """Count lateness to here, for what follows the run: `finally`, or a queue."""
        self.run.cursor["late"] = self.lateness()

    # Waiting and stopping

    @property
    def idle(self) -> bool:
        """Whether the strand waits for something that may take long."""
        if self.children:
            return all(child.idle for child in self.children)
        return not (self._waiter is None or self._waiter.done() or self._brief)

    async def until_started(self) -> None:
        """Hold the run back until Home Assistant has started far enough."""
        if not self.run.engine.ready_for(self.run):
            await self.wait(lambda: self.run.engine.ready_for(self.run), brief=True)

    def check(self) -> None:
        """Raise if the strand was stopped."""
        if self.stopped:
            raise Stopped

    def stop(self) -> None:
        """Stop at the next wait. A call in flight gets a little time to land."""
        if self.stopped:
            return
        self.stopped = True
        for child in self.children:
            child.stop()
        if self.limit and not self.limit.expired():
            when = self.run.engine.hass.loop.time() + self.patience
            self.limit.reschedule(min(when, self.limit.when() or when))
        self.wake()

    def nudge(self) -> None:
        """Wake this strand and all below it."""
        self.wake()
        for child in self.children:
            child.nudge()

    @callback
    def wake(self, _event: Event[EventStateChangedData] | None = None) -> None:
        """Have the strand look again at what it waits for."""
        waiter, self._waiter = self._waiter, None
        if waiter and not waiter.done():
            self.run.engine.turnstile.wake(waiter)

    def _ring(self) -> None:
        if self._waiter:
            self._rang = self._due
            self.wake()

    async def wait(
        self,
        until: Callable[[], object] = bool,
        *,
        due: Deadline = None,
        entities: Collection[str] = (),
        brief: bool = False,
    ) -> bool:
        """Wait for `until` to hold, and return False if `due` comes first.

        Both are looked at again when one of `entities` changes, or on a `wake`.
        """
        engine = self.run.engine
        self.check()
        while not until():
            deadline = _moment(due)
            if deadline is not None and deadline <= engine.clock.now():
                return False
            unsubscribe = entities and async_track_state_change_event(
                engine.hass, entities, self.wake
            )
            try:
                await self._pause(deadline, brief=brief)
            finally:
                self._go_on()
                if callable(unsubscribe):
                    unsubscribe()
            if engine.turnstile.spent():
                await engine.turnstile.wait()
            self.check()
            if self._has_rung(_moment(due)):
                return bool(until())
        return True

    async def sleep(self, step: Step) -> None:
        """Wait for a step's deadline, which may move.

        A task and its frames are a third of what a waiting run weighs. So a run's own
        strand does without them, and comes here again each time that it is woken.
        """
        self.check()
        engine, due = self.run.engine, step.facts["due"]
        if self._has_rung(due):
            return
        if self.parent or due < engine.clock.now() + _DOZE_FROM_SECONDS:
            await self.wait(due=step)
            return
        self._pause(due, brief=False).add_done_callback(self._dozed)
        raise Dozing

    def _dozed(self, _waiter: asyncio.Future[None]) -> None:
        self._go_on()
        if not self.run.stopping:
            self.run.engine.follow(self.run)

    def _pause(self, deadline: float | None, *, brief: bool) -> asyncio.Future[None]:
        engine = self.run.engine
        if deadline is not None:
            engine.clock.set_alarm(deadline, self._ring)
        waiter = self._waiter = engine.hass.loop.create_future()
        self._brief, self._due = brief, deadline
        self.run.paused(brief=brief)
        return waiter

    def _go_on(self) -> None:
        self._waiter = None
        self.run.engine.clock.clear_alarm(self._ring)

    def _has_rung(self, deadline: float | None) -> bool:
        """Tell whether the alarm has rung, if a moment early, for what is still due."""
        rang, self._rang = self._rang, None
        return rang is not None and rang == deadline
