"""The engine's view of the home: what a call will do, and what entities report."""

from collections.abc import Iterable, Mapping
import logging
from typing import Any

from homeassistant.core import Context, HomeAssistant, State, callback

from .. import rules
from ..model.commands import Call, Command, Effect, Kind
from .commands import Describer
from .device_actions import device_call
from .guards import Guards
from .reports import Reports

_LOGGER = logging.getLogger(__name__)


class Home:
    """Reads Home Assistant, and never changes it."""

    def __init__(self, hass: HomeAssistant, guarded: Iterable[str]) -> None:
        self._hass = hass
        self._reports = Reports(hass)
        self._guards = Guards(hass, guarded)
        self._describer = Describer(hass, self._reports, self._guards)

    @callback
    def start(self) -> None:
        """Begin to follow reports."""
        self._reports.start()

    @callback
    def stop(self) -> None:
        """Stop following reports."""
        self._reports.stop()

    def describe(self, call: Call) -> Command:
        """Return what `call` would do now, entity by entity. Bad data is opaque."""
        return self._describer.describe(call)

    def is_guarded(self, entity_id: str) -> bool:
        """Tell whether a command of unknown meaning to the entity is guarded."""
        return self._guards.sometimes(entity_id)

    def device_call(self, config: Mapping[str, Any]) -> Call | None:
        """Return the plain call behind a device action of a core entity domain."""
        return device_call(self._hass, config)

    def live(self, entity_id: str) -> State | None:
        """Return the entity's state, if that is a live report."""
        return self._reports.live(entity_id)

    def last_known(self, entity_id: str) -> State | None:
        """Return the last state that the entity had a value in, since the boot."""
        return self._reports.last_known(entity_id)

    def can_confirm(self, effect: Effect) -> bool:
        """Tell whether the entity could ever report that `effect` has happened."""
        return rules.observable(effect) and not self._reports.assumed(effect.entity_id)

    async def tally(self, effect: Effect, context: Context | None) -> int | None:
        """Count a look-up's items: the count rises once the command has worked.

        For a removal it is therefore negative. None if the target cannot be asked.
        """
        if effect.kind is not Kind.LOOKUP or not effect.want:
            return None
        call, key = rules.search_of(effect)
        domain, _, service = call.action.partition(".")
        try:
            answer: Any = await self._hass.services.async_call(
                domain, service, call.data, True, context, return_response=True
            )
            return rules.count_matches(effect, answer[effect.entity_id][key])
        except Exception:  # An integration may raise anything; it is no evidence.
            _LOGGER.debug("Cannot ask %s", effect.entity_id, exc_info=True)
            return None
