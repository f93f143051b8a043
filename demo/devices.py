"""Simulated devices, which outlive Home Assistant and record what reaches them.

They are served on loopback from the harness's process. The `sim` integration shows
them as entities, and `rest_command.ring` reaches the bell, which has no entity.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from enum import Enum, auto
import time
from typing import Any, Self

from aiohttp import web

_STATE_AFTER = {
    "on": "on",
    "off": "off",
    "open": "open",
    "close": "closed",
    "lock": "locked",
    "unlock": "unlocked",
}


class Fault(Enum):
    """What goes wrong with one command."""

    NONE = auto()
    DROP = auto()
    """Report success, and do nothing."""
    HANG_BEFORE = auto()
    """Do nothing, and never answer."""
    HANG_AFTER = auto()
    """Take effect, and never answer or report."""
    KILL_BEFORE = auto()
    """Do nothing, and kill Home Assistant."""
    KILL_AFTER = auto()
    """Take effect, and kill Home Assistant before it hears of it."""


@dataclass(frozen=True)
class Command:
    """A command as a device received it, at a `time.monotonic()`."""

    name: str
    data: dict[str, Any]
    at: float
    applied: bool


@dataclass
class Device:
    """One device. Change its state and availability through `Devices`."""

    entity_id: str
    state: str | None = None
    device_class: str | None = None
    attributes: dict[str, Any] = field(default_factory=dict)
    online: bool = True
    latency: float = 0
    """Seconds between taking effect and answering."""
    falls_back: bool = False
    """A relay: it pulses, and is off again at once."""
    restored: bool = False
    """While `state` is None, its entity shows the state that Home Assistant saved."""
    faults: deque[Fault] = field(default_factory=deque)
    """One for each of the next commands."""
    commands: list[Command] = field(default_factory=list)

    @property
    def received(self) -> list[str]:
        """The name of every command that arrived."""
        return [command.name for command in self.commands]

    @property
    def effects(self) -> list[str]:
        """The name of every command carried out, even if it changed nothing."""
        return [command.name for command in self.commands if command.applied]


def _home() -> list[Device]:
    return [
        *(Device(f"valve.zone_{n}", "closed", "water") for n in (1, 2, 3)),
        Device("switch.pump", "off", "outlet"),
        Device("switch.router", "on", "outlet"),
        Device("switch.relay", "off", falls_back=True),
        Device("light.porch", "off"),
        Device("cover.garage", "closed", "garage"),
        Device("lock.front_door", "locked"),
        Device("button.feeder"),
        Device("notify.phone"),
        Device("sensor.tank", "20"),
        Device("binary_sensor.motion", "off", "motion"),
        Device("rest_command.ring"),
    ]


class Devices(dict[str, Device]):
    """A small home's devices by entity ID, and the server that they answer on."""

    def __init__(self) -> None:
        super().__init__((device.entity_id, device) for device in _home())
        self.on_kill: Callable[[], Awaitable[None]] | None = None
        self.on_command: Callable[[Device, Command], None] = lambda *_: None
        self._reports: list[asyncio.Queue[Device]] = []

    async def __aenter__(self) -> Self:
        app = web.Application()
        app.router.add_get("/reports", self._report)
        app.router.add_post("/{entity_id}/{command}", self._command)
        self._runner = web.AppRunner(app, handler_cancellation=True, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    @property
    def config(self) -> dict[str, Any]:
        """What `configuration.yaml` needs."""
        url = f"{self.url}/rest_command.ring/ring"
        return {
            "rest_command": {"ring": {"url": url, "method": "post", "timeout": 600}}
        }

    def add(
        self, entity_id: str, state: str | None = None, *args: Any, **fields: Any
    ) -> Device:
        """Add a device, which Home Assistant finds at its next boot."""
        self[entity_id] = Device(entity_id, state, *args, **fields)
        return self[entity_id]

    def set(
        self, entity_id: str, state: str | None = None, *, online: bool | None = None
    ) -> None:
        """Change a device without a command, as a wall switch or a radio does."""
        device = self[entity_id]
        if state is not None:
            device.state = state
        if online is not None:
            device.online = online
        for queue in self._reports:
            queue.put_nowait(device)

    async def _report(self, request: web.Request) -> web.WebSocketResponse:
        ws = web.WebSocketResponse()
        await ws.prepare(request)
        self._reports.append(queue := asyncio.Queue())
        try:
            await ws.send_json([_report(device) for device in self.values()])
            while True:
                await ws.send_json([_report(await queue.get())])
        except ConnectionError:
            return ws
        finally:
            self._reports.remove(queue)

    async def _command(self, request: web.Request) -> web.Response:
        device = self[request.match_info["entity_id"]]
        name = request.match_info["command"]
        data = await request.json() if request.body_exists else {}
        if not device.online:
            raise web.HTTPServiceUnavailable
        fault = device.faults.popleft() if device.faults else Fault.NONE
        applied = fault in (Fault.NONE, Fault.HANG_AFTER, Fault.KILL_AFTER)
        device.commands.append(
            command := Command(name, data, time.monotonic(), applied)
        )
        if applied and name in _STATE_AFTER and not device.falls_back:
            device.state = _STATE_AFTER[name]
            device.attributes |= data
        self.on_command(device, command)
        if fault in (Fault.KILL_BEFORE, Fault.KILL_AFTER):
            await self.on_kill()
        if fault not in (Fault.NONE, Fault.DROP):
            await asyncio.Future()  # Cancelled when Home Assistant's connection closes.
        await asyncio.sleep(device.latency)
        return web.json_response(_report(device))


def _report(device: Device) -> dict[str, Any]:
    keys = "entity_id", "state", "device_class", "attributes", "online", "restored"
    return {key: getattr(device, key) for key in keys}
