"""What a run switched on, its plan's own "off" still switches off."""

import asyncio
from contextlib import suppress

import pytest

from tests.world import FAIL, FEED, NOTIFY, act, delay, for_a_while, note, off, on

OPEN, CLOSE = "open_valve valve.lawn", "close_valve valve.lawn"
WATER = [on("valve.lawn"), note("rest"), delay(20), off("valve.lawn"), FEED]


async def park(world, *steps, minutes=5, **fields):
    world.kill_at("test.note")
    await world.run(*steps, **fields)
    await world.crash(minutes=minutes)
    assert await world.status() == "needs_review"


async def cancel(world, **fields):
    return await world.call("cancel", run_id=world.last, **fields)


async def test_a_parked_run_closes_its_valve_on_time(clocked):
    await park(clocked, *WATER)
    await clocked.crash(minutes=5)
    await clocked.advance(9.9)
    assert clocked.state("valve.lawn") == "open"
    await clocked.advance(0.2)
    assert clocked.received == [OPEN, "test.note", CLOSE]
    assert await clocked.status() == "needs_review"

    answer = await clocked.resolve("done")
    assert (answer["status"], answer["reason_code"]) == ("cancelled", "wound_down")
    assert clocked.received == [OPEN, "test.note", CLOSE]


async def test_a_run_that_is_resolved_goes_on_with_the_same_deadline(clocked):
    await park(clocked, *WATER)
    await clocked.advance(10)
    await clocked.resolve("done")
    await clocked.advance(5.1)
    assert clocked.received == [OPEN, "test.note", CLOSE, "press button.feeder"]
    assert await clocked.status() == "completed"


async def test_a_parked_run_can_be_extended_or_cancelled(clocked):
    await park(clocked, *WATER)
    await clocked.call("reschedule", run_id=clocked.last, by={"minutes": 10})
    await clocked.advance(24)
    assert clocked.state("valve.lawn") == "open"
    assert (await cancel(clocked))["status"] == "cancelled"
    assert clocked.received.count(CLOSE) == 1


async def test_a_failed_run_keeps_its_delays_across_a_crash(clocked):
    await clocked.run(on("valve.lawn"), FAIL, delay(20), off("valve.lawn"))
    run = await clocked.get()
    assert (run["status"], run["reason"]) == ("failed", "It broke")
    await clocked.crash(minutes=19)
    assert clocked.received == [OPEN]
    await clocked.advance(1.1)
    assert clocked.received == [OPEN, CLOSE]
    assert not clocked.engine.runs


async def test_cancel_skips_delays_except_between_cleanups(clocked):
    await clocked.run(
        on("switch.fan"),
        *for_a_while("switch.heater", 60),
        NOTIFY,
        delay(5),
        off("switch.fan"),
    )
    await cancel(clocked)
    assert clocked.state("switch.heater") == "off"
    await clocked.crash(minutes=4.9)
    assert clocked.state("switch.fan") == "on"
    await clocked.advance(0.2)
    assert clocked.state("switch.fan") == "off"
    assert "notify.phone" not in clocked.received


async def test_cancel_during_a_cool_down_lets_it_finish(clocked):
    await clocked.run(
        on("switch.fan"), *for_a_while("switch.heater", 1), delay(5), off("switch.fan")
    )
    await clocked.advance(2)
    await cancel(clocked)
    await clocked.advance(3.9)
    assert clocked.state("switch.fan") == "on"
    await clocked.advance(0.2)
    assert clocked.state("switch.fan") == "off"


async def test_a_pump_does_not_run_on_through_zones_that_stay_shut(world):
    zones = {
        "repeat": {
            "for_each": ["valve.lawn", "valve.beds"],
            "sequence": [
                act("valve.open_valve", "{{ repeat.item }}"),
                delay(20),
                act("valve.close_valve", "{{ repeat.item }}"),
            ],
        }
    }
    await world.run(on("switch.pump"), zones, off("switch.pump"))
    await cancel(world)
    assert world.received[1:] == [OPEN, CLOSE, "turn_off switch.pump"]


async def test_one_branch_at_rest_does_not_hold_up_another(world):
    await world.run({"parallel": [for_a_while("valve.lawn"), [off("switch.router")]]})
    await cancel(world)
    assert world.state("valve.lawn") == "closed"


