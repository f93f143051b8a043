"""Home Assistant's action syntax, run so that it can resume at any depth.

A frame is `{"i": index, "s": state}`: the position in a block, and the state of the
step there. A step that holds blocks keeps their frames in its state, so resuming is
walking down the frames. An error leaves them in place, for the wind-down to read.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
import logging
from typing import Any

from homeassistant.exceptions import TemplateError
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.script import REPEAT_TERMINATE_ITERATIONS
from homeassistant.helpers.template import Template, render_complex

from ..model import codec
from ..model.errors import LedgerError
from ..model.secrets import Redactor
from ..model.status import Reason, StepStatus
from . import calls, ending, entity_wait, lookahead, touches, waits, winddown
from .halts import ConditionFalse, Failure, Finish, Halt, Stopped
from .nodes import Node
from .spot import Scope, Spot, repeat_variable
from .strand import Strand

_LOGGER = logging.getLogger(__name__)


async def run_block(
    strand: Strand, scope: Scope, nodes: list[Node], frame: dict[str, Any], prefix: str
) -> None:
    """Run a block from where its frame stands."""
    run, engine = strand.run, strand.run.engine
    while (index := frame["i"]) < len(nodes):
        node = nodes[index]
        spot = Spot(strand, scope, node, f"{prefix}{index}", frame.setdefault("s", {}))
        try:
            if ending.HALTED in spot.state:
                raise Halt.from_stored(spot.state[ending.HALTED]["by"])
            if spot.state or await _may_begin(spot):
                await _HANDLERS[node.kind](spot)
        except ConditionFalse:
            if away := _own_entities_away(spot):
                rest = lookahead.of_block(scope, nodes, frame, prefix)
                winddown.add(run, (await rest.in_turns(strand)).only(away))
            spot.record(StepStatus.DONE, Reason.CONDITION_FALSE)
            frame["i"] = len(nodes) - 1
        except Exception as err:
            halt = err if isinstance(err, Halt) else _failure(spot, err)
            if not (
                isinstance(halt, Failure)
                and node.config.get("continue_on_error")
                and halt.can_be_ignored(by_a_call=node.kind == _CALL)
            ):
                if halt is err:
                    raise
                raise halt from err
            if node.blocks or "script" in spot.state:
                rest = lookahead.within(spot)
                await ending.wind_down_part(strand, spot.state, halt, rest)
        frame["i"] += 1
        del frame["s"]
        if run.steps and run.parked:
            # This step may have switched something on since the wind-down was drawn up.
            ending.wind_down_parked(run)
        if "wound" in run.cursor:
            # A parked step was settled after its wind-down began. That ends the run.
            await ending.pause(strand)
        if engine.turnstile.spent():
            await engine.turnstile.wait()


async def _may_begin(spot: Spot) -> bool:
    """Wait until the run may go on, and tell whether the step is enabled."""
    strand, run = spot.strand, spot.run
    strand.check()
    if run.steps or "wound" in run.cursor or not run.engine.ready:
        await ending.pause(strand)
    if run.engine.warming(run):
        await entity_wait.for_reads(spot)
    enabled = spot.node.config.get("enabled", True)
    if isinstance(enabled, Template):
        enabled = enabled.async_render(spot.variables())
    return bool(enabled)


def _failure(spot: Spot, err: Exception) -> Failure:
    """Record a step's error, unless the step has."""
    failure = Failure.of(err)
    if spot.step or "step" not in spot.state:
        spot.record(StepStatus.FAILED, Reason.ERROR, error=failure.args[0])
    # No traceback: it could quote a secret.
    hide = Redactor(spot.run.record.secrets).text
    _LOGGER.error(
        "%s: step %s (%s) raised %s: %s",
        hide(spot.run.record.name),
        spot.step_id,
        spot.node.label,
        type(err).__name__,
        hide(failure.args[0]),
    )
    return failure


