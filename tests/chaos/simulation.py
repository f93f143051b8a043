"""Play many seeds, each in a fork of one warmed-up process, so none affects another."""

from functools import partial
import gc
import logging
import multiprocessing
from pathlib import Path
import sqlite3
from tempfile import TemporaryDirectory
import traceback

from . import scenario
from .oracle import ERRORS

_RAM = "/dev/shm"


def _without_fsync():
    class Unsynced(sqlite3.Connection):
        def execute(self, sql, *args):
            return super().execute(
                sql.replace("synchronous=FULL", "synchronous=OFF"), *args
            )

    sqlite3.connect = partial(sqlite3.connect, factory=Unsynced)


def _story(played, lines):
    lines += [
        (a.at, f"    -> {a.effect} {a.tag} {'' if a.applied else 'dropped'}")
        for a in played.oracle.arrivals
    ]
    told = [f"{at:10.3f} {text}" for at, text in sorted(lines, key=lambda x: x[0])]
    told += [str(d) for d in played.devices.all.values() if d.temper != "sound"]
    told.append(str(played.config))
    for run in getattr(played, "runs", {}).values():
        told.append(f"{run['run_id']}: {run['status']} {run['reason']}")
        keys = ("step_id", "action", "entities", "status", "reason_code", "attempts")
        told += [
            "    " + " ".join(str(step.get(key, "")) for key in (*keys, "started_at"))
            for step in run["steps"]
        ]
    return "\n".join(told)


def _play(installed, options, seed):
    lines = []

    def say(at, *what):
        lines.append((at, " ".join(map(str, what))))

    with TemporaryDirectory(dir=_RAM) as folder:
        played = scenario.Scenario(
            seed, Path(folder), installed, options.without, options.story and say
        )
        try:
            played.play()
        except Exception:  # noqa: BLE001 - reported with its seed.
            played.oracle.fault(ERRORS, traceback.format_exc())
    story = _story(played, lines) if options.story else None
    return seed, played.oracle.tally, played.oracle.faults, story


def play_all(options):
    """Yield each seed with its tally, faults and story."""
    logging.getLogger().addHandler(logging.NullHandler())
    if "fsync" in options.without:
        _without_fsync()
    with TemporaryDirectory(dir=_RAM) as folder:
        installed = scenario.install(Path(folder))
    gc.disable()
    seeds = range(options.seed, options.seed - (-options.crashes // scenario.CRASHES))
    with multiprocessing.get_context("fork").Pool(
        options.jobs, maxtasksperchild=1
    ) as pool:
        yield from pool.imap(partial(_play, installed, options), seeds)
