"""A disk that takes no writes."""

import asyncio
from contextlib import contextmanager
import sqlite3

from homeassistant.exceptions import HomeAssistantError
import pytest

from custom_components.agent_ledger import backup
from custom_components.agent_ledger.store.batch import Batch
from tests.world import FEED, act, delay, for_a_while, off, on, wall_clock_off_by

UNLOCK = act("lock.unlock", "lock.door")
ASK = act("agent_ledger.ask", message="Open?")


@contextmanager
def full_disk():
    def full(*_):
        error = sqlite3.OperationalError("database or disk is full")
        error.sqlite_errorcode = sqlite3.SQLITE_FULL
        raise error

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Batch, "write", full)
        yield


async def test_restart_refused_for_a_full_disk_leaves_nothing_on(clocked):
    fields = {"key": "k", "mode": "restart"}
    await clocked.run(*for_a_while("valve.lawn"), **fields)
    with full_disk():
        with pytest.raises(HomeAssistantError):
            await clocked.run(*for_a_while("valve.lawn"), **fields)
        await clocked.settle()
    await clocked.advance(60)
    assert clocked.state("valve.lawn") == "closed"


async def test_approval_that_raised_an_error_opens_no_door(clocked):
    await clocked.run(ASK, UNLOCK)
    approval_id = (await clocked.get())["approval_id"]
    with full_disk(), pytest.raises(HomeAssistantError):
        await clocked.call("approve", clocked.admin, approval_id=approval_id)
    await clocked.advance(seconds=20)
    assert clocked.received == []


async def test_full_disk_does_not_fail_the_hubs_backup(clocked):
    with full_disk():
        await backup.async_pre_backup(clocked.hass)
        await backup.async_post_backup(clocked.hass)


async def test_an_unrecorded_off_does_not_make_its_on_look_unsent(clocked):
    opening = clocked.gates["open_valve valve.lawn"] = asyncio.Event()
    await clocked.run(*for_a_while("valve.lawn", 1))
    with full_disk():
        opening.set()
        await clocked.advance(2)
        clocked.kill()
    await clocked.crash()
    await clocked.crash()
    assert clocked.received.count("open_valve valve.lawn") == 1
    assert await clocked.status() == "needs_review"


@pytest.mark.parametrize("waited", [0, 1], ids=["unconfirmed", "owed"])
@pytest.mark.parametrize("then_crash", [False, True])
async def test_a_command_that_never_left_ends_no_debt(clocked, waited, then_crash):
    await clocked.report("valve.lawn", "open")
    clocked.deaf.add("valve.lawn")
    closing = await clocked.run(off("valve.lawn"))
    await clocked.advance(waited)
    with full_disk(), pytest.raises(HomeAssistantError):
        await clocked.run(on("valve.lawn"))
    await clocked.advance(seconds=6)
    clocked.deaf.clear()
    if then_crash:
        await clocked.crash()
    await clocked.advance(5)
    assert clocked.state("valve.lawn") == "closed"
    assert await clocked.steps(closing) == [("valve.close_valve", "done")]


async def test_an_unrecorded_on_does_not_cycle_the_power_twice(clocked):
    cutting = clocked.gates["turn_off switch.router"] = asyncio.Event()
    await clocked.run(off("switch.router"), FEED, on("switch.router"))
    with full_disk():
        cutting.set()
        await clocked.advance(1)
        assert clocked.received == ["turn_off switch.router", "turn_on switch.router"]
        clocked.kill()
    await clocked.crash()
    await clocked.crash()
    assert clocked.received.count("turn_off switch.router") == 1
    assert (await clocked.status(), clocked.state("switch.router")) == (
        "needs_review",
        "on",
    )


async def test_an_unrecorded_on_ends_the_debt_of_its_off(clocked):
    clocked.deaf.add("switch.router")
    await clocked.run(off("switch.router"), {"delay": 5}, on("switch.router"))
    with full_disk():
        await clocked.advance(seconds=6)
        assert clocked.received == ["turn_off switch.router", "turn_on switch.router"]
        clocked.kill()
    await clocked.crash()
    assert clocked.received.count("turn_off switch.router") == 1


async def test_an_on_that_is_hours_away_ends_no_debt(clocked):
    await clocked.report("switch.heater", "on")
    clocked.deaf.add("switch.heater")
    await clocked.run(off("switch.heater"), delay(480), on("switch.heater"))
    await clocked.run(*for_a_while("light.hall", 1))
    with full_disk():
        await clocked.advance(1.2)
        clocked.kill()
    await clocked.crash()
    clocked.deaf.clear()
    await clocked.advance(30)
    assert clocked.state("switch.heater") == "off"


@pytest.mark.parametrize("stage", ["in flight", "unconfirmed"])
@pytest.mark.parametrize("between", ["a wait", "a delay, and a slow clock"])
async def test_an_on_that_only_seems_to_be_ahead_may_have_left(clocked, stage, between):
    wait = {"wait_template": "{{ is_state('light.hall', 'on') }}", "timeout": 600}
    pause, slow = (wait, 0) if between == "a wait" else ({"delay": 5}, -600)
    gate = asyncio.Event()
    if stage == "in flight":
        clocked.gates["turn_off switch.router"] = gate
    else:
        clocked.deaf.add("switch.router")
    await clocked.run(off("switch.router"), pause, on("switch.router"))
    with full_disk():
        gate.set()
        await clocked.advance(seconds=6)
        await clocked.report("light.hall", "on")
        assert clocked.received == ["turn_off switch.router", "turn_on switch.router"]
        clocked.kill()
    with wall_clock_off_by(slow):
        await clocked.crash()
        await clocked.advance(15)
    assert clocked.received.count("turn_off switch.router") == 1


@pytest.mark.parametrize("then_crash", [False, True])
async def test_a_refused_successor_loses_no_clean_up(clocked, then_crash):
    heating = [
        on("switch.fan"),
        *for_a_while("switch.heater"),
        delay(5),
        off("switch.fan"),
    ]
    await clocked.run(*heating, key="k", mode="restart")
    again = {"key": "k", "mode": "restart", "run_id": "again", "finally_": [FEED]}
    with full_disk(), pytest.raises(HomeAssistantError):
        await clocked.run(*for_a_while("light.hall", 1), **again)
    await clocked.advance(1)
    if then_crash:
        await clocked.crash()
    await clocked.advance(5)
    assert clocked.received[2:] == ["turn_off switch.heater", "turn_off switch.fan"]
    await clocked.run(*for_a_while("light.hall", 1), **again)
    assert clocked.state("light.hall") == "on"
