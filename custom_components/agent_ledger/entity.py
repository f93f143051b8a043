"""What the integration's entities share."""

from homeassistant.helpers.device_registry import DeviceEntryType, DeviceInfo
from homeassistant.helpers.entity import Entity, EntityDescription

from .const import DOMAIN, NAME
from .runtime import LedgerEntry


class LedgerEntity(Entity):
    """An entity on the one service device.

    Every user can read an entity, so none shows what a run was asked to do.
    """

    _attr_has_entity_name = True
    _attr_should_poll = False

    def __init__(self, entry: LedgerEntry, description: EntityDescription) -> None:
        self.entity_description = description
        self._engine = entry.runtime_data.engine
        self._attr_translation_key = description.key
        # Not tied to the entry, so that the device keeps its ID, which every block
        # names, when the integration is removed and added again.
        self._attr_unique_id = description.key
        self._attr_device_info = DeviceInfo(
            identifiers={(DOMAIN, DOMAIN)},
            name=NAME,
            entry_type=DeviceEntryType.SERVICE,
        )

    @property
    def suggested_object_id(self) -> str:
        """Keep entity IDs the same in every language."""
        return self.entity_description.key
