"""Runs that a plan starts. Each is named after its step, so it starts once."""

from dataclasses import replace
from typing import Any

from ..model.commands import Call
from . import controls, requests
from .admission import Started
from .requests import Request
from .spot import Spot
from .views import View

# Like `finally` itself, a run that it starts is never missed.
_NO_END_OF_GRACE = 1e10


def _as_child(spot: Spot, request: Request, name: str) -> Request:
    run = spot.run
    timeless = run.record.outcome and request.grace is None
    return replace(
        request,
        run_id=request.run_id or run.operation_id(name),
        grace=_NO_END_OF_GRACE if timeless else request.grace,
        parent=run,
        late=spot.strand.lateness(),
    )


async def turn_on(spot: Spot, call: Call) -> None:
    """Do what `script.turn_on` does: start each script as a run of its own."""
    for entity_id in call.data["entity_id"]:
        fields = {"script": entity_id, "variables": call.data.get("variables") or {}}
        request = requests.from_fields(spot.hass, fields, spot.run.context)
        name = f"{spot.step_id}/{entity_id}"
        await spot.run.engine.start(_as_child(spot, request, name))


async def block(spot: Spot) -> Started:
    """Start the run of a block that lies inside a plan."""
    variables, run = spot.scope.variables(), spot.run
    request = requests.from_block(spot.hass, spot.node.config, variables, run.context)
    return await run.engine.start(_as_child(spot, request, spot.step_id))


async def run_action(spot: Spot, call: Call) -> View:
    """Do what `agent_ledger.run` does."""
    run = spot.run
    fields: dict[str, Any] = requests.ACTION_SCHEMA(call.data)
    configured = bool(spot.strand.scripts or run.record.origin)
    request = requests.from_action(spot.hass, fields, run.context, None, configured)
    return await controls.start(
        run.engine,
        _as_child(spot, request, spot.step_id),
        wait=fields["wait"],
        respond="response_variable" in spot.node.config,
    )
