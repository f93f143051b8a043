"""Only a live report is proof, and a kill rolls back Home Assistant's own state."""

from demo.devices import Fault
from tests.crash.plans import delay, do, feed, receives, start, start_waiting


async def test_restored_state_is_no_proof_and_a_later_report_is(hub, devices):
    light = devices.add("light.attic", "on", restored=True)
    hub.files.set_entry("agent_ledger", options={"entity_wait": 1})
    await hub.boot()
    await hub.stop()
    await hub.boot()
    light.faults.append(Fault.HANG_BEFORE)
    await start(hub, "plan", do("light.turn_on", "light.attic"), feed())
    await receives(light, "on")
    await hub.kill()
    light.state = None

    await hub.boot()
    assert await hub.state("light.attic") == "on"
    await hub.run_reaches("plan", "needs_review")
    assert devices["button.feeder"].received == []

    devices.set("light.attic", "off")
    await hub.run_reaches("plan", "completed")
    assert light.effects == ["on"]
    assert devices["button.feeder"].received == ["press"]


async def test_helpers_that_a_run_changed_are_right_after_a_kill(hub, devices):
    devices["light.porch"].faults.append(Fault.HANG_AFTER)
    count = do("counter.increment", "counter.meals")
    await hub.boot()
    await start(
        hub,
        "plan",
        count,
        do("input_boolean.turn_on", "input_boolean.fed"),
        do("light.turn_on", "light.porch"),
        count,
    )
    await receives(devices["light.porch"], "on")
    await hub.kill()

    await hub.boot()
    await hub.run_reaches("plan", "completed")
    await hub.kill()  # A finished run's changes must hold too.

    await hub.boot()
    assert await hub.state("counter.meals") == "2"
    assert await hub.state("input_boolean.fed") == "on"


async def test_scene_snapshot_is_right_after_a_kill(hub, devices):
    light = devices["light.porch"]
    light.state, light.attributes = "on", {"brightness": 40}
    snapshot = {"scene_id": "before", "snapshot_entities": ["light.porch"]}
    await hub.boot()
    await start_waiting(
        hub,
        "flash",
        {"action": "scene.create", "data": snapshot},
        do("light.turn_on", "light.porch", brightness=255),
        delay(60),
        do("scene.turn_on", "scene.before"),
    )
    await hub.kill()
    hub.shift_clock(60)

    await hub.boot()

    await hub.run_reaches("flash", "completed")
    assert [command.data for command in light.commands] == [
        {"brightness": 255},
        {"brightness": 40},
    ]
