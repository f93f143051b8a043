"""IDs, keys and modes hold across restarts."""

import asyncio
from datetime import timedelta
from unittest.mock import patch

from homeassistant.util import dt as dt_util
import pytest

from custom_components.agent_ledger.model.errors import Refused
from tests.world import FAIL, FEED, act, delay, for_a_while, note, off, on

ON, OFF = "turn_on light.hall", "turn_off light.hall"
MARKED = [note("{{ n }} in"), delay(10), note("{{ n }} out")]


async def test_the_same_id_and_plan_sends_nothing(world):
    plan = {"run_id": "breakfast", "steps": [FEED]}
    answers = await asyncio.gather(*(world.call("run", **plan) for _ in range(3)))
    assert sorted(answer["started"] for answer in answers) == [False, False, True]
    await world.crash()
    reordered = [dict(reversed(FEED.items()))]
    again = await world.call("run", run_id="breakfast", steps=reordered, wait=True)
    assert (again["status"], world.received) == ("completed", ["press button.feeder"])


async def test_an_id_is_not_shared_between_plans_or_users(world):
    await world.run(FEED, run_id="x")
    with pytest.raises(Refused, match="different plan"):
        await world.run(note(1), run_id="x")
    with pytest.raises(Refused, match="another user"):
        await world.run(FEED, run_id="x", user=world.admin)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("single", ["1 in", "1 out"]),
        ("restart", ["1 in", "2 in", "3 in", "3 out"]),
        ("queued", ["1 in", "1 out", "2 in", "2 out", "3 in", "3 out"]),
        ("parallel", ["1 in", "2 in", "3 in", "1 out", "2 out", "3 out"]),
    ],
)
async def test_a_mode_holds_across_restarts(clocked, mode, expected):
    for n in (1, 2, 3):
        await clocked.run(*MARKED, key="k", mode=mode, variables={"n": n})
        await clocked.crash(minutes=1)
    await clocked.advance(40)
    assert clocked.notes == expected
    assert not clocked.engine.runs


async def test_a_queue_does_not_burst_after_a_long_outage(clocked):
    for zone in ("valve.lawn", "valve.beds"):
        await clocked.run(*for_a_while(zone), key="k", mode="queued")
    await clocked.crash(minutes=360)
    assert clocked.received == ["open_valve valve.lawn", "close_valve valve.lawn"]
    assert await clocked.status() == "missed"


async def test_cancel_by_key_starts_nothing_from_the_queue(world):
    for n in (1, 2, 3):
        await world.run(*MARKED, key="k", mode="queued", variables={"n": n})
    answer = await world.call("cancel", key="k")
    assert [run["status"] for run in answer["runs"]] == ["cancelled"] * 3
    assert world.notes == ["1 in"]


@pytest.mark.parametrize("in_finally", [False, True])
async def test_a_motion_light_never_blinks(clocked, in_finally):
    steps = for_a_while("light.hall", 5)
    ending = {"finally_": [steps.pop()]} if in_finally else {}
    await clocked.automation(clocked.block(*steps, **ending), mode="restart")
    for _ in range(3):
        await clocked.fire()
        await clocked.advance(2)
        await clocked.crash(minutes=2)
    assert clocked.received == [ON] * 3
    await clocked.advance(2)
    assert clocked.received == [ON] * 3 + [OFF]


async def test_a_successor_sends_what_it_does_not_command_itself(clocked):
    for zone in ("valve.lawn", "valve.beds"):
        await clocked.run(*for_a_while(zone), key="k", mode="restart")
    await clocked.crash(minutes=21)
    assert (clocked.state("valve.lawn"), clocked.state("valve.beds")) == ("closed",) * 2


async def test_a_successor_restores_what_its_ancestor_found(clocked):
    for _ in range(2):
        steps = [off("switch.router"), delay(5), on("switch.router")]
        await clocked.run(*steps, key="k", mode="restart")
    await clocked.crash(minutes=360)
    assert clocked.received == ["turn_off switch.router"] * 2 + [
        "turn_on switch.router"
    ]


async def test_a_successor_that_begins_tomorrow_leaves_nothing_on(world):
    plan = {"key": "k", "mode": "restart"}
    await world.run(*for_a_while("light.hall"), **plan)
    await world.run(FEED, start_at=dt_util.now() + timedelta(days=1), **plan)
    assert world.received == [ON, OFF]


