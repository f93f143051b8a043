"""A disk that takes no writes."""

import asyncio
from contextlib import contextmanager
import sqlite3

from homeassistant.exceptions import HomeAssistantError
import pytest

from custom_components.agent_ledger import backup
from custom_components.agent_ledger.store.batch import Batch
from tests.world import act, for_a_while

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
