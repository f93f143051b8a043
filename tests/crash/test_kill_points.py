"""SIGKILL on each side of a command. Effects are counted at the device."""

import asyncio
from contextlib import suppress
import time

from demo.devices import Fault
from demo.hub import RESTART_EXIT_CODE, until
from tests.crash.plans import (
    alerts,
    delay,
    do,
    feed,
    notify,
    receives,
    seconds_open,
    start,
    start_waiting,
    statuses,
    water,
)


async def killed_in(hub, device, fault, *steps):
    """Start the run "plan", have `device` kill the hub, and boot again."""
    await hub.boot()
    device.faults.append(fault)
    with suppress(ConnectionError):
        await start(hub, "plan", *steps)
    await hub.exited()
    await hub.boot()


async def test_accepted_run_survives_a_kill_before_its_first_call(hub, devices):
    motion = {"wait_template": "{{ is_state('binary_sensor.motion', 'on') }}"}
    await hub.boot()
    await start(hub, "plan", motion, feed())
    await hub.kill()

    await hub.boot()
    assert devices["button.feeder"].received == []
    devices.set("binary_sensor.motion", "on")

    await hub.run_reaches("plan", "completed")
    again = await start(hub, "plan", motion, feed(), wait=True)
    assert again["status"] == "completed"
    assert devices["button.feeder"].effects == ["press"]


async def test_setting_lost_in_a_kill_is_sent_again(hub, devices):
    valve = devices["valve.zone_1"]

    await killed_in(hub, valve, Fault.KILL_BEFORE, feed(), *water(1))

    await hub.run_reaches("plan", "completed")
    assert valve.received == ["open", "open", "close"]
    assert valve.effects == ["open", "close"]
    assert devices["button.feeder"].received == ["press"]


async def test_toggle_that_took_effect_before_a_kill_is_not_repeated(hub, devices):
    light = devices["light.porch"]
    toggle = do("light.toggle", "light.porch")

    await killed_in(hub, light, Fault.KILL_AFTER, toggle, feed())

    run = await hub.run_reaches("plan", "completed")
    assert statuses(run, "light.toggle") == ["done"]
    assert light.received == ["on"]
    assert devices["button.feeder"].received == ["press"]
    assert await alerts(hub) == []


async def test_press_in_flight_at_a_kill_waits_for_a_person(hub, devices):
    lost, arrived = devices["button.feeder"], devices.add("button.other")
    lost.faults.append(Fault.HANG_BEFORE)
    arrived.faults.append(Fault.HANG_AFTER)
    await hub.boot()
    await start(hub, "lost", feed(), notify("lost"))
    await start(hub, "arrived", feed("button.other"), notify("arrived"))
    await until(lambda: lost.commands and arrived.commands)
    await hub.kill()

    await hub.boot()
    for run_id in "lost", "arrived":
        run = await hub.run_reaches(run_id, "needs_review")
        assert statuses(run, "button.press") == ["uncertain"]
    assert (lost.received, arrived.received) == (["press"], ["press"])
    assert devices["notify.phone"].received == []

    for run_id, outcome in ("lost", "retry"), ("arrived", "done"):
        await hub.ledger("resolve", run_id=run_id, outcome=outcome)
        await hub.run_reaches(run_id, "completed")
    assert (lost.effects, arrived.effects) == (["press"], ["press"])
    messages = [command.data["message"] for command in devices["notify.phone"].commands]
    assert messages == ["lost", "arrived"]


