"""Turning a step into the call that it stands for."""

from typing import Any

from homeassistant.core import HomeAssistant
from homeassistant.helpers import config_validation as cv, service

from ..home import targets
from ..model.commands import Call
from .nodes import Node
from .schemas import STEP, STEP_SCHEMA

_SWITCHES = ("turn_on", "toggle", "turn_off")


def render(
    hass: HomeAssistant, node: Node, variables: dict[str, Any]
) -> tuple[Call, dict[str, Any]]:
    """Return the call, and the rules that `agent_ledger.step` gives it."""
    if node.kind == cv.SCRIPT_ACTION_ACTIVATE_SCENE:
        return Call("scene.turn_on", {"entity_id": node.config["scene"]}), {}
    if node.rendered is None:
        call, policy = _render(hass, node, variables)
        if node.templates or _has_registry_ids(node):
            return call, policy
        node.rendered = call, policy
    call, policy = node.rendered
    return Call(call.action, call.data.copy()), policy


def _has_registry_ids(node: Node) -> bool:
    """Such an ID stands for whatever its entity is called when the step is reached."""
    return any(
        "." not in one for one in node.config.get("target", {}).get("entity_id", ())
    )


def _render(
    hass: HomeAssistant, node: Node, variables: dict[str, Any]
) -> tuple[Call, dict[str, Any]]:
    params = service.async_prepare_call_from_config(hass, node.config, variables)
    action = f"{params['domain']}.{params['service']}"
    data = params["service_data"] | (params["target"] or {})
    if action != STEP:
        return Call(action, data), {}
    policy = STEP_SCHEMA(data)
    data = policy.pop("data", {}) | policy.pop("target", {})
    return Call(policy.pop("action"), data), policy


def switched_scripts(hass: HomeAssistant, call: Call) -> list[str]:
    """Return the scripts that a call turns on, off or over, if it does nothing else."""
    domain, _, name = call.action.partition(".")
    if name not in _SWITCHES or domain not in ("script", "homeassistant"):
        return []
    named, implied = targets.resolve(hass, call.data, "*")
    scripts = [one for one in named + implied if one.startswith("script.")]
    return scripts if domain == "script" or len(scripts) == len(named + implied) else []
