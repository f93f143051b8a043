"""The device action "Start a durable run", in real automations and scripts."""

import asyncio
from unittest.mock import patch

from homeassistant.components import device_automation
from homeassistant.core import Context
import pytest

from tests.world import FEED, act, delay, for_a_while, note, off, on


async def switch_off(world, **data):
    await world.hass.services.async_call(
        "automation", "turn_off", {"entity_id": "automation.test"} | data, blocking=True
    )
    await world.settle()


async def test_the_block_sees_its_callers_variables_after_a_restart(clocked):
    seen = (
        "{{ [trigger.to_state.state, trigger.from_state.last_changed < now(), "
        "trigger.to_state.attributes.level, this.entity_id, own, extra, "
        "context.id | length] }}"
    )
    block = clocked.block(delay(1), note(seen), variables={"extra": "{{ own * 2 }}"})
    await clocked.automation(
        block,
        note("returned"),
        triggers={"trigger": "state", "entity_id": "light.hall"},
        variables={"own": 21},
    )
    await clocked.report("light.hall", "on", level=3)
    assert clocked.notes == ["returned"]
    await clocked.crash(minutes=2)
    assert clocked.notes[1] == ["on", True, 3, "automation.test", 21, 42, 26]
    (run,) = await clocked.runs()
    assert (run["name"], run["key"], run["mode"]) == (
        "test",
        "automation.test",
        "single",
    )


async def test_fields_are_templates(world):
    await world.automation(
        world.block(FEED, run_id="meal-{{ trigger.event.data.day }}", name="")
    )
    for day in (1, 1, 2):
        await world.fire(day=day)
    assert [run["run_id"] for run in await world.runs()] == ["meal-2", "meal-1"]


@pytest.mark.parametrize("mode", ["single", "restart"])
async def test_blocks_of_one_firing_do_not_shut_each_other_out(world, mode):
    blocks = [world.block(note(n), delay(5)) for n in (1, 2)]
    await world.automation(*blocks, mode=mode)
    await world.fire()
    await world.fire()
    assert world.notes == {"single": [1, 2], "restart": [1, 2, 1, 2]}[mode]
    assert len(await world.runs(status="waiting")) == 2


async def test_a_script_with_a_block_can_itself_be_run_or_called(world):
    await world.scripts(s={"sequence": world.block(note(1))})
    await world.run(script="script.s")
    await world.run(act("script.s"))
    await world.hass.services.async_call("script", "s", blocking=True)
    await world.settle()
    assert world.notes == [1, 1, 1]


async def test_the_block_can_name_a_script(world):
    await world.scripts(s={"sequence": note("{{ [n, trigger is defined] }}")})
    await world.automation(
        world.block(script="script.s", variables={"n": "{{ 1 + 1 }}"})
    )
    await world.fire()
    assert world.notes == [[2, False]]


@pytest.mark.parametrize("way", ["block", "script"])
async def test_turning_the_automation_off_cancels_its_runs(world, way):
    steps = for_a_while("valve.lawn")
    await world.scripts(water={"sequence": steps})
    start = {
        "block": world.block(*steps),
        "script": act("agent_ledger.run", script="script.water"),
    }
    await world.automation(start[way])
    await world.fire()
    await world.crash()
    await switch_off(world, stop_actions=False)
    assert world.state("valve.lawn") == "open"
    await switch_off(world)
    assert world.state("valve.lawn") == "closed"
    assert (await world.runs())[0]["reason_code"] == "turned_off"


async def test_a_user_who_may_not_turn_it_off_cancels_nothing(
    world, hass_read_only_user
):
    await world.automation(world.block(delay(5)))
    await world.fire()
    with pytest.raises(Exception, match="Unauthorized"):
        await world.hass.services.async_call(
            "automation",
            "turn_off",
            {"entity_id": "automation.test"},
            blocking=True,
            context=Context(user_id=hass_read_only_user.id),
        )
    assert (await world.runs())[0]["status"] == "waiting"


async def test_a_reload_leaves_runs_alone(world):
    config = await world.automation(world.block(delay(5)))
    await world.fire()
    edited = {"automation": config | {"description": "edited"}}
    with patch("homeassistant.config.load_yaml_config_file", return_value=edited):
        await world.hass.services.async_call("automation", "reload", blocking=True)
    assert (await world.runs())[0]["status"] == "waiting"


async def test_a_bad_block_is_refused_when_the_automation_loads(world, caplog):
    await world.automation(world.block(on("light.hall"), {"delay": "soon"}))
    assert world.state("automation.test") == "unavailable"
    assert "steps[1].delay" in caplog.text


async def test_a_bad_field_is_named(world, caplog):
    await world.automation(world.block(FEED, grace="{{ 'soon' }}"))
    await world.fire()
    assert (world.received, "not valid at grace" in caplog.text) == ([], True)


async def test_the_editor_is_offered_nested_actions(world, hass_ws_client):
    assert await device_automation.async_setup(world.hass, {})
    client, block = await hass_ws_client(), world.block()
    await client.send_json_auto_id(
        {"type": "device_automation/action/list", "device_id": block["device_id"]}
    )
    assert (await client.receive_json())["result"] == [block | {"metadata": {}}]
    await client.send_json_auto_id(
        {"type": "device_automation/action/capabilities", "action": block}
    )
    steps = (await client.receive_json())["result"]["extra_fields"][0]
    assert (steps["name"], steps["selector"]) == ("steps", {"action": {}})


async def test_blocks_still_work_after_the_integration_is_added_again(world):
    block = world.block(FEED)
    await world.run(delay(5))
    await world.hass.config_entries.async_remove(world.entry.entry_id)
    flow = await world.hass.config_entries.flow.async_init(
        "agent_ledger", context={"source": "user"}
    )
    result = await world.hass.config_entries.flow.async_configure(flow["flow_id"], {})
    world.entry = result["result"]
    await world.settle()
    assert world.block(FEED) == block
    assert await world.status() == "waiting"


async def test_a_motion_script_with_a_block_does_not_blink_when_run(world):
    block = world.block(*for_a_while("light.hall"))
    await world.scripts(s={"sequence": block, "mode": "restart"})
    await world.run(script="script.s")
    await world.run(script="script.s")
    await world.run(act("script.s"))
    assert world.received == ["turn_on light.hall"] * 3
    assert len(await world.runs(status="waiting")) == 1


@pytest.mark.parametrize("mode", ["single", "restart", "queued"])
async def test_run_action_inside_a_block_starts_its_run(clocked, mode):
    inner = act("agent_ledger.run", steps=[note("inner")], wait=True)
    await clocked.automation(clocked.block(inner, note("outer")), mode=mode)
    await clocked.fire()
    await clocked.advance(1)
    assert clocked.notes == ["inner", "outer"]


async def test_block_in_a_shutdown_automation_runs(world):
    await world.report("switch.heater", "on")
    await world.automation(
        world.block(off("switch.heater")),
        triggers=[{"trigger": "homeassistant", "event": "shutdown"}],
    )
    # What the first stage of a stop does.
    hass = world.hass
    await asyncio.gather(
        *filter(
            None,
            (hass.async_run_hass_job(j.job, *j.args) for j in [*hass._shutdown_jobs]),
        )
    )
    await asyncio.sleep(0.2)
    assert world.state("switch.heater") == "off"