def _own_entities_away(spot: Spot) -> list[str]:
    """Return what a test read that the run left on, and that is not back yet.

    "If it is on, switch it off" is false then, and must still switch it off.
    """
    run = spot.run
    read = entity_wait.reads(spot) if run.resumed and touches.touched(run) else ()
    return [one for one in read if touches.is_away_and_on(run, one)]


async def _choose(spot: Spot) -> None:
    """Run the first block whose test passes: `if`, `choose` and `sequence`."""
    node, state = spot.node, spot.state
    if not state:
        chosen = None
        for name in node.blocks:
            if name not in node.tests or await spot.test(name):
                chosen = name
                break
        if node.tests:
            if away := _own_entities_away(spot):
                rest = await lookahead.within(spot).in_turns(spot.strand)
                winddown.add(spot.run, rest.only(away))
            spot.record(StepStatus.DONE, branch=chosen)
        if chosen is None:
            return
        state.update(block=chosen, frame={"i": 0})
    name = state["block"]
    prefix = f"{spot.step_id}.{name}."
    await run_block(spot.strand, spot.scope, node.blocks[name], state["frame"], prefix)


async def _condition(spot: Spot) -> None:
    if not await spot.test("condition"):
        raise ConditionFalse
    spot.record(StepStatus.DONE)


def _begin_repeat(spot: Spot) -> None:
    repeat = spot.node.config["repeat"]
    count = None
    try:
        if "count" in repeat:
            count = int(render_complex(repeat["count"], spot.variables()))
        elif "for_each" in repeat:
            items = render_complex(repeat["for_each"], spot.variables())
            if not isinstance(items, list):
                raise spot.abort(LedgerError("not_a_list"))
            spot.run.open_scope(f"#{spot.step_id}", {"items": items})
            count = len(items)
    except (TemplateError, ValueError) as err:
        raise spot.abort(err) from err
    spot.state.update(round=0, count=count, layer={})


async def _repeat(spot: Spot) -> None:
    """Run rounds. The state has a frame during a round, and none between rounds."""
    if not spot.state:
        _begin_repeat(spot)
    run, node, state = spot.run, spot.node, spot.state
    scope = spot.scope.inside(state["layer"])
    inner = Spot(spot.strand, scope, node, spot.step_id, state)
    while "frame" in state or await _next_round(inner):
        prefix = f"{spot.step_id}.round{state['round']}."
        block = node.blocks["repeat"]
        await run_block(spot.strand, scope, block, state["frame"], prefix)
        del state["frame"]
        if run.engine.turnstile.spent():
            await run.engine.turnstile.wait()
    run.leave_scope(f"#{spot.step_id}")


async def _next_round(spot: Spot) -> bool:
    state, tests = spot.state, spot.node.tests
    done, count = state["round"], state["count"]
    spot.strand.check()
    if tests:
        await ending.pause(spot.strand)
        if spot.run.engine.warming(spot.run):
            await entity_wait.for_reads(spot)
    if count is not None and done >= count:
        return False
    if done and "until" in tests and await spot.test("until") is not False:
        return False
    items = spot.run.stored(f"#{spot.step_id}", "items")
    state["layer"]["repeat"] = repeat_variable(done + 1, count, items)
    if "while" in tests and not await spot.test("while"):
        return False
    if tests and done >= REPEAT_TERMINATE_ITERATIONS:
        raise spot.abort(LedgerError("too_many_rounds", limit=done))
    state.update(round=done + 1, frame={"i": 0})
    return True


