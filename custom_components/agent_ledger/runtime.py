"""What a loaded config entry holds."""

from dataclasses import dataclass

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant

from .agents.conversations import Conversations
from .const import DOMAIN
from .engine.engine import Engine
from .memory import Memory
from .model.errors import Refused
from .notices import Notices


@dataclass(frozen=True, slots=True)
class Runtime:
    """The parts that every way in shares."""

    engine: Engine
    memory: Memory
    notices: Notices
    conversations: Conversations

    async def close(self) -> None:
        """Close both files. Doing so again is harmless."""
        await self.engine.close()
        await self.memory.close()


type LedgerEntry = ConfigEntry[Runtime]


async def await_runtime(hass: HomeAssistant) -> Runtime:
    """Return the integration once a reload, if one is under way, is over."""
    for entry in hass.config_entries.async_entries(DOMAIN):
        async with entry.setup_lock:
            pass
    return get_runtime(hass)


def get_runtime(hass: HomeAssistant) -> Runtime:
    """Return the loaded integration, or refuse the request."""
    entries: list[LedgerEntry] = hass.config_entries.async_loaded_entries(DOMAIN)
    if not entries:
        raise Refused("not_loaded")
    return entries[0].runtime_data
