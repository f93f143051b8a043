"""A restored backup rewinds the ledger, but not the home."""

import asyncio
from contextlib import suppress

from demo.hub import RESTART_EXIT_CODE, until
from tests.crash.plans import delay, feed, notify, start_waiting, water


async def back_up(hub):
    await hub.ws("backup/generate", agent_ids=["backup.local"])

    async def finished():
        info = await hub.ws("backup/info")
        return info["state"] == "idle" and info["backups"]

    (backup,) = await until(finished)
    return backup["backup_id"]


async def test_restored_backup_replays_nothing(hub, devices):
    hub.config["backup"] = {}
    await hub.boot()
    await start_waiting(hub, "garden", *water(1, delay(60)), feed(), notify("done"))
    backup_id = await back_up(hub)
    await hub.ledger("reschedule", run_id="garden", by={"seconds": -60})
    await hub.run_reaches("garden", "completed")

    with suppress(ConnectionError):
        await hub.ws("backup/restore", backup_id=backup_id, agent_id="backup.local")
    assert await hub.exited() == RESTART_EXIT_CODE
    hub.shift_clock(60)
    await hub.boot()

    await hub.run_reaches("garden", "needs_review")
    await asyncio.sleep(1)
    assert devices["button.feeder"].received == ["press"]
    assert devices["notify.phone"].received == ["message"]
    valve = devices["valve.zone_1"]
    assert (valve.state, valve.received.count("open")) == ("closed", 1)


async def test_taking_a_backup_does_not_make_the_next_kill_look_like_a_restore(
    hub, devices
):
    hub.config["backup"] = {}
    await hub.boot()
    await start_waiting(hub, "garden", *water(1, delay(60)), feed())
    await back_up(hub)
    await hub.kill()
    hub.shift_clock(60)

    await hub.boot()

    await hub.run_reaches("garden", "completed")
    assert devices["valve.zone_1"].received == ["open", "close"]
    assert devices["button.feeder"].received == ["press"]
