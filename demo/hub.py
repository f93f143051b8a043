"""A real Home Assistant process on loopback, to call, stop, kill and boot again.

    async with Devices() as devices, Hub(folder, devices) as hub:
        await hub.install()
        await hub.boot()
        run = await hub.ledger("run", steps=[...])
        await hub.kill()

The process never outlives its `Hub`. Only aiohttp is needed on this side.
"""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack, suppress
import inspect
import os
from pathlib import Path
import shutil
import socket
import sys
import time
from typing import Any, Self

import aiohttp

from .config_dir import USERS, ConfigDir
from .devices import Devices

DEMO = Path(__file__).resolve().parent
PYTHON = DEMO / ".venv/bin/python"
INTEGRATION = DEMO.parent / "custom_components/agent_ledger"
RESTART_EXIT_CODE = 100
PATIENCE = 90
"""Seconds for a boot or a stop, on a machine that is busy with other work."""


class HubError(Exception):
    """Home Assistant refused a request, or ended when it should not have."""


async def until(
    check: Callable[[], Any], timeout: float = 30, every: float = 0.05
) -> Any:
    """Return the first true result of `check`, which may return an awaitable."""
    deadline = time.monotonic() + timeout
    while True:
        result = check()
        if result := (await result if inspect.isawaitable(result) else result):
            return result
        if time.monotonic() > deadline:
            raise TimeoutError(f"Not true after {timeout} s: {check!r}")
        await asyncio.sleep(every)


def reserve_port(stack: ExitStack) -> int:
    """Return a free port, kept from other programs while its server is down."""
    holder = stack.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    if sys.platform != "linux":  # Only Linux lets a server listen on a held port.
        holder.close()
    return port


