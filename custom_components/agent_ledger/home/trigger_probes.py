"""What a trigger must remember, to tell later whether it came true unobserved.

A probe follows one entity of one trigger, or one template. It reduces what it sees
to a *side*: the least that decides a later verdict. The side stays the same while
a value wobbles, so only a change of side is worth a write.
"""

from collections.abc import Callable, Iterable
from contextvars import Context
from dataclasses import dataclass
from typing import Any, NamedTuple, override

from homeassistant.const import MATCH_ALL
from homeassistant.core import CALLBACK_TYPE, HomeAssistant, State, callback
from homeassistant.exceptions import ConditionError, TemplateError
from homeassistant.helpers import condition
from homeassistant.helpers.event import (
    TrackTemplate,
    async_track_state_change_event,
    async_track_template_result,
    process_state_match,
)
from homeassistant.helpers.template import RenderInfo, result_as_boolean
from homeassistant.helpers.trigger import (
    EntityNumericalStateTriggerBase,
    EntityTriggerBase,
)
from homeassistant.helpers.typing import ConfigType

from ..rules import has_value

type Live = Callable[[str], State | None]

# No device ever reports these, and what they were restored to is in force.
_SETTINGS = ("input_number.", "input_datetime.")


class Baseline(NamedTuple):
    """The side that a probe was last on, and the state that put it there."""

    side: Any
    state: State | None


@dataclass(slots=True, eq=False)
class Probe:
    """One entity of one trigger."""

    hass: HomeAssistant
    idx: int
    config: ConfigType
    variables: dict[str, Any]
    entity_id: str

    @property
    def key(self) -> str:
        """Return the name of this probe's baseline."""
        return f"{self.idx} {self.entity_id}"

    @property
    def period(self) -> Any:
        """Return the trigger's `for`, which may hold templates."""
        return self.config.get("for")

    def state(self) -> State | None:
        """Return the entity's state now."""
        return self.hass.states.get(self.entity_id)

    def listen(self, changed: Callable[[State | None], None]) -> CALLBACK_TYPE:
        """Call `changed` with the state before, whenever the side may have moved."""
        return async_track_state_change_event(
            self.hass,
            self.entity_id,
            callback(lambda event: changed(event.data["old_state"])),
        )

    def inputs(self) -> Iterable[str]:
        """Return the entities that a verdict rests on."""
        return (self.entity_id,)

    def readable(self, baseline: Baseline) -> bool:
        """Return whether what is seen now may replace `baseline`."""
        return all(has_value(self.hass.states.get(each)) for each in self.inputs())

    def awaited(self, baseline: Baseline, live: Live) -> list[str]:
        """Return the entities that have yet to report before a verdict."""
        return [
            each
            for each in self.inputs()
            if not live(each) and (each == self.entity_id or not self._is_set(each))
        ]

    def _is_set(self, entity_id: str) -> bool:
        state = self.hass.states.get(entity_id)
        return entity_id.startswith(_SETTINGS) and has_value(state)

    def side(self, state: State | None) -> Any:
        """Return what recovery needs to know of `state`."""
        raise NotImplementedError

    def came_true(self, baseline: Baseline, state: State | None) -> bool:
        """Return whether going from `baseline` to `state` sets the trigger off."""
        return not baseline.side and bool(self.side(state))

    def counting(self, before: State | None, state: State | None) -> Baseline | None:
        """Return a baseline that restarts `for`, if this change started it."""
        origin = Baseline(self.side(before), before)
        return origin if self.came_true(origin, state) else None

    def holds(self, baseline: Baseline, first: State | None) -> bool:
        """Return whether a `for` that began at `first` is still counting."""
        return self.readable(baseline) and self.came_true(baseline, self.state())

    def moment(self, baseline: Baseline, since: float) -> float | None:
        """Return when the trigger came true after `since`, if it did."""
        return since if self.came_true(baseline, self.state()) else None

    def describe(self, baseline: Baseline, at: float) -> dict[str, Any]:
        """Return the fields that Home Assistant gives the `trigger` variable."""
        return {
            "entity_id": self.entity_id,
            "from_state": baseline.state,
            "to_state": self.state(),
            "for": self.period,
            "description": f"state of {self.entity_id}",
        }


class StateProbe(Probe):
    """A state trigger.

    Its side is None if no change from here fires, else the values to move off.
    """

    __slots__ = ()

    def _value(self, state: State | None) -> Any:
        if state is None:
            return None
        attribute = self.config.get("attribute")
        return state.state if attribute is None else state.attributes.get(attribute)

    def _matches(self, end: str, value: Any) -> bool:
        if (wanted := self.config.get(end)) is not None:
            return process_state_match(wanted)(value)
        if (unwanted := self.config.get(f"not_{end}")) is not None:
            return process_state_match(unwanted, invert=True)(value)
        return True

    @override
    def readable(self, baseline: Baseline) -> bool:
        # A wait for a device to come back names the gap as its origin.
        return super().readable(baseline) or (
            self.config.get("from") not in (None, MATCH_ALL)
            and not self.hass.is_stopping
            and self._matches("from", self._value(self.state()))
        )

    @override
    def side(self, state: State | None) -> list[Any] | None:
        value = self._value(state)
        if not self._matches("from", value):
            return None
        return [value] if self._matches("to", value) else []

    @override
    def came_true(self, baseline: Baseline, state: State | None) -> bool:
        value = self._value(state)
        return (
            baseline.side is not None
            and value not in baseline.side
            and self._matches("to", value)
        )

    @override
    def counting(self, before: State | None, state: State | None) -> Baseline | None:
        origin = super().counting(before, state)
        # Where every change restarts the count, one write must cover them all.
        return origin if "from" in self.config else origin and Baseline([], before)

    @override
    def holds(self, baseline: Baseline, first: State | None) -> bool:
        only_leaving = "from" in self.config and "to" not in self.config
        return super().holds(baseline, first) and (
            only_leaving or self._value(self.state()) == self._value(first)
        )

    @override
    def describe(self, baseline: Baseline, at: float) -> dict[str, Any]:
        attribute = self.config.get("attribute")
        return super().describe(baseline, at) | {"attribute": attribute}


