"""Measure idle writes, memory, and every interface at three sizes."""

import argparse
import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path
import re
import struct
import subprocess
import sys
from tempfile import TemporaryDirectory, mkdtemp

from demo.hub import INTEGRATION, Hub

HERE = Path(__file__).resolve().parent
SIZES = (100, 1_000, 10_000)
# In this order: each leaves the ledger as the next expects it.
WORKLOADS = (
    *("history", "fill", "actions", "agents", "panel", "upkeep"),
    *("crowds", "plans", "loops", "time_passes"),
)
SETTLE_SECONDS = 2


@asynccontextmanager
async def booted(
    folder: Path,
    *,
    ledger: bool = True,
    probe: bool = True,
    full: bool = False,
    env: dict[str, str] | None = None,
) -> AsyncIterator[Hub]:
    integration = INTEGRATION if ledger else None
    async with Hub(
        Path(mkdtemp(dir=folder)), integration=integration, full=full
    ) as hub:
        hub.env |= env or {}
        if ledger:
            hub.files.set_entry("agent_ledger")
        if probe:
            hub.files.link(HERE.parent / "steps/bench")
            hub.files.link(HERE / "probe")
            hub.config |= {"bench": {"entities": True, "lights": 100}, "probe": {}}
            hub.config["conversation"] = {}
        try:
            await hub.boot()
            yield hub
        except Exception:
            print(hub.log[-4000:], file=sys.stderr)
            raise


async def perform(hub: Hub, workload: str, size: int) -> dict[str, list[float]]:
    print(f"{workload}, {size:,}", file=sys.stderr)
    # Not over a websocket, whose heartbeat would not survive the skipping clock.
    path = "/api/services/probe/perform?return_response"
    answer = await hub.rest("POST", path, {"workload": workload, "size": size})
    return answer["service_response"]


async def resident(hub: Hub) -> float:
    """Return the process's resident memory in MB, once it has come to rest."""
    await asyncio.sleep(SETTLE_SECONDS)
    status = Path(f"/proc/{hub.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) * 1024 / 1e6


def table(head: list[str], rows: Iterable[Iterable[object]]) -> None:
    for row in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)


async def writes(folder: Path, _args: argparse.Namespace) -> None:
    library, counts = folder / "writes.so", folder / "writes"
    subprocess.run(
        ["cc", "-O2", "-shared", "-fPIC", "-o", library, HERE / "writes.c"], check=True
    )
    counts.write_bytes(bytes(16))
    env = {"LD_PRELOAD": str(library), "WRITES_SHIM": str(counts)}
    rows = []
    async with booted(folder, env=env) as hub:
        for name, workload, size in (
            ("Starting 1,000 runs", "wait", 1000),
            ("The idle hour that follows, on an accelerated clock", "idle", 3600),
        ):
            before = struct.unpack("qq", counts.read_bytes())
            await perform(hub, workload, size)
            # Confirmations are written up to two seconds late.
            await perform(hub, "idle", 3)
            await asyncio.sleep(0.5)
            after = struct.unpack("qq", counts.read_bytes())
            rows.append(
                [name, *(f"{a - b:,}" for a, b in zip(after, before, strict=True))]
            )
    table(["Writes to our files", "Bytes", "fsyncs"], rows)


async def memory(folder: Path, _args: argparse.Namespace) -> None:
    async def at_rest(**how: bool) -> float:
        async with booted(folder, probe=False, **how) as hub:
            return await resident(hub)

    async def added_by(workload: str) -> float:
        async with booted(folder, full=True) as hub:
            before = await resident(hub)
            await perform(hub, workload, SIZES[-1])
            return await resident(hub) - before

    rows = []
    for name, full in (("a minimal hub", False), ("the default integrations", True)):
        bare, ours = await asyncio.gather(
            at_rest(ledger=False, full=full), at_rest(full=full)
        )
        rows.append([f"Idle, with {name} ({bare:.0f} MB)", f"{ours - bare:.1f}"])
    added = await asyncio.gather(added_by("wait"), added_by("wait_apart"))
    for name, more in zip(("100 plans", "a plan each"), added, strict=True):
        rows.append(
            [f"That, and 10,000 waiting runs with {name}", f"{ours - bare + more:.1f}"]
        )
    table(["Resident memory added", "MB"], rows)


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{1 if seconds < 0.01 else 0}f}"


async def interfaces(folder: Path, args: argparse.Namespace) -> None:
    results = defaultdict(list)
    for size in args.sizes:
        async with booted(folder) as hub:
            for workload in WORKLOADS:
                for name, row in (await perform(hub, workload, size)).items():
                    results[name].append(row)
    rows = []
    for name, by_size in results.items():
        times, turns, pauses = zip(*by_size, strict=True)
        rows.append([name, *map(_ms, (*times, *turns, max(pauses)))])
    columns = [f"{what} at {n:,}" for what in ("Time", "Stall") for n in args.sizes]
    table(["Interface, in ms", *columns, "Longest GC pause"], rows)


PARTS = {part.__name__: part for part in (writes, memory, interfaces)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/bench-scale", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="default: all")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--folder", type=Path, default=HERE, help="for the databases")
    arguments = parser.parse_args()
    with TemporaryDirectory(prefix=".run-", dir=arguments.folder.resolve()) as scratch:
        for part in arguments.parts or PARTS:
            asyncio.run(PARTS[part](Path(scratch), arguments))