@pytest.mark.parametrize(
    "ahead",
    [
        {"if": "{{ 1 > 2 }}", "then": off("valve.lawn")},
        {"choose": [], "default": {"parallel": [off("valve.lawn")]}},
        {"repeat": {"while": "{{ 1 > 2 }}", "sequence": off("valve.lawn")}},
        act("script.shut", zone="lawn"),
        act("script.turn_on", "script.shut", variables={"zone": "lawn"}),
        act("valve.close_valve", "{{ later.zone }}"),
        act("valve.close_valve", "valve.{{ later }}"),
        {
            "sequence": [
                {"variables": {"v": "valve.lawn"}},
                act("valve.close_valve", "{{ v }}"),
            ]
        },
        act("valve.close_valve", ["valve.lawn", "valve.beds"]),
        act(
            "agent_ledger.step",
            None,
        )
        | {"data": off("valve.lawn")},
    ],
)
async def test_a_cleanup_is_found_wherever_it_lies(world, ahead):
    await world.scripts(shut={"sequence": act("valve.close_valve", "valve.{{ zone }}")})
    await world.run(on("valve.lawn"), delay(20), ahead, off("switch.router"))
    await cancel(world)
    assert world.received == [OPEN, CLOSE]


async def test_nothing_is_cleaned_up_twice_or_without_an_off(world):
    await world.run(
        on("light.hall"), *for_a_while("valve.lawn", 0), delay(5), off("valve.lawn")
    )
    await cancel(world)
    assert world.received == ["turn_on light.hall", OPEN, CLOSE]


async def test_cancel_may_leave_things_as_they_are(world):
    await world.run(*for_a_while("valve.lawn"))
    await cancel(world, clean_up=False)
    assert (world.received, world.engine.runs) == ([OPEN], {})


async def test_cancel_closes_a_valve_only_after_its_opening_has_landed(world):
    gate = world.gates[OPEN] = asyncio.Event()
    await world.run(*for_a_while("valve.lawn"))
    cancelling = asyncio.create_task(cancel(world))
    await asyncio.sleep(0.02)
    gate.set()
    await cancelling
    assert world.received == [OPEN, CLOSE]


async def test_cancel_does_not_wait_for_a_call_that_hangs(clocked):
    clocked.gates["test.note"] = asyncio.Event()
    await clocked.run(*WATER)
    cancelling = asyncio.create_task(cancel(clocked))
    await clocked.settle()
    assert clocked.state("valve.lawn") == "closed"
    await clocked.advance(seconds=11)
    await cancelling
    assert ("test.note", "uncertain") in await clocked.steps()


async def test_cancelling_does_not_close_a_gate(world):
    car = {"wait_for_trigger": {"trigger": "event", "event_type": "car"}}
    await world.run(on("cover.garage"), car, off("cover.garage"))
    run = await cancel(world)
    assert world.received == ["open_cover cover.garage"]
    assert [s["reason_code"] for s in run["steps"] if "close" in s["action"]] == [
        "guarded"
    ]


async def test_cancelling_locks_a_door_that_the_run_unlocked(world):
    await world.run(
        act("lock.unlock", "lock.door"), delay(5), act("lock.lock", "lock.door")
    )
    await cancel(world)
    assert world.state("lock.door") == "locked"


@pytest.mark.parametrize("trouble", [FAIL, {"stop": "no", "error": True}])
async def test_a_part_that_fails_is_wound_down_while_the_rest_goes_on(world, trouble):
    await world.scripts(
        water={"sequence": [on("valve.lawn"), trouble, off("valve.lawn")]}
    )
    await world.run(act("script.water") | {"continue_on_error": True}, delay(60))
    assert (world.received, await world.status()) == ([OPEN, CLOSE], "waiting")


async def test_a_failed_branch_does_not_wait_for_the_others(world):
    await world.run(
        {"parallel": [[on("valve.lawn"), FAIL, off("valve.lawn")], delay(60)]}
    )
    assert world.received == [OPEN, CLOSE]


FINALLY = [note("{{ outcome }} {{ steps | map(attribute='status') | join(',') }}")]


@pytest.mark.parametrize(
    ("steps", "seen"),
    [
        ([FEED], "completed done"),
        ([FEED, FAIL], "failed done,failed"),
        ([delay(1), FEED], "missed done,skipped"),
        ([delay(600)], "cancelled skipped"),
    ],
)
async def test_finally_runs_however_and_however_late(clocked, steps, seen):
    await clocked.run(*steps, finally_=FINALLY)
    await clocked.crash(minutes=360)
    await cancel(clocked)
    assert clocked.notes == [seen]
    assert await clocked.status() == seen.split()[0]


async def test_finally_resumes_too(clocked):
    await clocked.run(FEED, finally_=[note(1), delay(5), note(2)])
    await cancel(clocked)
    await clocked.crash(minutes=360)
    assert (clocked.notes, await clocked.status()) == ([1, 2], "completed")


async def test_a_parked_run_sends_the_cleanups_in_its_finally(clocked):
    await park(clocked, on("valve.lawn"), note(1), finally_=[off("valve.lawn"), FEED])
    assert clocked.received == [OPEN, "test.note", CLOSE]


