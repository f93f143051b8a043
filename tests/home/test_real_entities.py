"""What the table wants is what Home Assistant's own entities show after the call."""

from datetime import timedelta
from unittest.mock import patch

from homeassistant.components.device_automation import (
    DeviceAutomationType,
    action as device_action,
    async_get_device_automations,
)
from homeassistant.core import Context
from homeassistant.helpers import config_validation as cv
import pytest
from pytest_homeassistant_custom_component.common import (
    MockConfigEntry,
    async_fire_time_changed,
)

from custom_components.agent_ledger import rules
from custom_components.agent_ledger.home import Home
from custom_components.agent_ledger.home.device_actions import _ACTIONS
from custom_components.agent_ledger.model import codec
from custom_components.agent_ledger.model.commands import Call, Effect, Kind, Verdict
from tests.home.kit import effects, register, send, set_up, set_up_demo

CODE = {"code": "1234"}
# Each call changes the entity from what the one before it left.
WALKS = {
    "alarm_control_panel.security": [("alarm_arm_away", CODE), ("alarm_disarm", CODE)],
    "automation.a": ["turn_off", "turn_on", "toggle"],
    "camera.demo_camera": ["enable_motion_detection", "disable_motion_detection"],
    "climate.hvac": [
        "turn_off",
        "turn_on",
        ("set_hvac_mode", {"hvac_mode": "cool"}),
        ("set_temperature", {"temperature": "23.5", "hvac_mode": "heat"}),
        ("set_humidity", {"humidity": 40}),
        ("set_fan_mode", {"fan_mode": "on_low"}),
        ("set_swing_mode", {"swing_mode": "auto"}),
        ("set_swing_horizontal_mode", {"swing_horizontal_mode": "off"}),
        "toggle",
    ],
    "climate.ecobee": [
        ("set_temperature", {"target_temp_low": 18, "target_temp_high": 26}),
        ("set_preset_mode", {"preset_mode": "eco"}),
    ],
    "counter.c": ["increment", ("set_value", {"value": "6"}), "decrement", "reset"],
    "cover.living_room_window": [
        "close_cover",
        "toggle",
        ("set_cover_position", {"position": "40"}),
        "open_cover",
        "close_cover_tilt",
        "toggle_cover_tilt",
        ("set_cover_tilt_position", {"tilt_position": 30}),
        "open_cover_tilt",
    ],
    "cover.kitchen_window": ["toggle", "toggle"],
    "date.date": [("set_value", {"date": "2030-02-03"})],
    "datetime.date_and_time": [("set_value", {"datetime": "2030-02-03 04:05"})],
    "fan.living_room_fan": [
        ("turn_on", {"percentage": 33}),
        "increase_speed",
        ("decrease_speed", {"percentage_step": 20}),
        ("set_preset_mode", {"preset_mode": "auto"}),
        ("set_percentage", {"percentage": "100"}),
        ("oscillate", {"oscillating": "on"}),
        ("set_direction", {"direction": "reverse"}),
        ("set_percentage", {"percentage": 0}),
        "toggle",
    ],
    "humidifier.hygrostat": [
        ("set_mode", {"mode": "eco"}),
        ("set_humidity", {"humidity": 30}),
        "toggle",
    ],
    "input_boolean.b": ["turn_on", "toggle"],
    "input_datetime.both": [
        ("set_datetime", {"datetime": "2030-02-03T04:05"}),
        ("set_datetime", {"time": "7:08"}),
        ("set_datetime", {"date": "2031-01-01"}),
        ("set_datetime", {"timestamp": "1900000000"}),
    ],
    "input_datetime.time": [("set_datetime", {"datetime": "2030-02-03 04:05:06"})],
    "input_number.n": [("set_value", {"value": "0.2"}), "increment", "decrement"],
    "input_select.s": [
        ("select_option", {"option": 3}),
        "select_next",
        "select_last",
        ("select_previous", {"cycle": False}),
        "select_first",
        ("set_options", {"options": ["x", "y"]}),
    ],
    "input_text.t": [("set_value", {"value": 12})],
    "light.bed_light": [
        "turn_on",
        ("turn_on", {"brightness_pct": "40", "color_name": "red"}),
        ("turn_on", {"brightness_step_pct": 10}),
        ("turn_on", {"rgb_color": [0, 0, 255]}),
        ("turn_on", {"xy_color": [0.2, 0.7]}),
        ("turn_on", {"color_temp_kelvin": 3000}),
        ("turn_on", {"effect": "off"}),
        ("turn_on", {"brightness": 0}),
        ("toggle", {"hs_color": [359, 80]}),
        ("toggle", {"brightness": 9}),
    ],
    "light.office_rgbw_lights": [("turn_on", {"rgbw_color": [0, 200, 0, 9]})],
    "light.living_room_rgbww_lights": [
        ("turn_on", {"rgbww_color": [0, 0, 200, 9, 9]}),
        ("turn_on", {"hs_color": [30, 90]}),
    ],
    "light.entrance_color_white_lights": [("turn_on", {"white": 40})],
    "lock.openable_lock": ["unlock", "lock", "open"],
    "media_player.walkman": [
        ("volume_set", {"volume_level": "0.5"}),
        "volume_up",
        "volume_down",
        ("volume_mute", {"is_volume_muted": True}),
        ("shuffle_set", {"shuffle": "true"}),
        ("repeat_set", {"repeat": "all"}),
        ("select_sound_mode", {"sound_mode": "Movie"}),
        ("join", {"group_members": "media_player.kitchen"}),
        "media_pause",
        "media_play_pause",
        "media_stop",
        "turn_on",
        "toggle",
    ],
    "media_player.lounge_room": [("select_source", {"source": "youtube"})],
    "number.volume": [("set_value", {"value": "7"})],
    "remote.remote_one": ["turn_on", "toggle"],
    "select.speed": ["select_first", "select_next"],
    "siren.siren": ["turn_off", "toggle"],
    "switch.ac": ["turn_on", "toggle"],
    "text.text": [("set_value", {"value": "Hi"})],
    "time.time": [("set_value", {"time": "4:05"})],
    "timer.t": [
        "start",
        ("change", {"duration": -60}),
        "start",
        "pause",
        "cancel",
        "start",
        "finish",
    ],
    "update.demo_add_on": ["skip", "clear_skipped", "install"],
    "vacuum.demo_vacuum_0_ground_floor": [
        "start",
        ("set_fan_speed", {"fan_speed": "max"}),
        "pause",
        "return_to_base",
    ],
    "valve.front_garden": ["close_valve", "toggle", "toggle"],
    "water_heater.demo_water_heater_celsius": [
        ("set_temperature", {"temperature": 50}),
        ("set_away_mode", {"away_mode": False}),
        "turn_off",
        "turn_on",
        ("set_operation_mode", {"operation_mode": "gas"}),
    ],
}