class Hub:
    """One Home Assistant installation. Attributes take effect at the next boot."""

    def __init__(
        self,
        folder: Path,
        devices: Devices | None = None,
        *,
        template: Path | None = None,
        integration: Path | None = INTEGRATION,
        full: bool = False,
    ) -> None:
        """Prepare `folder`, as a copy of the stopped hub in `template` if given.

        `full` loads all of Home Assistant's default integrations, as a browser needs.
        """
        if template:
            shutil.copytree(template / "config", folder / "config", symlinks=True)
        self.files = ConfigDir(folder / "config")
        self.config: dict[str, Any] = {
            "homeassistant": {"time_zone": "UTC", "country": "GB"}
        }
        """The content of `configuration.yaml`."""
        self.env = {"HUB_FULL": "1" if full else ""}
        self.tokens = {user: self.files.token(user) for user in USERS}
        self.clock_offset = 0.0
        self.python = PYTHON
        self.skip_pip = True
        self._log = folder / "hub.log"
        self._process: asyncio.subprocess.Process | None = None
        if integration:
            self.files.link(integration)
        if devices:
            devices.on_kill = self.kill
            self.config |= devices.config
            self.files.link(DEMO / "sim")
            self.files.set_entry("sim", data={"url": devices.url})

    async def __aenter__(self) -> Self:
        self._stack = ExitStack()
        self.port = reserve_port(self._stack)
        self.url = f"http://127.0.0.1:{self.port}"
        self._session = aiohttp.ClientSession(
            self.url, headers={"Accept": "application/json"}
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.kill()
        await self._session.close()
        self._stack.close()

    @property
    def log(self) -> str:
        """All that the process has printed, over every boot."""
        return self._log.read_text() if self._log.exists() else ""

    @property
    def pid(self) -> int | None:
        """The process's ID while it lives."""
        process = self._process
        return process.pid if process and process.returncode is None else None

    async def install(self) -> None:
        """Add Agent Ledger, then stop cleanly so that the registries are on disk."""
        await self.boot()
        await self.add_integration("agent_ledger")
        await self.stop()

    async def spawn(self) -> None:
        """Start the process, without waiting for it to be ready."""
        if self.pid:
            raise HubError("Home Assistant is already running")
        if not self.python.exists():
            raise HubError("Run `uv sync --locked --project demo` first")
        self.files.listen_on(self.port)
        self.files.write_yaml(self.config)
        with self._log.open("ab") as log:
            self._process = await asyncio.create_subprocess_exec(
                *(self.python, "-I", DEMO / "launch.py", "--log-no-color"),
                *(["--skip-pip"] if self.skip_pip else []),
                *("--config", self.files.path),
                env=os.environ
                | self.env
                | {"HUB_CLOCK_OFFSET": str(self.clock_offset)},
                stdin=asyncio.subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    async def boot(self) -> None:
        """Start Home Assistant, and return once it has started."""
        await self.spawn()
        await until(self._started, PATIENCE, every=0.1)

    async def _started(self) -> bool:
        if not self.pid:
            # Restoring a backup ends with a request to be started again.
            if await self.exited() != RESTART_EXIT_CODE:
                raise HubError(f"Home Assistant ended while booting:\n{self.log}")
            await self.spawn()
        with suppress(aiohttp.ClientError, HubError):
            return (await self.rest("GET", "/api/core/state"))["state"] == "RUNNING"
        return False

    async def exited(self) -> int:
        """Wait for the process to end, and return its exit code."""
        code = await asyncio.wait_for(self._process.wait(), PATIENCE)
        self._process.stdin.close()
        return code

    async def stop(self) -> None:
        """Shut down cleanly."""
        self._process.terminate()
        if code := await self.exited():
            raise HubError(f"Home Assistant stopped with code {code}:\n{self.log}")

    async def kill(self) -> None:
        """Send SIGKILL, if the process lives."""
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self.exited()

    def shift_clock(self, seconds: float) -> None:
        """Move the wall clock: a jump if the hub is up, else a longer outage."""
        self.clock_offset += seconds
        if self.pid:
            self._process.stdin.write(f"{self.clock_offset}\n".encode())

    async def rest(
        self, method: str, path: str, body: Any = None, *, user: str = "owner"
    ) -> Any:
        """Make a REST request, and return its JSON answer."""
        headers = {"Authorization": f"Bearer {self.tokens[user]}"}
        async with self._session.request(
            method, path, json=body, headers=headers
        ) as reply:
            if not reply.ok:
                raise HubError(f"{reply.status}: {await reply.text()}")
            return await reply.json()

    async def ws(self, command: str, /, *, user: str = "owner", **fields: Any) -> Any:
        """Send one websocket command, and return its result."""
        async with self._session.ws_connect("/api/websocket", max_msg_size=0) as ws:
            await ws.receive_json()
            await ws.send_json({"type": "auth", "access_token": self.tokens[user]})
            if (reply := await ws.receive_json())["type"] != "auth_ok":
                raise HubError(reply)
            await ws.send_json({"id": 1, "type": command, **fields})
            message = await ws.receive()
        if message.type is not aiohttp.WSMsgType.TEXT:
            raise ConnectionResetError(f"Home Assistant did not answer {command}")
        if not (reply := message.json())["success"]:
            raise HubError(reply["error"])
        return reply["result"]

    async def call(
        self,
        action: str,
        /,
        *,
        user: str = "owner",
        response: bool = False,
        **data: Any,
    ) -> Any:
        """Perform an action. Templates in `data` arrive unrendered."""
        domain, service = action.split(".")
        result = await self.ws(
            "call_service",
            user=user,
            domain=domain,
            service=service,
            service_data=data,
            return_response=response,
        )
        return result.get("response")

    async def ledger(self, action: str, /, **data: Any) -> Any:
        """Perform an Agent Ledger action, and return its response."""
        return await self.call(f"agent_ledger.{action}", response=True, **data)

    async def run_reaches(
        self, run_id: str, *statuses: str, timeout: float = 30
    ) -> Any:
        """Return a run once it has one of the statuses."""
        run = None

        async def reached() -> bool:
            nonlocal run
            run = await self.ledger("get_run", run_id=run_id)
            return run["status"] in statuses

        try:
            await until(reached, timeout, every=0.1)
        except TimeoutError:
            raise TimeoutError(f"Run is not {' or '.join(statuses)}: {run}") from None
        return run

    async def state(self, entity_id: str) -> str:
        """Return an entity's state as Home Assistant has it."""
        return (await self.rest("GET", f"/api/states/{entity_id}"))["state"]

    async def add_integration(self, domain: str, *answers: dict[str, Any]) -> None:
        """Go through a config flow. Forms beyond `answers` are submitted empty."""
        path = "/api/config/config_entries/flow"
        step = await self.rest("POST", path, {"handler": domain})
        remaining = iter(answers)
        while step["type"] == "form" and not step["errors"]:
            step = await self.rest(
                "POST", f"{path}/{step['flow_id']}", next(remaining, {})
            )
        if step["type"] != "create_entry":
            raise HubError(step)

    async def set_password(self, user: str, password: str) -> None:
        """Let one of `USERS` log in from a browser, with its ID as user name."""
        await self.ws(
            "config/auth_provider/homeassistant/create",
            user_id=user,
            username=user,
            password=password,
        )

    def block(self, steps: list[Any], **fields: Any) -> dict[str, Any]:
        """Return the device action "Start a durable run", for an installed hub."""
        device_id = next(
            device["id"]
            for device in self.files.read("core.device_registry")["devices"]
            if any(domain == "agent_ledger" for domain, _ in device["identifiers"])
        )
        action = {"device_id": device_id, "domain": "agent_ledger", "type": "run"}
        return action | {"steps": steps} | fields
