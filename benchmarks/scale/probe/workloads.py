"""What is timed. `size` is the number of open runs, or of a loop's rounds.

A ledger has a hundred times as many steps, and a plan a hundred times as many bytes.
"""

import asyncio
from datetime import datetime
import gc
import json

from homeassistant.core import Context

from custom_components.agent_ledger import backup

from .history import multiply
from .meter import REPEATS
from .rig import DOMAIN, USER, Rig

LIGHTS = 100
HOUR, DAY = 3600, 86400
# Places under the limit on open runs, for those that the timed calls start.
_ROOM = 50
_NOOP = {"action": "bench.noop"}
_LONG_DELAY = {"delay": 2 * HOUR}


def _switch(number: int, state: str) -> dict:
    target = {"entity_id": f"light.bench_{number % LIGHTS}"}
    return {"action": f"light.turn_{state}", "target": target}


def _for_a_while(number: int, seconds: int = 2 * HOUR) -> list[dict]:
    return [_switch(number, "on"), {"delay": seconds}, _switch(number, "off")]


async def wait(rig: Rig, size: int) -> None:
    await rig.start_all(map(_for_a_while, range(size)), key="all", mode="parallel")


async def wait_apart(rig: Rig, size: int) -> None:
    """Leave runs waiting of which no two share a plan."""
    await rig.start_all(_for_a_while(n, 2 * HOUR + n) for n in range(size))


async def idle(rig: Rig, seconds: int) -> None:
    for _ in range(seconds):
        rig.skip(1)
        await asyncio.sleep(0.001)


