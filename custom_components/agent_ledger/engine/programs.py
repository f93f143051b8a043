"""The steps of an outside program. Of all who begin one step, one may proceed.

The claim is made without suspending, and is on disk before anyone is told to proceed.
"""

from functools import partial
from typing import Any

from ..model import codec
from ..model.errors import Refused, StorageError
from ..model.records import RunRecord, Step
from ..model.status import Reason, StepStatus
from ..store import programs
from . import ending, nodes, outside
from .engine import Engine
from .evidence import Expectation
from .routines import MAX_PLAN_BYTES
from .run import Run
from .schemas import STEP
from .spot import Scope, Spot
from .strand import Strand

# The ID of the latest try at each step.
_TRIES = "#tries"


def encoded(field: str, value: Any) -> str:
    """Return a program's data as it is stored, or refuse it."""
    with nodes.refusing_depth():
        text = codec.dumps(value)
    if len(text) > MAX_PLAN_BYTES:
        raise Refused("data_too_large", field=field, limit="1 MiB")
    return text


async def _holds(run: Run, expect: Any) -> bool:
    """Tell whether live reports show a condition to be true."""
    step = {"action": STEP, "data": {"action": STEP, "expect": expect}}
    node = nodes.build(step, ())
    try:
        await node.prepare(hass := run.engine.hass)
        spot = Spot(Strand(run, {}), Scope(run, ""), node, "expect", {})
        return Expectation(spot, (await node.checkers(hass))["expect"]).holds()
    finally:
        node.release()


async def _last_try(engine: Engine, record: RunRecord, step_id: str) -> Step | None:
    """Return the latest try at a step, as it stands when this returns."""
    read = partial(programs.last_try, run=record.id, step_id=step_id)
    while True:
        run = engine.runs.get(record.run_id)
        latest = run and run.stored(_TRIES, step_id)
        if run and (latest is None or latest in run.steps):
            return run.steps.get(latest or -1)
        await engine.journal.commit()
        step = await engine.db.read(read)
        if run is None or run.stored(_TRIES, step_id) == latest:
            return step


async def begin(
    engine: Engine, record: RunRecord, step_id: str, expect: Any
) -> dict[str, Any]:
    """Decide whether the caller performs a step."""
    run = engine.runs.get(record.run_id)
    earlier = await _last_try(engine, record, step_id)
    if expect is None and earlier:
        expect = earlier.facts.get("expect")
    step, holds = earlier, False
    if run and expect is not None:
        holds = await _holds(run, expect)
        step = await _last_try(engine, record, step_id)

    if step is None or step.status is StepStatus.FAILED:
        run = outside.open_run(engine, record)
        if "behind" in run.cursor:
            # A restored ledger may have lost the try that performed it.
            return {"decision": "uncertain", "result": None}
        attempt = step.attempts + 1 if step else 1
        await _claim(run, step_id, attempt, expect, held_before=holds)
        return {"decision": "proceed", "result": None, "attempt": attempt}
    if run and step.id in run.steps and outside.takes_steps(run):
        # Of any other condition, nobody knows whether it held from the start.
        if (
            holds
            and step.facts.get("expect") == expect
            and not step.facts["held_before"]
        ):
            outside.settle(run, step, StepStatus.DONE, Reason.EVIDENCE)
        elif not step.parked:
            ending.park(run, step, Reason.NEVER_FINISHED)
    done = step.status in (StepStatus.DONE, StepStatus.SKIPPED)
    await engine.journal.commit()
    result = codec.plain(step.facts.get("response"))
    if done:
        return {"decision": "done", "result": result}
    return {"decision": "uncertain", "result": result, "attempt": step.attempts}


async def _claim(
    run: Run, step_id: str, attempt: int, expect: Any, *, held_before: bool
) -> None:
    step = run.begin_step(step_id, outside.PROGRAM)
    step.attempts = attempt
    if expect is not None:
        step.facts.update(expect=expect, held_before=held_before)
    run.store(_TRIES, step_id, step.id)
    run.save_step(step)
    try:
        await run.engine.journal.commit()
    except StorageError:
        # Nobody was told to proceed, so the next to ask may.
        if step.id in run.steps:
            outside.settle(run, step, StepStatus.FAILED, Reason.STORAGE)
        raise


async def finish(
    engine: Engine,
    record: RunRecord,
    step_id: str,
    result: Any,
    error: str | None,
    attempt: int | None,
) -> Step:
    """Record how a step ended. The first word on it stands, so a repeat is harmless."""
    encoded("result", [result, error])
    if (step := await _last_try(engine, record, step_id)) is None:
        raise Refused("step_not_begun", step_id=step_id)
    if error is not None and attempt and attempt > step.attempts:
        raise Refused("attempt_not_begun", step_id=step_id, attempt=attempt)
    # That an earlier try had no effect says nothing of the one that is under way.
    outdated = error is not None and attempt not in (None, step.attempts)
    if step.status in (StepStatus.STARTED, StepStatus.UNCERTAIN) and not outdated:
        run = outside.open_run(engine, record)
        if error is None:
            run.note_secrets(result)
            facts = {"response": result, "response_hash": codec.digest(result)}
            outside.settle(run, step, StepStatus.DONE, None, **facts)
        else:
            outside.settle(run, step, StepStatus.FAILED, Reason.ERROR, error=error)
    await engine.journal.commit()
    return step
