"""Runs the workloads on one peer: `worker.py ENGINE DATABASE`.

Each line of input is a request, `[method, *arguments]`, answered by a line with its
seconds. Imports are never timed. A step only counts itself, and every answer is
checked against that count.
"""

import asyncio
from contextlib import closing
import json
import os
import sqlite3
import sys
import threading
import time
import traceback
from typing import TypedDict
from uuid import uuid4

import aiosqlite
from dbos import DBOS, SetWorkflowID
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph

HELD_STEP = 1
INTERRUPTED_STEPS = 3
effects: list[int] = []
holding = threading.Event()


def effect(step: int) -> bool:
    """Count a step, and say whether it must hang until the process is killed."""
    effects.append(step)
    return step == HELD_STEP and holding.is_set()


@DBOS.step()
def dbos_step(step: int) -> None:
    if effect(step):
        threading.Event().wait()


@DBOS.workflow()
def dbos_workflow(steps: int) -> None:
    for step in range(steps):
        dbos_step(step)


class Dbos:
    """Plain functions on threads, which DBOS runs faster than coroutines."""

    async def open(self, path: str) -> None:
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA journal_mode=WAL")
        url = f"sqlite:///{path}"
        DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})
        DBOS.launch()

    async def run(self, ids: list[str], steps: int) -> None:
        def run_one(run_id: str) -> None:
            with SetWorkflowID(run_id):
                dbos_workflow(steps)

        await asyncio.to_thread(_on_threads, run_one, ids)

    async def resume(self, ids: list[str]) -> None:
        # Launching has resumed them. A handle's result would be polled once a second.
        await effects_reach(len(ids) * (INTERRUPTED_STEPS - HELD_STEP))
        while await DBOS.list_workflows_async(status=["PENDING", "ENQUEUED"], limit=1):
            await asyncio.sleep(0.005)


def _on_threads(function, ids: list[str]) -> None:
    threads = [threading.Thread(target=function, args=[run_id]) for run_id in ids]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


class Progress(TypedDict):
    step: int
    steps: int


class LangGraph:
    """One node that loops, with each checkpoint on disk before the next step."""

    async def open(self, path: str) -> None:
        async def node(state: Progress) -> dict[str, int]:
            if effect(state["step"]):
                await asyncio.Future()
            return {"step": state["step"] + 1}

        async def route(state: Progress) -> str:
            return _route(state)

        saver = AsyncSqliteSaver(await aiosqlite.connect(path))
        await saver.setup()
        self._graph = _loop(node, route).compile(saver)

    async def run(self, ids: list[str], steps: int) -> None:
        await self._invoke(ids, {"step": 0, "steps": steps})

    async def resume(self, ids: list[str]) -> None:
        await self._invoke(ids, None)

    async def _invoke(self, ids: list[str], state: Progress | None) -> None:
        await asyncio.gather(
            *(self._graph.ainvoke(state, _config(i), durability="sync") for i in ids)
        )


class LangGraphOnThreads(LangGraph):
    """The same with plain functions on threads, and the saver for those."""

    async def open(self, path: str) -> None:
        def node(state: Progress) -> dict[str, int]:
            if effect(state["step"]):
                threading.Event().wait()
            return {"step": state["step"] + 1}

        saver = SqliteSaver(sqlite3.connect(path, check_same_thread=False))
        saver.setup()
        self._graph = _loop(node, _route).compile(saver)

    async def _invoke(self, ids: list[str], state: Progress | None) -> None:
        def invoke_one(run_id: str) -> None:
            self._graph.invoke(state, _config(run_id), durability="sync")

        await asyncio.to_thread(_on_threads, invoke_one, ids)


def _route(state: Progress) -> str:
    return "node" if state["step"] < state["steps"] else END


def _loop(node, route) -> StateGraph:
    graph = StateGraph(Progress).add_node("node", node).add_edge(START, "node")
    return graph.add_conditional_edges("node", route)


def _config(run_id: str) -> dict:
    return {"configurable": {"thread_id": run_id}, "recursion_limit": 10_000}


class Bare:
    """No engine: one commit before each step, which all the runs share."""

    async def open(self, path: str) -> None:
        self._db = sqlite3.connect(path)
        self._db.execute("PRAGMA journal_mode=WAL")
        self._db.execute("PRAGMA synchronous=FULL")
        self._db.execute("CREATE TABLE steps (run TEXT, step INTEGER)")

    async def run(self, ids: list[str], steps: int) -> None:
        for step in range(steps):
            with self._db:
                rows = [(run_id, step) for run_id in ids]
                self._db.executemany("INSERT INTO steps VALUES (?, ?)", rows)
            for _ in ids:
                effect(step)


async def effects_reach(count: int) -> None:
    while len(effects) < count:
        await asyncio.sleep(0.005)


class Worker:
    """The requests. Each returns the number of effects that it should have had."""

    def __init__(self, engine: Dbos | LangGraph | Bare, path: str) -> None:
        self._engine = engine
        self._path = path

    async def open(self) -> int:
        await self._engine.open(self._path)
        return 0

    async def run(self, runs: int, steps: int) -> int:
        await self._engine.run([uuid4().hex for _ in range(runs)], steps)
        return runs * steps

    async def hold(self, ids: list[str]) -> int:
        holding.set()
        self._held = asyncio.create_task(self._engine.run(ids, INTERRUPTED_STEPS))
        await effects_reach(count := len(ids) * (HELD_STEP + 1))
        return count

    async def recover(self, ids: list[str]) -> int:
        await self.open()
        await self._engine.resume(ids)
        return len(ids) * (INTERRUPTED_STEPS - HELD_STEP)


async def main(engine: str, path: str) -> None:
    engines = {
        "DBOS": Dbos,
        "LangGraph": LangGraph,
        "LangGraph-threads": LangGraphOnThreads,
        "Bare SQLite": Bare,
    }
    worker = Worker(engines[engine](), path)
    requests = asyncio.StreamReader(limit=2**24)
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(requests), sys.stdin
    )
    async for line in requests:
        method, *arguments = json.loads(line)
        effects.clear()
        started = time.perf_counter()
        expected = await getattr(worker, method)(*arguments)
        seconds = time.perf_counter() - started
        if len(effects) != expected:
            raise RuntimeError(f"{engine} had {len(effects)} effects, not {expected}")
        print(seconds, flush=True)


if __name__ == "__main__":
    try:
        asyncio.run(main(*sys.argv[1:]))
    except BaseException:  # noqa: BLE001
        traceback.print_exc()
    os._exit(1)  # The peers' threads would keep the process alive.
