"""The plans that agents may make, and what a speaker can do to them afterwards.

A plan is built here from plain calls, delays and state waits, and from nothing else,
so no text of an agent's becomes a template or a step of another kind.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from homeassistant.core import Context, HomeAssistant
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers.template import is_template_string

from .. import rules
from ..engine import controls, exposure, overlaps
from ..engine.engine import Engine
from ..engine.requests import Request
from ..engine.run import Run
from ..home import internals, targets
from ..model.commands import Call
from ..model.errors import Refused
from ..model.records import RunRecord
from .speakers import Speaker

# As Assist means "on" and "off".
_VERBS: dict[str, tuple[str, str | None]] = {
    "button": ("press", None),
    "cover": ("open_cover", "close_cover"),
    "input_button": ("press", None),
    "lock": ("lock", "unlock"),
    "scene": ("turn_on", None),
    "valve": ("open_valve", "close_valve"),
}
# In the table, but they write files, or hand over to what no approval can hold up.
_NOT_FOR_AGENTS = (
    *("ai_task.", "assist_satellite.start_conversation", "automation.trigger"),
    *("camera.record", "camera.snapshot", "image.snapshot"),
)


class Wait(NamedTuple):
    """Wait until an entity has a state. After `timeout` seconds the run fails."""

    entity_id: str
    state: str
    timeout: float


# A number is a delay, in seconds. A call names its targets in a list, `entity_id`.
type Item = Call | Wait | float


def switch_call(hass: HomeAssistant, entity_id: str, *, on: bool) -> Call:
    """Return the call that turns an entity on or off."""
    domain = entity_id.partition(".")[0]
    verb = _VERBS.get(domain, ("turn_on", "turn_off"))[not on]
    if domain == "group":
        domain = "homeassistant"
    if verb is None or not hass.services.has_service(domain, verb):
        raise Refused("cannot_switch", name=targets.name_of(hass, entity_id))
    return Call(f"{domain}.{verb}", {"entity_id": [entity_id]})


def script_fields(hass: HomeAssistant, script: str, given: dict[str, Any]) -> None:
    """Refuse inputs that a script does not ask for: they would override its own."""
    fields = (internals.script_config(hass, script) or {}).get("fields") or {}
    for name in given.keys() - fields.keys():
        raise Refused("not_for_agents", action=f"{script} ({name})")


def _call_step(engine: Engine, speaker: Speaker, call: Call) -> dict[str, Any]:
    hass, (action, data) = engine.hass, call
    entities = data.get("entity_id") or []
    fields = {key: value for key, value in data.items() if key != "entity_id"}
    exposure.require(hass, speaker.assistant, entities)
    domain, _, service = action.partition(".")
    if action == "script.turn_on" and len(entities) == 1:
        # Called, not started, so that its steps and clean-ups are this run's.
        entry = er.async_get(hass).async_get(entities[0])
        if entry and entry.domain == "script":
            script_fields(hass, entry.entity_id, fields)
            exposure.require(hass, speaker.assistant, exposure.named_in(hass, fields))
            return {"action": f"script.{entry.unique_id}", "data": fields}
    rule, domains = rules.rule_for(action), {e.partition(".")[0] for e in entities}
    of_group = domains == {"group"} and domain == "homeassistant"
    if (
        rule is None
        or not (of_group or domains == {domain} == {rule.domain})
        or (of_group and service not in ("turn_on", "turn_off"))
        or action.startswith(_NOT_FOR_AGENTS)
        or not targets.TARGET_KEYS.isdisjoint(fields)
        or not hass.services.has_service(domain, service)
    ):
        raise Refused("not_for_agents", action=action)
    exposure.check(hass, speaker.assistant, engine.home.describe(call))
    return {"action": action, "target": {"entity_id": entities}, "data": fields}


def _step(engine: Engine, speaker: Speaker, item: Item) -> dict[str, Any]:
    if any(map(is_template_string, exposure.strings(item))):
        raise Refused("no_templates")
    if isinstance(item, Call):
        return _call_step(engine, speaker, item)
    if not isinstance(item, Wait):
        return {"delay": item}
    exposure.require(engine.hass, speaker.assistant, [item.entity_id])
    entity = {"entity_id": item.entity_id}
    # A model's "On" must end the wait too: a pump may be running until then.
    states = sorted({item.state, item.state.lower()})
    there = {"condition": "state", **entity, "state": states}
    wait = {
        "wait_for_trigger": [{"trigger": "state", **entity, "to": states}],
        "timeout": item.timeout,
        "continue_on_timeout": False,
    }
    return {"if": [{"condition": "not", "conditions": [there]}], "then": [wait]}


def name_for(hass: HomeAssistant, items: Sequence[Item]) -> str:
    """Name a run after its entities. All users see it, so it holds nobody's words."""
    calls = [item for item in items if isinstance(item, Call)]
    entities = dict.fromkeys(e for call in calls for e in call.data["entity_id"])
    return ", ".join(targets.name_of(hass, one) for one in entities)[:255]


