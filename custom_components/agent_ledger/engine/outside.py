"""Runs without a plan: conversation turns, single tool calls and outside programs.

Their steps arrive one by one. A command among them is dispatched like any other, so
after a crash it is settled with nobody there to ask.
"""

from functools import partial
from typing import TYPE_CHECKING, Any

from ..model.errors import Refused
from ..model.records import RunRecord, Step, step_ids
from ..model.status import Reason, Resolution, RunStatus, StepStatus
from ..store import queries
from . import authority, ending
from .dispatch import Dispatch
from .halts import Abort, Stopped
from .run import Run
from .sending import Sender
from .strand import Strand

if TYPE_CHECKING:
    from .engine import Engine

# Who performs the steps. Only a program outlives Home Assistant.
AGENT = "agent"
PROGRAM = "program"

_OVER = "over"
_RESOLVED = {
    Resolution.DONE: StepStatus.DONE,
    Resolution.RETRY: StepStatus.FAILED,
    Resolution.SKIP: StepStatus.SKIPPED,
}


def takes_steps(run: Run) -> bool:
    """Tell whether another step may begin."""
    return not (run.record.outcome or _OVER in run.cursor)


def close(run: Run, *, error: str | None = None, interrupted: bool = False) -> None:
    """Take no more steps. The run ends once the commands under way are settled."""
    if takes_steps(run):
        run.cursor[_OVER] = {"error": error, "interrupted": interrupted}
        run.changed(record=True)
        run.nudge()


async def attend(strand: Strand) -> None:
    """Stand by until the run is closed, and pass on what people decide."""
    run = strand.run
    if run.resumed and run.record.outside == AGENT:
        close(run, interrupted=True)
        for step in [step for step in run.steps.values() if step.command]:
            _follow(run, step, None, fresh=False)

    def answered() -> list[Step]:
        return [s for s in run.parked if "answer" in s.facts and not s.command]

    def is_over() -> bool:
        return _OVER in run.cursor and not strand.children

    try:
        while not is_over():
            await strand.wait(lambda: answered() or is_over())
            for step in answered():
                status = _RESOLVED[Resolution(step.facts["answer"])]
                settle(run, step, status, Reason.RESOLVED)
    finally:
        # A call in flight gets its time to land.
        await run.until(lambda: not strand.children)
    if run.cursor[_OVER]["interrupted"]:
        ending.give_up(strand, RunStatus.CANCELLED, Reason.INTERRUPTED)
    if (error := run.cursor[_OVER]["error"]) is not None:
        raise Abort(error)


def settle(
    run: Run, step: Step, status: StepStatus, reason: Reason | None = None, **facts: Any
) -> None:
    """End a step, parked or not."""
    ending.unpark(run, step)
    run.end_step(step, status, reason, **facts)


def _follow(run: Run, step: Step, sender: Sender | None, *, fresh: bool) -> None:
    strand = Strand(run, {"at": step.started, "late": 0}, run.strand)

    async def carry_out() -> None:
        authority.current_run.set(run.record.run_id)
        try:
            if not fresh and "starts" in step.facts:
                # All that the step does is start a run, so the ledger is the evidence.
                found = await run.engine.find(step.facts["starts"])
                status = StepStatus.DONE if found else StepStatus.SKIPPED
                settle(run, step, status, Reason.EVIDENCE)
            else:
                await Dispatch(strand, step, sender).carry_out(fresh=fresh)
        except Stopped:
            pass
        except Exception as err:  # noqa: BLE001 - the step tells its caller.
            if step.id in run.steps:
                settle(run, step, StepStatus.FAILED, Reason.ERROR, error=str(err))
        finally:
            strand.leave()
            run.nudge()

    run.engine.spawn(carry_out())


async def perform(run: Run, step: Step, sender: Sender | None, patience: float) -> None:
    """Send a new step's command, and wait a while for it to end."""
    _follow(run, step, sender, fresh=True)
    await run.until_soon(lambda: step.ended is not None or step.parked, patience)
    await run.engine.journal.flush()


def open_run(engine: Engine, record: RunRecord) -> Run:
    """Return a run that can take a step, or refuse."""
    if engine.stopping:
        raise Refused("stopping", run_id=record.run_id)
    if (run := engine.runs.get(record.run_id)) is None or not takes_steps(run):
        raise Refused("run_over", run_id=record.run_id)
    return run


async def steps_of(engine: Engine, record: RunRecord) -> list[Step]:
    """Return all the steps of a short run. Those that are open stay up to date."""
    run = engine.runs.get(record.run_id)
    live = dict(run.steps) if run else {}
    await engine.journal.flush()
    rows = await engine.db.read(partial(queries.step_rows, ids=step_ids(record.id)))
    return [*({row[0]: Step.from_row(row) for row in rows} | live).values()]