async def test_a_finally_that_fails_fails_the_run_and_still_cleans_up(world):
    await world.run(on("valve.lawn"), finally_=[FAIL, off("valve.lawn")])
    assert (world.received, await world.status()) == ([OPEN, CLOSE], "failed")


async def test_a_parked_finally_can_be_cancelled(clocked):
    await park(clocked, FAIL, finally_=[note(1), FEED])
    assert (await cancel(clocked))["status"] == "failed"
    assert (clocked.received, clocked.engine.runs) == (["test.note"], {})


async def test_wound_down_clean_up_in_finally_is_not_sent_again(clocked):
    clocked.kill_at("press button.feeder")
    await clocked.run(on("switch.heater"), FEED, finally_=[off("switch.heater")])
    await clocked.crash(minutes=1)
    assert clocked.state("switch.heater") == "off"
    await clocked.advance(600)
    await clocked.report("switch.heater", "on")
    await clocked.resolve("done")
    assert clocked.received.count("turn_off switch.heater") == 1


async def test_clean_ups_in_scripts_after_a_long_loop_are_all_found(clocked):
    await clocked.scripts(shut={"sequence": [act("valve.close_valve", "{{ zone }}")]})
    await clocked.run(
        on("valve.lawn"),
        on("valve.beds"),
        {"repeat": {"count": 600, "sequence": [note(1), {"delay": 1}]}},
        act("script.shut", zone="valve.lawn"),
        act("script.shut", zone="valve.beds"),
    )
    await clocked.call("cancel", run_id=clocked.last)
    await clocked.settle()
    assert [clocked.state("valve.lawn"), clocked.state("valve.beds")] == ["closed"] * 2


async def test_cancel_ends_a_finally_that_waits_for_ever(clocked):
    never = {"wait_template": "{{ is_state('sensor.x', 'y') }}"}
    await clocked.run(on("switch.pump"), finally_=[never, off("switch.pump")])
    await clocked.call("cancel", run_id=clocked.last)
    await clocked.advance(5)
    assert clocked.state("switch.pump") == "off"


async def test_valve_closes_when_the_run_that_was_to_close_it_is_missed(clocked):
    await clocked.scripts(later={"sequence": [delay(20), NOTIFY, off("valve.lawn")]})
    await clocked.run(on("valve.lawn"), act("script.turn_on", "script.later"))
    await clocked.crash(minutes=120)
    assert clocked.state("valve.lawn") == "closed"


async def test_off_timer_with_a_message_first_still_switches_off(clocked):
    await clocked.report("switch.heater", "on")
    await clocked.run(delay(20), NOTIFY, off("switch.heater"))
    await clocked.crash(minutes=120)
    assert clocked.state("switch.heater") == "off"


async def test_second_toggle_switches_off_though_the_device_is_back_late(clocked):
    toggle = act("switch.toggle", "switch.heater")
    await clocked.run(toggle, delay(5), toggle)
    await clocked.crash(minutes=6, switch_heater="unavailable")
    await clocked.advance(5)
    await clocked.report("switch.heater", "on")
    await clocked.advance(5)
    assert clocked.state("switch.heater") == "off"


async def test_off_behind_a_state_test_survives_a_device_that_is_back_late(clocked):
    is_on = {"condition": "state", "entity_id": "switch.heater", "state": "on"}
    await clocked.run(on("switch.heater"), delay(5), is_on, off("switch.heater"))
    await clocked.crash(minutes=6, switch_heater="unavailable")
    await clocked.advance(5)
    await clocked.report("switch.heater", "on")
    await clocked.advance(5)
    assert clocked.state("switch.heater") == "off"


async def test_a_step_resolved_during_a_clean_stop_is_not_sent_again(clocked):
    clocked.kill_at("press button.feeder", "before")
    await clocked.run(on("valve.lawn"), FEED, off("valve.lawn"))
    await clocked.crash()
    clocked.gates["press button.feeder"] = gate = asyncio.Event()
    resolving = asyncio.create_task(clocked.resolve("retry"))
    while not clocked.engine.in_flight:
        await asyncio.sleep(0)
    await clocked.engine.journal.flush()
    await clocked.settle()
    draining = asyncio.create_task(clocked.engine.drain())
    await asyncio.sleep(0)
    gate.set()
    await draining
    with suppress(Exception):
        await resolving
    await clocked.stop()
    await clocked.boot()
    assert clocked.received.count("press button.feeder") == 1


async def test_a_resolved_toggle_is_not_wound_down_as_if_it_lay_ahead(clocked):
    await clocked.report("light.hall", "off", assumed_state=True)
    clocked.kill_at("toggle light.hall", "before")
    await clocked.run(
        on("valve.lawn"), act("light.toggle", "light.hall"), off("valve.lawn")
    )
    await clocked.crash()
    await clocked.resolve("retry")
    assert clocked.state("light.hall") == "on"


