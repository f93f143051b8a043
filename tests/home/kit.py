"""Real entities for the tests of `home`."""

from unittest.mock import patch

from homeassistant.const import Platform
from homeassistant.helpers import device_registry as dr, entity_registry as er
from homeassistant.setup import async_setup_component
from pytest_homeassistant_custom_component.common import MockConfigEntry

from custom_components.agent_ledger.home import Home
from custom_components.agent_ledger.model.commands import Call

HELPERS = {
    "counter": {"c": {"initial": 1, "step": 2, "maximum": 7}},
    "input_boolean": {"b": {}},
    "input_number": {"n": {"min": 0, "max": 1, "step": 0.1}},
    "input_select": {"s": {"options": ["a", "b", "3"]}},
    "input_text": {"t": {}},
    "input_datetime": {
        "both": {"has_date": True, "has_time": True},
        "time": {"has_time": True},
    },
    "timer": {"t": {"duration": 600, "restore": True}, "plain": {"duration": 600}},
    "automation": {
        "alias": "a",
        "triggers": {"trigger": "event", "event_type": "never"},
        "actions": [],
    },
}


async def set_up(hass, config):
    for domain in ("homeassistant", *config):
        assert await async_setup_component(hass, domain, config)
    await hass.async_block_till_done()


async def set_up_demo(hass, *domains):
    """Load Home Assistant's own simulated devices, or its helpers."""
    await set_up(hass, {d: HELPERS[d] for d in domains if d in HELPERS})
    if platforms := [Platform(d) for d in domains if d not in HELPERS]:
        hass.config.components.add("conversation")
        with patch(
            "homeassistant.components.demo.COMPONENTS_WITH_CONFIG_ENTRY_DEMO_PLATFORM",
            platforms,
        ):
            assert await async_setup_component(hass, "demo", {})
            await hass.async_block_till_done()


async def send(hass, action, data):
    await hass.services.async_call(*action.split("."), dict(data), blocking=True)
    await hass.async_block_till_done()


def effects(hass, action, listed=(), **data):
    """Return the effects of a call, by entity."""
    command = Home(hass, listed).describe(Call(action, data))
    found = {effect.entity_id: effect for effect in command.effects}
    assert len(found) == len(command.effects)
    return found


def register(hass, entity_id, device=None, platform="test", **options):
    """Put an entity in the registry, on the device of that name."""
    if device:
        if not hass.config_entries.async_get_entry("devices"):
            MockConfigEntry(domain="test", entry_id="devices").add_to_hass(hass)
        options["device_id"] = (
            dr.async_get(hass)
            .async_get_or_create(
                config_entry_id="devices", identifiers={("test", device)}
            )
            .id
        )
    domain, name = entity_id.split(".")
    return er.async_get(hass).async_get_or_create(
        domain, platform, name, suggested_object_id=name, **options
    )
