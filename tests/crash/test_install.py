"""Each way to install gives a working integration, with no help from the checkout.

This Home Assistant has an environment of its own without our requirements, and fetches
them from the package index as a user's would.
"""

import json
import subprocess
from zipfile import ZipFile

from packaging.requirements import Requirement
import pytest

from demo.hub import DEMO, INTEGRATION, PYTHON, Hub, until
from tests.crash.plans import delay, receives, start_waiting, water

ROOT = DEMO.parent
MANIFEST = json.loads((INTEGRATION / "manifest.json").read_bytes())
REQUIREMENTS = [Requirement(line).name for line in MANIFEST["requirements"]]


def run(*command):
    return subprocess.check_output(command, text=True)


def installed(python):
    listing = run("uv", "pip", "list", "--quiet", "--format=json", "--python", python)
    return {package["name"].lower() for package in json.loads(listing)}


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(ROOT / "scripts/release", folder)
    return folder


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """Shared by the tests, so that Home Assistant is compiled only once."""
    folder = tmp_path_factory.mktemp("venv")
    run("uv", "venv", "--quiet", "--no-project", "--python", PYTHON, folder)
    return folder


@pytest.fixture
def python(venv, tmp_path, monkeypatch):
    """The demo's packages, less our requirements and what an earlier test added."""
    python = venv / "bin/python"
    monkeypatch.chdir(tmp_path)
    # These decide where uv installs, also when Home Assistant runs it.
    monkeypatch.setenv("UV_PYTHON", str(python))
    monkeypatch.setenv("VIRTUAL_ENV", str(venv))
    pins = tmp_path / "requirements.txt"
    export = ["uv", "export", "--quiet", "--frozen", "--no-hashes", "--project", DEMO]
    pins.write_text(run(*export, *(f"--prune={name}" for name in REQUIREMENTS)))
    run("uv", "pip", "sync", "--quiet", pins)
    return python


def from_zip(hub, dist, tmp_path):
    with ZipFile(dist / "agent_ledger.zip") as archive:
        archive.extractall(hub.files.path / "custom_components/agent_ledger")


def from_wheel(hub, dist, tmp_path):
    run("uv", "pip", "install", "--quiet", "--no-deps", *dist.glob("*.whl"))


def from_git(hub, dist, tmp_path):
    """The repository is made afresh, so that uncommitted work is tested too."""
    repository = tmp_path / "agent-ledger.git"
    run("git", "init", "--quiet", "--bare", repository)
    git = ["git", "-C", ROOT, f"--git-dir={repository}", f"--work-tree={ROOT}"]
    git += ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    run(*git, "add", "--all")
    run(*git, "commit", "--quiet", "--message=Snapshot")
    run("uv", "pip", "install", "--quiet", "--no-deps", f"git+{repository.as_uri()}")


@pytest.mark.parametrize("install", [from_zip, from_wheel, from_git])
async def test_run_survives_a_kill_in_a_clean_home_assistant(
    install, python, dist, devices, tmp_path
):
    required = {name.lower() for name in REQUIREMENTS}
    async with Hub(tmp_path, devices, integration=None) as hub:
        hub.python, hub.skip_pip = python, False
        install(hub, dist, tmp_path)
        assert not required & installed(python)

        await hub.boot()
        await hub.add_integration("agent_ledger")
        assert required <= installed(python)
        # The valve's integration is in the config folder: no install may hide it.
        assert await hub.state("valve.zone_1") == "closed"
        await until(
            lambda: "agent_ledger" in str(hub.files.read("core.config_entries"))
        )
        await start_waiting(hub, "lawn", *water(1, delay(60)))

        await hub.kill()
        assert devices["valve.zone_1"].received == ["open"]
        hub.shift_clock(60)
        await hub.boot()

        await hub.run_reaches("lawn", "completed")
        await receives(devices["valve.zone_1"], "open", "close")
