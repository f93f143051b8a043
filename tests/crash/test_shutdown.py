"""A block in a shutdown automation runs before the stop, not after the next start."""

from tests.crash.plans import do


async def test_block_in_a_shutdown_automation_runs_before_the_stop(hub, devices):
    hub.config["automation"] = [
        {
            "triggers": [{"trigger": "homeassistant", "event": "shutdown"}],
            "actions": [hub.block([do("valve.close_valve", "valve.zone_1")])],
        }
    ]
    await hub.boot()
    await hub.stop()
    assert devices["valve.zone_1"].received == ["close"]
