"""No way round the rule that a guarded command is never sent late."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from homeassistant.exceptions import HomeAssistantError
from homeassistant.util import dt as dt_util
import pytest

from custom_components.agent_ledger.home import host
from tests.world import (
    FAIL,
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

GARAGE, UNLOCK = on("cover.garage"), act("lock.unlock", "lock.door")
ASK = act("agent_ledger.ask", message="Open?")


def kill_after_commit_of(world, monkeypatch, text):
    """Kill once a commit that holds `text` in a step is on disk."""
    journal = world.engine.journal
    written = journal._written

    def spy(batch, *rest):
        if text in repr(batch.steps):
            world.kill()
        written(batch, *rest)

    monkeypatch.setattr(journal, "_written", spy)


async def test_finally_moves_no_door_hours_late(clocked):
    await clocked.run(on("light.hall"), delay(5), finally_=[GARAGE])
    await clocked.crash(minutes=360)
    assert "open_cover cover.garage" not in clocked.received


async def test_queued_run_moves_no_door_hours_late(clocked):
    await clocked.run(note(1), delay(5), key="k", mode="queued")
    await clocked.run(UNLOCK, key="k", mode="queued")
    await clocked.crash(minutes=360)
    assert "unlock lock.door" not in clocked.received


async def test_script_started_by_finally_moves_no_door_hours_late(clocked):
    await clocked.scripts(garage={"sequence": [GARAGE]})
    start = act("script.turn_on", "script.garage")
    await clocked.run(*for_a_while("light.hall"), finally_=[start])
    await clocked.crash(minutes=360)
    assert "open_cover cover.garage" not in clocked.received


async def test_run_started_by_a_late_plan_is_as_late(clocked):
    await clocked.run(delay(1), act("agent_ledger.run", steps=[GARAGE]))
    await clocked.crash(minutes=12)
    assert "open_cover cover.garage" not in clocked.received


@pytest.mark.parametrize("outage", [360, -600], ids=["long", "of unknown length"])
async def test_approval_given_before_an_outage_opens_no_door(
    clocked, monkeypatch, outage
):
    await clocked.run(ASK, UNLOCK)
    approval_id = (await clocked.get())["approval_id"]
    kill_after_commit_of(clocked, monkeypatch, '"answer"')
    with suppress(HomeAssistantError):
        await clocked.call("approve", clocked.admin, approval_id=approval_id)
    assert clocked.dead
    assert clocked.received == []
    await clocked.crash(minutes=outage)
    assert clocked.received == []


async def test_retry_given_before_a_long_outage_opens_no_door(clocked, monkeypatch):
    await clocked.run(delay(1), UNLOCK)
    await clocked.crash(minutes=5)
    kill_after_commit_of(clocked, monkeypatch, '"answer"')
    with suppress(HomeAssistantError):
        await clocked.resolve("retry")
    assert clocked.dead
    assert clocked.received == []
    await clocked.crash(minutes=360)
    assert clocked.received == []


async def test_go_ahead_counts_for_every_branch(clocked):
    clocked.kill_at("press button.feeder")
    await clocked.run({"parallel": [FEED, {"sequence": [delay(2), note("b")]}]})
    await clocked.crash(minutes=1)
    await clocked.advance(30)
    await clocked.resolve("done")
    assert (await clocked.status(), clocked.notes) == ("completed", ["b"])


async def test_a_blind_start_is_remembered(clocked):
    await clocked.run(delay(5), UNLOCK)
    await clocked.crash(minutes=-10)
    await clocked.crash(minutes=12)
    await clocked.advance(10)
    assert clocked.received == []


@pytest.mark.parametrize(
    ("boots", "set_before", "set_after", "sent"),
    [
        (True, True, True, True),
        (True, True, False, False),
        (True, False, True, False),
        (False, False, False, True),
    ],
)
@pytest.mark.parametrize("in_a_child", [False, True])
async def test_door_after_a_boot_needs_a_clock_that_is_set(
    clocked, monkeypatch, in_a_child, boots, set_before, set_after, sent
):
    monkeypatch.setattr(host, "clock_is_set", lambda: set_before)
    last = clocked.block(UNLOCK) if in_a_child else UNLOCK
    await clocked.run(delay(5), on("light.hall"), last)
    if boots:
        monkeypatch.setattr(host, "boot_id", lambda: "another")
    # The time server answers, if at all, only once the hub is up.
    monkeypatch.setattr(host, "clock_is_set", bool)
    await clocked.crash()
    await clocked.crash()
    monkeypatch.setattr(host, "clock_is_set", lambda: set_after)
    await clocked.advance(6)
    assert clocked.received[0] == "turn_on light.hall"
    assert clocked.state("lock.door") == ("unlocked" if sent else "locked")
    if not sent:
        (parked,) = await clocked.runs(status="needs_review")
        assert parked["reason_code"] == "guarded_late"
        await clocked.resolve("retry", run_id=parked["run_id"])
        assert clocked.state("lock.door") == "unlocked"


async def reboot(world, monkeypatch, *, clock_is_set):
    monkeypatch.setattr(host, "boot_id", lambda: "another")
    monkeypatch.setattr(host, "clock_is_set", lambda: clock_is_set)
    await world.crash()


@pytest.mark.parametrize(("correction", "sent"), [(5, True), (6 * 3600, False)])
async def test_a_clock_that_is_corrected_during_a_call_hides_no_outage(
    clocked, monkeypatch, correction, sent
):
    monkeypatch.setattr(host, "clock_is_set", lambda: True)
    gate = clocked.gates["notify.phone"] = asyncio.Event()
    await clocked.run(delay(1), NOTIFY, delay(1), UNLOCK)
    await reboot(clocked, monkeypatch, clock_is_set=False)
    await clocked.advance(1.1)
    with wall_clock_off_by(correction):
        monkeypatch.setattr(host, "clock_is_set", lambda: True)
        gate.set()
        await clocked.crash()
        await clocked.advance(1.1)
    assert clocked.received == ["notify.phone", "unlock lock.door"][: 1 + sent]


@pytest.mark.parametrize("clock", ["set", "not set", "corrected"])
@pytest.mark.parametrize("kind", ["time", "time_pattern", "template", "wait_template"])
async def test_a_clock_cannot_vouch_for_itself(clocked, monkeypatch, kind, clock):
    monkeypatch.setattr(host, "clock_is_set", lambda: True)
    at = dt_util.now() + timedelta(minutes=10)
    template = f"{{{{ now().timestamp() > {at.timestamp()} }}}}"
    triggers = {
        "time": {"at": f"{at:%T}"},
        "time_pattern": {"minutes": at.minute},
        "template": {"value_template": template},
    }
    wait = {kind: template}
    if kind in triggers:
        wait = {"wait_for_trigger": {"trigger": kind, **triggers[kind]}}
    await clocked.run(wait, UNLOCK)
    await reboot(clocked, monkeypatch, clock_is_set=clock != "not set")
    with wall_clock_off_by(3600 if clock == "corrected" else 0):
        await clocked.advance(12)
    assert await clocked.status() == ("completed" if clock == "set" else "needs_review")


async def test_a_device_vouches_for_a_door_under_any_clock(clocked, monkeypatch):
    wait = {"wait_for_trigger": {"trigger": "state", "entity_id": "light.hall"}}
    await clocked.run(wait, UNLOCK)
    await reboot(clocked, monkeypatch, clock_is_set=False)
    await clocked.advance(5)
    await clocked.report("light.hall", "on")
    assert clocked.received == ["unlock lock.door"]


@pytest.mark.parametrize("passed_by", ["time", "outage"])
@pytest.mark.parametrize("settled_by", ["evidence", "person"])
@pytest.mark.parametrize("queues_again", [False, True])
async def test_a_turn_that_passed_a_parked_run_by_is_late(
    clocked, passed_by, settled_by, queues_again
):
    await clocked.configure(entity_wait=0)
    either = {"if": "{{ waits }}", "then": [delay(10)], "else": [UNLOCK]}
    await clocked.scripts(door={"sequence": [either], "mode": "queued"})
    await clocked.run(act("script.door", waits=True))
    clocked.kill_at("turn_on light.hall")
    run_id = await clocked.run(
        {"parallel": [act("script.door", waits=False), on("light.hall")]}
    )
    await clocked.crash(minutes=1, light_hall="unavailable")
    await clocked.advance(3)
    if passed_by == "outage":
        await clocked.crash(minutes=360)
    else:
        await clocked.advance(360)
    if queues_again:
        await clocked.run(act("script.door", waits=True))
    if settled_by == "person":
        await clocked.resolve("done", run_id=run_id)
    else:
        await clocked.report("light.hall", "on")
    await clocked.advance(11)
    assert ("unlock lock.door" in clocked.received) == (settled_by == "person")


@pytest.mark.parametrize(("outage", "sent"), [(0.5, True), (360, False)])
@pytest.mark.parametrize("queue", ["script", "key"])
async def test_a_turn_that_comes_as_the_hub_stops_is_late(clocked, queue, outage, sent):
    gate = clocked.gates["test.note"] = asyncio.Event()
    first = [delay(5), note("last")]
    if queue == "script":
        either = {"if": "{{ first }}", "then": first, "else": [UNLOCK]}
        await clocked.scripts(door={"sequence": [either], "mode": "queued"})
        await clocked.run(act("script.door", first=True))
        await clocked.run(act("script.door", first=False))
    else:
        await clocked.run(*first, key="k", mode="queued")
        await clocked.run(UNLOCK, key="k", mode="queued")
    await clocked.advance(5.01)
    clocked.hass.loop.call_soon(gate.set)
    await clocked.engine.drain()
    await clocked.stop()
    clocked.freezer.tick(timedelta(minutes=outage))
    await clocked.boot()
    await clocked.advance(1)
    assert await clocked.status() == ("completed" if sent else "needs_review")


@pytest.mark.parametrize(("outage", "sent"), [(0.5, True), (360, False)])
@pytest.mark.parametrize("final", [{}, {"finally_": [NOTIFY]}])
async def test_an_outage_in_a_wind_down_makes_the_next_run_late(
    clocked, final, outage, sent
):
    plan = [on("valve.lawn"), delay(5), FAIL, off("valve.lawn")]
    await clocked.run(*plan, key="k", mode="queued", **final)
    await clocked.run(UNLOCK, key="k", mode="queued")
    clocked.kill_at("close_valve valve.lawn")
    await clocked.advance(5.01)
    await clocked.crash(minutes=outage)
    await clocked.advance(1)
    assert await clocked.status() == ("completed" if sent else "needs_review")


async def test_a_wait_that_was_aimed_by_a_slow_clock_opens_no_door(
    clocked, monkeypatch
):
    monkeypatch.setattr(host, "clock_is_set", lambda: False)
    at = f"{dt_util.now() + timedelta(minutes=10):%T}"
    await clocked.run({"wait_for_trigger": {"trigger": "time", "at": at}}, UNLOCK)
    monkeypatch.setattr(host, "clock_is_set", lambda: True)
    with wall_clock_off_by(6 * 3600):
        await clocked.advance(12)
    assert await clocked.status() == "needs_review"


async def test_time_spent_parked_counts_once(clocked):
    await clocked.configure(entity_wait=0)
    either = {
        "if": "{{ first }}",
        "then": [delay(9), on("light.hall")],
        "else": [UNLOCK],
    }
    await clocked.scripts(door={"sequence": [either], "mode": "queued"})
    clocked.kill_at("turn_on light.hall")
    await clocked.run(
        {"parallel": [act("script.door", first=n) for n in (True, False)]}
    )
    await clocked.advance(9.01)
    await clocked.crash(light_hall="unavailable")
    await clocked.advance(seconds=40)
    await clocked.report("light.hall", "on")
    assert clocked.state("lock.door") == "unlocked"
