"""The short form of `scripts/chaos`."""

import json
from pathlib import Path
import shutil
import subprocess
import sys

import pytest

COUNTS = ("repeated effects", "lost runs", "things left on", "guarded sent late")
simulated = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"),
    reason="The simulation needs Linux and a C compiler",
)


def chaos(*options):
    done = subprocess.run(
        [sys.executable, "-m", "tests.chaos", *options],
        cwd=Path(__file__).parents[2],
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    print(done.stdout)  # noqa: T201
    return done.returncode, json.loads(done.stdout[done.stdout.rindex("{\n") :])


@simulated
def test_no_simulated_crash_harms_the_home():
    code, figures = chaos("--crashes", "200")
    assert [figures[count] for count in COUNTS] == [0, 0, 0, 0]
    assert figures["crashes"] == 200
    assert figures["interrupted"] > 40
    assert code == 0


@simulated
def test_power_cuts_do_harm_once_the_ledger_stops_syncing():
    code, figures = chaos("--crashes", "40", "--without", "fsync")
    assert all(figures[count] for count in COUNTS[:3])
    assert code == 1


def test_no_real_kill_harms_the_home():
    _, figures = chaos("--real", "--crashes", "2")
    assert [figures[count] for count in (*COUNTS, "unexpected errors")] == [0] * 5
    assert figures["crashes"] == 2