async def _parallel(spot: Spot) -> None:
    """Run every branch to its end, then raise the first one's error, if any."""
    strand, state = spot.strand, spot.state
    if not state:
        strand.lateness()
        state["branches"] = {
            name: {"frame": {"i": 0}, "pace": dict(strand.pace), "layer": {}}
            for name in spot.node.blocks
        }
    branches = state["branches"].values()
    going = [
        (name, Strand(spot.run, branch["pace"], strand))
        for name, branch in state["branches"].items()
        if "halt" not in branch
    ]
    if tasks := [spot.run.engine.spawn(_branch(spot, *each)) for each in going]:
        await asyncio.wait(tasks)
    strand.check()
    # The strand goes on from where the slowest branch should have ended.
    paces = [branch["pace"] for branch in branches] or [strand.pace]
    on_time = max(pace["at"] - pace["late"] for pace in paces)
    strand.pace["at"] = max(pace["at"] for pace in paces)
    strand.pace["late"] = strand.pace["at"] - on_time
    for branch in branches:
        if branch["halt"]:
            raise Halt.from_stored(branch["halt"])


async def _branch(spot: Spot, name: str, strand: Strand) -> None:
    branch = spot.state["branches"][name]
    scope = spot.scope.inside(branch["layer"], branch=True)
    nodes, prefix = spot.node.blocks[name], f"{spot.step_id}.{name}."
    frame = branch["frame"]
    with suppress(Stopped):
        try:
            await run_block(strand, scope, nodes, frame, prefix)
            branch["halt"] = None
        except Halt as halt:
            if not isinstance(halt, Finish):
                # The other branches may take long, and this one may leave things on.
                rest = lookahead.of_block(scope, nodes, frame, prefix)
                await ending.wind_down_part(strand, frame["s"], halt, rest)
            branch["halt"] = halt.as_stored()
        finally:
            strand.leave()


async def _variables(spot: Spot) -> None:
    rendered = spot.node.config["variables"].async_simple_render(spot.variables())
    for name, value in rendered.items():
        spot.scope.assign(name, value)


async def _stop(spot: Spot) -> None:
    config = spot.node.config
    if config.get("error"):
        raise spot.abort(config["stop"])
    response = None
    if "response_variable" in config:
        name, variables = config["response_variable"], spot.scope.variables()
        if name not in variables:
            raise spot.abort(LedgerError("no_response_variable", name=name))
        response = variables[name]
    spot.record(StepStatus.DONE, Reason.STOPPED, message=config["stop"])
    raise Finish(config["stop"], response)


async def _conversation_response(spot: Spot) -> None:
    template = spot.node.config["set_conversation_response"]
    text = template and template.async_render(spot.variables(), parse_result=False)
    # A called script's words are not its caller's.
    if not spot.scope.name:
        spot.run.record.conversation_response = codec.plain(text)
        spot.run.changed(record=True)


async def _call(spot: Spot) -> None:
    await calls.call_action(spot, run_block)


_CALL = cv.SCRIPT_ACTION_CALL_SERVICE
_HANDLERS: dict[str, Callable[[Spot], Awaitable[None]]] = {
    _CALL: _call,
    cv.SCRIPT_ACTION_ACTIVATE_SCENE: _call,
    cv.SCRIPT_ACTION_CHECK_CONDITION: _condition,
    cv.SCRIPT_ACTION_CHOOSE: _choose,
    cv.SCRIPT_ACTION_DELAY: waits.delay,
    cv.SCRIPT_ACTION_DEVICE_AUTOMATION: calls.device_action,
    cv.SCRIPT_ACTION_FIRE_EVENT: calls.fire_event,
    cv.SCRIPT_ACTION_IF: _choose,
    cv.SCRIPT_ACTION_PARALLEL: _parallel,
    cv.SCRIPT_ACTION_REPEAT: _repeat,
    cv.SCRIPT_ACTION_SEQUENCE: _choose,
    cv.SCRIPT_ACTION_SET_CONVERSATION_RESPONSE: _conversation_response,
    cv.SCRIPT_ACTION_STOP: _stop,
    cv.SCRIPT_ACTION_VARIABLES: _variables,
    cv.SCRIPT_ACTION_WAIT_FOR_TRIGGER: waits.wait_for_trigger,
    cv.SCRIPT_ACTION_WAIT_TEMPLATE: waits.wait_template,
}
