"""The automations and scripts whose delays or waits a restart would lose.

A wrapped copy is offered only where it would mean what the original means. The block
returns at once, so that rules out whatever has a caller waiting for it.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
import math
from typing import Any

from homeassistant.core import HomeAssistant
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import device_registry as dr, entity_registry as er
import probatio

from ..const import DOMAIN
from ..engine import schemas
from ..engine.routines import script_behind
from ..engine.views import View
from ..home import internals
from . import paging, sources

_WAITS = ("delay", "wait_template", "wait_for_trigger")
_NESTED = ("then", "else", "default", "sequence", "parallel", "choose", "repeat")
_ANSWERS = {"stop", "response_variable"}


@dataclass(slots=True)
class _Survey:
    """What one automation or script does outside any durable run."""

    waits: list[dict[str, Any]] = field(default_factory=list)
    # The scripts that it waits for, and those that a durable run of its own waits for.
    calls: set[str] = field(default_factory=set)
    durable_calls: set[str] = field(default_factory=set)
    answers: bool = False


def _steps(value: Any) -> Iterator[dict[str, Any]]:
    """Yield the enabled steps at any depth, but not those inside a block."""
    if isinstance(value, list):
        for item in value:
            yield from _steps(item)
    elif isinstance(value, dict) and value.get("enabled") is not False:
        yield value
        if "device_id" not in value:
            for key in _NESTED:
                yield from _steps(value.get(key))


def _body_key(config: dict[str, Any]) -> str:
    return next(key for key in ("actions", "action", "sequence") if key in config)


def _survey(hass: HomeAssistant, body: Any) -> _Survey:
    found = _Survey()
    for step in _steps(body):
        action = step.get("action", step.get("service"))
        if "device_id" in step:
            if step.get("domain") == DOMAIN:
                inner = _survey(hass, [step.get("steps"), step.get("finally")])
                found.durable_calls |= inner.calls | inner.durable_calls
                found.durable_calls.add(str(step.get("script")))
        elif action == schemas.RUN and isinstance(data := step.get("data"), dict):
            found.durable_calls.add(str(data.get("script")))
        elif isinstance(action, str) and (script := script_behind(hass, action)):
            found.calls.add(script)
        elif not step.keys().isdisjoint(_WAITS):
            found.waits.append(step)
        elif step.keys() >= _ANSWERS or "set_conversation_response" in step:
            found.answers = True
    return found


def _seconds(wait: dict[str, Any]) -> float | None:
    """Return how long a delay is, or a wait may last, if that is written out."""
    with suppress(probatio.Invalid, TypeError):
        return schemas.seconds(wait.get("delay", wait.get("timeout")))
    return None


class _Home:
    """Every automation and script, and which of them call which."""

    def __init__(self, hass: HomeAssistant) -> None:
        self.configs = internals.written_configs(hass)
        self.surveys = {
            entity_id: _survey(hass, config[_body_key(config)])
            for entity_id, (config, _) in self.configs.items()
        }
        self.callers = defaultdict[str, list[str]](list)
        for entity_id, survey in self.surveys.items():
            for script in (survey.calls | survey.durable_calls) - {entity_id}:
                self.callers[script].append(entity_id)

    def waiting(self, entity_id: str) -> list[str]:
        """Return which have waits, of this one and the scripts that it waits for."""
        reached, seen = [entity_id], {entity_id}
        for one in reached:
            new = (self.surveys[one].calls & self.surveys.keys()) - seen
            seen |= new
            reached += sorted(new)
        return [one for one in reached if self.surveys[one].waits]

    def longest(self, entity_id: str) -> float:
        """Return the longest wait. One of unknown length counts as endless."""
        waits = [w for one in self.waiting(entity_id) for w in self.surveys[one].waits]
        lengths = [math.inf if (s := _seconds(w)) is None else s for w in waits]
        return max(lengths, default=0)

    def obstacle(self, entity_id: str) -> str | None:
        """Say why wrapping would change what it does."""
        if self.callers[entity_id]:
            return "called"
        if self.surveys[entity_id].answers:
            return "answers"
        config = self.configs[entity_id][0]
        triggers = sources.walk(config.get("triggers", config.get("trigger")))
        if any(isinstance(t, dict) and t.get("event") == "shutdown" for t in triggers):
            return "shutdown"
        return None


def _editor(hass: HomeAssistant, entity_id: str) -> dict[str, str]:
    entry = er.async_get(hass).async_get(entity_id)
    return (
        {"page": "edit", "id": entry.unique_id}
        if entry
        else {"page": "show", "id": entity_id}
    )


def _wrapped(hass: HomeAssistant, config: dict[str, Any]) -> dict[str, Any]:
    (entry,) = hass.config_entries.async_loaded_entries(DOMAIN)
    (device,) = dr.async_entries_for_config_entry(dr.async_get(hass), entry.entry_id)
    key = _body_key(config)
    steps = [config[key]] if isinstance(config[key], dict) else config[key]
    block = {"device_id": device.id, "domain": DOMAIN, "type": "run", "steps": steps}
    return config | {key: [block]}


async def _item(
    hass: HomeAssistant, home: _Home, entity_id: str, written: dict[str, Any] | None
) -> View:
    domain = entity_id.partition(".")[0]
    from_blueprint = "use_blueprint" in home.configs[entity_id][1]
    if written and from_blueprint:
        try:
            written = await internals.expand_blueprint(hass, domain, written)
        except HomeAssistantError:
            written = None
    waits = home.surveys[entity_id].waits
    # A length may be a secret, so it is shown only as the file has it.
    shown = _survey(hass, written[_body_key(written)]).waits if written else []
    lengths = map(_seconds, shown) if len(shown) == len(waits) else [None] * len(waits)
    item: View = {
        "entity_id": entity_id,
        "editor": _editor(hass, entity_id),
        "waits": [
            {"kind": next(kind for kind in _WAITS if kind in wait), "seconds": seconds}
            for wait, seconds in zip(waits, lengths, strict=True)
        ],
        "through": [one for one in home.waiting(entity_id) if one != entity_id],
        "callers": home.callers[entity_id],
        "blueprint": from_blueprint,
        "obstacle": home.obstacle(entity_id) or (None if written else "changed"),
    }
    if written and not item["obstacle"]:
        wrapped = _wrapped(hass, written)
        item["yaml"] = await hass.async_add_executor_job(sources.dump, wrapped)
        item["tags"] = any(isinstance(v, sources.Tagged) for v in sources.walk(wrapped))
    return item


async def page(hass: HomeAssistant, offset: int) -> View:
    """Return a page. What can be wrapped comes first, by its longest wait."""
    home = _Home(hass)
    longest = {one: length for one in home.surveys if (length := home.longest(one))}
    ranked = sorted(longest, key=lambda e: (bool(home.obstacle(e)), -longest[e], e))
    chosen, place = paging.cut(ranked, offset)
    found = await hass.async_add_executor_job(
        sources.find, [home.configs[entity_id][1] for entity_id in chosen]
    )
    pairs = zip(chosen, found, strict=True)
    return place | {"items": [await _item(hass, home, *pair) for pair in pairs]}