@pytest.fixture
def expected_lingering_timers():
    """The simulated vacuum is still on its way home."""
    return True


@pytest.fixture(autouse=True)
def quick_devices():
    demo = "homeassistant.components.demo"
    with (
        patch(f"{demo}.lock.LOCK_UNLOCK_DELAY", 0),
        patch(f"{demo}.valve.OPEN_CLOSE_DELAY", 0),
        patch(f"{demo}.update.FAKE_INSTALL_SLEEP_TIME", 0),
    ):
        yield


async def settle(hass, freezer, entity_id):
    for _ in range(12 if entity_id.startswith("cover.") else 1):
        freezer.tick(timedelta(seconds=31 if entity_id.startswith("vacuum.") else 1))
        async_fire_time_changed(hass)
        await hass.async_block_till_done()


async def check(hass, freezer, call, entity_id, sent=None):
    """Check that the evidence says no before a call, and yes after it."""
    home = Home(hass, [])
    (effect,) = home.describe(call).effects
    effect = Effect.from_stored(codec.loads(codec.dumps(effect.as_stored())))
    assert rules.observable(effect), call
    assert rules.judge(effect, hass.states.get(entity_id)) is Verdict.NOT_REACHED, call
    await send(hass, *(effect.call if sent == "absolute" else call))
    await settle(hass, freezer, entity_id)
    assert rules.judge(effect, hass.states.get(entity_id)) is Verdict.REACHED, call


