"""The harness itself: the crash tests prove nothing unless these hold."""

from datetime import UTC, datetime, timedelta
import signal

import psutil
import pytest

from demo.devices import Fault
from demo.hub import Hub, until
from tests.crash.plans import delay, receives, water


@pytest.fixture
async def stock(tmp_path, devices):
    async with Hub(tmp_path, devices, integration=None, full=True) as hub:
        yield hub


async def test_stock_home_assistant_leaves_the_valve_open_after_a_kill(stock, devices):
    valve = devices["valve.zone_1"]
    valve.faults.append(Fault.KILL_AFTER)
    stock.config["script"] = {"lawn": {"sequence": water(1, delay(0.1))}}
    await stock.boot()

    with pytest.raises(ConnectionError):
        await stock.call("script.lawn")
    assert await stock.exited() == -signal.SIGKILL
    await stock.boot()

    assert await stock.state("valve.zone_1") == "open"
    assert await stock.state("script.lawn") == "off"
    assert valve.effects == ["open"]


async def test_hub_stays_on_loopback_and_its_timers_outlast_a_clock_jump(
    stock, devices
):
    stock.config["script"] = {"lawn": {"sequence": water(1, delay(0.5))}}
    await stock.boot()
    await stock.call("script.turn_on", entity_id="script.lawn")

    stock.shift_clock(-timedelta(days=365).total_seconds())

    await receives(devices["valve.zone_1"], "open", "close")
    await until(lambda: _clock_is_behind(stock))
    sockets = psutil.Process(stock.pid).net_connections()
    assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}


async def _clock_is_behind(hub):
    await hub.call("button.press", entity_id="button.feeder")
    pressed = datetime.fromisoformat(await hub.state("button.feeder"))
    return datetime.now(UTC) - pressed > timedelta(days=364)
