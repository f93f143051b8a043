"""What MQTT's states prove after a kill, with a real mosquitto on loopback."""

import asyncio
from contextlib import ExitStack
import os
import shutil
import signal
from types import SimpleNamespace

import pytest

from demo.hub import reserve_port, until
from tests.crash.plans import do, start, statuses

OUTLETS = {
    "retained": {"state_topic": "retained/state"},
    "silent": {"state_topic": "silent/state"},
    "optimistic": {},
}


@pytest.fixture
async def broker(tmp_path, socket_enabled):
    program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "Install mosquitto"
    config, log = tmp_path / "mosquitto.conf", tmp_path / "mosquitto.log"
    with ExitStack() as stack:
        port = reserve_port(stack)
        config.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
        process = await asyncio.create_subprocess_exec(
            program, "-v", "-c", config, stderr=stack.enter_context(log.open("w"))
        )
        try:
            await until(lambda: " running" in log.read_text())
            yield SimpleNamespace(port=port, process=process, log=log)
        finally:
            process.kill()
            await process.wait()


def commands(broker):
    lines = broker.log.read_text().splitlines()
    return [line for line in lines if "Received PUBLISH" in line and "/set'" in line]


async def test_retained_state_is_proof_and_an_optimistic_one_is_not(hub, broker):
    data = {"broker": "127.0.0.1", "port": broker.port, "protocol": "5"}
    hub.files.set_entry("mqtt", version=2, data=data)
    hub.files.set_entry("agent_ledger", options={"entity_wait": 4})
    outlet = {"device_class": "outlet", "qos": 1}
    hub.config["mqtt"] = {
        "switch": [
            {"name": name, "command_topic": f"{name}/set", **outlet, **fields}
            for name, fields in OUTLETS.items()
        ]
    }

    async def connected():
        return await hub.state("switch.optimistic") != "unavailable"

    await hub.boot()
    await until(connected)
    await hub.call("switch.turn_on", entity_id="switch.optimistic")
    await hub.call("mqtt.publish", topic="retained/state", payload="ON", retain=True)
    await hub.stop()
    await hub.boot()
    # Home Assistant saves its states as it starts, perhaps before the broker answers.
    await until(connected)
    await hub.call("homeassistant.save_persistent_states")

    # A frozen broker acknowledges nothing, so the calls are in flight at the kill.
    broker.process.send_signal(signal.SIGSTOP)
    for name in OUTLETS:
        await start(hub, name, do("switch.turn_on", f"switch.{name}"))
    await asyncio.sleep(0.5)
    for name in OUTLETS:
        run = await hub.ledger("get_run", run_id=name)
        assert statuses(run, "switch.turn_on") == ["started"]
    await hub.kill()
    broker.process.send_signal(signal.SIGCONT)
    await asyncio.sleep(0.5)
    sent = commands(broker)
    await hub.boot()

    await hub.run_reaches("retained", "completed")
    await hub.run_reaches("silent", "needs_review")
    await hub.run_reaches("optimistic", "needs_review")
    assert await hub.state("switch.optimistic") == "on"
    assert sent
    assert commands(broker) == sent
