"""Nothing is left on, and nothing happens late by surprise."""

from datetime import timedelta

from homeassistant.util import dt as dt_util
import pytest

from tests.world import (
    FEED,
    NOTIFY,
    act,
    delay,
    for_a_while,
    note,
    off,
    on,
    wall_clock_off_by,
)

ZONES = [
    step for z in ("lawn", "beds", "hedge") for step in for_a_while(f"valve.{z}", 10)
]
OPEN, CLOSE = "open_valve valve.lawn", "close_valve valve.lawn"
HOURS = 360


async def test_after_a_long_outage_the_open_zone_closes_and_no_other_opens(clocked):
    await clocked.run(*ZONES)
    await clocked.crash(minutes=HOURS)
    await clocked.advance(60)
    assert clocked.received == [OPEN, CLOSE]
    assert await clocked.status() == "missed"
    assert (await clocked.steps())[-1] == ("valve.open_valve", "skipped")


async def test_after_a_short_outage_later_zones_get_their_full_time(clocked):
    await clocked.run(*ZONES)
    await clocked.advance(9)
    await clocked.crash(minutes=2)
    for zone in ("valve.beds", "valve.hedge"):
        await clocked.advance(9.9)
        assert clocked.state(zone) == "open"
        await clocked.advance(0.1)
        assert clocked.state(zone) == "closed"
    assert await clocked.status() == "completed"


async def test_lateness_adds_up_over_outages(clocked):
    await clocked.run(*ZONES)
    await clocked.crash(minutes=20)
    assert clocked.state("valve.beds") == "open"
    await clocked.crash(minutes=20)
    assert (await clocked.status(), clocked.state("valve.beds")) == ("missed", "closed")
    assert "open_valve valve.hedge" not in clocked.received


async def test_a_run_may_have_its_own_grace(clocked):
    await clocked.run(delay(1), on("light.hall"), grace={"hours": 7})
    await clocked.crash(minutes=HOURS)
    assert clocked.state("light.hall") == "on"


async def test_a_live_trigger_resets_lateness(clocked):
    wait = {"wait_for_trigger": {"trigger": "event", "event_type": "go"}}
    await clocked.run(delay(1), wait, delay(1), note(1))
    await clocked.crash(minutes=11)
    await clocked.fire("go")
    await clocked.crash(minutes=11)
    assert clocked.notes == [1]


async def test_a_valve_found_open_hours_later_gets_no_further_delay(clocked):
    clocked.kill_at(OPEN)
    await clocked.run(*for_a_while("valve.lawn"))
    await clocked.crash(minutes=HOURS)
    assert clocked.received == [OPEN, CLOSE]


async def test_a_setting_that_never_left_is_not_sent_late(clocked):
    clocked.kill_at(OPEN, "before")
    await clocked.run(*for_a_while("valve.lawn"))
    await clocked.crash(minutes=HOURS)
    assert OPEN not in clocked.received
    assert await clocked.status() == "missed"


async def test_the_router_comes_back_on_however_late(clocked):
    await clocked.run(off("switch.router"), delay(1), on("switch.router"))
    await clocked.crash(minutes=HOURS)
    assert (clocked.state("switch.router"), await clocked.status()) == (
        "on",
        "completed",
    )


async def test_a_cycle_is_not_restarted_late_because_it_began_switched_on(clocked):
    cycle = [*for_a_while("switch.router", 5), delay(5)]
    await clocked.run({"repeat": {"count": 3, "sequence": cycle}})
    await clocked.advance(7)
    await clocked.crash(minutes=HOURS)
    await clocked.advance(30)
    assert clocked.received == ["turn_on switch.router", "turn_off switch.router"]


async def test_a_door_code_is_cleared_however_late(clocked):
    for name in ("set_lock_usercode", "clear_lock_usercode"):
        clocked.hass.services.async_register("zwave_js", name, clocked._opaque)
    await clocked.run(
        act("zwave_js.set_lock_usercode", "lock.door", code_slot=3, usercode="4711"),
        delay(60),
        NOTIFY,
        act("zwave_js.clear_lock_usercode", "lock.door", code_slot=3),
    )
    await clocked.crash(minutes=HOURS)
    assert clocked.received[1:] == ["zwave_js.clear_lock_usercode"]


async def test_a_cool_down_is_kept_after_an_outage(clocked):
    await clocked.run(
        on("switch.fan"), *for_a_while("switch.heater"), delay(5), off("switch.fan")
    )
    await clocked.crash(minutes=HOURS)
    await clocked.advance(4.9)
    assert (clocked.state("switch.heater"), clocked.state("switch.fan")) == (
        "off",
        "on",
    )
    await clocked.advance(0.2)
    assert (clocked.state("switch.fan"), await clocked.status()) == ("off", "completed")


@pytest.mark.parametrize("outage", [3, HOURS])
async def test_a_garage_door_that_fell_due_waits_for_a_person(clocked, outage):
    await clocked.run(delay(1), on("cover.garage"))
    await clocked.crash(minutes=outage)
    assert clocked.received == []
    assert (await clocked.get())["reason_code"] == "guarded_late"
    assert (await clocked.resolve("retry"))["status"] == "completed"
    assert clocked.received == ["open_cover cover.garage"]


async def test_a_guarded_command_is_never_resent(world):
    world.kill_at("unlock lock.door", "before")
    await world.run(act("lock.unlock", "lock.door"))
    await world.crash()
    assert (world.received, (await world.get())["reason_code"]) == ([], "guarded")


async def test_an_entity_listed_in_the_options_is_guarded(clocked):
    await clocked.configure(guarded=["switch.pump"])
    await clocked.run(*for_a_while("switch.pump"))
    await clocked.crash(minutes=30)
    assert (clocked.state("switch.pump"), await clocked.status()) == (
        "on",
        "needs_review",
    )


