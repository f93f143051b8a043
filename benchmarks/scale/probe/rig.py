"""The integration's interfaces, as the workloads use them."""

import asyncio
from collections.abc import Iterable
from itertools import batched
import time
from types import SimpleNamespace
from typing import Any

from homeassistant.config_entries import ConfigEntry, ConfigEntryDisabler
from homeassistant.core import Context, HomeAssistant
from homeassistant.helpers import config_validation as cv, device_registry as dr, llm
from homeassistant.helpers.json import json_bytes
from homeassistant.helpers.script import Script
import time_machine

from .meter import Meter

DOMAIN = "agent_ledger"
USER = "owner"
# How many callers ask at the same moment.
_CALLERS = 10


class Rig:
    def __init__(self, hass: HomeAssistant) -> None:
        self.hass = hass
        self.meter = Meter()
        self._wall: time_machine.Traveller | None = None
        self._skipped = 0.0

    @property
    def entry(self) -> ConfigEntry:
        return self.hass.config_entries.async_entries(DOMAIN)[0]

    async def call(self, domain: str, action: str, /, **data: Any) -> dict:
        """Perform an action as a person, and encode its answer as a server would."""
        answer = await self.hass.services.async_call(
            domain, action, data, True, Context(USER), return_response=True
        )
        json_bytes(answer)
        return answer

    async def act(self, action: str, /, **data: Any) -> dict:
        return await self.call(DOMAIN, action, **data)

    async def start_all(self, plans: Iterable[list], **fields: Any) -> None:
        for some in batched(plans, _CALLERS, strict=False):
            await asyncio.gather(*(self.act("run", steps=p, **fields) for p in some))
        await self.none_are("running")

    async def reaches(self, run_id: str, status: str) -> dict:
        """Return a run once it has a status."""
        while (run := await self.act("get_run", run_id=run_id, limit=1))[
            "status"
        ] != status:
            if run["ended_at"]:
                raise RuntimeError(f"A run is {run['status']}: {run['reason']}")
            await asyncio.sleep(0.005)
        return run

    async def none_are(self, *statuses: str) -> None:
        while (await self.act("list_runs", status=[*statuses], limit=1))["runs"]:
            await asyncio.sleep(0.01)

    def block(self, steps: list) -> Script:
        (device,) = dr.async_entries_for_config_entry(
            dr.async_get(self.hass), self.entry.entry_id
        )
        block = {"device_id": device.id, "domain": DOMAIN, "type": "run"}
        config = cv.SCRIPT_SCHEMA([block | {"steps": steps}])
        return Script(self.hass, config, "Block", "probe")

    async def tool(self, tool: str, /, **arguments: Any) -> Any:
        """Call an LLM tool, fetching the API first as the MCP server does."""
        context = llm.LLMContext(
            platform="probe",
            context=Context(USER),
            language="en",
            assistant="conversation",
            device_id=None,
        )
        api = await llm.async_get_api(self.hass, DOMAIN, context)
        name = next(each.name for each in api.tools if each.name.endswith(tool))
        result = await api.async_call_tool(llm.ToolInput(name, arguments))
        if result.error:
            raise RuntimeError(f"{tool}: {result}")
        return result

    async def say(self, text: str) -> None:
        answer = await self.call("conversation", "process", text=text)
        if answer["response"]["response_type"] == "error":
            raise RuntimeError(f"{text}: {answer}")

    async def panel(self, command: str, **fields: Any) -> None:
        name, answer = f"{DOMAIN}/{command}", self.hass.loop.create_future()

        def fail(*why: object) -> None:
            answer.set_exception(RuntimeError(why))

        connection = SimpleNamespace(
            user=await self.hass.auth.async_get_user(USER),
            send_result=lambda _id, result: answer.set_result(json_bytes(result)),
            send_error=fail,
            async_handle_exception=fail,
        )
        handler, schema = self.hass.data["websocket_api"][name]
        message = {"id": 1, "type": name, **fields}
        handler(self.hass, connection, schema(message) if schema else message)
        await answer

    async def stop(self) -> None:
        await self.hass.config_entries.async_set_disabled_by(
            self.entry.entry_id, ConfigEntryDisabler.USER
        )

    async def start(self) -> None:
        await self.hass.config_entries.async_set_disabled_by(self.entry.entry_id, None)
        recovery = f"sensor.{DOMAIN}_last_recovery"
        while not self.hass.states.get(recovery).attributes["complete"]:
            await asyncio.sleep(0.005)

    def skip(self, seconds: float) -> None:
        """Move the wall clock and the event loop's clock ahead, for good."""
        if self._wall is None:
            self._wall = time_machine.travel(time.time()).start()
            self.hass.loop.time = lambda: time.monotonic() + self._skipped
        self._wall.shift(seconds)
        self._skipped += seconds
