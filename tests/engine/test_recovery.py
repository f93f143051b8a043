"""A command that was in flight is settled by evidence, or by a person."""

import asyncio
from contextlib import suppress

from homeassistant.core import CoreState, SupportsResponse
import pytest

from tests.world import FEED, NOTIFY, act, delay, for_a_while, note, off, on

OPEN, CLOSE = "open_valve valve.lawn", "close_valve valve.lawn"


async def test_a_delay_keeps_its_deadline(clocked):
    await clocked.run(*for_a_while("valve.lawn"))
    due = (await clocked.get())["due_at"]
    await clocked.advance(5)
    await clocked.crash(minutes=5)
    assert (await clocked.get())["due_at"] == due
    await clocked.advance(9.9)
    assert clocked.received == [OPEN]
    await clocked.advance(0.2)
    assert clocked.received == [OPEN, CLOSE]
    assert await clocked.status() == "completed"


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize(
    "step", [on("light.hall"), act("light.toggle", "light.hall")], ids=["on", "toggle"]
)
async def test_a_setting_takes_effect_once(world, step, when):
    world.kill_at(f"{step['action'].partition('.')[2]} light.hall", when)
    await world.run(step, note(1))
    await world.crash()
    assert world.state("light.hall") == "on"
    assert len(world.received) == 2
    run = await world.get()
    assert run["status"] == "completed"
    assert (
        run["steps"][0]["reason_code"]
        == {"before": "resent", "after": "evidence"}[when]
    )


async def test_each_entity_of_a_call_is_judged_on_its_own(world):
    world.kill_at(OPEN)
    await world.run(act("valve.open_valve", ["valve.lawn", "valve.beds"]))
    await world.crash()
    assert world.received == [OPEN, "open_valve valve.beds"]
    assert await world.status() == "completed"


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize(
    ("outcome", "more", "status"),
    [("done", 0, "done"), ("skip", 0, "skipped"), ("retry", 1, "done")],
)
async def test_an_opaque_call_waits_for_a_person(world, when, outcome, more, status):
    world.kill_at("press button.feeder", when)
    await world.run(FEED, note("after"))
    for _ in range(2):
        await world.crash()
        run = await world.get()
        assert (run["status"], run["reason_code"]) == ("needs_review", "in_flight")
        assert await world.steps() == [("button.press", "uncertain")]
    assert world.state("sensor.agent_ledger_needs_review") == "1"
    assert world.state("binary_sensor.agent_ledger_problem") == "on"

    answer = await world.resolve(outcome)
    assert answer["status"] == "completed"
    assert answer["steps"][0]["status"] == status
    assert world.received.count("press button.feeder") == (when == "after") + more
    assert world.notes == ["after"]
    assert world.state("binary_sensor.agent_ledger_problem") == "off"


async def test_a_message_is_not_resent_and_the_run_goes_on(world):
    world.kill_at("notify.phone")
    await world.run(NOTIFY, on("light.hall"))
    await world.crash()
    assert world.received == ["notify.phone", "turn_on light.hall"]
    assert await world.steps() == [
        ("notify.phone", "uncertain"),
        ("light.turn_on", "done"),
    ]


async def test_a_read_is_called_again(world):
    async def forecast(call):
        await world.crossing("forecast", "after")
        return {"rain": 3}

    world.hass.services.async_register(
        "weather", "get_forecasts", forecast, None, SupportsResponse.ONLY
    )
    world.kill_at("forecast")
    read = act("weather.get_forecasts", "weather.home") | {"response_variable": "r"}
    await world.report("weather.home", "rainy")
    await world.run(read, note("{{ r.rain }}"))
    await world.crash()
    assert world.notes == [3]


async def test_a_relay_that_fell_back_is_not_pulsed_again(world):
    world.kill_at("turn_on switch.relay")
    await world.run(on("switch.relay"))
    await world.crash(switch_relay="off")
    assert world.received == ["turn_on switch.relay"]
    assert (await world.get())["reason_code"] == "pulse"
    # Somebody else's pulse is no evidence of this one.
    await world.report("switch.relay", "on")
    assert await world.status() == "needs_review"


