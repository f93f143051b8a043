"""Time every engine on every workload, interleaved, and print medians and ratios.

Only the ratios carry over to another machine.
"""

import argparse
import asyncio
from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median
import sys
from tempfile import TemporaryDirectory
from uuid import uuid4

from .engines import HERE, Ledger, Peer, Scripts

type Engine = Ledger | Peer

PEERS = "DBOS", "LangGraph", "LangGraph-threads"
# What no engine could beat, with the workloads that each has a meaning for.
FLOORS = {
    "Bare SQLite": ("single", "concurrent", "slow_disk", "fsyncs"),
    "Script, lights": ("single", "concurrent"),
}
INTERRUPTED = 1000
SETTLE = 2
"""Seconds for background writes, such as confirmations, to reach the disk."""


async def single(engine: Engine) -> float:
    """One run of 200 steps, ms per step."""
    return await engine.request("run", 1, 200) * 1000 / 200


async def concurrent(engine: Engine) -> float:
    """100 runs of 10 steps, ms in all."""
    return await engine.request("run", 100, 10) * 1000


async def recovery(engine: Engine) -> float:
    """Finishing 1,000 interrupted runs, ms in all."""
    ids = [uuid4().hex for _ in range(INTERRUPTED)]
    await engine.request("hold", ids)
    seconds = await engine.kill_and_recover(ids)
    await warm_up(engine)
    return seconds * 1000


async def slow_disk(engine: Engine) -> float:
    """One run with 5 ms added to each fsync, ms per step."""
    engine.disk.reset(delay=0.005)
    result = await single(engine)
    engine.disk.reset()
    return result


async def fsyncs(engine: Engine) -> float:
    """Fsyncs per command over a run of 200."""
    await asyncio.sleep(SETTLE if isinstance(engine, Ledger) else 0)
    engine.disk.reset()
    await single(engine)
    await asyncio.sleep(SETTLE if isinstance(engine, Ledger) else 0)
    return engine.disk.fsyncs / 200


async def warm_up(engine: Engine) -> None:
    await engine.request("run", 10, 10)


WORKLOADS = {
    workload.__name__: workload
    for workload in (single, concurrent, slow_disk, fsyncs, recovery)
}


def report(names: list[str], results: dict[str, dict[str, list[float]]]) -> None:
    print(f"| Work | {' | '.join(names)} |")
    print("|---" * (len(names) + 1) + "|")
    for workload, samples in results.items():
        medians = {name: median(values) for name, values in samples.items()}
        best_peer = min(medians[name] for name in PEERS)
        cells = dict.fromkeys(names, "") | {
            name: f"{value:,.2f}"
            + ("" if name in PEERS else f" ({best_peer / value:.2f}x)")
            for name, value in medians.items()
        }
        work = WORKLOADS[workload].__doc__.rstrip(".")
        print(f"| {work} | {' | '.join(cells.values())} |")
    print("\nMedians; lower is better. In brackets: the best peer's figure over this.")


async def main(workloads: list[str], rounds: int, folder: Path) -> None:
    engines = [
        Ledger("Ledger, no-op", folder / "noop", lights=0),
        Ledger("Ledger, lights", folder / "lights", lights=INTERRUPTED),
        *(Peer(name, folder / name) for name in PEERS),
        Peer("Bare SQLite", folder / "bare"),
        Scripts("Script, lights", folder / "scripts", lights=INTERRUPTED),
    ]
    results = defaultdict(lambda: defaultdict(list))
    async with AsyncExitStack() as stack:
        for engine in engines:
            await warm_up(await stack.enter_async_context(engine))
        for turn in range(rounds):
            # Each round has another engine go first.
            first = turn % len(engines)
            for workload in workloads:
                for engine in engines[first:] + engines[:first]:
                    if workload not in FLOORS.get(engine.name, WORKLOADS):
                        continue
                    value = await WORKLOADS[workload](engine)
                    results[workload][engine.name].append(value)
                    progress = f"round {turn + 1}: {workload}, {engine.name}"
                    print(f"{progress}: {value:,.2f}", file=sys.stderr)
    report([engine.name for engine in engines], results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", choices=WORKLOADS, help="default: all")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--folder",
        type=Path,
        default=HERE,
        help="where the databases go; in a RAM disk, fsync is free",
    )
    args = parser.parse_args()
    with TemporaryDirectory(prefix=".run-", dir=args.folder.resolve()) as scratch:
        asyncio.run(main(args.workloads or list(WORKLOADS), args.rounds, Path(scratch)))