@pytest.mark.parametrize("sent", ["as written", "absolute"])
@pytest.mark.parametrize("entity_id", WALKS)
async def test_entities_show_what_is_wanted(hass, freezer, entity_id, sent):
    domain = entity_id.split(".")[0]
    await set_up_demo(hass, domain)
    for step in WALKS[entity_id]:
        service, data = (step, {}) if isinstance(step, str) else step
        call = Call(f"{domain}.{service}", {"entity_id": entity_id, **data})
        await check(hass, freezer, call, entity_id, sent)


@pytest.mark.parametrize("sent", ["as written", "absolute"])
@pytest.mark.parametrize(
    ("entity_id", "entry"),
    [
        ("light.bed_light", {"state": "on", "brightness": 9, "hs_color": [120, 90]}),
        ("switch.ac", True),
        ("climate.hvac", {"state": "heat", "temperature": 25, "fan_mode": "on_low"}),
        ("climate.hvac", {"state": "off", "temperature": 25}),
        ("cover.hall_window", {"state": "open", "current_position": 60}),
        ("cover.living_room_window", {"state": "closed", "current_tilt_position": 0}),
        (
            "fan.living_room_fan",
            {
                "state": "on",
                "percentage": 66,
                "oscillating": True,
                "direction": "reverse",
            },
        ),
        ("humidifier.hygrostat", {"state": "on", "mode": "eco", "humidity": 30}),
        ("media_player.walkman", {"state": "playing", "volume_level": 0.2}),
        ("lock.front_door", "unlocked"),
        ("input_select.s", "b"),
        ("input_datetime.time", "04:05:06"),
        ("number.volume", "7"),
    ],
)
async def test_scenes_leave_what_is_wanted(hass, freezer, entity_id, entry, sent):
    await set_up(hass, {"scene": [{"name": "s", "entities": {entity_id: entry}}]})
    await set_up_demo(hass, entity_id.split(".")[0])
    call = Call("scene.turn_on", {"entity_id": "scene.s"})
    await check(hass, freezer, call, entity_id, sent)


async def test_a_snapshot_restores_what_the_run_changed(hass):
    await set_up(hass, {"scene": []})
    await set_up_demo(hass, "light", "climate")
    names = ["light.ceiling_lights", "light.office_rgbw_lights", "climate.hvac"]
    await send(hass, "scene.create", {"scene_id": "was", "snapshot_entities": names})
    first = effects(hass, "homeassistant.turn_off", entity_id=names)
    await send(hass, "homeassistant.turn_off", {"entity_id": names})
    back = effects(hass, "scene.turn_on", entity_id="scene.was")
    assert [n for n in names if rules.restores(back[n], first[n].before)] == names


EXTRAS = {
    "set_hvac_mode": {"hvac_mode": "heat"},
    "set_preset_mode": {"preset_mode": "eco"},
    "set_position": {"position": 40},
    "set_humidity": {"humidity": 40},
    "set_mode": {"mode": "eco"},
    "select_option": {"option": "a"},
    "set_value": {"value": 4},
    "disarm": CODE,
}


