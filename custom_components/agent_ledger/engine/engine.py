"""The engine's parts, and its own start and stop."""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable, Iterator
import contextvars
from datetime import datetime
from functools import partial
from itertools import batched
import logging
import math
from pathlib import Path
from typing import Any

from homeassistant.core import CALLBACK_TYPE, CoreState, HomeAssistant, callback
from homeassistant.helpers import start
from homeassistant.helpers.dispatcher import async_dispatcher_send
from homeassistant.helpers.event import async_track_time_interval

from ..const import DOMAIN
from ..home import Home, host
from ..home.helpers import HelperKeeper
from ..model.records import RunRecord, Step
from ..model.status import Reason, RunStatus
from ..store import queries, seal, stamp
from ..store.database import Database
from ..store.journal import Journal
from ..store.schema import MIGRATIONS
from . import (
    admission,
    authority,
    course,
    delivery,
    ending,
    signals,
    upkeep,
    winder,
)
from .callers import Callers
from .clock import Clock
from .exclusion import Exclusion
from .lanes import Lanes
from .recovery import Recovery, Report
from .requests import Request
from .routines import Routines
from .run import Run
from .sending import PATIENCE_SECONDS
from .settings import Settings
from .strand import Strand
from .turnstile import Turnstile

_LOGGER = logging.getLogger(__name__)

_HELPER = "helper"
_LOT = 50


