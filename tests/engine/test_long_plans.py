"""A plan too long to be read in one turn is wound down as a short one is."""

import asyncio
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from custom_components.agent_ledger.engine import ending, lookahead, turnstile
from custom_components.agent_ledger.model.status import RunStatus
from tests.world import FAIL, FEED, NOTIFY, act, delay, for_a_while, note, off, on

MUCH = [NOTIFY] * (lookahead._AT_ONCE + 1)
LONG = MUCH * 3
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


@contextmanager
def killed_in_the_reading(world):
    async def killed(*_):
        await world.engine.journal.commit()
        world.kill()
        await world.hass.loop.create_future()

    with patch.object(lookahead.Reading, "in_turns", killed):
        yield
    assert world.dead


@contextmanager
def read_in_turns(world):
    """Expect a long reading, and that no turn of the event loop holds much of it."""
    turns, node, counting = [], lookahead._Reader.node, []

    def counted(*args):
        if not counting:
            counting.append(True)
            turns.append(0)
            world.hass.loop.call_soon(counting.clear)
        turns[-1] += 1
        return node(*args)

    with patch.object(lookahead._Reader, "node", counted):
        yield
    assert sum(turns) > len(LONG)
    assert max(turns) < len(LONG)


async def failing(world, part):
    """Start a run with a part that opens the valve, and fails long before its close."""
    fail = [FAIL, {"stop": "No", "error": True}][part == "script"]
    steps = [on("valve.lawn"), note("once"), fail, delay(20), *LONG, off("valve.lawn")]
    await world.scripts(water={"sequence": steps})
    plan = {
        "run": steps,
        "branch": [{"parallel": [{"sequence": steps}, delay(60)]}],
        "block": [{"sequence": steps, "continue_on_error": True}, delay(60)],
        "script": [act("script.water"), delay(60)],
    }[part]
    await world.run(*plan)


PARTS = pytest.mark.parametrize("part", ["run", "branch", "block", "script"])


@PARTS
async def test_what_fails_is_read_in_turns_and_closes_its_valve(clocked, part):
    with read_in_turns(clocked):
        await failing(clocked, part)
    await clocked.advance(19.9)
    assert clocked.state("valve.lawn") == "open"
    await clocked.advance(0.2)
    assert clocked.received == [OPEN, "test.note", CLOSE]


@PARTS
async def test_a_kill_during_the_reading_leaves_nothing_on(clocked, part):
    """Nor does it repeat the step that failed, or start the delay again."""
    with killed_in_the_reading(clocked):
        await failing(clocked, part)
    await clocked.crash(minutes=5)
    await clocked.advance(14.9)
    assert clocked.state("valve.lawn") == "open"
    await clocked.advance(0.2)
    assert clocked.received == [OPEN, "test.note", CLOSE]
    failed = {"test.fail", "stop"}
    assert len([1 for action, _ in await clocked.steps() if action in failed]) == 1
    await clocked.advance(60)
    ignored = part in ("block", "script")
    assert await clocked.status() == ("completed" if ignored else "failed")


async def test_a_clean_up_that_fell_due_unread_is_sent_at_the_start(clocked):
    with killed_in_the_reading(clocked):
        await clocked.run(on("light.hall"), FAIL, delay(20), *MUCH, off("light.hall"))
    assert clocked.state("light.hall") == "on"
    await clocked.crash(minutes=21)
    assert (await clocked.status(), clocked.state("light.hall")) == ("failed", "off")


@pytest.mark.parametrize("part", ["branch", "block", "script"])
async def test_a_cancel_during_the_reading_closes_the_valve_once(clocked, part):
    in_turns = lookahead.Reading.in_turns

    async def cancelled(reading, strand=None):
        if strand:
            ending.end(strand.run, RunStatus.CANCELLED)
        return await in_turns(reading, strand)

    with patch.object(lookahead.Reading, "in_turns", cancelled):
        await failing(clocked, part)
    assert clocked.received == [OPEN, "test.note", CLOSE]
    assert not clocked.engine.runs


async def test_a_wait_for_an_entity_reads_in_turns_what_to_send_ahead(clocked):
    steps = [delay(1), on("light.hall"), *LONG, off("valve.lawn")]
    await clocked.run(on("valve.lawn"), *steps)
    with read_in_turns(clocked):
        await clocked.crash(minutes=2, light_hall="unavailable")
    assert clocked.received == [OPEN, CLOSE]


