"""The life of a run: its start time, its turn, its steps, its `finally`."""

from contextlib import suppress

from ..home import internals
from ..model.errors import StorageError
from ..model.records import Step
from ..model.status import Reason, Resolution, RunStatus, StepStatus
from . import (
    authority,
    ending,
    exposure,
    lookahead,
    outside,
    scripts,
    views,
    waits,
    winddown,
)
from .halts import Dozing, Failure, Finish, Halt, Stopped
from .interpreter import run_block
from .run import Run
from .spot import Scope
from .strand import Strand

RESTORED = "restored"
_START = "start"
_STEPS_FOR_FINALLY = 1000


async def follow(run: Run) -> None:
    """Take a run on from where it stands, until it ends, dozes or the engine stops."""
    authority.current_run.set(run.record.run_id)
    if run.strand and run.engine.turnstile.spent():
        await run.engine.turnstile.wait()
    with suppress(Dozing):
        await _to_its_end(run)


async def _to_its_end(run: Run) -> None:
    record = run.record
    with suppress(Stopped):
        if record.outcome is None:
            await _steps(run)
    # The steps that are open tell the reading where the run stood.
    await run.until(lambda: not run.ended_unread)
    if run.stopping:
        return
    _drop_steps(run, keep=("finally.", "cleanup."))
    skipped = run.void or not run.cursor.keys().isdisjoint(("abandoned", "behind"))
    if run.plan.final and not run.finished and not skipped:
        with suppress(Stopped):
            await _finally(run)
        if run.stopping:
            return
    _drop_steps(run, keep=("cleanup.",))
    run.strand = None
    if run.winder:
        await run.until(lambda: run.idle)
    if not run.finished:
        if run.resumed:
            _count_outage_since_the_end(run)
        run.finished = run.cursor["finished"] = True
        run.changed()
        run.engine.lanes.advance_all(run)
    run.engine.close_if_over(run)


def _count_outage_since_the_end(run: Run) -> None:
    """Hand on to the next in the queue the time that no strand was there to count."""
    final = run.cursor.get("final")
    counted = final["pace"]["at"] if final else run.record.ended
    assert counted is not None
    run.cursor["late"] = run.late + run.engine.clock.now() - counted


def _drop_steps(run: Run, keep: tuple[str, ...]) -> None:
    late = run.record.outcome is RunStatus.MISSED
    reason = Reason.LATE if late else Reason.RUN_ENDED
    keep = () if run.record.outside else keep
    run.drop_steps(lambda step: not step.step_id.startswith(keep), reason)


def _open_step(run: Run, step_id: str) -> Step | None:
    # A program names its steps as it likes.
    own = (s for s in run.steps.values() if s.action != outside.PROGRAM)
    return next((step for step in own if step.step_id == step_id), None)


def _strand(run: Run, pace: dict[str, float]) -> Strand:
    """Return the strand that keeps this pace: the one that dozed, or a new one."""
    if run.strand is None or run.strand.pace is not pace:
        run.strand = Strand(run, pace)
    return run.strand


async def _steps(run: Run) -> None:
    record, state, routine = run.record, run.cursor["main"], run.plan.steps
    assert routine
    strand = _strand(run, state["pace"])
    strand.scripts = (record.script,) if record.script else ()
    scope = Scope(run, "")
    if step := _open_step(run, RESTORED):
        await _after_restore(strand, step)
    try:
        # A run comes through here again after each restart, and each time it has dozed.
        if "frame" not in state:
            if "asked" not in state and not _open_step(run, _START):
                await exposure.ask_ahead(strand)
                state["asked"] = True
            await _await_start(strand)
            await scripts.apply_defaults(strand, scope, routine)
            if record.script:
                internals.mark_triggered(run.engine.hass, record.script)
            state.pop("asked", None)
            state["frame"] = {"i": 0}
        if record.outside:
            await outside.attend(strand)
        await run_block(strand, scope, routine.nodes, state["frame"], "")
        outcome, reason = RunStatus.COMPLETED, None
    except Finish as finish:
        outcome, reason = RunStatus.COMPLETED, Reason.STOPPED
        strand.check()
        record.detail, record.response = finish.args
        run.note_secrets(record.response)
    except Exception as err:  # noqa: BLE001 - nothing may leave the run open.
        halt = err if isinstance(err, Halt) else Failure.of(err)
        outcome, reason = RunStatus.FAILED, Reason.ERROR
        if record.outcome is None:
            record.detail = halt.args[0]
    if record.outcome is None:
        strand.hand_in()
        ending.end(run, outcome, reason)


async def _await_start(strand: Strand) -> None:
    run = strand.run
    if run.record.start_at is not None and "begun" not in run.cursor:
        if (step := _open_step(run, _START)) is None:
            step = run.begin_step(_START, "start_at")
            step.facts["due"] = run.record.start_at
            run.save_step(step)
        await waits.sleep(strand, step)
        run.cursor["begun"] = True
    if run.ticket:
        if not run.engine.lanes.arrive(run.ticket):
            ending.give_up(strand, RunStatus.CANCELLED, Reason.ALREADY_RUNNING)
        await run.engine.lanes.take_turn(run.ticket, strand)
    await ending.pause(strand)


async def _after_restore(strand: Strand, step: Step) -> None:
    """Go on only if a person says that the run has not already done so."""
    run = strand.run
    await strand.until_started()
    # Scenes and groups could not be looked into before the start.
    ending.wind_down_parked(run)
    await strand.wait(lambda: "answer" in step.facts)
    strand.answered(step)
    answer = step.facts["answer"]
    ending.unpark(run, step)
    done = answer == Resolution.DONE
    run.end_step(step, StepStatus.DONE if done else StepStatus.SKIPPED, Reason.RESOLVED)
    if answer != Resolution.RETRY or "wound" in run.cursor:
        ending.give_up(strand, RunStatus.CANCELLED, Reason.RESTORED)
    del run.cursor["behind"]


async def _finally(run: Run) -> None:
    record, routine, engine = run.record, run.plan.final, run.engine
    assert routine
    scope = Scope(run, "")
    if "final" not in run.cursor:
        # The clean-ups that are due go first.
        run.strand = None
        await run.until(lambda: run.idle)
        steps = []
        if any(node.templates for node in routine.walk()):
            with suppress(StorageError):
                steps = await views.last_steps(engine, record, _STEPS_FOR_FINALLY)
        if "abandoned" in run.cursor or run.stopping:
            return
        scope.assign("outcome", str(record.outcome))
        scope.assign("steps", steps)
        scope.assign("context", run.context)
        pace = {"at": record.ended, "late": run.late}
        run.cursor["final"] = {"pace": pace, "frame": {"i": 0}}
    state = run.cursor["final"]
    strand = _strand(run, state["pace"])
    try:
        await run_block(strand, scope, routine.nodes, state["frame"], "finally.")
    except Finish:
        pass
    except Halt as halt:
        winddown.add(run, lookahead.of_run(run, with_finally=True).at_once())
        run.cursor["abandoned"] = True
        if record.outcome is RunStatus.COMPLETED:
            record.outcome, record.detail = RunStatus.FAILED, halt.args[0]
            run.cursor["reason"] = Reason.ERROR
            run.changed(record=True)
    strand.hand_in()
