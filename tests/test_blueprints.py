"""Each blueprint is instantiated as Home Assistant does it, and killed mid-run."""

from datetime import datetime
from pathlib import Path
import re
import shutil
from unittest.mock import patch

from homeassistant.core import CoreState
from homeassistant.helpers import device_registry as dr
from homeassistant.setup import async_setup_component
from homeassistant.util.yaml import load_yaml, parse_yaml
import pytest
from pytest_homeassistant_custom_component.common import (
    MockConfigEntry,
    async_mock_service,
)

from tests.world import FEED, delay, for_a_while, note

ROOT = Path(__file__).parents[1]
BLUEPRINTS = sorted(ROOT.glob("blueprints/automation/agent_ledger/*.yaml"))
RECIPES = (ROOT / "docs/recipes.md").read_text()
GO = [{"trigger": "event", "event_type": "go"}]
EXPECTED = re.compile("already running|^Executing <")
DOOR = "binary_sensor.door"


@pytest.fixture
def home(clocked, caplog):
    shutil.copytree(ROOT / "blueprints", clocked.hass.config.path("blueprints"))
    yield clocked
    records = caplog.get_records("call")
    complaints = [r for r in records if r.levelname in ("WARNING", "ERROR")]
    assert [r.message for r in complaints if not EXPECTED.search(r.message)] == []


async def use(home, name, **inputs):
    """Save `automation.test`, as the editor does."""
    inputs["ledger"] = home.block()["device_id"]
    if name != "still_open":
        inputs.setdefault("triggers", GO)
    blueprint = {"path": f"agent_ledger/{name}.yaml", "input": inputs}
    config = {"automation": {"id": "1", "alias": "test", "use_blueprint": blueprint}}
    assert await async_setup_component(home.hass, "automation", {})
    with patch("homeassistant.config.load_yaml_config_file", return_value=config):
        await home.hass.services.async_call("automation", "reload", blocking=True)
    await home.settle()
    assert home.state("automation.test") == "on"


@pytest.mark.parametrize("path", BLUEPRINTS, ids=lambda path: path.stem)
def test_blueprint_is_linked_and_its_inputs_are_explained(path):
    about = load_yaml(path)["blueprint"]
    assert about["source_url"].endswith(str(path.relative_to(ROOT)))
    assert about["source_url"] in RECIPES
    for field in about["input"].values():
        assert {"name", "description", "selector"} <= field.keys()


async def test_any_actions_go_on_after_a_kill(home):
    await use(
        home,
        "durable_actions",
        actions=[FEED, delay(10), note("{{ trigger.event.data.who }}")],
        final_actions=[note("{{ outcome }}")],
    )
    await home.fire(who="cat")
    await home.crash(minutes=4)
    await home.fire(who="dog")
    await home.advance(6, 1)
    assert home.received.count("press button.feeder") == 1
    assert home.notes == ["cat", "completed"]


async def test_any_actions_take_a_mode_and_a_grace(home):
    actions = [delay(1), note("late")]
    await use(
        home, "durable_actions", actions=actions, mode="parallel", grace={"hours": 2}
    )
    await home.fire()
    await home.fire()
    await home.crash(minutes=60)
    assert home.notes == ["late", "late"]


@pytest.mark.parametrize("outage", [3, 600])
@pytest.mark.parametrize(
    "entities", [["light.hall"], ["valve.lawn"], ["switch.pump", "valve.lawn"]]
)
async def test_on_for_a_while_ends_off(home, entities, outage):
    await use(home, "on_for_a_while", entities=entities)
    await home.fire()
    assert {home.state(one) for one in entities} <= {"on", "open"}
    await home.crash(minutes=outage)
    await home.advance(7, 1)
    assert {home.state(one) for one in entities} <= {"off", "closed"}
    assert len(home.received) == 2 * len(entities)


@pytest.mark.parametrize(("mode", "then"), [("restart", "on"), ("single", "off")])
async def test_second_trigger_after_a_kill_follows_the_mode(home, mode, then):
    await use(home, "on_for_a_while", entities="light.hall", mode=mode)
    await home.fire()
    await home.crash(minutes=6)
    await home.fire()
    await home.advance(5)
    assert home.state("light.hall") == then
    await home.advance(6)
    assert home.received.count("turn_off light.hall") == 1


async def test_turning_the_automation_off_turns_things_off(home):
    await use(home, "on_for_a_while", entities=["switch.pump", "valve.lawn"])
    await home.fire()
    await home.hass.services.async_call(
        "automation", "turn_off", {"entity_id": "automation.test"}, blocking=True
    )
    await home.settle()
    assert home.received[2:] == ["turn_off switch.pump", "close_valve valve.lawn"]