async def test_a_late_run_reads_in_turns_whether_to_switch_back_on(clocked):
    steps = [delay(1), on("switch.router"), delay(1), FEED, *LONG]
    await clocked.run(off("switch.router"), *steps)
    with read_in_turns(clocked):
        await clocked.crash(minutes=60)
    assert clocked.received == ["turn_off switch.router", "turn_on switch.router"]
    assert await clocked.status() == "missed"


async def test_a_test_of_an_entity_that_is_away_reads_in_turns(clocked):
    is_open = {"condition": "state", "entity_id": "valve.lawn", "state": "open"}
    await clocked.run(on("valve.lawn"), delay(1), is_open, *LONG, off("valve.lawn"))
    await clocked.crash(minutes=2, valve_lawn="unavailable")
    with read_in_turns(clocked):
        await clocked.advance(3)
    await clocked.report("valve.lawn", "open")
    assert clocked.state("valve.lawn") == "closed"


async def queued_water(world, rest=(), otherwise=()):
    """Add `script.water`, which on request fails with its valve open."""
    fails = {"if": "{{ fails }}", "then": [FAIL, *rest], "else": [*otherwise]}
    steps = [on("valve.lawn"), delay(5), fails, off("valve.lawn")]
    await world.scripts(water={"sequence": steps, "mode": "queued"})


@pytest.mark.parametrize("rest", [[], MUCH], ids=["short", "long"])
@pytest.mark.parametrize("end", ["cancel", "failure"])
async def test_the_next_in_a_queue_begins_after_the_clean_up(clocked, rest, end):
    await queued_water(clocked)
    first = await clocked.run(act("script.water", fails=True), *rest)
    await clocked.run(act("script.water", fails=False))
    if end == "cancel":
        await clocked.call("cancel", run_id=first)
    await clocked.advance(1 if end == "cancel" else 6)
    assert clocked.received == [OPEN, CLOSE, OPEN]


async def test_the_next_in_a_queue_waits_for_an_ignored_failure_to_be_read(clocked):
    await queued_water(clocked, LONG, otherwise=[delay(5)])
    await clocked.run(act("script.water", fails=True) | {"continue_on_error": True})
    await clocked.run(act("script.water", fails=False))
    await clocked.advance(6)
    assert clocked.received == [OPEN, CLOSE, OPEN]


async def just_failed(gate):
    """Let a held call fail, and return while what lies behind it is being read."""
    gate.set()
    for _ in range(10):
        await asyncio.sleep(0)


@pytest.mark.parametrize("in_a_branch", [False, True])
@pytest.mark.parametrize("end", ["cancel", "replace"])
async def test_a_finally_that_has_just_failed_heeds_an_end(clocked, end, in_a_branch):
    lane = {"key": "k", "mode": "restart"}
    gate = clocked.gates["test.fail"] = asyncio.Event()
    final = [FAIL, delay(20), *LONG, off("valve.lawn")]
    if in_a_branch:
        final = [{"parallel": [{"sequence": final}]}]
    await clocked.run(on("valve.lawn"), finally_=final, **lane)
    await just_failed(gate)
    if end == "cancel":
        await clocked.call("cancel", key="k")
        assert clocked.received == [OPEN, CLOSE]
    else:
        await clocked.run(*for_a_while("valve.lawn", 40), **lane)
        await clocked.advance(30)
        assert clocked.received == [OPEN, OPEN]


async def test_an_ignored_failure_does_not_end_a_run_that_parks_meanwhile(clocked):
    gate = clocked.gates["test.fail"] = asyncio.Event()
    clocked.gates["test.note"] = asyncio.Event()
    steps = [on("valve.lawn"), FAIL, off("valve.lawn"), *LONG]
    block = {"sequence": steps, "continue_on_error": True}
    await clocked.run({"parallel": [note(1), {"sequence": [block]}]}, FEED)
    await just_failed(gate)
    await clocked.engine.journal.commit()
    clocked.kill()
    await clocked.crash()
    await clocked.resolve("done")
    assert await clocked.status() == "completed"
    assert clocked.received == [OPEN, CLOSE, "press button.feeder"]


@pytest.mark.parametrize("rest", [[], LONG], ids=["short", "long"])
@pytest.mark.parametrize("order", [1, -1], ids=["newer follows", "older follows"])
async def test_the_next_in_a_queue_keeps_its_place_through_a_kill(clocked, rest, order):
    await queued_water(clocked, rest)
    first = [act("script.water", fails=True) | {"continue_on_error": True}]
    for plan in [first, [delay(1), act("script.water", fails=False)]][::order]:
        await clocked.run(*plan)
    clocked.kill_at(CLOSE, "before")
    await clocked.advance(5.1)
    assert clocked.dead
    await clocked.crash()
    await clocked.advance(1)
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
