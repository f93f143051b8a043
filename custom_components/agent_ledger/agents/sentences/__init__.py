"""Sentences for built-in Assist.

The other modules here import Assist's requirements, so they are loaded only once
`conversation` is.
"""

from homeassistant.config_entries import ConfigEntry
from homeassistant.const import EVENT_COMPONENT_LOADED
from homeassistant.core import Event, callback
from homeassistant.helpers.importlib import async_import_module
from homeassistant.setup import EventComponentLoaded

from ...engine.engine import Engine

_CONVERSATION = "conversation"


@callback
def set_up(engine: Engine, entry: ConfigEntry) -> None:
    """Listen for our sentences, from when Assist is there until the entry unloads."""
    hass = engine.hass

    async def listen() -> None:
        module = await async_import_module(hass, f"{__name__}.listener")
        await module.Listener(engine).run()

    @callback
    def begin() -> None:
        entry.async_create_background_task(hass, listen(), "sentences")

    @callback
    def loaded(event: Event[EventComponentLoaded]) -> None:
        if event.data["component"] == _CONVERSATION:
            begin()

    if _CONVERSATION in hass.config.components:
        begin()
    else:
        entry.async_on_unload(hass.bus.async_listen(EVENT_COMPONENT_LOADED, loaded))
