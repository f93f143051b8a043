"""Scripts that a plan calls. They run inside the run, under their own mode."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from ..home import internals
from ..model.commands import Call
from ..model.errors import LedgerError
from ..model.status import Mode, Reason, StepStatus
from . import ending, entity_wait, lookahead, requests, winddown
from .halts import Abort, Failure, Finish, Stopped
from .lanes import Ticket
from .nodes import MAX_NESTING, Node
from .routines import Routine
from .run import Run
from .spot import Scope, Spot
from .strand import Strand

type BlockRunner = Callable[
    [Strand, Scope, list[Node], dict[str, Any], str], Awaitable[None]
]


def any_running(run: Run, scripts: list[str]) -> bool:
    """Tell whether one of the scripts is running, durably or not."""
    engine = run.engine
    return any(
        engine.hass.states.is_state(one, "on") or engine.lanes.is_busy(one)
        for one in scripts
    )


async def apply_defaults(strand: Strand, scope: Scope, routine: Routine) -> None:
    """Add a script's own variables to those that it was given, and then `context`."""
    run = strand.run
    given = scope.variables()
    if routine.variables:
        spot = Spot(strand, scope, routine.variables, f"{scope.name}variables", {})
        if run.engine.warming(run):
            await entity_wait.for_reads(spot)
        own = routine.variables.config["variables"]
        for name, value in own.async_render(run.engine.hass, given).items():
            if name not in given:
                scope.assign(name, value)
    scope.assign("context", run.context)


def _is_kept_out(spot: Spot, entity_id: str, routine: Routine) -> bool:
    hass = spot.hass
    if routine.mode is Mode.SINGLE and hass.states.is_state(entity_id, "on"):
        return True
    if routine.mode is not Mode.PARALLEL and entity_id in spot.strand.scripts:
        return True
    return bool(spot.run.engine.lanes.blocker(entity_id, routine.mode, routine.limit))


async def call(spot: Spot, entity_id: str, what: Call, run_block: BlockRunner) -> Any:
    """Run a script to its end, and return its response."""
    run, routine = spot.run, spot.run.plan.scripts[entity_id]
    if len(spot.strand.scripts) >= MAX_NESTING:
        raise LedgerError("too_deep", limit=MAX_NESTING)
    step = spot.begin(what.action)
    if _is_kept_out(spot, entity_id, routine):
        run.end_step(step, StepStatus.SKIPPED, Reason.ALREADY_RUNNING)
        return None
    run.open_scope(spot.step_id, requests.with_this(spot.hass, entity_id, what.data))
    spot.state.update(script=entity_id, turn={})
    internals.mark_triggered(spot.hass, entity_id)
    run.save_step(step)
    return await carry_on(spot, run_block)


async def carry_on(spot: Spot, run_block: BlockRunner) -> Any:
    """Follow a script that was called, from where it stands."""
    run, state, lanes = spot.run, spot.state, spot.run.engine.lanes
    routine, scope = run.plan.scripts[state["script"]], Scope(run, spot.step_id)
    strand = Strand(run, spot.strand.pace, spot.strand)
    strand.scripts += (state["script"],)
    cut_short = partial(_cut_short, spot, strand)
    firing = requests.firing(scope.variables(), run.context)
    ticket = Ticket(
        state["script"], routine.mode, run, state["turn"], firing, cut_short
    )
    response = None
    try:
        if "cut" not in state:
            await lanes.take_turn(ticket, strand)
            if "frame" not in state:
                await apply_defaults(strand, scope, routine)
                state["frame"] = {"i": 0}
            prefix = f"{spot.step_id}.script."
            try:
                await run_block(strand, scope, routine.nodes, state["frame"], prefix)
            except Abort as abort:
                # The caller goes on, as in Home Assistant, but not with things left on.
                rest = lookahead.within(spot)
                await ending.wind_down_part(strand, state["frame"]["s"], abort, rest)
                spot.record(StepStatus.FAILED, Reason.ERROR, error=abort.args[0])
    except Finish as finish:
        response = finish.args[1]
    except Failure as failure:
        spot.record(StepStatus.FAILED, Reason.ERROR, error=failure.args[0])
        raise
    except Stopped:
        spot.strand.check()
    finally:
        lanes.leave(
            ticket, strand.pace["late"] if strand.stopped else strand.lateness()
        )
        strand.leave()
    if spot.step and "cut" in state:
        inside = f"{spot.step_id}."
        run.drop_steps(lambda step: step.step_id.startswith(inside), Reason.STOPPED)
        spot.record(StepStatus.SKIPPED, Reason(state["cut"]))
    elif spot.step:
        spot.record(StepStatus.DONE)
    run.leave_scope(spot.step_id)
    if "response_variable" in spot.node.config and not isinstance(response or {}, dict):
        raise LedgerError("response_not_a_mapping", script=state["script"])
    return response


def _cut_short(spot: Spot, strand: Strand, reason: Reason, heir: Run | None) -> None:
    """Stop a called script, and leave its caller to go on."""
    run = spot.run
    if strand.stopped:
        return
    outlook = lookahead.within(spot).at_once()
    if heir:
        winddown.hand_over(run, heir, outlook, keep=True)
    else:
        winddown.add(run, outlook, hurry=True)
    spot.state["cut"] = reason.value
    strand.stop()
    run.changed()