@pytest.mark.parametrize("mode", ["single", "queued", "restart"])
async def test_a_parked_run_does_not_block_tomorrows(clocked, mode):
    clocked.kill_at("press button.feeder")
    today = await clocked.run(FEED, key="k", mode=mode)
    await clocked.crash(minutes=24 * 60)
    await clocked.run(FEED, key="k", mode=mode)
    assert await clocked.status() == "completed"
    assert (await clocked.get(today))["reason_code"] == "superseded"


async def test_a_script_brings_its_mode_and_limit(world):
    await world.scripts(s={"sequence": delay(5), "mode": "parallel", "max": 2})
    answers = [await world.call("run", script="script.s") for _ in range(3)]
    assert [answer["started"] for answer in answers] == [True, True, False]
    assert answers[0]["key"] == "script.s"


async def test_a_called_script_keeps_its_queue_across_a_restart(clocked):
    await clocked.scripts(s={"sequence": MARKED, "mode": "queued"})
    await clocked.run(delay(1), act("script.s", n=3))
    await clocked.run(act("script.s", n=1))
    await clocked.run(script="script.s", variables={"n": 2})
    await clocked.advance(2)
    await clocked.crash(minutes=1)
    await clocked.advance(30)
    assert clocked.notes == ["1 in", "1 out", "2 in", "2 out", "3 in", "3 out"]


async def test_a_called_script_that_is_restarted_lets_its_caller_go_on(clocked):
    await clocked.scripts(s={"sequence": for_a_while("light.hall"), "mode": "restart"})
    await clocked.run(act("script.s"), note(1))
    await clocked.advance(5)
    await clocked.run(act("script.s"), note(2))
    await clocked.crash(minutes=19)
    assert sorted(clocked.received) == ["test.note", ON, ON]
    await clocked.advance(2)
    assert (clocked.notes, clocked.received.count(OFF)) == ([1, 2], 1)


async def test_turning_a_script_off_stops_it_wherever_it_runs(world):
    await world.scripts(
        s={
            "sequence": [
                on("{{ z }}") | {"action": "valve.open_valve"},
                delay(5),
                off("{{ z }}") | {"action": "valve.close_valve"},
            ],
            "mode": "parallel",
        }
    )
    caller = await world.run(act("script.s", z="valve.lawn"), FEED)
    own = await world.run(script="script.s", variables={"z": "valve.beds"})
    await world.run(act("script.toggle", "script.s"))
    assert (await world.status(caller), await world.status(own)) == (
        "completed",
        "cancelled",
    )
    assert (world.state("valve.lawn"), world.state("valve.beds")) == ("closed",) * 2


async def test_editing_a_script_never_changes_a_run_in_flight(clocked):
    await clocked.scripts(
        outer={
            "sequence": [
                delay(1),
                act("script.inner"),
                act("script.turn_on", "script.inner"),
            ]
        },
        inner={"sequence": note("old")},
    )
    await clocked.run(script="script.outer")
    edited = {"script": {"inner": {"sequence": note("new")}}}
    with patch("homeassistant.config.load_yaml_config_file", return_value=edited):
        await clocked.hass.services.async_call("script", "reload", blocking=True)
    await clocked.crash(minutes=2)
    assert clocked.notes == ["old", "old"]


async def test_a_plan_starts_another_run_once(world):
    world.kill_at("press button.feeder")
    await world.run(act("agent_ledger.run", steps=[FEED], wait=True), note(1))
    await world.crash()
    assert [run["status"] for run in await world.runs()] == [
        "needs_review",
        "completed",
    ]
    assert world.received == ["press button.feeder", "test.note"]


async def test_valve_closes_on_time_when_the_next_in_the_queue_waters_another(clocked):
    queued = {"key": "zones", "mode": "queued"}
    await clocked.run(on("valve.lawn"), FAIL, delay(5), off("valve.lawn"), **queued)
    await clocked.run(*for_a_while("valve.beds", 120), **queued)
    await clocked.advance(10)
    assert clocked.state("valve.lawn") == "closed"


