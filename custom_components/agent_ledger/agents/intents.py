"""What one of Assist's intents would do, worked out without doing it.

An intent reports success after 0.2 s, whatever comes of its calls. Where those calls
are known, the ledger makes them itself, and so learns how each one ends.
"""

from contextlib import suppress
from typing import Any

from homeassistant.components.climate.const import ClimateEntityFeature
from homeassistant.core import Context, HomeAssistant, State
from homeassistant.helpers import intent, llm

from ..model.commands import Call
from ..model.errors import Refused
from . import planning

type Slots = dict[str, Any]

_SWITCHES = {intent.INTENT_TURN_ON: True, intent.INTENT_TURN_OFF: False}
_STAGES = ("async_handle", "async_handle_states", "async_call_service")


def match(
    hass: HomeAssistant, llm_context: llm.LLMContext, slots: Slots, **limits: Any
) -> list[State]:
    """Return the exposed entities that a name, area, floor and domain stand for."""
    name = slots.get("name")
    domains = limits.pop("domains", None)
    constraints = intent.MatchTargetsConstraints(
        name=None if name == "all" else name,
        area_name=slots.get("area"),
        floor_name=slots.get("floor"),
        domains=slots.get("domain") or domains,
        device_classes=slots.get("device_class"),
        assistant=llm_context.assistant,
        **limits,
    )
    if not constraints.has_constraints:
        raise intent.IntentHandleError("Service handler cannot target all devices")
    preferences = llm.async_get_match_preferences(hass, llm_context)
    found = intent.async_match_targets(hass, constraints, preferences)
    if not found.is_match:
        raise intent.MatchFailedError(found, constraints, preferences)
    return found.states


def switch_calls(hass: HomeAssistant, states: list[State], *, on: bool) -> list[Call]:
    """Return the calls that turn entities on or off. An area's sensors are left out."""
    calls = []
    for state in states:
        with suppress(Refused):
            calls.append(planning.switch_call(hass, state.entity_id, on=on))
    return calls or [planning.switch_call(hass, states[0].entity_id, on=on)]


class Rehearsal:
    """One call of an intent's tool. Raises as the intent would, if nothing matches."""

    def __init__(
        self,
        hass: HomeAssistant,
        llm_context: llm.LLMContext,
        intent_type: str,
        args: dict[str, Any],
    ) -> None:
        self._hass, self._context = hass, llm_context
        handlers = {each.intent_type: each for each in intent.async_get(hass)}
        if intent_type not in handlers:
            raise intent.UnknownIntent(f"Unknown intent {intent_type}")
        self._handler = handlers[intent_type]
        self._raw = self._handler.async_validate_slots(
            {
                name: {"value": value}
                for name, value in args.items()
                if not intent.is_blank_slot_value(value)
            }
        )
        self._slots = {name: slot["value"] for name, slot in self._raw.items()}

    def calls(self) -> list[Call] | None:
        """Return the plain calls that the intent comes to, if they are known."""
        handler, kind = self._handler, type(self._handler)
        if isinstance(handler, intent.DynamicServiceIntentHandler):
            if handler.intent_type in _SWITCHES:
                on = _SWITCHES[handler.intent_type]
                return switch_calls(self._hass, self._matched(handler), on=on)
            plain = intent.DynamicServiceIntentHandler
            if all(getattr(kind, name) is getattr(plain, name) for name in _STAGES):
                return [self._call(handler, state) for state in self._matched(handler)]
        # An intent script may have taken the name of one of Home Assistant's intents.
        match kind.__module__, handler.intent_type:
            case "homeassistant.components.climate.intent", "HassClimateSetTemperature":
                return [self._set_temperature()]
            case "homeassistant.components.todo.intent", "HassListAddItem":
                return [self._add_item()]
        return None

    def candidates(self) -> list[str]:
        """Return the entities that an intent with unknown calls may act on."""
        if not (domains := self._handler.platforms):
            return []
        # The intent itself says so if nothing matches. Its slots may mean other things.
        for slots in (self._slots, {}):
            with suppress(intent.IntentError):
                states = match(self._hass, self._context, slots, domains=domains)
                return [state.entity_id for state in states]
        return []

    def _matched(self, handler: intent.DynamicServiceIntentHandler) -> list[State]:
        return match(
            self._hass,
            self._context,
            self._slots,
            domains=handler.required_domains,
            features=handler.required_features,
            states=handler.required_states,
        )

    def _call(self, handler: intent.DynamicServiceIntentHandler, state: State) -> Call:
        asked = intent.Intent(
            self._hass,
            platform=self._context.platform,
            intent_type=handler.intent_type,
            slots=self._raw,
            text_input=None,
            context=self._context.context or Context(),
            language=self._context.language or self._hass.config.language,
        )
        data = {
            info.service_data_name or name: self._slots[name]
            for name, info in (handler.required_slots | handler.optional_slots).items()
            if name in self._slots
        }
        action = ".".join(handler.get_domain_and_service(asked, state))
        return Call(action, {"entity_id": [state.entity_id], **data})

    def _one(self, domain: str, **limits: Any) -> dict[str, Any]:
        slots = {k: v for k, v in self._slots.items() if k != "domain"}
        states = match(self._hass, self._context, slots, domains=[domain], **limits)
        return {"entity_id": [states[0].entity_id]}

    def _set_temperature(self) -> Call:
        feature = ClimateEntityFeature.TARGET_TEMPERATURE
        target = self._one("climate", features=feature, single_target=True)
        data = {"temperature": self._slots["temperature"]}
        return Call("climate.set_temperature", target | data)

    def _add_item(self) -> Call:
        item = self._slots["item"].strip()
        data = {"item": item[:1].upper() + item[1:]}
        return Call("todo.add_item", self._one("todo") | data)
