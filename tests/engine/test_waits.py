"""Waits on entities that are away, and on scripts that run durably."""

from datetime import timedelta

from homeassistant.util import dt as dt_util

from tests.world import act, delay, off, on


async def test_clock_ends_a_wait_whose_sensor_never_returns(clocked):
    await clocked.report("sensor.tank", "10")
    end = (dt_util.utcnow() + timedelta(minutes=30)).timestamp()
    full = f"{{{{ states('sensor.tank')|int(0) > 90 or now().timestamp() > {end} }}}}"
    await clocked.run(on("switch.pump"), {"wait_template": full}, off("switch.pump"))
    await clocked.crash(minutes=1, sensor_tank="unavailable")
    await clocked.advance(60)
    assert clocked.state("switch.pump") == "off"


async def test_wait_survives_a_restart_though_its_template_needs_a_number(clocked):
    await clocked.report("sensor.tank", "10")
    full = {"wait_template": "{{ states('sensor.tank')|float > 90 }}"}
    await clocked.run(on("switch.pump"), full, off("switch.pump"))
    await clocked.crash(minutes=1, sensor_tank="unavailable")
    await clocked.report("sensor.tank", "11")
    assert await clocked.status() == "waiting"


async def test_trigger_on_a_started_script_ends_the_wait(clocked):
    await clocked.scripts(soak={"sequence": [delay(5)]})
    ends = {"trigger": "state", "entity_id": "script.soak", "to": "off"}
    await clocked.run(
        on("switch.pump"),
        act("script.turn_on", "script.soak"),
        {"wait_for_trigger": [ends]},
        off("switch.pump"),
    )
    await clocked.advance(10)
    assert clocked.state("switch.pump") == "off"


async def test_wait_begun_after_a_start_takes_no_missing_value_for_true(clocked):
    await clocked.report("sensor.tank", "80")
    low = {"wait_template": "{{ states('sensor.tank')|float(0) < 10 }}"}
    await clocked.run(delay(1), low, on("valve.lawn"))
    await clocked.crash(minutes=2, sensor_tank="unavailable")
    await clocked.report("sensor.tank", "80")
    assert clocked.received == []