async def test_parked_run_is_not_superseded_by_one_already_queued(clocked):
    queued = {"key": "zones", "mode": "queued"}
    first = await clocked.run(delay(1), FEED, **queued)
    await clocked.run(note("next"), **queued)
    clocked.kill_at("press button.feeder")
    await clocked.advance(2)
    await clocked.crash(minutes=1)
    assert await clocked.status(first) == "needs_review"


async def test_script_scheduled_for_tomorrow_can_be_called_today(clocked):
    await clocked.scripts(feed={"sequence": [FEED]})
    await clocked.run(script="script.feed", start_at=dt_util.now() + timedelta(days=1))
    await clocked.run(act("script.feed"))
    assert clocked.received == ["press button.feeder"]


async def test_script_that_throttles_itself_by_last_triggered_feeds_once(world):
    never = "{{ this.attributes.last_triggered is none }}"
    only_once = {"condition": "template", "value_template": never}
    await world.scripts(feed={"sequence": [only_once, FEED]})
    for _ in range(2):
        await world.run(script="script.feed")
    assert world.received == ["press button.feeder"]


async def test_replaced_called_script_closes_its_valve_when_its_successor_ends(clocked):
    await clocked.scripts(
        zone={
            "mode": "restart",
            "sequence": [
                act("valve.open_valve", "{{ v }}"),
                delay(5),
                act("valve.close_valve", "{{ v }}"),
            ],
        }
    )
    await clocked.run(act("script.zone", v="valve.lawn"))
    await clocked.run(act("script.zone", v="valve.beds"), delay(600))
    await clocked.advance(20)
    assert clocked.state("valve.lawn") == "closed"


async def test_a_queued_script_gets_the_turn_that_passed_while_its_run_was_parked(
    clocked,
):
    await clocked.scripts(slow={"sequence": [delay(5), note("end")], "mode": "queued"})
    await clocked.run(act("script.slow"))
    clocked.kill_at("press button.feeder")
    await clocked.run({"parallel": [act("script.slow"), FEED]})
    await clocked.crash()
    await clocked.advance(6)
    assert clocked.notes == ["end"]
    await clocked.resolve("done")
    await clocked.advance(6)
    assert (await clocked.status(), clocked.notes) == ("completed", ["end", "end"])


@pytest.mark.parametrize("then", ["a new call", "a restart"])
async def test_a_run_that_was_overtaken_while_parked_waits_its_turn(clocked, then):
    await clocked.scripts(slow={"sequence": MARKED, "mode": "queued"})
    await clocked.run(act("script.slow", n="a"))
    clocked.kill_at("press button.feeder")
    parked = await clocked.run({"parallel": [act("script.slow", n="p"), FEED]})
    await clocked.crash()
    await clocked.run(act("script.slow", n="b"))
    await clocked.advance(11)
    await clocked.resolve("done", run_id=parked)
    if then == "a new call":
        await clocked.run(act("script.slow", n="c"))
    else:
        await clocked.crash()
    await clocked.advance(25)
    assert clocked.notes[:6] == ["a in", "a out", "b in", "b out", "p in", "p out"]


@pytest.mark.parametrize("calls", ["sequence", "parallel"])
@pytest.mark.parametrize("end", [FAIL, {"stop": "No water", "error": True}])
async def test_a_runs_next_call_begins_after_the_clean_up(clocked, calls, end):
    fails = {"if": "{{ fails }}", "then": [end]}
    steps = [on("light.hall"), delay(5), fails, off("light.hall")]
    await clocked.scripts(lit={"sequence": steps, "mode": "queued"})
    first = act("script.lit", fails=True) | {"continue_on_error": True}
    await clocked.run({calls: [first, act("script.lit", fails=False)]})
    await clocked.advance(7)
    assert clocked.received == [ON, OFF, ON]


@pytest.mark.parametrize("wait", [{"wait_template": "{{ 1 > 2 }}"}, delay(60)])
async def test_a_finally_that_waited_does_not_make_the_next_run_late(clocked, wait):
    lane = {"key": "k", "mode": "queued"}
    first = await clocked.run(delay(5), finally_=[wait], **lane)
    await clocked.run(on("light.hall"), **lane)
    await clocked.crash()
    await clocked.advance(30)
    await clocked.call("cancel", run_id=first, clean_up="delay" not in wait)
    await clocked.settle()
    assert await clocked.status() == "completed"