async def test_an_assumed_state_is_no_proof(world):
    await world.report("light.hall", "off", assumed_state=True)
    world.kill_at("turn_on light.hall")
    await world.run(on("light.hall"))
    await world.crash()
    assert (await world.get())["reason_code"] == "no_evidence"


@pytest.mark.parametrize(("shown", "sends"), [("on", 1), ("off", 2)])
@pytest.mark.parametrize(("after", "status"), [(1, "running"), (3, "needs_review")])
async def test_a_step_is_judged_when_its_entity_reports(
    clocked, shown, sends, after, status
):
    clocked.kill_at("turn_on light.hall")
    await clocked.run(on("light.hall"), note(1))
    await clocked.crash(light_hall="unavailable")
    await clocked.advance(after)
    assert await clocked.status() == status
    await clocked.report("light.hall", shown)
    assert clocked.received == ["turn_on light.hall"] * sends + ["test.note"]
    assert await clocked.status() == "completed"


async def test_a_condition_waits_for_what_it_reads(clocked):
    await clocked.report("sensor.rain", "5")
    dry = {"if": "{{ states('sensor.rain') | float(0) < 1 }}", "then": on("valve.lawn")}
    await clocked.run(delay(1), dry)
    await clocked.crash(minutes=2, sensor_rain="unavailable")
    await clocked.advance(1)
    await clocked.report("sensor.rain", "5")
    assert (await clocked.status(), clocked.received) == ("completed", [])


async def test_a_cleanup_does_not_wait_behind_another_entity(clocked):
    await clocked.run(on("valve.lawn"), delay(1), on("light.hall"), off("valve.lawn"))
    await clocked.crash(minutes=2, light_hall="unavailable")
    assert clocked.received == [OPEN, CLOSE]
    await clocked.report("light.hall", "off")
    assert clocked.received == [OPEN, CLOSE, "turn_on light.hall"]
    assert await clocked.status() == "completed"


async def test_a_finished_step_is_not_rendered_again(clocked):
    await clocked.run(
        {"variables": {"pick": "{{ range(10**5) | random }}"}},
        act("test.echo", value="{{ pick }}") | {"response_variable": "first"},
        delay(1),
        note("{{ [pick, first.value] }}"),
    )
    await clocked.crash(minutes=2)
    assert clocked.notes[1] == [clocked.notes[0]] * 2


async def test_a_retry_carries_the_same_operation_id(world):
    world.kill_at("test.note")
    await world.run({"repeat": {"count": 2, "sequence": note("{{ operation_id }}")}})
    await world.crash()
    await world.resolve("retry")
    first, again, second = world.notes
    assert first == again != second


async def test_parked_branches_are_resolved_one_by_one(world):
    world.gates["test.note"] = asyncio.Event()
    world.kill_at("press button.feeder")
    await world.run({"parallel": [note(1), FEED]}, on("light.hall"))
    world.gates.clear()
    await world.crash()
    with pytest.raises(Exception, match=r"0\.branch0\.0, 0\.branch1\.0"):
        await world.resolve("done")
    await world.resolve("retry", step_id="0.branch0.0")
    assert await world.status() == "needs_review"
    await world.resolve("done")
    assert world.received == ["press button.feeder", "test.note", "turn_on light.hall"]


async def test_a_clean_stop_lets_a_call_land(world):
    gate = world.gates["press button.feeder"] = asyncio.Event()
    await world.run(FEED, note(1))
    stopping = asyncio.create_task(world.stop())
    await asyncio.sleep(0.01)
    gate.set()
    await stopping
    assert world.received == ["press button.feeder"]
    await world.boot()
    assert world.received == ["press button.feeder", "test.note"]
    report = world.hass.states.get("sensor.agent_ledger_last_recovery").attributes
    assert (report["shutdown"], report["resumed"], report["parked"]) == ("clean", 1, 0)


