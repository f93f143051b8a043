"""Counts of open runs, and the last recovery."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from homeassistant.components.sensor import (
    SensorDeviceClass,
    SensorEntity,
    SensorEntityDescription,
    SensorStateClass,
)
from homeassistant.const import EntityCategory
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers.dispatcher import async_dispatcher_connect
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback
from homeassistant.util import dt as dt_util

from .engine import signals, views
from .engine.recovery import Report
from .entity import LedgerEntity
from .memory.records import State
from .model.status import ENDED, RunStatus
from .runtime import LedgerEntry

PARALLEL_UPDATES = 0


@dataclass(frozen=True, kw_only=True)
class CountDescription(SensorEntityDescription):
    """Counts the open runs that have one of some statuses."""

    statuses: frozenset[RunStatus]
    state_class: SensorStateClass = SensorStateClass.MEASUREMENT


COUNTS = (
    CountDescription(key="active_runs", statuses=frozenset(RunStatus) - ENDED),
    CountDescription(key="needs_review", statuses=frozenset({RunStatus.NEEDS_REVIEW})),
    CountDescription(
        key="pending_approvals", statuses=frozenset({RunStatus.AWAITING_APPROVAL})
    ),
)
LAST_RECOVERY = SensorEntityDescription(
    key="last_recovery",
    device_class=SensorDeviceClass.TIMESTAMP,
    entity_category=EntityCategory.DIAGNOSTIC,
)
MEMORY = SensorEntityDescription(
    key="memory",
    device_class=SensorDeviceClass.ENUM,
    options=[state.value for state in State],
    entity_category=EntityCategory.DIAGNOSTIC,
)


async def async_setup_entry(
    hass: HomeAssistant, entry: LedgerEntry, add: AddConfigEntryEntitiesCallback
) -> None:
    """Add the sensors."""
    counts = [CountSensor(entry, description) for description in COUNTS]
    add([*counts, RecoverySensor(entry, LAST_RECOVERY), MemorySensor(entry)])


class CountSensor(LedgerEntity, SensorEntity):
    """A number of runs."""

    entity_description: CountDescription
    _due = False

    async def async_added_to_hass(self) -> None:
        """Follow the runs."""
        self._attr_native_value = self._count()
        self.async_on_remove(
            async_dispatcher_connect(self.hass, signals.RUN_CHANGED, self._changed)
        )

    def _count(self) -> int:
        counts = self._engine.counts
        return sum(counts[status] for status in self.entity_description.statuses)

    @callback
    def _changed(self, *_: object) -> None:
        # One commit may change a thousand runs. Write once for all of them.
        if not self._due:
            self._due = True
            self.hass.loop.call_soon(self._write)

    def _write(self) -> None:
        self._due = False
        if (count := self._count()) != self._attr_native_value:
            self._attr_native_value = count
            self.async_write_ha_state()


class RecoverySensor(LedgerEntity, SensorEntity):
    """When the ledger was last taken up after a stop, and what came of it."""

    async def async_added_to_hass(self) -> None:
        """Follow the recovery."""
        self.async_on_remove(
            async_dispatcher_connect(
                self.hass, signals.RECOVERY_CHANGED, self.async_write_ha_state
            )
        )

    @property
    def _report(self) -> Report | None:
        recovery = self._engine.recovery
        return None if recovery.is_first_start else recovery.report

    @property
    def native_value(self) -> datetime | None:
        """When it began."""
        return dt_util.utc_from_timestamp(self._report.at) if self._report else None

    @property
    def extra_state_attributes(self) -> dict[str, Any] | None:
        """What it found."""
        if (report := self._report) is None:
            return None
        return {
            "shutdown": "clean" if report.clean else "crash",
            "down_since": views.timestamp(report.down_since),
            "complete": report.complete,
            "restored": report.behind,
            "reconciled": report.reconciled,
            **report.counts(),
        }


class MemorySensor(LedgerEntity, SensorEntity):
    """The health of memory, and how much is left to index."""

    # These change with every turn of a conversation.
    _unrecorded_attributes = frozenset({"memories", "pending"})

    def __init__(self, entry: LedgerEntry) -> None:
        super().__init__(entry, MEMORY)
        self._memory = entry.runtime_data.memory

    async def async_added_to_hass(self) -> None:
        """Follow the memory."""
        self.async_on_remove(self._memory.listen(self.async_write_ha_state))

    @property
    def native_value(self) -> str:
        """The state."""
        return self._memory.health.state.value

    @property
    def extra_state_attributes(self) -> dict[str, Any]:
        """The counts."""
        return {k: v for k, v in asdict(self._memory.health).items() if k != "state"}