async def test_committed_press_is_not_repeated_and_a_delay_keeps_its_deadline(
    hub, devices
):
    await hub.boot()
    before = await start_waiting(hub, "plan", feed(), *water(1, delay(600)))
    await hub.kill()

    await hub.boot()
    after = await hub.run_reaches("plan", "waiting")
    assert after["due_at"] == before["due_at"]
    assert statuses(after, "button.press") == ["done"]
    await hub.kill()

    # The valve is due in 3 s at the most, and not before the 600 s are up.
    valve = devices["valve.zone_1"]
    hub.shift_clock(597 - (time.monotonic() - valve.commands[0].at))
    await hub.boot()
    await hub.run_reaches("plan", "completed")
    assert valve.received == ["open", "close"]
    assert seconds_open(valve) + hub.clock_offset >= 600
    assert devices["button.feeder"].received == ["press"]
    assert await alerts(hub) == []


async def test_clean_stop_drains_a_call_in_flight(hub, devices):
    feeder = devices["button.feeder"]
    feeder.latency = 2
    await hub.boot()
    await start(hub, "plan", feed(), notify("fed"))
    await receives(feeder, "press")

    await hub.stop()
    await hub.boot()

    run = await hub.run_reaches("plan", "completed")
    assert statuses(run, "button.press") == ["done"]
    assert feeder.received == ["press"]
    assert devices["notify.phone"].received == ["message"]
    assert await alerts(hub) == []


async def test_block_in_an_automation_resumes_with_its_trigger(hub, devices):
    seen = notify("{{ trigger.to_state.name }} was {{ trigger.to_state.state }}")
    hub.config["automation"] = [
        {
            "id": "motion",
            "triggers": {
                "trigger": "state",
                "entity_id": "binary_sensor.motion",
                "to": "on",
            },
            "actions": hub.block([feed(), *water(1, delay(60)), seen]),
        }
    ]
    await hub.boot()
    devices.set("binary_sensor.motion", "on")
    await receives(devices["valve.zone_1"], "open")
    (run,) = (await hub.ledger("list_runs"))["runs"]
    await hub.run_reaches(run["run_id"], "waiting")
    await hub.kill()
    devices.set("binary_sensor.motion", "off")
    hub.shift_clock(60)

    await hub.boot()

    await hub.run_reaches(run["run_id"], "completed")
    assert devices["valve.zone_1"].received == ["open", "close"]
    assert devices["button.feeder"].received == ["press"]
    (message,) = devices["notify.phone"].commands
    assert message.data["message"] == "Motion was on"


async def test_named_script_resumes_inside_a_called_script_as_it_was_written(
    hub, devices
):
    zones = {
        "for_each": [1, 2],
        "sequence": {"action": "script.zone", "data": {"zone": "{{ repeat.item }}"}},
    }
    hub.config["script"] = {
        "garden": {"sequence": [feed(), {"repeat": zones}]},
        "zone": {"sequence": water("{{ zone }}")},
    }
    devices["valve.zone_2"].faults.append(Fault.KILL_AFTER)
    await hub.boot()
    with suppress(ConnectionError):
        await hub.ledger("run", run_id="plan", script="script.garden")
    await hub.exited()
    hub.config["script"] = {name: {"sequence": water(3)} for name in ("garden", "zone")}

    await hub.boot()

    await hub.run_reaches("plan", "completed")
    assert devices["button.feeder"].received == ["press"]
    assert devices["valve.zone_1"].received == ["open", "close"]
    assert devices["valve.zone_2"].received == ["open", "close"]
    assert devices["valve.zone_3"].received == []


async def test_plan_that_restarts_home_assistant_goes_on_once(hub, devices):
    await hub.boot()
    with suppress(ConnectionError):
        await start(
            hub, "plan", feed(), {"action": "homeassistant.restart"}, notify("back")
        )
    assert await hub.exited() == RESTART_EXIT_CODE
    assert devices["notify.phone"].received == []

    await hub.spawn()
    pid = hub.pid
    await receives(devices["notify.phone"], "message")

    await hub.run_reaches("plan", "completed")
    await asyncio.sleep(1)
    assert hub.pid == pid
    assert await alerts(hub) == []
    assert devices["button.feeder"].received == ["press"]
    assert devices["notify.phone"].received == ["message"]