async def history(rig: Rig, size: int) -> None:
    steps = [_switch(n // 2, "off" if n % 2 else "on") for n in range(10)]
    run = await rig.act("run", steps=steps, wait=True, name="Old", key="old")
    await rig.stop()
    path = rig.hass.config.path(DOMAIN, "ledger.db")
    await rig.hass.async_add_executor_job(multiply, path, run["run_id"], size * 10)
    async with rig.meter.once("Start-up, no run open"):
        await rig.start()


async def fill(rig: Rig, size: int) -> None:
    async def collect(_: int) -> None:
        gc.collect()

    await rig.meter.repeated("A full garbage collection, no run open", collect)
    async with rig.meter.once("Starting all the runs"):
        await wait(rig, size - _ROOM)
    await rig.meter.repeated("A full garbage collection, all the runs open", collect)


async def actions(rig: Rig, _size: int) -> None:
    async def timed(action: str, fields, note: str = "") -> list[dict]:
        return await rig.meter.repeated(
            f"`{action}`{note}", lambda n: rig.act(action, **fields(n))
        )

    async def held(steps: list, status: str) -> list[dict]:
        runs = [await rig.act("run", steps=steps) for _ in range(REPEATS)]
        return [await rig.reaches(run["run_id"], status) for run in runs]

    block = rig.block([_NOOP])
    await rig.meter.repeated("The block", lambda _: block.async_run({}, Context(USER)))
    await timed("run", lambda n: {"steps": _for_a_while(n), "run_id": f"new-{n}"})
    await timed("reschedule", lambda n: {"run_id": f"new-{n}", "by": 60})
    await timed("cancel", lambda n: {"run_id": f"new-{n}"})
    await timed("get_run", lambda n: {"run_id": f"old-{100 + n}"})
    await timed("list_runs", lambda _: {})
    await timed("list_runs", lambda _: {"entity_id": "light.bench_1"}, " by entity")
    rare = {"key": "old", "entity_id": "light.bench_1", "status": "failed"}
    await timed("list_runs", lambda _: rare, ", three filters and no match")
    ask = {"action": f"{DOMAIN}.ask", "data": {"message": "Go on?"}}
    for answer in ("approve", "deny"):
        ids = [run["approval_id"] for run in await held([ask], "awaiting_approval")]
        await timed(answer, lambda n, ids=ids: {"approval_id": ids[n]})
    never = {"expect": "{{ 1 > 2 }}", "timeout": 0.01}
    unproven = {"action": f"{DOMAIN}.step", "data": _NOOP | never}
    parked = await held([unproven], "needs_review")
    await timed("resolve", lambda n: {"run_id": parked[n]["run_id"], "outcome": "done"})
    for action, fields in {
        "open_run": {},
        "begin_step": {"step_id": "one"},
        "finish_step": {"step_id": "one", "result": 1},
        "save_checkpoint": {"state": {"page": 1}},
        "load_checkpoint": {},
        "close_run": {},
    }.items():
        await timed(action, lambda n, fields=fields: {"run_id": f"own-{n}"} | fields)
    await timed("remember", lambda n: {"text": f"Key {n} is in the shed", "key": n})
    await timed("recall", lambda _: {"query": "Where is the key?"})
    await timed("forget", lambda n: {"key": n})
    await timed("check_memory", lambda _: {})


async def agents(rig: Rig, _size: int) -> None:
    lamp = {"name": "Bench 1"}
    timer = lamp | {"turn": "on", "minutes": 10}
    # The first use of either makes Home Assistant load its sentences and platforms.
    await rig.say("turn on Bench 2")
    await rig.tool("pending")
    for tool, arguments in {
        "HassTurnOn": lamp,
        "turn_for_a_while": timer,
        "turn_later": timer,
        "plan": {"steps": [lamp | {"action": "on"}, {"wait_minutes": 5}]},
        "pending": {},
        "history": lamp,
        "extend": lamp | {"minutes": 5},
        "cancel": lamp,
    }.items():
        await rig.meter.repeated(
            f"Tool `{tool}`", lambda _, t=tool, a=arguments: rig.tool(f"__{t}", **a)
        )
    for text in (
        "turn on Bench 3 for 10 minutes",
        "what's pending",
        "cancel my last plan",
        "what happened during the restart",
    ):
        await rig.meter.repeated(f'"{text}"', lambda _, text=text: rig.say(text))


async def panel(rig: Rig, _size: int) -> None:
    for name, command, fields in (
        ("now", "now", {}),
        ("needs you", "needs_you", {}),
        ("history", "history", {}),
        ("search with no match", "history", {"query": "nowhere"}),
        ("one run", "run", {"run_id": "old-100"}),
        ("at risk", "at_risk", {}),
        ("memories", "memories", {}),
    ):
        await rig.meter.repeated(
            f"Panel: {name}", lambda _, c=command, f=fields: rig.panel(c, **f)
        )


async def upkeep(rig: Rig, _size: int) -> None:
    async with rig.meter.once("Before and after a backup"):
        await backup.async_pre_backup(rig.hass)
        await backup.async_post_backup(rig.hass)
    async with rig.meter.once("Clean stop"):
        await rig.stop()
    async with rig.meter.once("Start-up, until every run is resumed"):
        await rig.start()


async def crowds(rig: Rig, size: int) -> None:
    once, count = rig.meter.once, size - _ROOM
    async with once("`reschedule` all by key"):
        await rig.act("reschedule", key="all", by=60)
    async with once("`cancel` all by key, with clean-ups"):
        await rig.act("cancel", key="all")
        await _all_closed(rig)
    async with once("Queueing all behind one run"):
        await rig.act("run", steps=[_LONG_DELAY], run_id="first", key="queue")
        await rig.start_all([[_NOOP]] * count, key="queue", mode="queued")
    async with once("`cancel` the queue"):
        await rig.act("cancel", key="queue")
        await _all_closed(rig)


async def _all_closed(rig: Rig) -> None:
    """Wait for the ledger to have only the agents' few runs left open."""
    while len(rig.entry.runtime_data.engine.runs) >= _ROOM:
        await asyncio.sleep(0.005)


async def plans(rig: Rig, size: int) -> None:
    once = rig.meter.once

    def step(n: int) -> dict:
        """No two are alike, and a quarter are clean-ups of the light that is on."""
        light = n // 2 if n % 4 < 2 else 0
        return _switch(light, "off" if n % 2 else "on") | {"data": {"transition": n}}

    count = size * 100 // len(json.dumps(step(size * 4 + 21), separators=(",", ":")))
    steps, others = ([step(n) for n in range(at, at + count)] for at in (0, count))
    for shape, body in (("flat", steps), ("in one step", [{"sequence": others}])):
        async with once(f"`run` a long plan, {shape}"):
            await rig.act("run", steps=[*_for_a_while(0), *body], run_id=shape)
            await rig.reaches(shape, "waiting")
        async with once(f"`cancel` a long plan, {shape}"):
            await rig.act("cancel", run_id=shape)
    failing = {"sequence": [{"stop": "Halt", "error": True}, *steps]}
    plan = [*_for_a_while(0)[:2], {"parallel": [failing]}]
    await rig.act("run", steps=plan, run_id="failing")
    await rig.reaches("failing", "waiting")
    async with once("A branch fails, with a long plan ahead"):
        await rig.act("reschedule", run_id="failing", by=-7200)
        await rig.reaches("failing", "failed")


async def loops(rig: Rig, size: int) -> None:
    once = rig.meter.once
    pair = [_switch(0, "on"), _switch(0, "off")]
    loop = {"repeat": {"count": size, "sequence": [_NOOP]}}
    async with once("A loop, all its rounds"):
        await rig.act("run", steps=[loop], run_id="loop", wait=True)
    ended = [
        (await rig.act("get_run", run_id="loop", offset=n, limit=1))["steps"][0]
        for n in (size - 51, size - 1)
    ]
    first, last = (datetime.fromisoformat(step["ended_at"]) for step in ended)
    rig.meter.rows["One of its last 50 rounds"] = (
        (last - first).total_seconds() / 50,
        *rig.meter.rows["A loop, all its rounds"][1:],
    )
    await rig.meter.repeated(
        "`get_run`, its last page",
        lambda _: rig.act("get_run", run_id="loop", offset=max(0, size - 500)),
    )
    each = [step | {"target": {"entity_id": "{{ repeat.item }}"}} for step in pair]
    lights = [f"light.bench_{n % LIGHTS}" for n in range(size)]
    for name, repeat in (
        ("`count`", {"count": size, "sequence": pair}),
        ("`for_each`", {"for_each": lights, "sequence": each}),
    ):
        steps = [*_for_a_while(0), {"repeat": repeat}]
        run_id = (await rig.act("run", steps=steps))["run_id"]
        await rig.reaches(run_id, "waiting")
        async with once(f"`cancel` ahead of a {name} loop"):
            await rig.act("cancel", run_id=run_id)


async def time_passes(rig: Rig, size: int) -> None:
    await wait(rig, size - _ROOM)
    # Taking over the clocks is slow, once.
    rig.skip(0)
    async with rig.meter.once("All delays end at once"):
        rig.skip(2 * HOUR)
        await rig.none_are("running", "waiting")
    async with rig.meter.once("Pruning the whole history"):
        rig.skip(31 * DAY)
        await rig.none_are("completed", "cancelled")
