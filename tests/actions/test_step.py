"""`agent_ledger.step`: one call with its own rules."""

import asyncio

import pytest

from tests.world import FAIL, FEED, act, delay, note, on

FLOWING = "{{ states('sensor.flow') | float(0) > 1 }}"
PRESS = "press button.feeder"


def step(call, **rules):
    return {"action": "agent_ledger.step", "data": call | rules}


@pytest.fixture
async def dry(clocked):
    await clocked.report("sensor.flow", "0")
    return clocked


@pytest.mark.parametrize(
    "expect",
    [FLOWING, [{"condition": "numeric_state", "entity_id": "sensor.flow", "above": 1}]],
)
async def test_the_run_goes_on_only_once_the_effect_shows(dry, expect):
    await dry.run(step(on("valve.lawn"), expect=expect), note(1))
    await dry.crash(minutes=0.5)
    assert dry.received == ["open_valve valve.lawn"]
    await dry.report("sensor.flow", "5")
    assert (dry.notes, await dry.status()) == ([1], "completed")


async def test_a_script_with_no_rule_but_expect_is_held_to_it(dry):
    await dry.scripts(water={"sequence": [on("valve.lawn")]})
    await dry.run(step({"action": "script.water"}, expect=FLOWING), note(1))
    assert (dry.received, dry.notes) == (["open_valve valve.lawn"], [])
    await dry.report("sensor.flow", "5")
    assert (dry.notes, await dry.status()) == ([1], "completed")


async def test_a_time_out_is_uncertain_and_late_proof_settles_it(dry):
    await dry.run(step(on("valve.lawn"), expect=FLOWING, timeout=30), note(1))
    await dry.advance(seconds=31)
    assert await dry.steps() == [("valve.open_valve", "uncertain")]
    assert (await dry.get())["reason_code"] == "timeout"
    await dry.report("sensor.flow", "5")
    assert dry.notes == [1]


async def test_a_call_that_hangs_is_uncertain(clocked):
    clocked.gates[PRESS] = asyncio.Event()
    await clocked.run(step(FEED, timeout=5))
    await clocked.advance(seconds=6)
    assert await clocked.status() == "needs_review"


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [("0", "5", "completed"), ("0", "0", "needs_review"), ("5", "5", "needs_review")],
)
async def test_expect_is_evidence_after_a_crash(dry, before, after, status):
    await dry.report("sensor.flow", before)
    dry.kill_at(PRESS)
    await dry.run(step(FEED, expect=FLOWING))
    await dry.crash(sensor_flow=after)
    assert (dry.received, await dry.status()) == ([PRESS], status)


@pytest.mark.parametrize(
    ("rule", "presses", "status"),
    [("retry", 2, "completed"), ("skip", 1, "completed"), ("ask", 1, "needs_review")],
)
async def test_if_uncertain(world, rule, presses, status):
    world.kill_at(PRESS)
    await world.run(step(FEED, if_uncertain=rule))
    await world.crash()
    assert (world.received, await world.status()) == ([PRESS] * presses, status)


async def test_retries_are_counted(dry):
    await dry.run(
        step(FEED, expect=FLOWING, timeout=5, if_uncertain="retry", retries=2)
    )
    await dry.advance(5)
    assert (dry.received, await dry.status()) == ([PRESS] * 3, "needs_review")


async def test_an_error_is_retried(clocked):
    await clocked.run(step(FAIL, retries=2))
    await clocked.advance(seconds=4)
    run = await clocked.get()
    assert (run["status"], run["steps"][0]["attempts"]) == ("failed", 3)


@pytest.mark.parametrize(
    ("rule", "presses", "status"),
    [("run", 1, "completed"), ("skip", 0, "completed"), ("ask", 0, "needs_review")],
)
async def test_if_late(clocked, rule, presses, status):
    await clocked.run(delay(1), step(FEED, if_late=rule))
    await clocked.crash(minutes=360)
    assert (clocked.received, await clocked.status()) == ([PRESS] * presses, status)


async def test_no_rule_overrides_guarded(clocked):
    await clocked.run(delay(1), step(on("cover.garage"), if_late="run"))
    clocked.kill_at("unlock lock.door", "before")
    await clocked.run(step(act("lock.unlock", "lock.door"), if_uncertain="retry"))
    await clocked.crash(minutes=5)
    assert clocked.received == []
    assert len(await clocked.runs(status="needs_review")) == 2


async def test_a_step_has_templates_and_a_response(world):
    echo = step(act("test.echo", n="{{ 1 + 1 }}"), retries=1) | {
        "response_variable": "r"
    }
    await world.run(echo, note("{{ r.n }}"))
    assert world.notes[1] == 2
