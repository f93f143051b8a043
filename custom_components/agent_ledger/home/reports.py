"""Tell what a device reported from what Home Assistant only remembers or assumes.

A restored value carries no mark. So an entity that can restore is doubted for as long
as it shows the stored value and has not been seen to change.
"""

from homeassistant.const import (
    ATTR_ASSUMED_STATE,
    EVENT_STATE_CHANGED,
    STATE_UNAVAILABLE,
    STATE_UNKNOWN,
)
from homeassistant.core import (
    CALLBACK_TYPE,
    Event,
    EventStateChangedData,
    HomeAssistant,
    State,
    callback,
)
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers.restore_state import StoredState
from homeassistant.util.hass_dict import HassKey

from .. import rules
from ..rules import NO_REPORT
from . import internals, targets

# Helpers have no device behind them: what they show is so.
OWN_TRUTH = frozenset(
    {
        "automation",
        "counter",
        "input_boolean",
        "input_button",
        "input_datetime",
        "input_number",
        "input_select",
        "input_text",
        "timer",
    }
)

# Both outlive a reload of this integration. The first holds the stored state that an
# entity has outgrown; when its own integration reloads, it restores from a new one.
_OUTGROWN: HassKey[dict[str, StoredState]] = HassKey("agent_ledger.outgrown")
_LAST_KNOWN: HassKey[dict[str, State]] = HassKey("agent_ledger.last_known")


class Reports:
    """Follows state changes, to know which states are live."""

    def __init__(self, hass: HomeAssistant) -> None:
        self._hass = hass
        self._restoring = internals.restoring_entities(hass)
        self._outgrown = hass.data.setdefault(_OUTGROWN, {})
        self._last_known = hass.data.setdefault(_LAST_KNOWN, {})
        self._unlisten: CALLBACK_TYPE | None = None

    def start(self) -> None:
        """Begin to listen."""
        self.stop()
        self._unlisten = self._hass.bus.async_listen(
            EVENT_STATE_CHANGED, self._changed, self._matters
        )

    def stop(self) -> None:
        """Stop listening."""
        if self._unlisten:
            self._unlisten()
            self._unlisten = None

    def live(self, entity_id: str, via: tuple[str, ...] = ()) -> State | None:
        """Return the state if it is a live report. `via` guards against cycles."""
        state = self._hass.states.get(entity_id)
        if state is None or state.state == STATE_UNAVAILABLE:
            return None
        if state.domain in OWN_TRUTH:
            return state
        if state.state == STATE_UNKNOWN or state.attributes.get(ATTR_ASSUMED_STATE):
            return None
        if self._may_be_restored(state):
            return None
        for source in self._sources(entity_id):
            if source not in via and not self.live(source, (*via, entity_id)):
                return None
        return state

    def assumed(self, entity_id: str, via: tuple[str, ...] = ()) -> bool:
        """Tell whether the entity shows what it was told, not what it did."""
        state = self._hass.states.get(entity_id)
        return bool(state and state.attributes.get(ATTR_ASSUMED_STATE)) or any(
            self.assumed(source, (*via, entity_id))
            for source in self._sources(entity_id)
            if source not in via
        )

    def last_known(self, entity_id: str) -> State | None:
        """Return the state, or the last one that had a value."""
        state = self._hass.states.get(entity_id)
        return state if rules.has_value(state) else self._last_known.get(entity_id)

    def _sources(self, entity_id: str) -> list[str]:
        """Return the entities whose states this one only passes on."""
        entry = er.async_get(self._hass).async_get(entity_id)
        if entry and (wrapped := entry.options.get("switch_as_x")):
            return [wrapped["entity_id"]]
        return targets.members(self._hass, entity_id)

    def _doubted(self, entity_id: str) -> StoredState | None:
        """Return what the entity may have restored, unless it has reported since."""
        if entity_id not in self._restoring:
            return None
        stored = internals.stored_state(self._hass, entity_id)
        return None if stored is self._outgrown.get(entity_id) else stored

    def _may_be_restored(self, state: State) -> bool:
        if (stored := self._doubted(state.entity_id)) is None:
            return False
        # After a stored `unavailable`, entities show a default or a value kept aside.
        if stored.state.state != state.state and stored.state.state not in NO_REPORT:
            return False
        return not internals.has_reported(self._restoring[state.entity_id], state)

    @callback
    def _matters(self, data: EventStateChangedData) -> bool:
        old, new = data["old_state"], data["new_state"]
        if rules.is_away(old):
            # Becoming available is no report: a restored value may be behind it.
            return False
        return not rules.has_value(new) or self._doubted(data["entity_id"]) is not None

    @callback
    def _changed(self, event: Event[EventStateChangedData]) -> None:
        entity_id = event.data["entity_id"]
        old, new = event.data["old_state"], event.data["new_state"]
        assert old is not None
        if rules.has_value(new):
            reported = rules.settings_of(old) != rules.settings_of(new)
        elif old.state == STATE_UNKNOWN:
            return
        else:
            if new is None and not er.async_get(self._hass).async_get(entity_id):
                # Gone for good, perhaps: keeping these would grow without end.
                self._last_known.pop(entity_id, None)
            else:
                self._last_known[entity_id] = old
            reported = new is not None and not self._may_be_restored(old)
        if reported and (stored := self._doubted(entity_id)):
            self._outgrown[entity_id] = stored