async def test_the_sensor_sums_up_a_recovery(world):
    assert world.state("sensor.agent_ledger_last_recovery") == "unknown"
    world.gates["test.note"] = asyncio.Event()
    await world.run(note(1))
    await world.run(delay(5))
    world.kill_at(OPEN)
    await world.run(on("valve.lawn"))
    await world.crash()
    report = world.hass.states.get("sensor.agent_ledger_last_recovery").attributes
    counts = [report[name] for name in ("resumed", "reconciled", "parked", "missed")]
    assert (report["shutdown"], counts) == ("crash", [3, 1, 1, 0])
    assert world.state("sensor.agent_ledger_active_runs") == "2"


async def test_a_plan_that_restarts_the_hub_goes_on_once(world):
    async def restart(call):
        world.received.append("restart")
        await world.crossing("restart", "after")

    world.hass.services.async_register("homeassistant", "restart", restart)
    world.kill_at("restart")
    await world.run(act("homeassistant.restart"), note(1))
    await world.crash()
    assert world.received == ["restart", "test.note"]


async def test_one_increment_is_no_evidence_of_another(clocked):
    hass = clocked.hass
    hass.states.async_set("counter.c", "0", {"step": 1})

    async def increment(call):
        await clocked.crossing("increment", "before")
        value = int(clocked.state("counter.c")) + 1
        hass.states.async_set("counter.c", str(value), {"step": 1})
        if value == 1:
            clocked.kill()

    hass.services.async_register("counter", "increment", increment)
    step = act("counter.increment", "counter.c")
    with suppress(Exception):
        await clocked.run({"parallel": [step, step]}, run_id="x")
    await clocked.crash()
    assert (clocked.state("counter.c"), await clocked.status("x")) == ("2", "completed")


async def test_a_command_known_not_to_have_arrived_is_not_uncertain(clocked):
    clocked.kill_at("turn_on light.hall", "before")
    await clocked.run(on("light.hall"))
    await clocked.crash(minutes=60)
    assert await clocked.steps() == [("light.turn_on", "skipped")]


async def test_another_runs_off_does_not_make_an_on_look_unsent(world):
    async def open_slowly(call):
        await world._command(call)
        await asyncio.Future()

    world.hass.services.async_register("valve", "open_valve", open_slowly)
    opening = await world.run(on("valve.lawn"))
    await world.run(off("valve.lawn"))
    await world.crash()
    assert (world.received, await world.status(opening)) == (
        [OPEN, CLOSE],
        "needs_review",
    )


async def test_a_step_that_was_begun_but_not_sent_waits_for_the_start(clocked):
    await clocked.run(delay(1), on("light.hall"))
    await clocked.crash(minutes=2, light_hall="unavailable")
    clocked.hass.set_state(CoreState.not_running)
    await clocked.crash(light_hall="off")
    await clocked.run(FEED)
    assert clocked.received == []
    await clocked.hass.async_start()
    await clocked.settle()
    assert sorted(clocked.received) == ["press button.feeder", "turn_on light.hall"]


async def test_a_power_cycle_is_not_sent_ahead_of_a_step_that_waits(clocked):
    cycle = [off("switch.router"), note("off"), on("switch.router")]
    await clocked.run(*cycle, delay(1), on("light.hall"), *cycle)
    await clocked.crash(minutes=2, light_hall="unavailable")
    await clocked.report("light.hall", "off")
    once = ["turn_off switch.router", "test.note", "turn_on switch.router"]
    assert clocked.received == [*once, "turn_on light.hall", *once]


@pytest.mark.parametrize("found", ["on", "off"])
async def test_an_entity_that_was_away_is_found_as_it_comes_back(clocked, found):
    clocked.hass.states.async_set("switch.new", "unavailable")
    cycle = [off("switch.new"), delay(1), on("switch.new")]
    await clocked.run(*cycle, delay(1), *cycle)
    await clocked.report("switch.new", found)
    await clocked.advance(1.5)
    await clocked.call("cancel", run_id=clocked.last)
    assert clocked.state("switch.new") == found
