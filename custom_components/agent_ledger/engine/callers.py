"""Automations and scripts as callers: who starts a run, and who switches it off."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from homeassistant.const import EVENT_CALL_SERVICE, STATE_ON
from homeassistant.core import CALLBACK_TYPE, Context, Event, callback
from homeassistant.helpers import config_validation as cv

from ..home import targets
from ..model.status import Reason, RunStatus
from . import authority, ending
from .run import Run

if TYPE_CHECKING:
    from .engine import Engine

_REMEMBERED = 1000


@callback
def _may_switch_off(data: Mapping[str, Any]) -> bool:
    return data["service"] in ("turn_off", "toggle") and data["domain"] in (
        "automation",
        "script",
    )


def _turn_off(run: Run) -> None:
    if run.record.outcome is None:
        ending.end(run, RunStatus.CANCELLED, Reason.TURNED_OFF)


class Callers:
    """Follows automations' firings, and calls that turn automations or scripts off."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._automations: OrderedDict[str, str] = OrderedDict()

    def listen(self) -> list[CALLBACK_TYPE]:
        """Begin, and return what ends it."""
        listen = self._engine.hass.bus.async_listen
        return [
            listen("automation_triggered", self._triggered),
            listen(EVENT_CALL_SERVICE, self._switched_off, _may_switch_off),
        ]

    def automation_of(self, context: Context) -> str | None:
        """Return the automation that a call comes from."""
        return self._automations.get(context.id)

    @callback
    def _triggered(self, event: Event[dict[str, Any]]) -> None:
        self._automations[event.context.id] = event.data["entity_id"]
        if len(self._automations) > _REMEMBERED:
            self._automations.popitem(last=False)

    async def _switched_off(self, event: Event[dict[str, Any]]) -> None:
        """Cancel runs. A reload makes no such call, and so leaves them alone."""
        engine, hass = self._engine, self._engine.hass
        domain, data = event.data["domain"], event.data["service_data"]
        if not cv.boolean(data.get("stop_actions", True)):
            return
        named, implied = targets.resolve(hass, data, domain)
        off = {
            entity_id
            for entity_id in named + implied
            if event.data["service"] == "turn_off"
            or hass.states.is_state(entity_id, STATE_ON)
            if await authority.may_control(hass, event.context, entity_id)
        }
        runs = [
            run
            for run in reversed(engine.runs.values())
            if run.record.origin in off or run.record.script in off
        ]
        await engine.for_each(runs, _turn_off)
        for entity_id in off:
            for ticket in engine.lanes.tickets(entity_id):
                if ticket.cut_short:
                    ticket.stop(Reason.TURNED_OFF)