async def test_start_at_survives_and_can_be_missed(clocked):
    at = dt_util.now() + timedelta(hours=1)
    kept = await clocked.run(FEED, start_at=at + timedelta(hours=6))
    lost = await clocked.run(note(1), start_at=at.isoformat())
    assert (await clocked.get(lost))["status"] == "waiting"
    await clocked.crash(minutes=HOURS)
    await clocked.advance(61)
    assert clocked.received == ["press button.feeder"]
    assert (await clocked.status(kept), await clocked.status(lost)) == (
        "completed",
        "missed",
    )


FULL = [
    {"wait_template": "{{ states('sensor.tank') | float(0) > 90 }}"},
    {
        "wait_for_trigger": {
            "trigger": "numeric_state",
            "entity_id": "sensor.tank",
            "above": 90,
        }
    },
]


@pytest.mark.parametrize("wait", FULL)
@pytest.mark.parametrize("at_boot", ["95", "unavailable"])
async def test_a_tank_that_filled_in_the_outage_stops_the_pump(clocked, wait, at_boot):
    await clocked.report("sensor.tank", "10")
    await clocked.run(on("switch.pump"), wait, off("switch.pump"), FEED)
    await clocked.crash(minutes=HOURS, sensor_tank=at_boot)
    await clocked.advance(5)
    await clocked.report("sensor.tank", "95")
    assert clocked.received == ["turn_on switch.pump", "turn_off switch.pump"]
    # It is dated from the outage's start, so what follows is late.
    assert await clocked.status() == "missed"


@pytest.mark.parametrize("wait", FULL)
async def test_a_wait_goes_on_with_the_time_that_is_left(clocked, wait):
    await clocked.report("sensor.tank", "10")
    await clocked.run(wait | {"timeout": 600}, note("{{ wait.remaining | round }}"))
    await clocked.crash(minutes=4)
    await clocked.advance(1)
    await clocked.report("sensor.tank", "95")
    assert clocked.notes == [300]


@pytest.mark.parametrize("wait", FULL)
async def test_a_wait_times_out_though_its_entity_stays_away(clocked, wait):
    await clocked.report("sensor.tank", "10")
    await clocked.run(on("switch.pump"), wait | {"timeout": 600}, off("switch.pump"))
    await clocked.crash(minutes=11, sensor_tank="unavailable")
    assert clocked.state("switch.pump") == "off"


async def test_an_unavailable_entity_does_not_end_a_wait(clocked):
    await clocked.report("sensor.tank", "50")
    await clocked.run({"wait_template": "{{ states('sensor.tank') | float(0) < 5 }}"})
    await clocked.crash(minutes=1, sensor_tank="unavailable")
    await clocked.advance(10)
    await clocked.report("sensor.tank", "50")
    assert await clocked.status() == "waiting"


YEAR = 365 * 86400


async def test_the_valve_closes_under_a_clock_that_is_a_year_behind(clocked):
    await clocked.run(*for_a_while("valve.lawn"), on("cover.garage"))
    with wall_clock_off_by(-YEAR):
        await clocked.crash(minutes=1)
        await clocked.advance(19.9)
        assert clocked.received == [OPEN]
        await clocked.advance(0.2)
    assert clocked.received == [OPEN, CLOSE]
    # Nobody knows how long the outage was.
    assert (await clocked.get())["reason_code"] == "guarded_late"


async def test_the_valve_closes_when_the_clock_jumps_ahead(clocked):
    await clocked.run(*for_a_while("valve.lawn"), FEED)
    with wall_clock_off_by(YEAR):
        await clocked.advance(seconds=11)
        await clocked.settle()
    assert (clocked.received, await clocked.status()) == ([OPEN, CLOSE], "missed")


async def test_a_clock_that_is_set_back_does_not_stretch_a_delay(clocked):
    await clocked.run(*for_a_while("valve.lawn"))
    with wall_clock_off_by(-3600):
        await clocked.advance(20.1)
    assert clocked.received == [OPEN, CLOSE]


async def test_reschedule_moves_a_deadline_for_good(clocked):
    await clocked.run(*for_a_while("valve.lawn"), key="lawn")
    await clocked.call("reschedule", key="lawn", by={"minutes": 10})
    await clocked.crash(minutes=29)
    assert clocked.state("valve.lawn") == "open"
    answer = await clocked.call("reschedule", run_id=clocked.last, by="-01:00")
    assert (answer["status"], clocked.state("valve.lawn")) == ("completed", "closed")
    with pytest.raises(Exception, match="no open run with a deadline"):
        await clocked.call("reschedule", run_id=clocked.last, by=5)


async def test_reschedule_to_a_time(clocked):
    await clocked.run(*for_a_while("valve.lawn"))
    at = dt_util.utcnow() + timedelta(minutes=3)
    answer = await clocked.call("reschedule", run_id=clocked.last, at=at)
    assert answer["due_at"] == at.isoformat()
    await clocked.advance(3.1)
    assert clocked.state("valve.lawn") == "closed"


@pytest.mark.parametrize(
    "call", [act("script.gate"), act("script.turn_on", "script.gate")]
)
@pytest.mark.parametrize("step", [note(1), on("switch.relay"), {"event": "open"}])
async def test_a_script_listed_in_the_options_is_guarded(clocked, call, step):
    await clocked.scripts(gate={"sequence": step})
    await clocked.configure(guarded=["script.gate"])
    await clocked.run(delay(1), call)
    await clocked.crash(minutes=5)
    (parked,) = await clocked.runs(status="needs_review")
    assert (clocked.received, parked["reason_code"]) == ([], "guarded_late")
    assert (await clocked.resolve("retry", run_id=parked["run_id"]))[
        "status"
    ] == "completed"
