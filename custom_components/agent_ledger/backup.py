"""Backups hold a consistent copy of the ledger, which is known for one if restored."""

from pathlib import Path

from homeassistant.core import HomeAssistant

from .const import DOMAIN
from .engine import upkeep
from .runtime import LedgerEntry
from .store import stamp


def _loaded(hass: HomeAssistant) -> list[LedgerEntry]:
    return hass.config_entries.async_loaded_entries(DOMAIN)


async def async_pre_backup(hass: HomeAssistant) -> None:
    """Prepare the files. Runs go on meanwhile."""
    folder = Path(hass.config.path(DOMAIN))
    identity = await hass.async_add_executor_job(stamp.place, folder)
    for entry in _loaded(hass):
        await upkeep.before_backup(entry.runtime_data.engine, identity)
        await entry.runtime_data.memory.freeze()


async def async_post_backup(hass: HomeAssistant) -> None:
    """Go back to normal."""
    await hass.async_add_executor_job(stamp.remove, Path(hass.config.path(DOMAIN)))
    for entry in _loaded(hass):
        await entry.runtime_data.memory.thaw()
        await entry.runtime_data.engine.db.thaw()