class Engine:
    """Owns the open runs. `open`, `begin`, `close`; it is not used twice."""

    boot_id: str
    helpers: HelperKeeper
    recovery: Recovery

    def __init__(
        self, hass: HomeAssistant, settings: Settings, on_damage: Callable[[], object]
    ) -> None:
        self.hass = hass
        self.settings = settings
        path = Path(hass.config.path(DOMAIN, "ledger.db"))
        self.db = Database(path, MIGRATIONS, on_damage)
        self.journal = Journal(self.db, self._disk_changed)
        self.clock = Clock(self._clock_jumped)
        self.turnstile = Turnstile(self.journal)
        self.home = Home(hass, settings.guarded)
        self.routines = Routines()
        self.lanes = Lanes()
        self.exclusion = Exclusion()
        self.delivery = delivery.Deliveries(self)
        self.callers = Callers(self)
        # Open runs by `run_id`, oldest first. One leaves once its end is on disk.
        self.runs: dict[str, Run] = {}
        # Those of them that have ever parked or asked for approval.
        self.askers: set[Run] = set()
        # How many open runs were last announced with each status.
        self.counts = Counter[RunStatus]()
        # The steps from the recording of their intent to the return of their call.
        self.in_flight: set[Step] = set()
        self.kept_routines: set[str] = set()
        self.outages: list[Report] = []
        # Home Assistant has started, so stored runs may go on.
        self.ready = False
        self.stopping = False
        # Home Assistant is running its shutdown jobs, and automations among them.
        self.shutting_down = False
        self._booting = hass.state is not CoreState.running
        self._warm_until = math.inf
        self._helpers_back = False
        self._closed = False
        self._last_id = 0
        self._tasks: set[asyncio.Task[None]] = set()
        # Bound once, not for each of ten thousand tasks.
        self._on_task_done = self._task_done
        self._stops: list[CALLBACK_TYPE] = []

    # Start and stop

    async def open(self) -> None:
        """Open the ledger and take up its runs. They send nothing yet."""
        await self.db.open()
        try:
            await self._load()
        except BaseException:
            await self.close()
            raise

    def begin(self) -> None:
        """Let the stored runs go on as soon as Home Assistant has started."""
        hass = self.hass
        self._stops += [
            *self.callers.listen(),
            start.async_at_start(hass, self._put_helpers_back),
            start.async_at_started(hass, self._started),
            async_track_time_interval(
                hass, self._prune, upkeep.PRUNE_EVERY, cancel_on_shutdown=True
            ),
        ]

    async def _load(self) -> None:
        hass = self.hass
        stored = await self.db.read(queries.load)
        notes = stored.notes
        found = await self.db.beside(stamp.identity)
        sealed = await self.db.beside(seal.is_intact)
        self.boot_id = await hass.async_add_executor_job(host.boot_id)
        kind, name = upkeep.STAMP_NOTE
        behind = found not in (None, notes[kind].get(name)) or bool(self.db.moved_to)
        debts = [
            note
            for note in notes[delivery.NOTE].values()
            if not behind or note["effect"].get("rest")
        ]
        owing = await self.db.read(
            partial(queries.steps_by_id, ids=[note["step"] for note in debts])
        )
        open_steps = [step for run in stored.runs for step in run.steps]
        self._last_id = stored.last_id
        self.kept_routines = set(stored.routines)
        self.outages = [Report(**report) for report in notes[upkeep.OUTAGE].values()]
        self.home.start()
        self.recovery = Recovery(self, stored, behind=behind, sealed=sealed)
        self.helpers = HelperKeeper(
            hass,
            notes[_HELPER],
            partial(self.journal.put_note, _HELPER),
            crashed=not self.recovery.report.clean,
        )
        self._stops += [self.home.stop, self.helpers.stop, self.delivery.stop]
        for name, note in notes[delivery.NOTE].items():
            if note not in debts:
                self.journal.put_note(delivery.NOTE, name, None)
        self.delivery.load(debts, owing + open_steps)
        await self.recovery.take_up()
        await self.journal.flush()
        if self.journal.error is None:
            await self.db.beside(stamp.remove)
            await upkeep.set_seal(self, intact=True)

    async def _put_helpers_back(self, _hass: HomeAssistant) -> None:
        try:
            await self.helpers.put_back()
        finally:
            self._helpers_back = True
        for run in self.runs.values():
            if not run.resumed:
                run.nudge()

    @callback
    def _started(self, _hass: HomeAssistant) -> None:
        self.spawn(self._recover())

    async def _recover(self) -> None:
        self.ready = True
        self._warm_until = self.hass.loop.time() + self.settings.entity_wait
        self.delivery.resume()
        self.lanes.resume()
        async_dispatcher_send(self.hass, signals.RECOVERY_CHANGED)
        for run in self.runs.values():
            if not run.idle or run.winder:
                run.nudge()
        await self.recovery.sum_up()
        if not self.stopping:
            await self.journal.flush()
            async_dispatcher_send(self.hass, signals.RECOVERY_CHANGED)
            await upkeep.prune(self)

    @callback
    def _prune(self, _now: datetime) -> None:
        self.spawn(upkeep.prune(self))

    async def shut_down(self) -> None:
        """Drain, but leave room for the runs that shutdown automations start."""
        self.shutting_down = True
        await self.drain()

    async def drain(self) -> None:
        """Send nothing new, and let the calls in flight land."""
        if self.stopping:
            return
        self.stopping = True
        self.delivery.stop()
        for run in [*self.runs.values()]:
            run.stop()
        if tasks := {*self._tasks}:
            await asyncio.wait(tasks, timeout=PATIENCE_SECONDS + 2)
        for task in tasks:
            task.cancel()
        await self.journal.flush()

    async def close(self) -> None:
        """Drain, and close the ledger. Open runs stay in it."""
        if self._closed:
            return
        self._closed, self.shutting_down = True, False
        await self.drain()
        while self._stops:
            self._stops.pop()()
        if hasattr(self, "recovery"):
            self.recovery.note_life(stopped=True)
        await self.journal.close()
        for run in self.runs.values():
            run.plan.release()

    # For callers

    async def start(self, request: Request) -> admission.Started:
        """Start a run, or return the one that stands in its way."""
        return await admission.start(self, request)

    async def find(self, run_id: str) -> RunRecord | None:
        """Return a run's record, open or not."""
        record = None
        if run_id not in self.runs:
            record = await self.db.read(partial(queries.find_run, run_id=run_id))
        return run.record if (run := self.runs.get(run_id)) else record

    def questions(self) -> Iterator[tuple[Run, Step]]:
        """Yield the parked steps and unexpired approvals that nobody has answered."""
        now = self.clock.now()
        for run in sorted(self.askers, key=lambda run: run.record.id):
            for step in run.steps.values():
                facts = step.facts
                if "answer" not in facts and (
                    "parked" in facts or ("token" in facts and facts["due"] > now)
                ):
                    yield run, step

    # For runs

    def ready_for(self, run: Run) -> bool:
        """Tell whether a run may go on. A stored one waits for the whole start."""
        return self.ready or (self._helpers_back and not run.resumed)

    def warming(self, run: Run) -> bool:
        """Tell whether a run's entities may still be coming back from a start."""
        return (run.resumed or self._booting) and (
            self.hass.loop.time() < self._warm_until
        )

    def warm_until(self, run: Run) -> float | None:
        """Return when a run's entity wait ends, if that is known and still to come."""
        left = self._warm_until - self.hass.loop.time()
        return self.clock.now() + left if self.ready and self.warming(run) else None

    def next_id(self) -> int:
        """Return the ID of a new run's record."""
        if not self.runs:
            self.clock.trust_wall()
        self._last_id += 1
        return self._last_id

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Start a task at once, free of its caller's trace, script stack and chat."""
        context = contextvars.Context()
        context.run(authority.current_run.set, authority.current_run.get())
        task = asyncio.Task(
            work, loop=self.hass.loop, context=context, eager_start=True
        )
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done, context=context)
        return task

    async def for_each[T](self, items: Iterable[T], act: Callable[[T], object]) -> None:
        """Act on a few items at once, or on a crowd over many turns and commits.

        A caller that is cancelled does not leave the rest undone.
        """

        async def in_lots() -> None:
            for number, lot in enumerate(batched(items, _LOT, strict=False)):
                if number:
                    await self.journal.flush()
                    await asyncio.sleep(0)
                for item in lot:
                    act(item)

        await asyncio.shield(self.spawn(in_lots()))

    def _task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            _LOGGER.error("Unexpected error", exc_info=error)

    def launch(self, run: Run) -> None:
        """Set a new or stored run going."""
        self.runs[run.record.run_id] = run
        if run.announced_status:
            self.counts[run.announced_status] += 1
        if run.steps and (run.parked or run.asking):
            self.askers.add(run)
        admission.join_lane(run)
        self.wind_down(run)
        self.follow(run)

    def follow(self, run: Run) -> None:
        """Give a run a task, to go on from where it stands."""
        self.spawn(course.follow(run))

    def wind_down(self, run: Run) -> None:
        """See that a run's wind-down is being sent."""
        if run.winder:
            run.winder.wake()
        elif run.has_to_wind_down and run.record.run_id in self.runs:
            run.winder = Strand(run, {"at": self.clock.now(), "late": 0})
            self.spawn(winder.wind_down(run.winder))

    def refuse_if_new(self, run: Run) -> None:
        """Take back a run whose first commit has failed."""
        if run.accepted or run.void:
            return
        run.void = True
        ending.end(run, RunStatus.CANCELLED, Reason.STORAGE)
        if run.cleanups:
            # It has taken over another run's clean-ups, which must reach the disk. Its
            # caller may still ask again under the same ID.
            record = run.record
            self.runs[record.nonce] = self.runs.pop(record.run_id)
            record.run_id, record.chosen = record.nonce, False
            run.void, run.accepted, run.cursor["abandoned"] = False, True, True
        elif run.closed:
            self._evict(run)

    def close_if_over(self, run: Run) -> None:
        """Close a run that has nothing more to do."""
        if run.finished and run.winder is None and not (run.closed or run.stopping):
            run.closed = True
            if run.ticket:
                self.lanes.leave(run.ticket, run.late)
            run.changed(record=True)
            if run.void:
                self._evict(run)
        run.pulse()

    def _evict(self, run: Run) -> None:
        del self.runs[run.record.run_id]
        self.askers.discard(run)
        run.plan.release()

    def announce(self, run: Run, status: RunStatus, closed: bool) -> None:
        """Tell of a change that is on disk."""
        earlier, run.announced_status = run.announced_status, status
        if earlier:
            self.counts[earlier] -= 1
        if closed:
            self._evict(run)
        else:
            self.counts[status] += 1
        async_dispatcher_send(self.hass, signals.RUN_CHANGED, run, earlier)

    def health_changed(self) -> None:
        """Tell of a change to the disk or to what is owed."""
        async_dispatcher_send(self.hass, signals.HEALTH_CHANGED)

    def _clock_jumped(self) -> None:
        """Doubt the lateness of the runs that were counted by a slow clock."""
        for run in self.runs.values():
            if run.has_rebooted or "unsure" in run.cursor:
                # The commit that would store the wrong lateness stores this too.
                run.cursor["blind"] = True

    def _disk_changed(self) -> None:
        if error := self.journal.error:
            _LOGGER.error("%s", error)
        else:
            _LOGGER.info("The ledger can be written again")
            self.spawn(upkeep.set_seal(self, intact=True))
            for run in self.runs.values():
                if run.parked:
                    run.nudge()
        self.health_changed()
