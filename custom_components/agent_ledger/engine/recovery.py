"""Taking up the stored runs after a start, and summing up what came of it."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from ..home import internals
from ..model.cleanups import Cleanup
from ..model.errors import LedgerError
from ..model.records import Step
from ..model.status import Reason, RunStatus, StepStatus
from ..store.queries import OpenRun, Stored
from . import approvals, course, ending, lookahead, winddown
from .plan import Plan
from .run import WIND, Run
from .upkeep import OUTAGE

if TYPE_CHECKING:
    from .engine import Engine

_META = "meta"


@dataclass(slots=True)
class Report:
    """One start of the engine, and the outage before it."""

    at: float
    down_since: float
    clean: bool
    # The ledger came from a backup or a salvage.
    behind: bool = False
    complete: bool = False
    resumed: int = 0
    reconciled: int = 0
    # Run IDs.
    parked: list[str] = field(default_factory=list)
    missed: list[str] = field(default_factory=list)
    uncertain: list[str] = field(default_factory=list)

    def counts(self) -> dict[str, int]:
        """Return how many runs it took up, and how many of those need a look."""
        return {
            "resumed": self.resumed,
            "missed": len(self.missed),
            "parked": len(self.parked),
            "uncertain": len(self.uncertain),
        }


class Recovery:
    """Knows when the engine was last alive, and what it found in flight."""

    def __init__(
        self, engine: Engine, stored: Stored, *, behind: bool, sealed: bool
    ) -> None:
        self._engine = engine
        self._stored = stored
        self._sealed = sealed
        self._runs: list[tuple[Run, list[Step]]] = []
        self._ended_before: set[Run] = set()
        life: dict[str, Any] | None = stored.notes[_META].get("life")
        alive = [run.updated for run in stored.runs]
        if life:
            alive.append(life["at"])
            if not life["stopped"]:
                alive.append(internals.last_seen_alive(engine.hass) or 0)
        now = engine.clock.now()
        last_alive = max(alive, default=now)
        self._blind = bool(stored.runs) and engine.clock.not_before(last_alive)
        # An outage lasts until a recovery has dealt with it.
        since = (life or {}).get("down_since") or last_alive
        now = engine.clock.now()
        self.is_first_start = life is None and not behind
        clean = life is None or life["stopped"]
        self.report = Report(now, min(since, now), clean, behind)

    @property
    def outages(self) -> list[Report]:
        """Every outage on record, with the one that is still being recovered from."""
        ongoing = not (self.is_first_start or self.report.complete)
        return [*self._engine.outages, *([self.report] if ongoing else [])]

    def note_life(self, *, stopped: bool = False) -> None:
        """Record that the engine is alive, or that it stops cleanly."""
        life = {
            "at": self._engine.clock.now(),
            "stopped": stopped,
            "down_since": None if self.report.complete else self.report.down_since,
        }
        self._engine.journal.put_note(_META, "life", life)

    async def take_up(self) -> None:
        """Launch the stored runs. They go no further until the engine is ready."""
        engine, runs = self._engine, []
        for stored in self._stored.runs:
            runs.append(await self._rebuild(stored))
            if engine.turnstile.spent():
                await engine.turnstile.wait()
        for run in runs:
            in_flight = [s for s in run.steps.values() if s.attempts and not s.parked]
            self._runs.append((run, in_flight))
            if run.record.outcome:
                self._ended_before.add(run)
            engine.launch(run)
            if engine.turnstile.spent():
                await engine.turnstile.wait()
        self.report.resumed = len(runs)
        self._stored = Stored()
        self.note_life()

    async def _rebuild(self, stored: OpenRun) -> Run:
        record, cursor = stored.record, stored.cursor
        run = Run(self._engine, record, Plan(self._engine.routines))
        record.step_count = cursor.pop("count")
        lost_steps = len(cursor.pop("open")) != len(stored.steps)
        run.cursor, run.slots = cursor, stored.slots
        wind = run.slots.pop(WIND, {})
        run.cleanups = {name: Cleanup.from_stored(each) for name, each in wind.items()}
        run.steps = {step.id: step for step in stored.steps}
        run.resumed = run.accepted = True
        run.finished = "finished" in cursor
        run.announced_status = record.status
        if self._blind:
            cursor["blind"] = True
            run.changed()
        try:
            await run.plan.reopen(record, self._stored.routines)
        except LedgerError as err:
            run.plan.release()
            record.detail = str(err)
            ending.end(run, RunStatus.FAILED, Reason.ERROR)
            return run
        if not self._sealed:
            _doubt(run)
        if self.report.behind:
            _hold(run)
            if lost_steps:
                cursor["wound"] = True
        return run

    async def sum_up(self) -> None:
        """Wait until every stored run has done what it can, and complete the report."""
        report, engine = self.report, self._engine
        for run, _ in self._runs:
            await run.until(lambda: run.is_settled)  # noqa: B023
        if engine.stopping:
            return
        for run, in_flight in self._runs:
            statuses = [step.status for step in in_flight]
            report.reconciled += statuses.count(StepStatus.DONE)
            if run.parked:
                report.parked.append(run.record.run_id)
            elif (
                run.record.outcome is RunStatus.MISSED and run not in self._ended_before
            ):
                report.missed.append(run.record.run_id)
            elif StepStatus.UNCERTAIN in statuses:
                report.uncertain.append(run.record.run_id)
        self._runs, self._ended_before = [], set()
        report.complete = True
        self.note_life()
        if not self.is_first_start:
            engine.journal.put_note(OUTAGE, repr(report.at), asdict(report))
            engine.outages.append(report)


def _doubt(run: Run) -> None:
    """Allow for clean-ups that left unrecorded, and undid what went before."""
    for step in run.steps.values():
        step.facts["overtaken"] = True
        run.save_step(step)
    run.engine.delivery.release(
        lambda debt: (
            debt.run_id == run.record.run_id
            and winddown.was_power_cut(run, [debt.effect])
        )
    )


def _hold(run: Run) -> None:
    """Park a run that may, unknown to the ledger, have gone on and finished."""
    run.cursor["behind"] = True
    run.cursor.pop("wound", None)
    for step in run.steps.values():
        step.facts.pop("parked", None)
        approvals.void(step)
        run.save_step(step)
    winddown.keep_only_rest(run)
    if run.record.outcome:
        rest = lookahead.of_run(run, with_finally=True).at_once()
        winddown.finish(run, rest, hurry=False)
        run.changed()
        return
    held = next((s for s in run.steps.values() if s.action == course.RESTORED), None)
    step = held or run.begin_step(course.RESTORED, course.RESTORED)
    ending.park(run, step, Reason.RESTORED)
