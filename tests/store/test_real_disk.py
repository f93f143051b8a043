"""A start on a small tmpfs that really is full, or read-only."""

from contextlib import suppress
from pathlib import Path
import subprocess

import pytest

from tests.world import for_a_while


@pytest.fixture
def hass_config_dir(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", tmp_path]
    if subprocess.run(mount, check=False).returncode:
        pytest.skip("This user may not mount a file system")
    yield str(tmp_path)
    subprocess.run(["umount", "-l", tmp_path], check=True)


@pytest.mark.parametrize("fault", ["full", "read_only"])
async def test_valve_closes_after_a_start_on_a_bad_disk(
    clocked, hass_config_dir, fault
):
    await clocked.run(*for_a_while("valve.lawn", 1))
    await clocked.stop()
    if fault == "full":
        with suppress(OSError):
            (Path(hass_config_dir) / "fill").write_bytes(bytes(2**22))
    else:
        subprocess.run(["mount", "-o", "remount,ro", hass_config_dir], check=True)
    await clocked.hass.config_entries.async_setup(clocked.entry.entry_id)
    await clocked.advance(3)
    assert clocked.state("valve.lawn") == "closed"
    assert clocked.state("binary_sensor.agent_ledger_problem") == "on"

    subprocess.run(["mount", "-o", "remount,rw,size=8m", hass_config_dir], check=True)
    await clocked.advance(seconds=6)
    await clocked.crash()
    assert (await clocked.status(), len(clocked.received)) == ("completed", 2)
