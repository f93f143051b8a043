"""Words for the events of runs and recoveries."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from homeassistant.core import HomeAssistant, callback

from .const import DOMAIN, NAME
from .engine import views
from .notices.history import RECOVERY_EVENT, RUN_EVENT
from .notices.wording import say

if TYPE_CHECKING:
    from homeassistant.components.logbook import LazyEventPartialState

type Describer = Callable[[LazyEventPartialState], dict[str, Any]]


@callback
def async_describe_events(
    hass: HomeAssistant, describe: Callable[[str, str, Describer], None]
) -> None:
    """Tell the logbook how to word them."""

    def run(event: LazyEventPartialState) -> dict[str, Any]:
        data = event.data
        message = say(hass, f"log_{data['type']}")
        if reason := data.get("reason_code"):
            message = f"{message}. {views.words(hass, f'reason_{reason}')}"
        entry = {"name": data["name"], "message": message}
        return entry | {key: data[key] for key in ("entity_id",) if key in data}

    def recovery(event: LazyEventPartialState) -> dict[str, Any]:
        return {"name": NAME, "message": say(hass, "log_recovery", **event.data)}

    describe(DOMAIN, RUN_EVENT, run)
    describe(DOMAIN, RECOVERY_EVENT, recovery)
