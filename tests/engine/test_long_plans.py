"""A plan too long to be read in one turn is wound down as a short one is."""

import asyncio

import pytest

from custom_components.agent_ledger.engine import lookahead, turnstile
from tests.world import FAIL, FEED, NOTIFY, act, delay, for_a_while, note, off, on

MUCH = [NOTIFY] * (lookahead._AT_ONCE + 1)
OPEN, CLOSE = "open_valve valve.lawn", "close_valve valve.lawn"


@pytest.fixture(autouse=True)
def busy_hub(monkeypatch):
    """Give each turn of the event loop no time at all, even under a frozen clock."""
    monkeypatch.setattr(turnstile, "SLICE_SECONDS", -1)


def watering(*middle):
    return [on("valve.lawn"), *middle, delay(20), *MUCH, off("valve.lawn"), FEED]


async def test_cancel_closes_the_valve_before_it_answers_and_before_finally(clocked):
    await clocked.run(*watering(), finally_=[note("last")])
    await clocked.call("cancel", run_id=clocked.last)
    assert clocked.received == [OPEN, CLOSE, "test.note"]


async def test_a_call_that_hangs_does_not_keep_the_valve_open(clocked):
    clocked.gates["test.note"] = asyncio.Event()
    await clocked.run(*watering(note("slow")), key="k")
    clocked.hass.async_create_background_task(clocked.call("cancel", key="k"), "cancel")
    await clocked.settle()
    assert clocked.received == [OPEN, CLOSE]


async def test_a_failure_keeps_the_delay(clocked):
    await clocked.run(*watering(FAIL))
    await clocked.advance(19.9)
    assert clocked.received == [OPEN]
    await clocked.advance(0.2)
    assert clocked.received == [OPEN, CLOSE]


@pytest.mark.parametrize("where", ["steps", "finally"])
async def test_a_parked_run_closes_its_valve_on_time(clocked, where):
    plan = watering(note("in flight"))
    clocked.kill_at("test.note")
    if where == "steps":
        await clocked.run(*plan)
    else:
        await clocked.run(plan[0], finally_=plan[1:])
    await clocked.crash(minutes=5)
    await clocked.advance(14.9)
    assert clocked.state("valve.lawn") == "open"
    await clocked.advance(0.2)
    assert clocked.received == [OPEN, "test.note", CLOSE]
    assert await clocked.status() == "needs_review"


async def test_a_successor_takes_the_clean_up_over(clocked):
    for _ in range(2):
        await clocked.run(*watering(), key="k", mode="restart")
        await clocked.advance(15)
    assert clocked.received == [OPEN, OPEN]
    await clocked.advance(6)
    assert clocked.received.count(CLOSE) == 1


async def test_a_kill_during_the_reading_leaves_nothing_on(clocked, monkeypatch):
    """Nor does it start the delay again."""

    async def killed(run, **_):
        await run.engine.journal.commit()
        clocked.kill()
        await run.engine.hass.loop.create_future()

    with monkeypatch.context() as patch:
        patch.setattr(lookahead, "in_turns", killed)
        await clocked.run(on("light.hall"), FAIL, delay(20), *MUCH, off("light.hall"))
    assert clocked.dead
    assert clocked.state("light.hall") == "on"
    await clocked.crash(minutes=21)
    assert (await clocked.status(), clocked.state("light.hall")) == ("failed", "off")


@pytest.mark.parametrize("rest", [[], MUCH], ids=["short", "long"])
@pytest.mark.parametrize("end", ["cancel", "failure"])
async def test_the_next_in_a_queue_begins_after_the_clean_up(clocked, rest, end):
    fails = {"if": "{{ fails }}", "then": [FAIL]}
    steps = [on("valve.lawn"), delay(5), fails, off("valve.lawn")]
    await clocked.scripts(water={"sequence": steps, "mode": "queued"})
    first = await clocked.run(act("script.water", fails=True), *rest)
    await clocked.run(act("script.water", fails=False))
    if end == "cancel":
        await clocked.call("cancel", run_id=first)
    await clocked.advance(1 if end == "cancel" else 6)
    assert clocked.received == [OPEN, CLOSE, OPEN]


async def test_a_door_that_was_put_to_a_person_is_no_clean_up(clocked):
    clocked.kill_at("close_cover cover.garage", "before")
    await clocked.run(on("cover.garage"), off("cover.garage"), *MUCH)
    await clocked.crash()
    await clocked.call("cancel", run_id=clocked.last)
    assert [action for action, _ in await clocked.steps()] == [
        "cover.open_cover",
        "cover.close_cover",
    ]


async def test_a_successor_from_a_shutdown_automation_keeps_its_time(clocked):
    await clocked.run(*for_a_while("switch.heater", 5), *MUCH, key="k", mode="restart")
    await clocked.engine.shut_down()
    await clocked.run(*for_a_while("switch.heater", 60), key="k", mode="restart")
    await clocked.stop()
    await clocked.boot()
    await clocked.advance(59)
    assert clocked.state("switch.heater") == "on"
    await clocked.advance(2)
    assert clocked.state("switch.heater") == "off"