ZONES = [
    {"valve": "valve.lawn", "minutes": 10},
    {"valve": "valve.beds", "minutes": 0},
    {"valve": "switch.relay", "minutes": 2.5},
    {"valve": "valve.lawn", "minutes": 1},
]
LAWN = ["open_valve valve.lawn", "close_valve valve.lawn"]
PUMPED_LAWN = [LAWN[0], "turn_on switch.pump", "turn_off switch.pump", LAWN[1]]


async def test_zones_get_their_full_time_after_a_short_outage(home):
    await use(home, "irrigation_zones", zones=ZONES)
    await home.fire()
    await home.crash(minutes=12)
    await home.advance(2, 25)
    assert home.received == [*LAWN, "turn_on switch.relay"]
    await home.advance(2)
    assert home.received[3:] == ["turn_off switch.relay", *LAWN]


async def test_long_outage_stops_the_pump_and_waters_no_more(home):
    await use(home, "irrigation_zones", zones=ZONES, pump="switch.pump")
    await home.fire()
    await home.crash(minutes=360)
    await home.advance(30)
    assert home.received == PUMPED_LAWN
    assert [run["status"] for run in await home.runs()] == ["missed"]


@pytest.mark.parametrize("pump", ["", "switch.pump"])
async def test_cancelled_watering_closes_the_open_zone(home, pump):
    await use(home, "irrigation_zones", zones=ZONES, pump=pump)
    await home.fire()
    await home.crash(minutes=1)
    await home.call("cancel", key="automation.test")
    await home.settle()
    assert home.received == (PUMPED_LAWN if pump else LAWN)


async def test_pump_stays_off_for_a_zone_out_of_reach(home):
    await use(home, "irrigation_zones", zones=ZONES[:1], pump="switch.pump")
    await home.report("valve.lawn", "unavailable")
    await home.fire()
    await home.advance(15)
    assert "turn_on switch.pump" not in home.received
    assert [run["status"] for run in await home.runs()] == ["completed"]


async def watch(home, state="off", entity=DOOR, actions=()):
    await home.report(entity, state)
    await use(
        home,
        "still_open",
        entity=entity,
        actions=[note("open"), *actions],
        closed_actions=[note("shut")],
    )


async def restart(home, minutes, door):
    """Crash, with automations deaf meanwhile, and fire their start triggers."""
    hass = home.hass
    automation = hass.data["automation"].get_entity("automation.test")
    await automation._async_disable()
    home.kill()
    await home.report(DOOR, door)
    await home.crash(minutes=minutes)
    hass.set_state(CoreState.not_running)
    await automation._async_enable()
    await hass.async_start()
    await home.settle()


async def test_still_open_counts_through_a_restart_and_warns_once(home):
    await watch(home)
    await home.report(DOOR, "on")
    await restart(home, 6, "unavailable")
    await home.report(DOOR, "on")
    await home.advance(3, 55)
    assert home.notes == []
    await home.advance(0, 10)
    assert home.notes == ["open"]
    await restart(home, 1, "on")
    await home.advance(30)
    await home.report(DOOR, "off")
    assert home.notes == ["open", "shut"]


@pytest.mark.parametrize("silent_minutes", [0, 1, 30])
@pytest.mark.parametrize(("door", "notes"), [("on", ["open"]), ("off", [])])
async def test_after_a_long_outage_the_door_decides(home, silent_minutes, door, notes):
    await watch(home)
    await home.report(DOOR, "on")
    await restart(home, 300, "unavailable" if silent_minutes else door)
    await home.advance(silent_minutes)
    await home.report(DOOR, door)
    assert home.notes == notes
    await home.advance(30)
    assert home.notes == notes


async def test_door_opened_during_an_outage_is_counted_from_the_start(home):
    await watch(home)
    await restart(home, 60, "on")
    assert home.notes == []
    await home.advance(10, 1)
    assert home.notes == ["open"]


async def test_lock_that_is_already_open_is_counted_and_jamming_is_not_locking(home):
    await watch(home, "unlocked", "lock.door")
    await home.advance(6)
    await home.report("lock.door", "locking")
    await home.report("lock.door", "jammed")
    await home.advance(4, 1)
    assert home.notes == ["open"]


async def test_each_opening_has_a_count_of_its_own(home):
    await watch(home, "on", actions=[delay(60)])
    for minutes, notes in ((9, []), (9, []), (11, ["open"]), (11, ["open"] * 2)):
        await home.advance(minutes)
        assert home.notes == notes
        await home.report(DOOR, "off")
        await home.report(DOOR, "on")


