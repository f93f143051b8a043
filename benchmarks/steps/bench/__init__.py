"""Runs the workloads inside Home Assistant, where the peers' clocks also are.

`bench.request` takes the same requests as the peers' worker, and answers in seconds.
Runs go through the public `agent_ledger.run`, with every safety rule on.
"""

import asyncio
from functools import cache
import time

from homeassistant.core import Context, HomeAssistant, ServiceCall, SupportsResponse
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.discovery import async_load_platform
from homeassistant.helpers.script import Script
from homeassistant.setup import async_setup_component


async def async_setup(hass: HomeAssistant, config: dict) -> bool:
    worker = hass.data["bench"] = Worker(hass, config["bench"]["entities"])

    async def noop(call: ServiceCall) -> None:
        await worker.effect(holds=call.data.get("holds", False))

    async def request(call: ServiceCall) -> dict:
        method, *arguments = call.data["request"]
        worker.effects = 0
        started = time.perf_counter()
        expected = await getattr(worker, method)(*arguments)
        seconds = time.perf_counter() - started
        if worker.effects != expected:
            raise RuntimeError(f"{worker.effects} effects, not {expected}")
        return {"seconds": seconds}

    hass.services.async_register("bench", "noop", noop)
    hass.services.async_register(
        "bench", "request", request, None, SupportsResponse.ONLY
    )
    await async_load_platform(hass, "light", "bench", config["bench"], config)
    # Imports are never timed, even while the entry is disabled.
    return await async_setup_component(hass, "agent_ledger", config)


class Worker:
    """The requests. Each returns the number of effects that it should have had."""

    def __init__(self, hass: HomeAssistant, entities: bool) -> None:
        self._hass = hass
        self._entities = entities
        self._holding = False
        self._script = cache(self._new_script)
        self.effects = 0

    async def effect(self, holds: bool) -> None:
        self.effects += 1
        if holds and self._holding:
            await asyncio.Future()

    async def run(self, runs: int, steps: int) -> int:
        plans = (self._plan(run, steps) for run in range(runs))
        ended = await asyncio.gather(
            *(self._ledger("run", steps=plan, wait=True) for plan in plans)
        )
        _require_completed(ended)
        return runs * steps

    async def run_as_scripts(self, runs: int, steps: int) -> int:
        scripts = (self._script(run, steps) for run in range(runs))
        await asyncio.gather(*(script.async_run({}, Context()) for script in scripts))
        return runs * steps

    async def hold(self, ids: list[str]) -> int:
        self._holding = True
        await asyncio.gather(
            *(
                self._ledger("run", run_id=run_id, steps=self._interrupted(run))
                for run, run_id in enumerate(ids)
            )
        )
        return await self._effects_reach(2 * len(ids))

    async def recover(self, ids: list[str]) -> int:
        """Enable the entry, so that opening the ledger is timed and booting is not."""
        entries = self._hass.config_entries
        (entry,) = entries.async_entries("agent_ledger")
        await entries.async_set_disabled_by(entry.entry_id, None)
        count = await self._effects_reach(2 * len(ids))
        while (await self._ledger("list_runs", status="running"))["runs"]:
            await asyncio.sleep(0.005)
        return count

    async def verify(self, ids: list[str]) -> int:
        _require_completed([await self._ledger("get_run", run_id=each) for each in ids])
        return 0

    def _plan(self, run: int, steps: int) -> list[dict]:
        return [self._step(run, on=step % 2 == 0) for step in range(steps)]

    def _new_script(self, run: int, steps: int) -> Script:
        sequence = cv.SCRIPT_SCHEMA(self._plan(run, steps))
        return Script(self._hass, sequence, "Bench", "bench")

    def _step(self, run: int, on: bool) -> dict:
        if not self._entities:
            return {"action": "bench.noop"}
        action = "light.turn_on" if on else "light.turn_off"
        return {"action": action, "target": {"entity_id": f"light.bench_{run}"}}

    def _interrupted(self, run: int) -> list[dict]:
        """Three steps. The second is in flight at the kill, and is sent again."""
        held = self._step(run, on=True)
        if not self._entities:
            # The peers send it again unasked. The ledger would park the run.
            data = held | {"data": {"holds": True}, "if_uncertain": "retry"}
            held = {"action": "agent_ledger.step", "data": data}
        return [self._step(run, on=False), held, self._step(run, on=False)]

    async def _effects_reach(self, count: int) -> int:
        async with asyncio.timeout(300):
            while self.effects < count:
                await asyncio.sleep(0.005)
        return count

    async def _ledger(self, action: str, **data) -> dict:
        return await self._hass.services.async_call(
            "agent_ledger", action, data, blocking=True, return_response=True
        )


def _require_completed(runs: list[dict]) -> None:
    for run in runs:
        if run["status"] != "completed":
            raise RuntimeError(f"A run is {run['status']}: {run['reason']}")
