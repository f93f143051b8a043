"""The steps that act: action calls, scenes, device actions and events."""

from functools import partial
import logging
from typing import Any

from homeassistant.components.device_automation import action as device_automation
from homeassistant.core import SupportsResponse
from homeassistant.exceptions import TemplateError
from homeassistant.helpers.template import render_complex
import probatio

from ..const import DOMAIN
from ..model.commands import Call, Command, Kind
from ..model.secrets import Redactor
from ..model.status import Reason, StepStatus
from . import approvals, children, exposure, overlaps, scripts, touches, winddown
from .dispatch import Dispatch
from .evidence import Expectation
from .rendering import render, switched_scripts
from .schemas import ASK, RUN
from .sending import Sender
from .spot import Spot

_LOGGER = logging.getLogger(__name__)

# Calling these again does no harm. A run that a plan starts is named after its step.
_REPEATABLE = {
    RUN,
    "script.turn_off",
    *(f"{DOMAIN}.{name}" for name in ("cancel", "get_run", "list_runs", "recall")),
    f"{DOMAIN}.load_checkpoint",
}
_START_SCRIPTS = "script.turn_on"
_STARTERS = {_START_SCRIPTS: children.turn_on, RUN: children.run_action}


async def call_action(spot: Spot, run_block: scripts.BlockRunner) -> None:
    """Call an action, or activate a scene."""
    step = spot.step
    if "script" in spot.state:
        response = await scripts.carry_on(spot, run_block)
    elif step and step.action == ASK:
        response = await approvals.await_answer(spot.strand, step)
    elif step:
        response = await _dispatch(spot, fresh=False)
    else:
        response = await _begin_call(spot, run_block)
    if name := spot.node.config.get("response_variable"):
        spot.scope.assign(name, response or {})


async def _begin_call(spot: Spot, run_block: scripts.BlockRunner) -> Any:
    run, hass = spot.run, spot.hass
    call, policy = render(hass, spot.node, spot.variables())
    if spot.node.rendered is None:
        # A fixed call's secrets were found with its plan.
        run.note_secrets(call.data)
    if call.action == ASK:
        return await approvals.await_answer(spot.strand, approvals.ask(spot, call.data))
    # `expect` is a rule too, though it is kept with the node's tests.
    has_rules = policy or spot.node.tests
    script = None if has_rules else run.plan.script_for(hass, call.action)
    if script and run.script(script):
        if assistant := exposure.bound_to(spot.strand):
            exposure.require(hass, assistant, [script])
        return await scripts.call(spot, script, call, run_block)
    respond = "response_variable" in spot.node.config
    _check_response(spot, call, respond=respond)
    command = overlaps.narrowed(spot, _describe(spot, call))
    if command is None or _is_left_to_others(spot, command):
        return None
    step = spot.begin(command.call.action)
    step.intend(command)
    if policy:
        step.facts["policy"] = policy
    if respond:
        step.facts["respond"] = True
    return await _dispatch(spot, fresh=True)


def _describe(spot: Spot, call: Call) -> Command:
    run, hass = spot.run, spot.hass
    if call.action in _REPEATABLE:
        return Command(call, Kind.READ, [])
    if not call.action.endswith("_off") and (named := switched_scripts(hass, call)):
        data = call.data | {"entity_id": named}
        if call.action.endswith("toggle") and scripts.any_running(run, named):
            return Command(Call("script.turn_off", {"entity_id": named}), Kind.READ, [])
        if all(map(run.script, named)):
            return Command(Call(_START_SCRIPTS, data), Kind.READ, [])
    command = touches.describe(spot.strand, call)
    if call.action.endswith("text.set_value"):
        states = (hass.states.get(effect.entity_id) for effect in command.effects)
        for state in states:
            if state and state.attributes.get("mode") == "password":
                run.note_secrets({"password": [call.data.get("value"), state.state]})
    return command