async def ask(home, **inputs):
    await use(
        home,
        "ask_then_act",
        message="Feed {{ trigger.event.data.who }}?",
        actions=[note("yes")],
        refused_actions=[note("no")],
        **inputs,
    )
    await home.fire(who="the cat")
    await home.crash(minutes=40)
    await home.fire(who="the dog")
    (run,) = await home.runs()
    return run


@pytest.mark.parametrize(
    ("answer", "notes"), [("approve", ["yes"]), ("deny", ["no"]), (None, ["no"])]
)
async def test_question_outlasts_a_kill_and_keeps_its_expiry(home, answer, notes):
    run = await ask(home)
    assert home.notes == []
    if answer:
        await home.call(answer, home.admin, approval_id=run["approval_id"])
    await home.advance(20, 1)
    assert home.notes == notes


async def test_question_that_expires_in_a_long_outage_is_a_no(home):
    await ask(home)
    await home.crash(minutes=600)
    assert home.notes == ["no"]


async def test_cancelled_question_is_not_a_no(home):
    run = await ask(home)
    await home.call("cancel", run_id=run["run_id"])
    await home.advance(60)
    assert home.notes == []


async def test_question_goes_to_the_chosen_phone(home):
    entry = MockConfigEntry(domain="mobile_app")
    entry.add_to_hass(home.hass)
    devices = dr.async_get(home.hass)
    phone = devices.async_get_or_create(
        config_entry_id=entry.entry_id,
        identifiers={("mobile_app", "1")},
        name="Kitchen's iPad",
    )
    devices.async_update_device(phone.id, name_by_user="Tablet")
    sent = async_mock_service(home.hass, "notify", "mobile_app_kitchen_s_ipad")
    await ask(home, phones=[phone.id])
    assert "Feed the cat?" in sent[0].data["message"]


async def fires_at(home, moment):
    """Trigger at a time, after a kill, and tell whether the actions ran."""
    before = len(home.notes)
    home.freezer.move_to(datetime.fromisoformat(moment))
    await home.crash()
    await home.fire()
    return len(home.notes) > before


@pytest.mark.parametrize(
    ("day_starts", "moments"),
    [
        # The clocks go back at 02:00 on 7 November, so that day has 25 hours.
        ("00:00:00", ["+07T00:01-07", "-07T01:30-08", "-07T23:59-08", "+08T00:00-08"]),
        ("04:00:00", ["+06T23:55-07", "-07T00:05-07", "-07T03:59-08", "+07T04:00-08"]),
        ("01:30:00", ["+06T12:00-07", "+07T01:40-07", "-07T01:10-08", "-07T01:40-08"]),
    ],
)
async def test_once_a_day_follows_the_local_day(home, day_starts, moments):
    await use(home, "once_a_day", actions=[note("fed")], day_starts=day_starts)
    for moment in moments:
        ran = await fires_at(home, f"2032-11-{moment[1:]}:00")
        assert ran == moment.startswith("+"), moment


async def test_edit_does_not_run_the_day_again(home):
    await use(home, "once_a_day", actions=[note("old")])
    assert await fires_at(home, "2032-06-01T08:00-07:00")
    await use(home, "once_a_day", actions=[note("new")])
    assert not await fires_at(home, "2032-06-01T09:00-07:00")
    assert await fires_at(home, "2032-06-02T08:00-07:00")
    assert home.notes == ["old", "new"]


async def test_run_that_crosses_midnight_ends_and_does_not_use_up_the_next_day(home):
    actions = [note("begun"), *for_a_while("valve.lawn")]
    await use(home, "once_a_day", actions=actions)
    assert await fires_at(home, "2032-06-01T23:55-07:00")
    assert await fires_at(home, "2032-06-02T00:05-07:00")
    await home.advance(21)
    assert [run["status"] for run in await home.runs()] == ["completed"] * 2


async def test_burst_of_triggers_runs_once(home):
    await use(home, "once_a_day", actions=[note("fed")])
    for _ in range(20):
        home.hass.bus.async_fire("go")
    await home.settle()
    assert home.notes == ["fed"]


@pytest.mark.parametrize("recipe", re.findall("```yaml\n(.*?)```", RECIPES, re.DOTALL))
async def test_recipe_completes_after_a_kill(home, recipe):
    actions = parse_yaml(recipe.replace("YOUR_DEVICE_ID", home.block()["device_id"]))
    await home.report("binary_sensor.bowl_full", "off")
    await home.automation(*actions)
    await home.fire()
    home.kill()
    await home.report("binary_sensor.bowl_full", "on")
    await home.crash()
    (run,) = await home.runs()
    if run["approval_id"]:
        await home.call("approve", home.admin, approval_id=run["approval_id"])
    await home.advance(61)
    assert await home.status(run["run_id"]) == "completed"
    assert len(home.received) == len(set(home.received)) > 0
