"""What automations and scripts wait for, and how they depend on one another.

Only what a config spells out is seen: not a name that a template puts together, nor a
target given by area or label.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
import math
import re
from typing import Any

from homeassistant.core import HomeAssistant
from homeassistant.helpers.template import is_template_string
import probatio

from ..const import DOMAIN
from ..engine import schemas
from ..engine.routines import script_behind
from ..home import internals
from .sources import walk

WAITS = ("delay", "wait_template", "wait_for_trigger")
_NESTED = ("then", "else", "default", "sequence", "parallel", "choose", "repeat")
_ANSWERS = {"stop", "response_variable"}
_TOGGLES = ("script.toggle", "homeassistant.toggle")
_STARTS = ("script.turn_on", "homeassistant.turn_on", *_TOGGLES)

_NAMED = re.compile(r"\b(?:script|automation)\.\w++(?!\.attributes\.last_triggered)")
_READS_STATE = re.compile(r"\b(?:is_state|states|expand)\b")
_READS_CURRENT = re.compile(r"""['".]current\b""")


@dataclass(slots=True)
class Survey:
    """What one automation or script does outside any durable run."""

    waits: list[dict[str, Any]] = field(default_factory=list)
    # The scripts that it waits for, and those that it only starts.
    calls: set[str] = field(default_factory=set)
    starts: set[str] = field(default_factory=set)
    # The same, for a durable run of its own.
    durable_calls: set[str] = field(default_factory=set)
    durable_starts: set[str] = field(default_factory=set)
    # The automations that it runs, and so waits for.
    triggered: set[str] = field(default_factory=set)
    # A toggle depends on whether the script is running.
    toggled: set[str] = field(default_factory=set)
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


def body_key(config: dict[str, Any]) -> str:
    """Return the key that holds a config's actions."""
    return next(key for key in ("actions", "action", "sequence") if key in config)


def _named(value: Any, domain: str = "") -> set[str]:
    texts = (text for text in walk(value) if isinstance(text, str))
    return {n for text in texts for n in _NAMED.findall(text) if n.startswith(domain)}


def _targets(step: dict[str, Any], domain: str) -> set[str]:
    places = (step, step.get("target"), step.get("data"))
    return _named([p.get("entity_id") for p in places if isinstance(p, dict)], domain)


def survey(hass: HomeAssistant, body: Any) -> Survey:
    """Look through some actions."""
    found = Survey()
    for step in _steps(body):
        action = step.get("action", step.get("service"))
        if "device_id" in step:
            if step.get("domain") == DOMAIN:
                inner = survey(hass, [step.get("steps"), step.get("finally")])
                found.durable_calls |= inner.calls | inner.durable_calls
                found.durable_calls.add(str(step.get("script")))
                found.durable_starts |= inner.starts | inner.durable_starts
                found.triggered |= inner.triggered
        elif action == schemas.RUN and isinstance(data := step.get("data"), dict):
            found.durable_calls.add(str(data.get("script")))
        elif action == "automation.trigger":
            found.triggered |= _targets(step, "automation")
        elif action in _STARTS:
            found.starts |= (scripts := _targets(step, "script"))
            if action in _TOGGLES:
                found.toggled |= scripts
        elif isinstance(action, str) and (script := script_behind(hass, action)):
            found.calls.add(script)
        elif not step.keys().isdisjoint(WAITS):
            found.waits.append(step)
        elif step.keys() >= _ANSWERS or "set_conversation_response" in step:
            found.answers = True
    return found


def _watched(value: Any, this: str) -> Iterator[str]:
    """Yield the automations and scripts of which this asks whether they are running.

    Waits are left out, because one in a durable run sees durable runs too.
    """
    if isinstance(value, str) and is_template_string(value):
        if _READS_CURRENT.search(value):
            yield from _named(re.sub(r"\bthis\b", this, value))
        elif _READS_STATE.search(value):
            yield from _named(value, "script")
    elif isinstance(value, list):
        for item in value:
            yield from _watched(item, this)
    elif isinstance(value, dict) and value.get("enabled") is not False:
        kind = value.get("condition") or value.get("trigger") or value.get("platform")
        if value.get("attribute") == "current":
            yield from _named(value.get("entity_id"))
        elif kind == "state" and "attribute" not in value:
            yield from _named(value.get("entity_id"), "script")
        yield from _watched([v for k, v in value.items() if k not in WAITS], this)


def seconds(wait: dict[str, Any]) -> float | None:
    """Return how long a delay is, or a wait may last, if that is written out."""
    with suppress(probatio.Invalid, TypeError):
        return schemas.seconds(wait.get("delay", wait.get("timeout")))
    return None


class _Links(defaultdict[str, list[str]]):
    """For each entity, those that depend on it in one way."""

    def __init__(self) -> None:
        super().__init__(list)

    def add(self, source: str, targets: Iterable[str]) -> None:
        for target in {*targets}:
            self[target].append(source)


class Home:
    """Every automation and script."""

    def __init__(self, hass: HomeAssistant) -> None:
        self.configs = internals.written_configs(hass)
        self.surveys = {
            entity_id: survey(hass, config[body_key(config)])
            for entity_id, (config, _) in self.configs.items()
        }
        self._callers, self._starters = _Links(), _Links()
        self._watchers, self._awaiters = _Links(), _Links()
        durable: set[str] = set()
        for one, found in self.surveys.items():
            waited_for = found.calls | found.durable_calls | found.triggered
            self._callers.add(one, waited_for - {one})
            self._starters.add(one, (found.starts | found.durable_starts) - {one})
            self._watchers.add(
                one, found.toggled.union(_watched(self.configs[one][0], one))
            )
            self._awaiters.add(one, _watched([[*w.values()] for w in found.waits], one))
            durable |= found.durable_calls | found.durable_starts
        others = self.surveys.keys() - {*self._reach(durable, starts=True)}
        # The scripts that only durable runs call or start.
        self.covered = self.surveys.keys() - {*self._reach(others, starts=True)}

    def _reach(self, first: Iterable[str], *, starts: bool) -> list[str]:
        """Return these, and the scripts that they call, or start too, at any depth."""
        reached = sorted(seen := self.surveys.keys() & first)
        for one in reached:
            found = self.surveys[one]
            used = found.calls | found.starts if starts else found.calls
            new = (self.surveys.keys() & used) - seen
            seen |= new
            reached += sorted(new)
        return reached

    def waiting(self, entity_id: str) -> list[str]:
        """Return which have waits, of this one and the scripts that it waits for."""
        reached = self._reach([entity_id], starts=False)
        return [one for one in reached if self.surveys[one].waits]

    def longest(self, entity_id: str) -> float:
        """Return the longest wait. One of unknown length counts as endless."""
        waits = [w for one in self.waiting(entity_id) for w in self.surveys[one].waits]
        lengths = [math.inf if (s := seconds(w)) is None else s for w in waits]
        return max(lengths, default=0)

    def obstacle(self, entity_id: str) -> tuple[str | None, list[str]]:
        """Say why it is not to be wrapped, and which others that is owing to."""
        callers = self._callers[entity_id]
        if entity_id in self.covered:
            return "covered", sorted({*callers, *self._starters[entity_id]})
        if callers:
            return "called" if entity_id.startswith("script.") else "triggered", callers
        if self.surveys[entity_id].answers:
            return "answers", []
        config = self.configs[entity_id][0]
        triggers = walk(config.get("triggers", config.get("trigger")))
        if any(isinstance(t, dict) and t.get("event") == "shutdown" for t in triggers):
            return "shutdown", []
        # Once wrapped, neither it nor a script that it uses shows as running.
        hidden = self._reach([entity_id], starts=True)
        watchers = {w for one in hidden for w in self._watchers[one]}
        watchers |= {w for one in hidden for w in self._awaiters[one]} - {*hidden}
        return "watched" if watchers else None, sorted(watchers)
