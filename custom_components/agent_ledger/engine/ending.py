"""Parking and ending. Either way, the wind-down is in the same commit as the change."""

from secrets import token_urlsafe
from typing import NoReturn

from ..model.records import Step
from ..model.status import Reason, RunStatus, StepStatus
from . import lookahead, touches, winddown
from .halts import Stopped
from .run import Run
from .strand import Strand


def park(run: Run, step: Step, reason: Reason) -> None:
    """Hold the run at a step until someone settles it."""
    first = not run.parked
    step.reason = reason
    step.status = StepStatus.UNCERTAIN if step.attempts else StepStatus.STARTED
    # The token lets a tap on a phone's notification answer for this step, once.
    step.facts.setdefault("parked", token_urlsafe())
    step.facts.setdefault("asked", run.engine.clock.now())
    step.facts["reviewed"] = True
    run.engine.askers.add(run)
    run.save_step(step)
    if first:
        winddown.park(run, lookahead.of_run(run, with_finally=True))
        run.engine.lanes.advance_all(run)
    run.pulse()


def unpark(run: Run, step: Step) -> None:
    """Stop holding the run at a step."""
    if step.facts.pop("parked", None) is None:
        return
    step.facts.pop("answer", None)
    step.status = StepStatus.STARTED
    run.save_step(step)
    if not run.parked and "wound" not in run.cursor:
        winddown.unpark(run)
    run.nudge()


def _held(run: Run) -> bool:
    settling = "reviewed" if "wound" in run.cursor else "parked"
    return any(settling in step.facts for step in run.steps.values())


async def pause(strand: Strand) -> None:
    """Wait while Home Assistant starts, or while another branch is parked."""
    run = strand.run
    await strand.until_started()
    await strand.wait(lambda: not _held(run))
    if "wound" in run.cursor:
        give_up(strand, RunStatus.CANCELLED, Reason.WOUND_DOWN)


def give_up(strand: Strand, outcome: RunStatus, reason: Reason) -> NoReturn:
    """End the run, or its `finally`, from within."""
    strand.check()
    strand.hand_in()
    if strand.run.record.outcome is None:
        end(strand.run, outcome, reason)
    else:
        abandon_finally(strand.run)
    raise Stopped


def end(
    run: Run,
    outcome: RunStatus,
    reason: Reason | None = None,
    *,
    clean_up: bool = True,
    heir: Run | None = None,
) -> None:
    """Give a run its outcome. If it has one, settle what it still had to clean up."""
    record = run.record
    outlook = lookahead.Outlook()
    if record.outcome is None:
        missed = outcome is RunStatus.MISSED
        if missed or (outcome is not RunStatus.COMPLETED and touches.touched(run)):
            outlook = lookahead.of_run(run, with_finally="behind" in run.cursor)
        if missed:
            winddown.add_overdue(run, outlook)
        record.outcome, record.ended = outcome, run.engine.clock.now()
        run.cursor["reason"] = reason
        run.cursor.pop("wound", None)
        _halt(run)
    elif run.parked or run.void or not clean_up:
        abandon_finally(run)

    if not clean_up:
        winddown.drop(run)
    elif heir:
        run.cursor["heir"] = heir.record.run_id
        heir.cursor["ancestor"] = True
        winddown.hand_over(run, heir, outlook)
    else:
        asked = outcome in (RunStatus.CANCELLED, RunStatus.MISSED)
        winddown.finish(run, outlook, hurry=asked and reason is not Reason.WOUND_DOWN)
    run.changed(record=True)


def abandon_finally(run: Run) -> None:
    """Leave the rest of `finally` undone, but for its clean-ups."""
    if not run.finished and "abandoned" not in run.cursor:
        winddown.finish(run, lookahead.of_run(run, with_finally=True), hurry=False)
        run.cursor["abandoned"] = True
        _halt(run)
        run.changed()


def _halt(run: Run) -> None:
    """Stop the run's strands, and with them its questions to people."""
    for step in run.steps.values():
        if step.facts.pop("parked", None) or step.facts.pop("token", None):
            run.save_step(step)
    if run.strand:
        run.strand.stop()
