"""Time passes while the hub is down, and the hub may be wrong about how much."""

import asyncio

import pytest

from demo.devices import Fault
from demo.hub import until
from tests.crash.plans import (
    HOUR,
    RING,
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

YEAR = 365 * 24 * HOUR
THREE_ZONES = [*water(1, delay(60)), *water(2, delay(1)), *water(3, delay(1))]


async def outage(hub, seconds):
    await hub.kill()
    hub.shift_clock(seconds)
    await hub.boot()


async def test_six_hour_outage_closes_zone_1_and_waters_no_more(hub, devices):
    await hub.boot()
    await start_waiting(hub, "garden", *THREE_ZONES)

    await outage(hub, 6 * HOUR)

    await hub.run_reaches("garden", "missed")
    await receives(devices["valve.zone_1"], "open", "close")
    await until(lambda: alerts(hub))
    assert devices["valve.zone_2"].received == []
    assert devices["valve.zone_3"].received == []


async def test_two_minute_outage_waters_the_later_zones_in_full(hub, devices):
    await hub.boot()
    await start_waiting(hub, "garden", *THREE_ZONES)

    await outage(hub, 120)

    await hub.run_reaches("garden", "completed")
    assert devices["valve.zone_1"].received == ["open", "close"]
    for valve in devices["valve.zone_2"], devices["valve.zone_3"]:
        assert valve.received == ["open", "close"]
        assert seconds_open(valve) >= 0.99
    assert await alerts(hub) == []


async def test_valve_that_reconnects_late_is_closed_unless_commanded_since(
    hub, devices
):
    hub.files.set_entry("agent_ledger", options={"entity_wait": 1})
    await hub.boot()
    for zone in 1, 2:
        await start_waiting(hub, f"zone-{zone}", *water(zone, delay(60)))
    await hub.kill()
    for zone in 1, 2:
        devices.set(f"valve.zone_{zone}", online=False)

    await outage(hub, 120)
    for zone in 1, 2:
        run = await hub.run_reaches(f"zone-{zone}", "completed")
        assert statuses(run, "valve.close_valve") == ["owed"]
    await hub.call("valve.open_valve", entity_id="valve.zone_2", user="alice")
    await asyncio.sleep(0.5)
    await outage(hub, 0)  # The debt, and its end, are on disk too.
    hub.shift_clock(600)
    await asyncio.sleep(1.5)  # Past the entity wait.
    for zone in 2, 1:
        devices.set(f"valve.zone_{zone}", online=True)

    await receives(devices["valve.zone_1"], "open", "close")
    await asyncio.sleep(1)
    assert devices["valve.zone_1"].received == ["open", "close"]
    assert devices["valve.zone_2"].received == ["open"]


async def test_close_that_the_radio_lost_is_sent_again_after_a_kill(hub, devices):
    valve = devices["valve.zone_1"]
    valve.faults += [Fault.NONE, Fault.DROP]
    await hub.boot()
    await start(hub, "garden", *water(1), wait=True)
    await hub.kill()
    assert (valve.received, valve.state) == (["open", "close"], "open")

    await outage(hub, 60)

    await until(lambda: valve.state == "closed")
    assert valve.effects == ["open", "close"]


async def test_run_parked_in_an_opaque_call_closes_its_valve_on_time(hub, devices):
    bell, valve = devices["rest_command.ring"], devices["valve.zone_1"]
    bell.faults.append(Fault.HANG_AFTER)
    await hub.boot()
    await start(hub, "garden", *water(1, RING, delay(5)), feed())
    await receives(bell, "ring")

    await outage(hub, 0)

    await hub.run_reaches("garden", "needs_review")
    await receives(valve, "open", "close")
    assert seconds_open(valve) >= 4.9
    assert bell.received == ["ring"]
    assert devices["button.feeder"].received == []
    assert await alerts(hub)


async def test_message_in_flight_is_not_resent_and_the_run_goes_on(hub, devices):
    phone = devices["notify.phone"]
    phone.faults.append(Fault.HANG_AFTER)
    await hub.boot()
    await start(hub, "garden", *water(1, notify("watering")), feed())
    await receives(phone, "message")

    await outage(hub, 0)

    run = await hub.run_reaches("garden", "completed")
    assert statuses(run, "notify.send_message") == ["uncertain"]
    assert phone.received == ["message"]
    assert devices["valve.zone_1"].received == ["open", "close"]
    assert devices["button.feeder"].received == ["press"]


async def test_router_comes_on_and_a_door_code_is_cleared_however_late(hub, devices):
    off, on = (do(f"switch.turn_{to}", "switch.router") for to in ("off", "on"))
    lock = "lock.front_door"
    grant = do("zwave_js.set_lock_usercode", lock, code_slot=3, usercode="481516")
    revoke = do("zwave_js.clear_lock_usercode", lock, code_slot=3)
    await hub.boot()
    await start_waiting(hub, "reboot", off, delay(30), on)
    await start_waiting(hub, "guest", grant, delay(HOUR), revoke)

    await outage(hub, 48 * HOUR)

    await receives(devices["switch.router"], "off", "on")
    await receives(devices[lock], "set_lock_usercode", "clear_lock_usercode")
    assert "481516" not in str(await hub.ledger("get_run", run_id="guest")) + hub.log


async def test_doors_due_during_an_outage_stay_put_and_a_person_is_told(hub, devices):
    await hub.boot()
    await start_waiting(
        hub, "garage", delay(60), do("cover.open_cover", "cover.garage")
    )
    await start_waiting(hub, "door", delay(60), do("lock.unlock", "lock.front_door"))

    await outage(hub, 5 * 60)  # Within the grace that other steps get.

    for run_id in "garage", "door":
        await hub.run_reaches(run_id, "needs_review", "missed")
    await until(lambda: alerts(hub))
    assert devices["cover.garage"].received == []
    assert devices["lock.front_door"].received == []


async def test_cancelling_a_resumed_run_closes_its_valve_but_not_its_gate(hub, devices):
    gate = devices.add("cover.gate", "closed", "gate")
    car = {"wait_template": "{{ is_state('binary_sensor.motion', 'on') }}"}
    opens, closes = (do(f"cover.{to}_cover", "cover.gate") for to in ("open", "close"))
    await hub.boot()
    await start_waiting(hub, "arrival", *water(1, opens, car, closes))
    await outage(hub, 0)

    await hub.ledger("cancel", run_id="arrival")

    await hub.run_reaches("arrival", "cancelled")
    await receives(devices["valve.zone_1"], "open", "close")
    assert gate.received == ["open"]


async def test_relay_that_falls_back_is_never_pulsed_twice(hub, devices):
    relay, outlet = devices["switch.relay"], devices["switch.pump"]
    relay.faults.append(Fault.HANG_AFTER)
    outlet.faults.append(Fault.HANG_BEFORE)
    await hub.boot()
    await start(hub, "relay", do("switch.turn_on", "switch.relay"))
    await start(hub, "outlet", do("switch.turn_on", "switch.pump"))
    await until(lambda: relay.commands and outlet.commands)

    await outage(hub, 0)

    await hub.run_reaches("relay", "needs_review")
    await hub.run_reaches("outlet", "completed")
    assert relay.received == ["on"]
    assert outlet.effects == ["on"]


async def test_wait_ends_when_the_tank_filled_during_the_outage(hub, devices):
    full = {"trigger": "numeric_state", "entity_id": "sensor.tank", "above": 90}
    on, off = (do(f"switch.turn_{to}", "switch.pump") for to in ("on", "off"))
    await hub.boot()
    await start_waiting(hub, "fill", on, {"wait_for_trigger": full}, off)
    await hub.kill()
    devices.set("sensor.tank", "97")

    await outage(hub, HOUR)

    await hub.run_reaches("fill", "completed")
    assert devices["switch.pump"].received == ["on", "off"]


async def test_valve_closes_when_the_hub_boots_a_year_behind(hub, devices):
    await hub.boot()
    await start_waiting(hub, "garden", *water(1, delay(4)))

    await outage(hub, -YEAR)

    await receives(devices["valve.zone_1"], "open", "close")
    assert seconds_open(devices["valve.zone_1"]) >= 3.9


@pytest.mark.parametrize("behind", [0, YEAR])
async def test_valve_closes_when_the_clock_jumps_past_its_time(hub, devices, behind):
    valve = devices["valve.zone_1"]
    await hub.boot()
    await start_waiting(hub, "garden", *water(1, delay(HOUR)))
    await outage(hub, -behind)
    await hub.run_reaches("garden", "waiting")
    assert valve.received == ["open"]

    hub.shift_clock(behind + 2 * HOUR)

    await receives(valve, "open", "close")