@pytest.mark.parametrize("domain", _ACTIONS)
async def test_device_actions_become_the_calls_that_home_assistant_makes(hass, domain):
    entry = register(hass, f"{domain}.x", "device", supported_features=0xFFFF)
    shown = {"supported_features": 0xFFFF, "supported_color_modes": ["brightness"]}
    hass.states.async_set(entry.entity_id, "on", shown)
    await set_up(hass, {domain: {}, "device_automation": {}})
    offered = await async_get_device_automations(
        hass, DeviceAutomationType.ACTION, [entry.device_id]
    )
    kinds = {action["type"] for action in offered[entry.device_id]}
    assert kinds
    for kind in kinds | set(_ACTIONS[domain]):
        config = cv.DEVICE_ACTION_SCHEMA(
            {"domain": domain, "device_id": entry.device_id, "entity_id": entry.id}
            | {"type": kind, **EXTRAS.get(kind, {})}
        )
        ours = Home(hass, []).device_call(config)
        config = await device_action.async_validate_action_config(hass, config)
        with patch("homeassistant.core.ServiceRegistry.async_call") as call:
            await device_action.async_call_action_from_config(hass, config, {}, None)
        called_domain, service, data = call.call_args.args
        assert ours.action == f"{called_domain}.{service}"
        assert {k: str(v) for k, v in ours.data.items()} == {
            k: str(v).removesuffix(".0") for k, v in data.items()
        }


async def test_other_device_actions_are_not_translated(hass):
    home = Home(hass, [])
    assert home.device_call({"domain": "zha", "type": "squawk"}) is None
    gone = {"domain": "light", "type": "turn_on", "entity_id": "0" * 32}
    assert home.device_call(gone) is None


async def check_tallies(hass, *calls):
    home = Home(hass, [])
    for action, data in calls:
        (effect,) = home.describe(Call(action, data)).effects
        assert effect.kind is Kind.LOOKUP
        before = await home.tally(effect, Context())
        await send(hass, *effect.call)
        assert await home.tally(effect, Context()) > before, action


async def load(hass, domain, **data):
    entry = MockConfigEntry(domain=domain, data=data)
    entry.add_to_hass(hass)
    assert await hass.config_entries.async_setup(entry.entry_id)
    await hass.async_block_till_done()


async def test_a_tally_rises_with_each_change_to_a_list(hass, tmp_path):
    (tmp_path / ".storage").mkdir(exist_ok=True)
    await load(hass, "local_todo", todo_list_name="Jobs", storage_key="jobs")
    jobs = {"entity_id": "todo.jobs"}
    await check_tallies(
        hass,
        ("todo.add_item", jobs | {"item": " Milk "}),
        ("todo.add_item", jobs | {"item": "Milk"}),
        ("todo.update_item", jobs | {"item": "Milk", "rename": "Tea"}),
        ("todo.update_item", jobs | {"item": "Tea", "status": "completed"}),
        ("todo.remove_item", jobs | {"item": ["Milk"]}),
        ("todo.remove_completed_items", jobs),
    )
    (milk,) = effects(hass, "todo.add_item", item="Milk", **jobs).values()
    await send(hass, "todo.add_item", jobs | {"item": "Bread"})
    assert await Home(hass, []).tally(milk, Context()) == 0


async def test_the_shopping_list_is_asked_through_its_entity(hass):
    assert Home(hass, []).describe(Call("shopping_list.add_item", {})).kind == "opaque"
    await load(hass, "shopping_list")
    tea = {"name": "Tea"}
    await check_tallies(
        hass,
        ("shopping_list.add_item", tea),
        ("shopping_list.complete_item", tea),
        ("shopping_list.incomplete_all", {}),
        ("shopping_list.remove_item", tea),
    )


async def test_a_tally_rises_with_each_event(hass, tmp_path):
    (tmp_path / ".storage").mkdir(exist_ok=True)
    await load(hass, "local_calendar", calendar_name="Plans", storage_key="plans")
    event = {"entity_id": "calendar.plans", "summary": "Bins"}
    times = {"start_date_time": "2040-01-01 08:00", "end_date_time": "2040-01-01 09:00"}
    days = {"start_date": "2040-01-01", "end_date": "2040-01-02"}
    await check_tallies(
        hass,
        *(
            ("calendar.create_event", event | when)
            for when in (times, times, days, {"in": {"days": "2"}})
        ),
    )


async def test_a_list_that_cannot_be_asked_has_no_tally(hass):
    (effect,) = effects(hass, "todo.add_item", entity_id="todo.x", item="a").values()
    assert await Home(hass, []).tally(effect, Context()) is None
