"""Ledger commits and event-loop delay while documents are indexed, against at rest."""

import asyncio
import json
from pathlib import Path
from statistics import quantiles
import sys
from tempfile import TemporaryDirectory
import time

from sqlite_utils import Migrations

from custom_components.agent_ledger.store.database import Database

from .hub import opened
from .locomo import turns


async def watch(name, ledger, work):
    task, lags, commits = asyncio.ensure_future(work), [], []
    while not task.done():
        start = time.perf_counter()
        await asyncio.sleep(0.005)
        woke = time.perf_counter()
        await ledger.write(lambda db: db.execute("INSERT INTO t VALUES (1)").rowcount)
        lags.append((woke - start - 0.005) * 1000)
        commits.append((time.perf_counter() - woke) * 1000)
    await task
    for what, times in (("loop delay", lags), ("commit", commits)):
        cuts = quantiles(times, n=100)
        print(f"{name}, {what}: {cuts[49]:.1f} ms, 99% {cuts[98]:.1f} ms")


async def main(data, folder):
    said = [t[1] for sample in json.loads(data.read_bytes()) for t in turns(sample)]
    for n in range(1000):
        (folder / f"{n}.txt").write_text("\n".join(said[n : n + 40]))
    ledger = Database(folder / "ledger.db", Migrations("none"), print)
    await ledger.open()
    await ledger.write(lambda db: db.execute("CREATE TABLE t (n)").rowcount)
    async with opened(None, str(folder), document_folders=["."]) as memory:
        await watch("at rest", ledger, asyncio.sleep(3))
        await watch("indexing", ledger, memory.catch_up())
    await ledger.close()


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        asyncio.run(main(Path(sys.argv[1]), Path(scratch)))
