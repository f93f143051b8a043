from homeassistant.components.switch import SwitchEntity
from homeassistant.core import State
from homeassistant.helpers import restore_state
from homeassistant.helpers.restore_state import RestoreEntity
from homeassistant.util import dt as dt_util
import pytest
from pytest_homeassistant_custom_component.common import (
    MockEntityPlatform,
)

from custom_components.agent_ledger.home import Home
from tests.home.kit import effects, register, set_up, set_up_demo

PUMP = "switch.pump"


class Pump(SwitchEntity, RestoreEntity):
    _attr_should_poll = False
    entity_id = PUMP

    async def async_added_to_hass(self):
        last = await self.async_get_last_state()
        self._attr_is_on = last is not None and last.state == "on"

    def show(self, **values):
        for name, value in values.items():
            setattr(self, f"_attr_{name}", value)
        self.async_write_ha_state()


class Silent(Pump):
    async def async_added_to_hass(self):
        pass


class Polled(Pump):
    _attr_should_poll = True

    async def async_update(self):
        pass


async def remember(hass, states):
    """Boot with these states saved."""
    data = restore_state.async_get(hass)
    now = dt_util.utcnow().isoformat()
    await data.store.async_save(
        [{"state": s.as_dict(), "last_seen": now} for s in states]
    )
    await data.async_load()


@pytest.fixture
async def home(hass):
    await remember(hass, [State(PUMP, "on"), State("counter.c", "3")])
    home = Home(hass, [])
    home.start()
    yield home
    home.stop()


async def add(hass, entity, platform="test"):
    platform = MockEntityPlatform(hass, domain="switch", platform_name=platform)
    await platform.async_add_entities([entity])
    platform.async_unsub_polling()
    return entity


@pytest.mark.parametrize(
    ("value", "attributes", "live"),
    [
        ("on", {}, True),
        ("on", {"assumed_state": True}, False),
        ("unknown", {}, False),
        ("unavailable", {}, False),
    ],
)
async def test_only_a_report_is_live(hass, home, value, attributes, live):
    assert home.live("switch.x") is None
    hass.states.async_set("switch.x", value, attributes)
    assert bool(home.live("switch.x")) is live
    effect = effects(hass, "switch.turn_off", entity_id="switch.x")["switch.x"]
    assert home.can_confirm(effect) is not bool(attributes)


async def test_a_restored_value_is_not_live_until_it_changes(hass, home, freezer):
    pump = await add(hass, Pump())
    assert hass.states.get(PUMP).state == "on"
    freezer.tick(5)
    pump.show()
    pump.show(icon="mdi:pump")
    pump.show(available=False)
    pump.show(available=True)
    assert home.live(PUMP) is None
    pump.show(is_on=False)
    pump.show(is_on=True)
    assert home.live(PUMP).state == "on"
    # What was learnt outlives a reload of this integration.
    assert Home(hass, []).live(PUMP)


async def test_a_reloaded_entity_is_doubted_again(hass, home):
    pump = await add(hass, Pump())
    pump.show(is_on=False)
    await pump.async_remove()
    await add(hass, Pump())
    assert hass.states.get(PUMP).state == "off"
    assert home.live(PUMP) is None


async def test_a_default_for_a_stored_unavailable_is_not_live(hass):
    await remember(hass, [State(PUMP, "unavailable")])
    await add(hass, Pump())
    assert hass.states.get(PUMP).state == "off"
    assert Home(hass, []).live(PUMP) is None


async def test_a_first_report_counts_even_if_it_equals_the_stored_value(hass, home):
    pump = await add(hass, Silent())
    assert home.live(PUMP) is None
    pump.show(is_on=True)
    assert home.live(PUMP).state == "on"


@pytest.mark.parametrize(("platform", "live"), [("mqtt", True), ("test", False)])
async def test_a_report_before_set_up_counts_only_if_it_must_be_one(
    hass, platform, live
):
    await remember(hass, [State(PUMP, "on")])
    (await add(hass, Silent(), platform)).show(is_on=True)
    assert bool(Home(hass, []).live(PUMP)) is live


async def test_a_poll_confirms_a_restored_value(hass, home, freezer):
    pump = await add(hass, Polled())
    assert home.live(PUMP) is None
    freezer.tick(30)
    await pump.async_update_ha_state(True)
    assert home.live(PUMP)


async def test_a_group_or_wrapper_is_only_as_live_as_its_source(
    hass, home, entity_registry
):
    pump = await add(hass, Pump())
    group = {"platform": "group", "name": "g", "entities": [PUMP]}
    await set_up(hass, {"switch": [group], "group": {"g": [PUMP]}})
    register(hass, "valve.pump", platform="switch_as_x")
    entity_registry.async_update_entity_options(
        "valve.pump", "switch_as_x", {"entity_id": PUMP}
    )
    hass.states.async_set("valve.pump", "open")
    names = ["switch.g", "group.g", "valve.pump"]
    assert not any(map(home.live, names))
    pump.show(is_on=False)
    await hass.async_block_till_done()
    assert all(map(home.live, names))


async def test_helpers_are_their_own_truth(hass, home):
    await set_up_demo(hass, "counter", "input_text")
    assert home.live("counter.c").state == "3"
    assert home.live("input_text.t").state == "unknown"


async def test_the_last_value_is_known_while_an_entity_is_away(hass, home):
    assert home.last_known("valve.x") is None
    for value in ("closed", "open", "unavailable", "unknown", "unavailable"):
        hass.states.async_set("valve.x", value)
    assert home.last_known("valve.x").state == "open"
    hass.states.async_set("valve.x", "closed")
    assert home.last_known("valve.x").state == "closed"
