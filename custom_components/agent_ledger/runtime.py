"""What a loaded config entry holds."""

from dataclasses import dataclass

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant

from .const import DOMAIN
from .model.errors import Refused


@dataclass(frozen=True, slots=True)
class Runtime:
    """The parts that every way in shares."""


type LedgerEntry = ConfigEntry[Runtime]


def get_runtime(hass: HomeAssistant) -> Runtime:
    """Return the loaded integration, or refuse the request."""
    entries: list[LedgerEntry] = hass.config_entries.async_loaded_entries(DOMAIN)
    if not entries:
        raise Refused("not_loaded")
    return entries[0].runtime_data
