"""A training job that survives being killed, with its progress kept by Agent Ledger.

    export HASS_URL=http://homeassistant.local:8123 HASS_TOKEN=...
    python training_job.py /media/training --power-cut-after 3
    python training_job.py /media/training

It fits y = 3x + 2, and saves a checkpoint after each epoch. Home Assistant must see
the folder under the same path, and allow it in `allowlist_external_dirs`.
"""

import argparse
import asyncio
import json
import os
from pathlib import Path
import signal
from typing import Any

import aiohttp

EPOCHS = 5
SAMPLES = [(x / 10, 3 * x / 10 + 2) for x in range(-10, 11)]


class Run:
    """One run, over Home Assistant's REST API."""

    def __init__(self, session: aiohttp.ClientSession, run_id: str) -> None:
        self._session, self._run_id = session, run_id

    async def call(self, action: str, **data: Any) -> dict[str, Any]:
        async with self._session.post(
            f"/api/services/agent_ledger/{action}?return_response",
            json={"run_id": self._run_id, **data},
        ) as reply:
            if not reply.ok:
                raise SystemExit(f"{action}: {await reply.text()}")
            return (await reply.json())["service_response"]


def train(slope: float, offset: float) -> list[float]:
    for x, y in SAMPLES:
        error = slope * x + offset - y
        slope, offset = slope - 0.2 * error * x, offset - 0.2 * error
    return [slope, offset]


def cut_power(file: Path) -> None:
    """Lose the end of a file that had not reached the disk, and die."""
    os.truncate(file, file.stat().st_size // 2)
    os.kill(os.getpid(), signal.SIGKILL)


async def work(run: Run, folder: Path, power_cut_after: int | None) -> None:
    if (status := (await run.call("open_run"))["status"]) not in (
        "running",
        "needs_review",
    ):
        print(f"Already {status}")
        return

    checkpoint = await run.call("load_checkpoint")
    for skipped in checkpoint["skipped"]:
        print(f"Damaged: {', '.join(skipped['files'])}")
    done, weights = 0, [0.0, 0.0]
    if checkpoint["state"]:
        done = checkpoint["state"]["epoch"]
        weights = json.loads(Path(checkpoint["files"][0]).read_text())
        print(f"Resuming after epoch {done}")

    for epoch in range(done + 1, EPOCHS + 1):
        weights = train(*weights)
        file = folder / f"epoch-{epoch}.json"
        file.write_text(json.dumps(weights))
        await run.call("save_checkpoint", state={"epoch": epoch}, files=[str(file)])
        print(f"Epoch {epoch}", flush=True)
        if epoch == power_cut_after:
            cut_power(file)

    # Training can be repeated. Appending cannot, so it is a step.
    decision = (await run.call("begin_step", step_id="publish"))["decision"]
    if decision == "uncertain":
        raise SystemExit("Look in published.txt, and resolve the run in Agent Ledger")
    if decision == "proceed":
        with (folder / "published.txt").open("a") as published:
            print(f"y = {weights[0]:.2f}x + {weights[1]:.2f}", file=published)
        await run.call("finish_step", step_id="publish", result=weights)
    await run.call("close_run", result=weights)
    print("Completed")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--run-id", default="training-example")
    parser.add_argument("--power-cut-after", type=int, metavar="EPOCH")
    args = parser.parse_args()
    headers = {"Authorization": f"Bearer {os.environ['HASS_TOKEN']}"}
    async with aiohttp.ClientSession(os.environ["HASS_URL"], headers=headers) as http:
        await work(Run(http, args.run_id), args.folder.resolve(), args.power_cut_after)


if __name__ == "__main__":
    asyncio.run(main())
