"""Crash Home Assistant again and again, and count what goes wrong at the devices."""

import argparse
from collections import Counter
from importlib import import_module
import json
import os
from pathlib import Path
import subprocess
import sys
from tempfile import TemporaryDirectory

_LEAST_SETTLED = 0.95


def _options():
    parser = argparse.ArgumentParser("scripts/chaos", description=__doc__)
    add = parser.add_argument
    add("--real", action="store_true", help="SIGKILL a real Home Assistant")
    add("--crashes", type=int, help="10,000 simulated, or 200 real, unless given")
    add(
        "--seed", type=int, default=0, help="the first; each has 10 crashes, or 20 real"
    )
    add("--jobs", type=int, default=1, help="how many seeds to play at once")
    add("--story", action="store_true", help="tell all that happens to each seed")
    add(
        "--without",
        nargs="+",
        default=[],
        choices=["clock", "disk", "power", "fsync"],
        help="leave out some trouble; or the ledger's fsyncs, which must fail",
    )
    options = parser.parse_args()
    options.crashes = options.crashes or (200 if options.real else 10_000)
    return options


def _again_with_shim():
    with TemporaryDirectory() as folder:
        shim, source = f"{folder}/chaos-shim.so", Path(__file__).with_name("shim.c")
        subprocess.run(
            ["cc", "-O2", "-shared", "-fPIC", "-o", shim, source], check=True
        )
        env = os.environ | {"LD_PRELOAD": shim, "PYTHONHASHSEED": "0"}
        return subprocess.run(sys.orig_argv, env=env, check=False).returncode


def main():
    options = _options()
    if not options.real and "chaos-shim" not in os.environ.get("LD_PRELOAD", ""):
        return _again_with_shim()
    # Imported late: these take seconds, and the simulation needs the shim.
    from .oracle import COUNTS, ERRORS

    module = import_module(".real" if options.real else ".simulation", __package__)
    tally, faults = Counter(), []
    for seed, counts, found, story in module.play_all(options):
        tally.update(counts)
        faults += [count for count, _ in found]
        lines = [f"seed {seed}: {count}: {what}" for count, what in found]
        for line in filter(None, [story, *lines]):
            print(line, flush=True)  # noqa: T201
    share = tally["interrupted, settled"] / max(1, tally["interrupted"])
    times = os.times()
    figures = dict(sorted(tally.items()))
    figures |= {count: faults.count(count) for count in (*COUNTS, ERRORS)}
    figures["share settled without a person"] = round(share, 4)
    figures["processor seconds"] = round(sum(times[:4]))
    print(json.dumps(figures, indent=1))  # noqa: T201
    return bool(faults) or (bool(tally["interrupted"]) and share < _LEAST_SETTLED)


if __name__ == "__main__":
    sys.exit(main())