class NumericProbe(Probe):
    """A numeric-state trigger. Its side is whether the value is in range."""

    __slots__ = ()

    def _limits(self) -> dict[str, Any]:
        return {name: self.config.get(name) for name in ("below", "above")}

    def _variables(self) -> dict[str, Any]:
        trigger = self._limits() | {
            "platform": "numeric_state",
            "entity_id": self.entity_id,
            "attribute": self.config.get("attribute"),
        }
        return self.variables | {"trigger": trigger}

    @override
    def inputs(self) -> Iterable[str]:
        limits = [each for each in self._limits().values() if isinstance(each, str)]
        found = {self.entity_id, *limits}
        if template := self.config.get("value_template"):
            variables = self._variables() | {"state": self.state()}
            found |= template.async_render_to_info(variables).entities
        return found

    @override
    def side(self, state: State | None) -> bool:
        try:
            # In an empty context, or the check writes to some automation's trace.
            return Context().run(
                condition.async_numeric_state,
                self.hass,
                state,
                value_template=self.config.get("value_template"),
                variables=self._variables(),
                attribute=self.config.get("attribute"),
                **self._limits(),
            )
        except ConditionError:
            return False

    @override
    def describe(self, baseline: Baseline, at: float) -> dict[str, Any]:
        text = {"description": f"numeric state of {self.entity_id}"}
        return super().describe(baseline, at) | self._limits() | text


class TemplateProbe(Probe):
    """A template trigger, which has no entity of its own.

    Its side is the result, and the entities that had no value even then. Those
    cannot be why the result changed, so a verdict does not wait for them.
    """

    __slots__ = ()

    def _render(self) -> RenderInfo:
        info: RenderInfo = self.config["value_template"].async_render_to_info(
            self.variables
        )
        return info

    def _result(self) -> bool | None:
        try:
            return result_as_boolean(self._render().result())
        except TemplateError:
            return None

    def _blank(self) -> list[str]:
        return sorted(
            e for e in self.inputs() if not has_value(self.hass.states.get(e))
        )

    @override
    def listen(self, changed: Callable[[State | None], None]) -> CALLBACK_TYPE:
        return async_track_template_result(
            self.hass,
            [TrackTemplate(self.config["value_template"], self.variables)],
            callback(lambda _event, _updates: changed(None)),
        ).async_remove

    @override
    def inputs(self) -> Iterable[str]:
        info = self._render()
        if info.all_states:
            return self.hass.states.async_entity_ids()
        return {*info.entities, *self.hass.states.async_entity_ids(info.domains)}

    @override
    def readable(self, baseline: Baseline) -> bool:
        return set(self._blank()) <= set(baseline.side[1])

    @override
    def awaited(self, baseline: Baseline, live: Live) -> list[str]:
        inputs = list(self.inputs())
        # Without a report or the clock, only a rolled-back helper can have changed.
        if not (any(live(each) for each in inputs) or self._render().has_time):
            return inputs
        excused = set(baseline.side[1])
        return [e for e in super().awaited(baseline, live) if e not in excused]

    @override
    def side(self, state: State | None) -> list[Any]:
        return [bool(self._result()), self._blank()]

    @override
    def came_true(self, baseline: Baseline, state: State | None) -> bool:
        return not baseline.side[0] and bool(self._result())

    @override
    def describe(self, baseline: Baseline, at: float) -> dict[str, Any]:
        return super().describe(baseline, at) | {
            "entity_id": None,
            "description": "time change or manual update via template",
        }


@dataclass(slots=True, eq=False)
class PurposeProbe(Probe):
    """A purpose-specific trigger, such as `door.opened`, judged by its own class."""

    trigger: EntityTriggerBase
    targets: list[str]

    @property
    @override
    def period(self) -> Any:
        return self.config.get("options", {}).get("for")

    @property
    def _needs_all(self) -> bool:
        return bool(self.config.get("options", {}).get("behavior") == "all")

    def _valid(self, state: State | None) -> bool:
        if state is None:
            return False
        matches, _ = self.trigger.count_matches(
            [state.entity_id], {state.entity_id: state}
        )
        return bool(matches)

    @override
    def inputs(self) -> Iterable[str]:
        return self.targets if self._needs_all else (self.entity_id,)

    @override
    def readable(self, baseline: Baseline) -> bool:
        return has_value(self.state())

    @override
    def side(self, state: State | None) -> list[Any]:
        numeric = isinstance(self.trigger, EntityNumericalStateTriggerBase)
        label = has_value(state) if numeric or state is None else state.state
        return [self._valid(state), label]

    @override
    def came_true(self, baseline: Baseline, state: State | None) -> bool:
        before = baseline.state
        if not (has_value(before) and state and self._valid(state)):
            return False
        if self._needs_all:
            matches, included = self.trigger.count_matches(self.targets)
            if matches != included:
                return False
        return self.trigger.is_valid_transition(before, state)
