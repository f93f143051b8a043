"""An event for each run that starts, ends, or comes to need a person."""

from homeassistant.components.event import EventEntity, EventEntityDescription
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers.dispatcher import async_dispatcher_connect
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from .engine import signals
from .engine.run import Run
from .entity import LedgerEntity
from .model.secrets import Redactor
from .model.status import RunStatus
from .notices.history import EVENTFUL, STARTED, events_in
from .runtime import LedgerEntry

PARALLEL_UPDATES = 0

RUN = EventEntityDescription(
    key="run",
    event_types=[STARTED, *(status.value for status in EVENTFUL)],
)


async def async_setup_entry(
    hass: HomeAssistant, entry: LedgerEntry, add: AddConfigEntryEntitiesCallback
) -> None:
    """Add the event entity."""
    add([RunEvent(entry, RUN)])


class RunEvent(LedgerEntity, EventEntity):
    """Fires once the change is on disk."""

    async def async_added_to_hass(self) -> None:
        """Follow the runs."""
        self.async_on_remove(
            async_dispatcher_connect(self.hass, signals.RUN_CHANGED, self._run_changed)
        )

    @callback
    def _run_changed(self, run: Run, earlier: RunStatus | None) -> None:
        record = run.record
        for event_type in events_in(run, earlier):
            hide = Redactor(record.secrets)
            self._trigger_event(
                event_type,
                {
                    "run_id": hide(record.run_id),
                    "name": hide(record.name),
                    "key": hide(record.key),
                    "reason_code": None if event_type == STARTED else record.reason,
                },
            )
            self.async_write_ha_state()