async def test_what_was_switched_off_ahead_is_switched_on_again(clocked):
    router = "switch.router"
    await clocked.run(
        delay(1), on("light.hall"), off("valve.lawn"), off(router), delay(1), on(router)
    )
    clocked.gates["close_valve valve.lawn"] = slow = asyncio.Event()
    await clocked.crash(minutes=60, light_hall="unavailable")
    await clocked.report("light.hall", "off")
    slow.set()
    await clocked.advance(10)
    assert clocked.state(router) == "on"


async def test_a_router_that_was_away_at_first_is_still_switched_back_on(clocked):
    await clocked.report("switch.modem", "unavailable")
    await clocked.run(
        off("switch.modem"), delay(1), off("switch.modem"), delay(5), on("switch.modem")
    )
    await clocked.report("switch.modem", "on")
    await clocked.advance(2)
    await cancel(clocked)
    await clocked.advance(5)
    assert clocked.state("switch.modem") == "on"


async def test_a_retry_after_the_wind_down_is_wound_down_too(clocked):
    await clocked.report("light.hall", "off", assumed_state=True)
    clocked.gates["turn_on light.hall"] = gate = asyncio.Event()
    clocked.gates["press button.feeder"] = gate
    await clocked.run(
        {"parallel": [[on("light.hall"), delay(1), off("light.hall")], FEED]}
    )
    await clocked.crash()
    clocked.gates.clear()
    await clocked.advance(5)
    await clocked.resolve("retry", step_id="0.branch0.0")
    await clocked.advance(60)
    assert clocked.state("light.hall") == "off"


async def test_a_wind_down_does_not_cycle_what_it_has_put_back(clocked):
    router = "switch.router"
    clocked.kill_at("press button.feeder")
    await clocked.run(off(router), FEED, on(router), delay(1), off(router), on(router))
    await clocked.crash()
    await clocked.advance(5)
    await clocked.resolve("done")
    await clocked.advance(5)
    assert clocked.received.count("turn_off switch.router") == 1


@pytest.mark.parametrize("when", [None, "after"])
async def test_a_wind_down_never_switches_on_to_switch_off(clocked, when):
    await clocked.report("light.hall", "on", assumed_state=True)
    clocked.kill_at("turn_on light.hall", "before")
    await clocked.run(on("light.hall"), delay(1), off("light.hall"))
    await clocked.crash(minutes=5)
    await clocked.advance(1)
    if when:
        clocked.kill_at("turn_on light.hall", when)
    with suppress(Exception):
        await clocked.resolve("retry")
    await clocked.crash()
    await clocked.advance(5)
    assert clocked.received.count("turn_on light.hall") == 1


async def test_a_cleanup_far_down_a_long_list_is_found(world):
    valves = [f"valve.v{n}" for n in range(3000)] + ["valve.lawn"]
    close = act("valve.close_valve", "{{ repeat.item }}")
    loop = {"repeat": {"for_each": valves, "sequence": close}}
    await world.run(on("valve.lawn"), delay(5), loop)
    await cancel(world)
    assert world.received == [OPEN, CLOSE]


async def test_a_retry_that_meets_the_wind_down_is_cleaned_up_again(clocked):
    clocked.kill_at("unlock lock.door", "before")
    await clocked.run(act("lock.unlock", "lock.door"), act("lock.lock", "lock.door"))
    locking = clocked.gates["lock lock.door"] = asyncio.Event()
    await clocked.crash()
    retry = asyncio.create_task(clocked.resolve("retry"))
    await clocked.advance(seconds=2)
    locking.set()
    await clocked.advance(seconds=2)
    await retry
    assert clocked.received == ["lock lock.door", "unlock lock.door", "lock lock.door"]


async def test_an_off_that_a_branch_countered_is_not_the_last_word(clocked):
    slow = clocked.gates["turn_off light.hall"] = asyncio.Event()
    lit = {"sequence": for_a_while("light.hall")}
    await clocked.run({"parallel": [off("light.hall"), lit]})
    slow.set()
    await clocked.settle()
    # The device took the two in the order that they were sent.
    await clocked.report("light.hall", "on")
    await clocked.call("cancel", run_id=clocked.last)
    assert clocked.state("light.hall") == "off"


async def test_an_off_is_countered_only_for_the_entity_that_was_switched_on(clocked):
    slow = clocked.gates["turn_off switch.heater"] = asyncio.Event()
    both = act("switch.turn_off", ["switch.heater", "switch.fan"])
    race = {"parallel": [both, on("switch.fan")]}
    await clocked.run(on("switch.heater"), race, delay(60), off("switch.heater"))
    slow.set()
    await clocked.advance(1)
    await clocked.report("switch.heater", "on")
    await clocked.call("cancel", run_id=clocked.last)
    assert clocked.received.count("turn_off switch.heater") == 1
