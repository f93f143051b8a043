"""What people and programs do to open runs. Each change is on disk when it returns."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from secrets import compare_digest
from typing import TYPE_CHECKING

from ..model.caller import Caller
from ..model.errors import Refused
from ..model.records import RunRecord, Step
from ..model.status import ENDED, Reason, Resolution, RunStatus
from . import authority, ending, views, winddown
from .requests import Request
from .run import Run

if TYPE_CHECKING:
    from .engine import Engine

# How long an answer waits for the run to act on the request, so that it can show that.
_SETTLE_SECONDS = 5


async def record_of(engine: Engine, caller: Caller, run_id: str) -> RunRecord:
    """Return a run. Another user's is as unknown as one that does not exist."""
    record = await engine.find(run_id)
    if record is None or not caller.may_see(record.user_id):
        raise Refused("unknown_run", run_id=run_id)
    return record


def with_key(engine: Engine, caller: Caller, key: str) -> list[Run]:
    """Return the open runs that have a key, oldest first."""
    runs = [t.run for t in engine.lanes.tickets(key) if not t.cut_short]
    return [run for run in runs if caller.may_see(run.record.user_id)]


async def settle(engine: Engine, runs: list[Run]) -> None:
    """Let runs do what they can do at once, and commit."""
    await _let_act(runs)
    await engine.journal.commit()


async def _let_act(runs: list[Run]) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_SETTLE_SECONDS):
            for run in runs:
                # A plan that acts on its own run cannot wait for itself.
                if run.record.run_id != authority.current_run.get():
                    await run.until(lambda: run.is_settled)  # noqa: B023


async def outcome(engine: Engine, record: RunRecord) -> None:
    """Wait until a run ends or parks."""
    if run := engine.runs.get(record.run_id):
        await run.until(
            lambda: run.finished or (run.parked and run.idle), each_step=False
        )
        if not (run.finished or run.parked):
            raise Refused("stopping", run_id=record.run_id)
        await engine.journal.flush()


async def start(
    engine: Engine, request: Request, *, wait: bool, respond: bool
) -> views.View:
    """Start a run, and answer as `agent_ledger.run` does."""
    record, new = await engine.start(request)
    if not new:
        caller = await authority.identify(engine.hass, request.context.user_id)
        if not caller.may_see(record.user_id):
            raise Refused("key_of_another_user", key=request.key)
    if wait and (new or record.run_id == request.run_id):
        await outcome(engine, record)
    return await views.whole(engine, record) | {"started": new} if respond else {}


async def cancel(engine: Engine, runs: list[Run], *, clean_up: bool = True) -> None:
    """End runs. Newest first, so that none in a queue gets its turn on the way."""

    def end(run: Run) -> None:
        if run.record.outcome and run.steps and run.idle and run.record.due is None:
            # Its `finally` waits for something that may never come.
            ending.abandon_finally(run)
        if not run.closed:
            ending.end(run, RunStatus.CANCELLED, Reason.CANCELLED, clean_up=clean_up)

    await engine.for_each(reversed(runs), end)
    await settle(engine, runs)


def _movable(run: Run) -> Step | None:
    """Return the step with the nearest deadline. An approval keeps its expiry."""
    steps = [
        s for s in run.steps.values() if "due" in s.facts and "token" not in s.facts
    ]
    return min(steps, key=lambda step: step.facts["due"], default=None)


def has_deadline(run: Run) -> bool:
    """Tell whether there is something to reschedule."""
    return bool(run.wind or _movable(run))


async def reschedule(
    engine: Engine, runs: list[Run], *, by: float = 0, at: float | None = None
) -> None:
    """Move each run's current deadline: that of its wind-down, if it has one."""
    now = engine.clock.now()

    def move(run: Run) -> None:
        step = _movable(run)
        winding = bool(run.wind) and (step is None or bool(run.parked))
        if winding:
            due = min(each.due for each in run.wind)
        elif step:
            due = step.facts["due"]
        else:
            return
        moved = max(now, due + by if at is None else engine.clock.from_wall(at))
        if winding:
            winddown.reschedule(run, moved - due)
        if step:
            step.facts["due"] = max(now, step.facts["due"] + moved - due)
            run.save_step(step)
        run.nudge()

    await engine.for_each(runs, move)
    await settle(engine, runs)


def parked_step(engine: Engine, record: RunRecord, step_id: str | None) -> Step:
    """Return the parked step that a person means."""
    run = engine.runs.get(record.run_id)
    parked = [s for s in run.parked if "answer" not in s.facts] if run else []
    chosen = [step for step in parked if step_id in (None, step.step_id)]
    if not chosen:
        key = "run_over" if record.status in ENDED else "not_parked"
        raise Refused(key, run_id=record.run_id)
    if len(chosen) > 1:
        raise Refused("which_step", steps=", ".join(step.step_id for step in chosen))
    return chosen[0]


def approval(engine: Engine, caller: Caller, approval_id: str) -> tuple[Run, Step]:
    """Return the run and step that wait for an approval."""
    for run, step in engine.questions():
        if step.facts.get("approval_id") == approval_id and caller.may_see(
            run.record.user_id
        ):
            return run, step
    raise Refused("unknown_approval", approval_id=approval_id)


def by_token(engine: Engine, token: str) -> tuple[Run, Step] | None:
    """Return the run and step that a phone's notification asks about."""
    for run, step in engine.questions():
        own = step.facts.get("token") or step.facts["parked"]
        if compare_digest(own.encode(), token.encode()):
            return run, step
    return None


async def answer(
    run: Run, step: Step, given: Resolution | bool, user_id: str | None
) -> None:
    """Settle a parked step, or approve or deny. The caller has seen to the person."""
    engine, run_id = run.engine, run.record.run_id
    if engine.stopping:
        raise Refused("stopping", run_id=run_id)
    # The run learns of the answer once that is on disk. If this raises, it has none.
    said = {"answer": given, "by": user_id, "answered": engine.clock.now()}
    engine.journal.put_step(replace(step, facts=step.facts | said))
    try:
        await engine.journal.commit()
        if "answer" in step.facts or step.facts.keys().isdisjoint(("parked", "token")):
            raise Refused("already_answered", run_id=run_id)
        step.facts |= said
        run.count_from()
    finally:
        engine.journal.put_step(step)
    run.nudge()
    await _let_act([run])
    await engine.journal.flush()
