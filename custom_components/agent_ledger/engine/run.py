"""An open run: its record, where it stands, and the steps that are under way.

Whenever the event loop can turn, the state here is one that the run can resume from.
That is why a commit can simply take it as it is.
"""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

from homeassistant.core import Context

from ..model import codec, secrets
from ..model.cleanups import Cleanup
from ..model.records import STEP_BITS, RunRecord, Step
from ..model.status import Reason, RunStatus, StepStatus
from ..store.batch import Batch
from .plan import Plan
from .routines import Routine, snapshot_script

if TYPE_CHECKING:
    from .engine import Engine
    from .lanes import Ticket
    from .strand import Strand

WIND = "#wind"
UNREAD = "unread"
_CLOCK_KEYS = ("blind", "boot", "unsure")


class Run:
    """The journal collects this object whenever it has `changed`.

    `cursor` is rewritten by every commit, and has these keys:

    - `main`, `final`: the state of the strands that follow the steps and `finally`.
    - `reason`: why the run ended.
    - `wound`: the run is parked, and its wind-down has sent something.
    - `unread`: the run has parked or `ended`, and its wind-down is yet to be drawn up.
      It says `at` what time, which steps were `parked`, and whether to `hurry`.
    - `heir`: the run that replaced this one, and takes over its clean-ups.
    - `behind`: the ledger was restored or salvaged, and may be behind the home.
    - `turn`: its place in its key's lane. `ancestor`: it has replaced another run.
    - `begun`, `finished`: `start_at` has passed; `finally` is over.
    - `abandoned`: the rest of `finally` is not to be run.
    - `late`: see the property. `answered`: when a person last gave the go-ahead.
    - `blind`: the run resumed under a wrong clock, so its lateness is unknown.
    - `boot`: the machine's boot at the run's start or last go-ahead. `unsure`: no time
      server vouched for the clock then.
    - `over`: a run without a plan takes no more steps.

    `slots` holds all else, by scope and name, and is written a value at a time.
    Scopes that begin with `#` belong to the engine; the rest hold variables.
    """

    __slots__ = (
        *("_announced", "_collected", "_record_stale", "_watchers", "accepted"),
        *("announced_status", "closed", "context", "cursor", "engine", "finished"),
        *("plan", "record", "resumed", "slots", "steps", "strand", "ticket", "void"),
        *("_begun", "cleanups", "last_call", "parts_unread", "winder"),
    )

    def __init__(self, engine: Engine, record: RunRecord, plan: Plan) -> None:
        self.engine = engine
        self.record = record
        self.plan = plan
        self.context = Context(
            record.user_id, record.parent_context_id, record.context_id
        )
        self.cursor: dict[str, Any] = {}
        self.slots: dict[str, dict[str, Any]] = {}
        # The steps that have begun and not ended, by ID.
        self.steps: dict[int, Step] = {}
        # The wind-down, by name.
        self.cleanups: dict[str, Cleanup] = {}
        self.ticket: Ticket | None = None
        # The strand that follows the plan, and the one that sends the wind-down.
        self.strand: Strand | None = None
        self.winder: Strand | None = None
        # How many halted branches, blocks or scripts are being read for clean-ups.
        self.parts_unread = 0
        self.resumed = False
        # Started by a shutdown automation, and let run while the others are drained.
        self.last_call = False
        # On disk. A run whose first commit fails is void, and is never written, unless
        # it holds the clean-ups of a run that it replaced.
        self.accepted = False
        self.void = False
        # `finally` is over too. Only a wind-down can keep a finished run open.
        self.finished = False
        self.closed = False
        self.announced_status: RunStatus | None = None
        self._begun: list[Step] = []
        self._record_stale = False
        self._collected: tuple[Any, ...] = ()
        self._announced: tuple[Any, ...] = ()
        # Each with whether it cares for every step.
        self._watchers: dict[asyncio.Future[None], bool] = {}

    # What is stored

    def changed(self, *, record: bool = False) -> None:
        """Have the cursor committed, and with `record` the record as well."""
        self._record_stale |= record
        self.engine.journal.changed(self)

    def collect(self, batch: Batch) -> None:
        """Put the present state in a commit."""
        record = self.record
        if self.void:
            batch.forget(record.id)
            return
        # The cursor must not name a step that the ledger lacks.
        for step in self._begun:
            if step.id not in batch.steps:
                batch.steps[step.id] = step.as_row()
        self._begun.clear()
        summary = self.refresh()
        if self._record_stale or summary != self._collected:
            self._record_stale, self._collected = False, summary
            batch.runs[record.id] = record.as_row()
        if self.closed:
            batch.closed.add(record.id)
        else:
            cursor = self.cursor | {"open": [*self.steps], "count": record.step_count}
            now = self.engine.clock.now()
            batch.cursors[record.id] = (record.id, now, codec.dumps(cursor))

    def committed(self) -> None:
        """Tell others of a change, now that it is on disk."""
        self.accepted = True
        if self._collected != self._announced and not self.void:
            self._announced = self._collected
            self.engine.announce(self, *self._collected[:2])

    def store(self, scope: str, name: str, value: Any) -> None:
        """Set one value."""
        text = codec.dumps(value)
        self.slots.setdefault(scope, {})[name] = value
        self.engine.journal.pending.slots[self.record.id, scope, f"={name}"] = text

    def stored(self, scope: str, name: str, default: Any = None) -> Any:
        """Get one value."""
        return self.slots[scope].get(name, default) if scope in self.slots else default

    def put_cleanup(self, name: str, cleanup: Cleanup | None) -> None:
        """Add to the wind-down, or with None take from it."""
        if cleanup:
            self.cleanups[name] = cleanup
        else:
            self.cleanups.pop(name, None)
        text = codec.dumps(cleanup.as_stored()) if cleanup else None
        self.engine.journal.pending.slots[self.record.id, WIND, f"={name}"] = text
        self.changed()

    @property
    def wind(self) -> list[Cleanup]:
        """The clean-ups that are still to be sent."""
        commanded = {} if self.void else self.slots.get("#commanded", {})
        return [
            each
            for each in self.cleanups.values()
            if not (each.inherited and commanded.get(each.effect.subject))
        ]

    @property
    def has_to_wind_down(self) -> bool:
        """Whether clean-ups are still to be sent, or to be looked for."""
        return UNREAD in self.cursor or bool(self.wind)

    @property
    def ended_unread(self) -> bool:
        """Whether the run has ended, and the rest of its plan is yet to be read."""
        return UNREAD in self.cursor and bool(self.cursor[UNREAD]["ended"])

    def open_scope(self, scope: str, values: Mapping[str, Any]) -> None:
        """Give a scope its first values."""
        text = codec.dumps(values)
        self.slots[scope] = dict(values)
        self.engine.journal.pending.slots[self.record.id, scope, ""] = text
        self.note_secrets(self.slots[scope])

    def leave_scope(self, scope: str) -> None:
        """Forget a scope."""
        if self.slots.pop(scope, None) is not None:
            self.engine.journal.pending.left_scopes.add((self.record.id, scope))

    def note_secrets(self, data: Any) -> None:
        """Remember the secrets in `data`, to hide them wherever they turn up."""
        if (found := secrets.find(data)) and found.difference(self.record.secrets):
            self.record.secrets = sorted(found.union(self.record.secrets))
            self.changed(record=True)

    def script(self, entity_id: str) -> Routine | None:
        """Return a script. One that only a template names is snapshotted now."""
        if entity_id not in self.plan.scripts:
            if (text := snapshot_script(self.engine.hass, entity_id)) is None:
                return None
            routine = self.plan.library.get_now(text, entity_id)
            self.plan.scripts[entity_id] = routine
            self.record.scripts[entity_id] = routine.digest
            self.keep_routine(routine)
        return self.plan.scripts[entity_id]

    def keep_routine(self, routine: Routine) -> None:
        """Have a part of the plan stored, unless it is."""
        if routine.secrets:
            self.note_secrets({"secret": [*routine.secrets]})
        if (digest := routine.digest) not in self.engine.kept_routines:
            self.engine.kept_routines.add(digest)
            self.engine.journal.pending.routines[digest] = (digest, routine.text)
        self.changed(record=True)

    def operation_id(self, step_id: str) -> str:
        """Return a key that is the same each time that this step is tried."""
        named = f"{self.record.nonce}/{step_id}".encode()
        return f"op-{blake2b(named, digest_size=16).hexdigest()}"

    # Steps

    def begin_step(self, step_id: str, action: str) -> Step:
        """Add a step to the ledger. The caller saves or ends it."""
        record = self.record
        id_ = record.id << STEP_BITS | record.step_count
        record.step_count += 1
        step = self.steps[id_] = Step(id_, step_id, action, self.engine.clock.now())
        self._begun.append(step)
        return step

    def save_step(self, step: Step) -> None:
        """Have a step committed as it stands."""
        if not self.void:
            self.engine.journal.put_step(step)
        self.changed()

    def end_step(
        self,
        step: Step,
        status: StepStatus,
        reason: Reason | None = None,
        **facts: Any,
    ) -> None:
        """Record how a step ended."""
        step.status, step.reason, step.ended = status, reason, self.engine.clock.now()
        step.facts.update(facts)
        for spent in ("parked", "token"):
            step.facts.pop(spent, None)
        self.save_step(step)
        del self.steps[step.id]
        if "reviewed" in step.facts:
            # Other branches were held for it.
            self.nudge()
        self.pulse(only_a_step=True)

    def drop_steps(self, drop: Callable[[Step], bool], reason: Reason) -> None:
        """End steps that nothing follows any more. What may have left is uncertain."""
        for step in [step for step in self.steps.values() if drop(step)]:
            if step.attempts and "unsent" not in step.facts:
                self.end_step(step, StepStatus.UNCERTAIN, step.reason or reason)
            else:
                self.end_step(step, StepStatus.SKIPPED, reason)

    # Where it stands

    @property
    def stopping(self) -> bool:
        """Whether the run is to stay where it is until the next start."""
        return self.engine.stopping and not self.last_call

    @property
    def late(self) -> float:
        """How late the run was when it last ended, parked or finished."""
        late: float = self.cursor.get("late", self.cursor["main"]["pace"]["late"])
        return late

    @property
    def has_rebooted(self) -> bool:
        """Whether the machine has booted since the run's start or last go-ahead."""
        return self.cursor.get("boot") != self.engine.boot_id

    @property
    def is_blind(self) -> bool:
        """Whether the run may be later than the clock shows.

        A machine without a battery boots with its clock where it stopped.
        """
        # The clock is asked first, since noticing a jump sets `blind`.
        cursor, clock = self.cursor, self.engine.clock
        if self.has_rebooted and (not clock.is_sure() or "unsure" in cursor):
            return True
        return "blind" in cursor

    def count_from(self, parent: Run | None = None) -> None:
        """Count lateness from now, or by the clock that a parent counts by."""
        for key in _CLOCK_KEYS:
            self.cursor.pop(key, None)
        if parent:
            self.cursor |= {k: v for k, v in parent.cursor.items() if k in _CLOCK_KEYS}
            return
        self.cursor["boot"] = self.engine.boot_id
        if not self.engine.clock.is_sure():
            self.cursor["unsure"] = True

    @property
    def parked(self) -> list[Step]:
        """The steps that wait for a person, or for the disk."""
        return [step for step in self.steps.values() if step.parked]

    @property
    def asking(self) -> list[Step]:
        """The steps that wait for approval."""
        return [step for step in self.steps.values() if "token" in step.facts]

    @property
    def in_flight(self) -> set[Step]:
        """The steps whose call is being recorded or made."""
        return self.engine.in_flight.intersection(self.steps.values())

    @property
    def idle(self) -> bool:
        """Whether nothing will happen until time passes or someone acts."""
        return (self.strand is None or self.strand.idle) and self.has_no_cleanup_due()

    def has_no_cleanup_due(self) -> bool:
        """Tell whether the wind-down has sent all that it can for now."""
        return not self.parts_unread and (self.winder is None or self.winder.idle)

    @property
    def is_settled(self) -> bool:
        """Whether the run has done all that it can do for now."""
        return self.closed or (self.idle and (self.finished or self.strand is not None))

    def refresh(self) -> tuple[Any, ...]:
        """Bring the record's derived fields up to date, and return them."""
        record = self.record
        parked: list[Step] = []
        asking: list[Step] = []
        deadlines = [each.due for each in self.wind] if self.cleanups else []
        for step in self.steps.values():
            if facts := step.facts:
                if "parked" in facts:
                    parked.append(step)
                elif "token" in facts:
                    asking.append(step)
                if "due" in facts:
                    deadlines.append(facts["due"])
        ending = record.outcome is RunStatus.COMPLETED and not self.finished
        if parked:
            record.status = RunStatus.NEEDS_REVIEW
        elif asking:
            record.status = RunStatus.AWAITING_APPROVAL
        elif record.outcome and not ending:
            record.status = record.outcome
        else:
            waiting = self.idle and not record.outside
            record.status = RunStatus.WAITING if waiting else RunStatus.RUNNING
        reason = parked[0].reason if parked else self.cursor.get("reason")
        record.reason = reason and Reason(reason)
        record.approval_id = asking[0].facts["approval_id"] if asking else None
        record.due = min(deadlines) if deadlines else None
        wanted = tuple(step.id for step in parked + asking) if parked or asking else ()
        return (record.status, self.closed, record.reason, record.due, wanted)

    def stop(self) -> None:
        """Stop every strand where it is."""
        for strand in (self.strand, self.winder):
            if strand:
                strand.stop()
        self.pulse()

    def nudge(self) -> None:
        """Have every waiting strand look again at what it waits for."""
        for strand in (self.strand, self.winder):
            if strand:
                strand.nudge()

    def paused(self, *, brief: bool) -> None:
        """Note that a strand has begun to wait."""
        if not brief and self.record.status is RunStatus.RUNNING:
            self.changed()
        self.pulse()

    def pulse(self, *, only_a_step: bool = False) -> None:
        """Have everything in `until` look again."""
        for watcher, each_step in [*self._watchers.items()] if self._watchers else ():
            if each_step or not only_a_step:
                del self._watchers[watcher]
                if not watcher.done():
                    watcher.set_result(None)

    async def until(
        self, reached: Callable[[], object], *, each_step: bool = True
    ) -> None:
        """Wait for something to be true of this run, or for the engine to stop."""
        while not reached() and not self.stopping:
            self._watchers[watcher := self.engine.hass.loop.create_future()] = each_step
            await watcher

    async def until_soon(self, reached: Callable[[], object], seconds: float) -> None:
        """Wait as `until` does, but for no longer than `seconds`."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.until(reached)
