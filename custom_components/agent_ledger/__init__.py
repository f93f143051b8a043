"""Agent Ledger: durable runs and agent memory for Home Assistant."""

from functools import partial

from homeassistant.const import EVENT_HOMEASSISTANT_FINAL_WRITE, Platform
from homeassistant.core import Event, HassJob, HomeAssistant, callback
from homeassistant.exceptions import ConfigEntryError, ConfigEntryNotReady
from homeassistant.helpers import config_validation as cv, llm
from homeassistant.helpers.dispatcher import async_dispatcher_connect
from homeassistant.helpers.typing import ConfigType

from . import panel
from .actions import register_actions
from .agents import doubles, sentences
from .agents.api import LedgerAPI
from .agents.conversations import Conversations
from .const import DOMAIN
from .engine import overlaps, signals
from .engine.engine import Engine
from .engine.settings import Settings
from .memory import Memory, clear_issues
from .model.errors import NewerFormat, StorageError
from .notices import Notices, issues
from .runtime import LedgerEntry, Runtime

CONFIG_SCHEMA = cv.config_entry_only_config_schema(DOMAIN)
PLATFORMS = [Platform.BINARY_SENSOR, Platform.EVENT, Platform.SENSOR]


async def async_setup(hass: HomeAssistant, config: ConfigType) -> bool:
    """Set up what does not depend on the config entry."""
    register_actions(hass)
    await panel.async_setup(hass)
    return True


async def async_setup_entry(hass: HomeAssistant, entry: LedgerEntry) -> bool:
    """Open the ledger, and take up its runs."""
    try:
        runtime = entry.runtime_data = await _open(hass, entry)
    except StorageError as err:
        issues.cannot_use(hass, err)
        raise (
            ConfigEntryError if isinstance(err, NewerFormat) else ConfigEntryNotReady
        )(
            translation_domain=DOMAIN,
            translation_key=err.translation_key,
            translation_placeholders=err.translation_placeholders,
        ) from err
    _listen(hass, entry)
    await hass.config_entries.async_forward_entry_setups(entry, PLATFORMS)
    await panel.async_show(hass)
    runtime.engine.begin()
    runtime.memory.open()
    sentences.set_up(runtime.engine, entry)
    return True


async def _open(hass: HomeAssistant, entry: LedgerEntry) -> Runtime:
    """Make the parts, each of which ends when the entry unloads."""
    reload = partial(hass.config_entries.async_schedule_reload, entry.entry_id)
    engine = Engine(hass, Settings.from_options(entry.options), on_damage=reload)
    memory = Memory(hass, entry.options, engine.settings.keep)
    await engine.open()
    entry.async_on_unload(engine.close)
    notices = await Notices.set_up(engine, entry)
    conversations = await Conversations.set_up(engine, memory)
    entry.async_on_unload(memory.close)
    entry.async_on_unload(conversations.stop)
    return Runtime(engine, memory, notices, conversations)


def _listen(hass: HomeAssistant, entry: LedgerEntry) -> None:
    """Connect the parts to Home Assistant until the entry unloads."""
    runtime = entry.runtime_data

    async def close(_event: Event) -> None:
        await runtime.close()

    @callback
    def ask_for_a_key() -> None:
        if runtime.memory.health.problem == "embeddings_unauthorized":
            entry.async_start_reauth(hass)

    on_unload = entry.async_on_unload
    on_unload(llm.async_register_api(hass, LedgerAPI(hass)))
    on_unload(doubles.watch(hass))
    on_unload(async_dispatcher_connect(hass, signals.RUN_CHANGED, overlaps.run_changed))
    on_unload(runtime.memory.listen(ask_for_a_key))
    # Home Assistant does not unload entries when it stops.
    on_unload(hass.async_add_shutdown_job(HassJob(runtime.engine.shut_down)))
    on_unload(hass.bus.async_listen(EVENT_HOMEASSISTANT_FINAL_WRITE, close))


async def async_unload_entry(hass: HomeAssistant, entry: LedgerEntry) -> bool:
    """Close the ledger. Open runs go on when it is next loaded."""
    await entry.runtime_data.close()
    # A reload keeps the panel, or whoever has it open would be sent elsewhere.
    if entry.disabled_by:
        panel.async_hide(hass)
    return await hass.config_entries.async_unload_platforms(entry, PLATFORMS)


async def async_remove_entry(hass: HomeAssistant, entry: LedgerEntry) -> None:
    """Take down the repair issues and the panel. The files stay."""
    issues.clear(hass, for_good=True)
    panel.async_hide(hass)
    clear_issues(hass)
