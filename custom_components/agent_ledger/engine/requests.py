"""What every way in boils down to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Final

from homeassistant.core import Context, HomeAssistant
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.template import render_complex
import probatio

from ..home import internals
from ..model.errors import Refused
from ..model.status import Mode
from .nodes import format_path, refusing_depth
from .plan import refuse_if_rendered
from .run import Run
from .schemas import RUN_FIELDS, run_schema

BLOCK_FIELDS: Final = [str(key) for key in RUN_FIELDS]
UNRENDERED: Final = ("steps", "finally")
_BLOCK_SCHEMA = run_schema({})
ACTION_SCHEMA: Final = run_schema(
    {probatio.Optional("wait", default=False): cv.boolean}
)


@dataclass(slots=True, kw_only=True)
class Request:
    """A request for a run. Durations are in seconds, and times are timestamps."""

    context: Context
    steps: list[Any] | None = None
    script: str | None = None
    final: list[Any] | None = None
    variables: dict[str, Any] = field(default_factory=dict)
    name: str | None = None
    run_id: str | None = None
    # Whether the caller picked these, and did not leave them to us.
    chose_id: bool = False
    chose_key: bool = False
    chose_mode: bool = False
    # The caller wrote the steps: they are no part of the hub's configuration.
    own_steps: bool = False
    key: str | None = None
    mode: Mode = Mode.PARALLEL
    # The most runs that may share the key, and how loudly to say when it is reached.
    limit: int | None = None
    max_exceeded: str = "WARNING"
    start_at: float | None = None
    grace: float | None = None
    origin: str | None = None
    invocation: str | None = None
    speaker: str | None = None
    assistant: str | None = None
    # For a run without a plan: who performs its steps, and what a repeat must match.
    outside: str | None = None
    fingerprint: str | None = None
    # For a run that a plan starts: that plan's run, and how late it is.
    parent: Run | None = None
    late: float = 0


def with_this(
    hass: HomeAssistant, script: str, variables: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the variables that a script starts with."""
    state = hass.states.get(script)
    return {"this": state and state.as_dict(), **variables}


def firing(variables: Mapping[str, Any], context: Context) -> str | None:
    """Name one firing of an automation or script: each updates the entity's state."""
    this = variables.get("this")
    if not isinstance(this, Mapping) or "entity_id" not in this:
        return None
    return f"{context.id} {this['entity_id']} {this.get('last_updated')}"


def from_fields(
    hass: HomeAssistant,
    fields: Mapping[str, Any],
    context: Context,
    origin: str | None = None,
) -> Request:
    """Make a request from validated fields. `origin` is the calling automation."""
    script, variables = fields.get("script"), fields.get("variables", {})
    request = Request(
        context=context,
        steps=fields.get("steps"),
        script=script,
        final=fields.get("finally"),
        variables=with_this(hass, script, variables) if script else variables,
        name=fields.get("name"),
        run_id=fields.get("run_id"),
        chose_id="run_id" in fields,
        chose_key="key" in fields,
        chose_mode="mode" in fields,
        start_at=fields.get("start_at"),
        grace=fields.get("grace"),
        origin=origin,
        invocation=context.id if origin and not script else None,
    )
    owner = script or origin
    request.key = fields.get("key", owner)
    if owner and (own := internals.run_mode(hass, owner)):
        request.mode, request.max_exceeded = Mode(own[0]), own[2]
        request.limit = None if "mode" in fields or "key" in fields else own[1]
    elif request.key:
        request.mode = Mode.SINGLE
    request.mode = fields.get("mode", request.mode)
    if request.name is None and owner and (state := hass.states.get(owner)):
        request.name = state.name
    return request


def from_block(
    hass: HomeAssistant,
    config: Mapping[str, Any],
    variables: Mapping[str, Any],
    context: Context,
) -> Request:
    """Make a request from the device action's config, which nobody has rendered."""
    fields = {name: config[name] for name in BLOCK_FIELDS if name in config}
    variables = {k: v for k, v in variables.items() if k != "operation_id"}
    try:
        own = cv.SCRIPT_VARIABLES_SCHEMA(fields.pop("variables", {}))
        given = own.async_simple_render(variables)
        for name in fields.keys() - UNRENDERED:
            template = cv.template_complex(fields[name])
            fields[name] = render_complex(template, variables | given)
        # The editor leaves an emptied field behind, and a blueprint an unset input.
        fields = _BLOCK_SCHEMA({k: v for k, v in fields.items() if v not in ("", None)})
    except probatio.Invalid as err:
        path: list[Any] = err.path
        raise Refused("bad_step", path=format_path((*path,)), error=err.msg) from err
    fields["variables"] = given if "script" in fields else variables | given
    invocation = firing(variables, context)
    origin = variables["this"]["entity_id"] if invocation else None
    if origin and not origin.startswith(("automation.", "script.")):
        origin = None
    request = from_fields(hass, fields, context, origin)
    request.invocation = None if "script" in fields else invocation
    return request


def invocation_of(request: Request) -> str | None:
    """Name the firing that a run belongs to. Blocks in its script belong to it too."""
    if request.script:
        return firing(request.variables, request.context)
    return request.invocation


def from_action(
    hass: HomeAssistant,
    fields: Mapping[str, Any],
    context: Context,
    origin: str | None,
    configured: bool,
) -> Request:
    """Make a request from `agent_ledger.run`. `configured`: a script made the call."""
    with refusing_depth():
        for name in UNRENDERED:
            refuse_if_rendered(fields.get(name, []), (name,))
    request = from_fields(hass, fields, context, origin)
    request.own_steps = not configured
    return request
