"""Whether anything needs attention."""

from typing import Any

from homeassistant.components.binary_sensor import (
    BinarySensorDeviceClass,
    BinarySensorEntity,
    BinarySensorEntityDescription,
)
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers.dispatcher import async_dispatcher_connect
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from .engine import signals
from .engine.run import Run
from .entity import LedgerEntity
from .model.status import RunStatus
from .runtime import LedgerEntry

PARALLEL_UPDATES = 0

PROBLEM = BinarySensorEntityDescription(
    key="problem", device_class=BinarySensorDeviceClass.PROBLEM
)


async def async_setup_entry(
    hass: HomeAssistant, entry: LedgerEntry, add: AddConfigEntryEntitiesCallback
) -> None:
    """Add the sensor."""
    add([ProblemSensor(entry, PROBLEM)])


class ProblemSensor(LedgerEntity, BinarySensorEntity):
    """On while a run is parked, a clean-up is long owed, or the disk fails."""

    async def async_added_to_hass(self) -> None:
        """Follow the engine."""
        hass, write = self.hass, self.async_write_ha_state
        self.async_on_remove(
            async_dispatcher_connect(hass, signals.HEALTH_CHANGED, write)
        )
        self.async_on_remove(
            async_dispatcher_connect(hass, signals.RUN_CHANGED, self._run_changed)
        )

    @callback
    def _run_changed(self, run: Run, earlier: RunStatus | None) -> None:
        if RunStatus.NEEDS_REVIEW in (earlier, run.announced_status):
            self.async_write_ha_state()

    @property
    def extra_state_attributes(self) -> dict[str, Any]:
        """What is wrong."""
        engine = self._engine
        overdue = {
            debt.effect.entity_id for debt in engine.delivery.debts if debt.overdue
        }
        return {
            "needs_review": engine.counts[RunStatus.NEEDS_REVIEW],
            "owed": sorted(overdue),
            "storage_failing": engine.journal.error is not None,
        }

    @property
    def is_on(self) -> bool:
        """Whether anything is."""
        return any(self.extra_state_attributes.values())