def _check_response(spot: Spot, call: Call, *, respond: bool) -> None:
    """Refuse a missing or pointless `response_variable`, in Home Assistant's words."""
    domain, _, name = call.action.partition(".")
    if not spot.hass.services.has_service(domain, name):
        return
    support = spot.hass.services.supports_response(domain, name)
    if support is SupportsResponse.ONLY and not respond:
        raise probatio.Invalid(
            f"Script requires 'response_variable' for response data for service call "
            f"{call.action}"
        )
    if support is SupportsResponse.NONE and respond:
        raise probatio.Invalid(
            f"Script does not support 'response_variable' for service '{call.action}' "
            "which does not support response data."
        )


def _is_left_to_others(spot: Spot, command: Command) -> bool:
    """Skip a clean-up that was sent ahead, or that a successor takes over."""
    run = spot.run
    if winddown.was_sent_ahead(run, spot.step_id, command.effects):
        step = spot.begin(command.call.action)
        run.end_step(step, StepStatus.SKIPPED, Reason.SENT_AHEAD)
        return True
    if "heir" not in run.cursor or not touches.is_cleanup(command.effects):
        return False
    return winddown.pass_on(run, spot.step_id, command.effects)


async def _dispatch(spot: Spot, *, fresh: bool, sender: Sender | None = None) -> Any:
    step, expectation = spot.step, None
    assert step
    assert step.command
    if step.command.kind is Kind.READ and (start := _STARTERS.get(step.action)):
        sender = partial(start, spot, step.command.call)
    if "expect" in spot.node.tests:
        await spot.strand.until_started()
        expectation = Expectation(spot, (await spot.node.checkers(spot.hass))["expect"])
    return await Dispatch(spot.strand, step, sender, expectation).carry_out(fresh=fresh)


async def device_action(spot: Spot) -> None:
    """Perform a device action: as the plain call behind it, if that is known."""
    config, run, hass = spot.node.config, spot.run, spot.hass
    label = f"device.{config['domain']}.{config.get('type', 'action')}"

    async def perform() -> None:
        if config["domain"] == DOMAIN:
            await children.block(spot)
            return
        variables = spot.scope.variables()
        variables.setdefault("operation_id", run.operation_id(spot.step_id))
        valid = await spot.node.validated(hass)
        await device_automation.async_call_action_from_config(
            hass, valid, variables, run.context
        )

    if fresh := (step := spot.step) is None:
        if call := run.engine.home.device_call(config):
            command = _describe(spot, call)
            if _is_left_to_others(spot, command):
                return
        else:
            kind = {DOMAIN: Kind.READ, "mobile_app": Kind.MESSAGE}
            data = {key: value for key, value in config.items() if key != "steps"}
            command = Command(
                Call(label, data), kind.get(config["domain"], Kind.OPAQUE), []
            )
        step = spot.begin(command.call.action)
        step.intend(touches.guard_inside(spot.strand, command))
    assert step
    await _dispatch(spot, fresh=fresh, sender=perform if step.action == label else None)


async def fire_event(spot: Spot) -> None:
    """Fire an event."""
    config, run = spot.node.config, spot.run
    if fresh := spot.step is None:
        data: dict[str, Any] = {}
        for key in ("event_data", "event_data_template"):
            try:
                data |= render_complex(config.get(key, {}), spot.variables())
            except TemplateError as err:
                # Home Assistant fires the event all the same.
                hide = Redactor(run.record.secrets).text
                _LOGGER.error("Error rendering event data: %s", hide(str(err)))
        run.note_secrets(data)
        call = Call("event", {"event": config["event"], "event_data": data})
        command = Command(call, Kind.OPAQUE, [])
        spot.begin().intend(touches.guard_inside(spot.strand, command))

    async def fire() -> None:
        assert spot.step
        assert spot.step.command
        data = dict(spot.step.command.call.data["event_data"])
        spot.hass.bus.async_fire(config["event"], data, context=run.context)

    await _dispatch(spot, fresh=fresh, sender=fire)