def request_for(speaker: Speaker, run_id: str | None, **fields: Any) -> Request:
    """Return a request on a speaker's behalf."""
    return Request(
        context=Context(speaker.context.user_id, speaker.context.id),
        speaker=speaker.id,
        assistant=speaker.assistant,
        run_id=run_id,
        chose_id=run_id is not None,
        **fields,
    )


async def launch(engine: Engine, request: Request) -> RunRecord:
    """Start a run, and return once it has done what it can do at once."""
    record, _ = await engine.start(request)
    if run := engine.runs.get(record.run_id):
        await controls.settle(engine, [run])
    return record


async def start(
    engine: Engine,
    speaker: Speaker,
    items: Sequence[Item],
    *,
    at: float | None = None,
    run_id: str | None = None,
    for_a_while: bool = False,
) -> RunRecord:
    """Start a plan, now or at a time."""
    steps = [_step(engine, speaker, item) for item in items]
    name = name_for(engine.hass, items)
    request = request_for(speaker, run_id, steps=steps, name=name, start_at=at)
    request.variables = {overlaps.FOR_A_WHILE: True} if for_a_while else {}
    return await launch(engine, request)


async def switch(
    engine: Engine,
    speaker: Speaker,
    entity_ids: Sequence[str],
    *,
    on: bool,
    after: float = 0,
    at: float | None = None,
    duration: float = 0,
    run_id: str | None = None,
) -> RunRecord:
    """Turn entities on or off, now or later, and back after `duration` seconds."""
    hass = engine.hass
    exposure.require(hass, speaker.assistant, entity_ids)
    items: list[Item] = [after] if after else []
    items += [switch_call(hass, one, on=on) for one in entity_ids]
    if duration:
        items += [duration, *(switch_call(hass, one, on=not on) for one in entity_ids)]
    return await start(
        engine, speaker, items, at=at, run_id=run_id, for_a_while=bool(duration)
    )


def open_runs(engine: Engine, speaker: Speaker) -> list[Run]:
    """Return the speaker's plans that have something left to do, newest first."""
    return [
        run
        for run in reversed(engine.runs.values())
        if run.record.speaker == speaker.id
        and not (run.record.outside or run.closed)
        and (run.record.outcome is None or run.wind or run.plan.final)
    ]


def _own(engine: Engine, speaker: Speaker, run_id: str | None) -> Run:
    for run in open_runs(engine, speaker):
        if run_id in (None, run.record.run_id):
            return run
    raise Refused("nothing_pending")


async def cancel(
    engine: Engine, speaker: Speaker, run_id: str | None = None
) -> RunRecord:
    """Cancel a plan, by default the newest. What it has turned on is turned off."""
    run = _own(engine, speaker, run_id)
    await controls.cancel(engine, [run])
    return run.record


async def extend(
    engine: Engine, speaker: Speaker, seconds: float, run_id: str | None = None
) -> RunRecord:
    """Move a plan's deadline, by default the newest plan's."""
    run = _own(engine, speaker, run_id)
    if exposure.was_approved(run):
        raise Refused("approved_as_it_stands", name=run.record.name)
    if not controls.has_deadline(run):
        raise Refused("no_deadline", name=run.record.name)
    await controls.reschedule(engine, [run], by=seconds)
    return run.record
