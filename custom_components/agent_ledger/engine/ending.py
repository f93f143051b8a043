"""Parking and ending. Either way, the wind-down is in the same commit as the change.

Where much lies ahead, that commit holds a note to draw it up, which the winder does.
"""

from secrets import token_urlsafe
from typing import Any, NoReturn

from ..model.records import Step
from ..model.status import Reason, RunStatus, StepStatus
from . import lookahead, touches, winddown
from .halts import Halt, Stopped
from .lookahead import Reading
from .outlook import Outlook
from .run import UNREAD, Run
from .strand import Strand

# In the state of a step whose block has halted there: `at` what time, and `by` what.
HALTED = "halted"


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
        wind_down_parked(run)
        run.engine.lanes.advance_all(run)
    run.pulse()


def wind_down_parked(run: Run) -> None:
    """Draw up a parked run's wind-down, or bring it up to date."""
    if outlook := lookahead.of_run(run, with_finally=True).if_short():
        winddown.park(run, outlook)
    else:
        _read_later(run, ended=False)


async def wind_down_part(
    strand: Strand, state: dict[str, Any], halt: Halt, rest: Reading
) -> None:
    """Wind down the `rest` of a part that has halted, while the run goes on.

    `state` is that of the step where it halted. A run that resumes there halts again.
    """
    run = strand.run
    if "final" in run.cursor:
        # A cancel does not stop `finally`, so it must find the wind-down whole.
        winddown.add(run, rest.at_once())
        return
    halted = {"at": run.engine.clock.now(), "by": halt.as_stored()}
    rest.as_of(state.setdefault(HALTED, halted)["at"])
    run.parts_unread += 1
    run.changed()
    try:
        await strand.until_started()
        winddown.add(run, await rest.in_turns(strand))
    finally:
        run.parts_unread -= 1
        run.pulse()


def unpark(run: Run, step: Step) -> None:
    """Stop holding the run at a step."""
    if step.facts.pop("parked", None) is None:
        return
    step.facts.pop("answer", None)
    step.status = StepStatus.STARTED
    run.save_step(step)
    if not run.parked and "wound" not in run.cursor:
        if not run.ended_unread:
            run.cursor.pop(UNREAD, None)
        winddown.unpark(run)
    run.engine.lanes.rejoin(run)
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
    outlook = Outlook()
    if not run.ended_unread or not clean_up:
        # What was left to read for a parked run is now read for an ended one, or never.
        run.cursor.pop(UNREAD, None)
    if record.outcome is None:
        if clean_up:
            outlook = _left_undone(run, outcome)
        record.outcome, record.ended = outcome, run.engine.clock.now()
        run.cursor["reason"] = reason
        run.cursor.pop("wound", None)
        _halt(run)
    elif run.parked or run.void or not clean_up:
        abandon_finally(run)

    asked = outcome in (RunStatus.CANCELLED, RunStatus.MISSED)
    hurry = asked and reason is not Reason.WOUND_DOWN
    if heir:
        run.cursor["heir"] = heir.record.run_id
        heir.cursor["ancestor"] = True
    if not clean_up:
        winddown.drop(run)
    elif run.ended_unread:
        run.cursor[UNREAD]["hurry"] |= hurry
    else:
        _wind_up(run, outlook, heir, hurry=hurry)
    run.changed(record=True)
    run.pulse()


def _left_undone(run: Run, outcome: RunStatus) -> Outlook:
    """Read the rest of an ending run's plan, if that matters and is quickly done."""
    touched = touches.touched(run) and not run.void
    if outcome is RunStatus.MISSED or (touched and outcome is not RunStatus.COMPLETED):
        rest = lookahead.of_run(run, with_finally="behind" in run.cursor)
        if outlook := rest.if_short():
            return outlook
        _read_later(run, ended=True)
    return Outlook()


def _wind_up(run: Run, outlook: Outlook, heir: Run | None, *, hurry: bool) -> None:
    if run.record.outcome is RunStatus.MISSED:
        winddown.add_overdue(run, outlook)
    if heir:
        winddown.hand_over(run, heir, outlook)
    else:
        winddown.finish(run, outlook, hurry=hurry)


def _read_later(run: Run, *, ended: bool) -> None:
    earlier = run.cursor.get(UNREAD, {})
    run.cursor[UNREAD] = {
        "ended": ended,
        "at": earlier.get("at", run.engine.clock.now()),
        "parked": [step.id for step in run.parked],
        "hurry": False,
    }
    run.changed()
    run.engine.wind_down(run)


async def read_on(run: Run) -> None:
    """Draw up the wind-down of a run that had too much ahead to do so at once."""
    cursor, ended = run.cursor, run.ended_unread
    unread = cursor[UNREAD]
    if not ended:
        # A part that has halted is wound down whether or not the run goes on.
        await run.until(lambda: not run.parts_unread)
    rest = lookahead.of_run(run, with_finally=not ended or "behind" in cursor)
    outlook = await rest.as_of(unread["at"], unread["parked"]).in_turns()
    # Meanwhile a parked run may have gone on, or ended.
    if UNREAD in cursor and cursor[UNREAD] is unread:
        del cursor[UNREAD]
        if ended:
            _wind_up(run, outlook, winddown.heir_of(run), hurry=unread["hurry"])
        else:
            winddown.park(run, outlook)
        run.changed()
    run.pulse()


def abandon_finally(run: Run) -> None:
    """Leave the rest of `finally` undone, but for its clean-ups."""
    if not run.finished and "abandoned" not in run.cursor:
        rest = lookahead.of_run(run, with_finally=True).at_once()
        winddown.finish(run, rest, hurry=False)
        run.cursor["abandoned"] = True
        if run.strand and run.strand.idle and not run.parked:
            # It was waiting as planned, so the next in the queue is no later for that.
            run.strand.reached()
        _halt(run)
        run.changed()


def _halt(run: Run) -> None:
    """Stop the run's strands, and with them its questions to people."""
    for step in run.steps.values():
        if step.facts.pop("parked", None) or step.facts.pop("token", None):
            run.save_step(step)
    if run.strand:
        run.strand.stop()
