"""Which entities let people in, or were listed by the user as needing the same care."""

from collections.abc import Iterable

from homeassistant.core import HomeAssistant
from homeassistant.helpers import entity_registry as er

from . import targets

_DOORS = frozenset({"garage", "gate", "door"})
_SECURITY = frozenset({"lock", "alarm_control_panel"})


class Guards:
    """Tells guarded entities from others."""

    def __init__(self, hass: HomeAssistant, listed: Iterable[str]) -> None:
        self._hass = hass
        self._listed = frozenset(listed)

    def always(self, entity_id: str) -> bool:
        """Tell whether every command to this entity is guarded."""
        if self._listed and entity_id in targets.with_members(self._hass, self._listed):
            return True
        domain = entity_id.partition(".")[0]
        if domain == "cover":
            return self._is_door(entity_id)
        return domain in ("switch", "button") and self._works_a_door(entity_id)

    def sometimes(self, entity_id: str) -> bool:
        """Tell whether an unknown command to this entity, or group, is guarded."""
        return any(
            one.partition(".")[0] in _SECURITY or self.always(one)
            for one in targets.with_members(self._hass, [entity_id])
        )

    def _is_door(self, cover: str) -> bool:
        # A cover that nothing is known of yet may turn out to be the garage.
        shown = targets.shown(self._hass, cover)
        return not shown or shown.get("device_class") in _DOORS

    def _works_a_door(self, entity_id: str) -> bool:
        registry = er.async_get(self._hass)
        entry = registry.async_get(entity_id)
        if entry is None or entry.device_id is None:
            return False
        for other in er.async_entries_for_device(registry, entry.device_id, True):
            if other.domain in _SECURITY or (
                other.domain == "cover" and self._is_door(other.entity_id)
            ):
                return True
        return False
