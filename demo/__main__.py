"""Kill a real Home Assistant in the middle of a plan, and show what came of it."""

import argparse
import asyncio
from contextlib import suppress
from pathlib import Path
import secrets
import signal
from tempfile import TemporaryDirectory
import time
from typing import Any

from .devices import Command, Device, Devices, Fault
from .hub import RESTART_EXIT_CODE, Hub, until

VALVE, FEEDER, LIGHT, PHONE = WATCHED = (
    "valve.zone_1",
    "button.feeder",
    "light.porch",
    "notify.phone",
)
PLAN = [
    {"action": "valve.open_valve", "target": {"entity_id": VALVE}},
    {"action": "button.press", "target": {"entity_id": FEEDER}},
    {"action": "light.toggle", "target": {"entity_id": LIGHT}},
    {"delay": {"seconds": 5}},
    {"action": "valve.close_valve", "target": {"entity_id": VALVE}},
    {
        "action": "notify.send_message",
        "target": {"entity_id": PHONE},
        "data": {"message": "Watered and fed"},
    },
]
STARTED = time.monotonic()


def say(text: str) -> None:
    print(f"{time.monotonic() - STARTED:5.1f} s  {text}", flush=True)


def announce(device: Device, command: Command) -> None:
    say(f"  {device.entity_id} receives: {command.name}")


async def interrupt(hub: Hub, devices: Devices, run_id: str, victim: str) -> None:
    """Run the plan, and kill the hub once `victim` has acted, before it answers."""
    for device in devices.values():
        device.commands.clear()
    devices[victim].faults.append(Fault.KILL_AFTER)
    say(f"Starting script.water_and_feed as run {run_id!r}")
    with suppress(ConnectionError):
        await hub.ledger("run", script="script.water_and_feed", run_id=run_id)
    await hub.exited()
    say(f"SIGKILL before {victim} answered. The valve is {devices[VALVE].state}.")
    say("Booting Home Assistant again")
    await hub.boot()
    await until(lambda: devices[VALVE].state == "closed")
    await asyncio.sleep(0.5)  # For the ledger to record the valve's answer.
    show(await hub.run_reaches(run_id, "completed", "needs_review"), devices)


def show(run: dict[str, Any], devices: Devices) -> None:
    print(f"\nThe ledger: run {run['run_id']!r} is {run['status']}")
    for step in run["steps"]:
        line = f"  {step['action']:<22}{step['status']:<11}{step.get('reason') or ''}"
        print(line.rstrip())
    print("\nWhat the devices received:")
    for device in map(devices.get, WATCHED):
        state = f"  (now {device.state})" if device.state else ""
        print(
            f"  {device.entity_id:<22}{', '.join(device.received) or 'nothing'}{state}"
        )


async def serve(hub: Hub) -> None:
    password = secrets.token_hex(4)
    await hub.set_password("owner", password)
    print(f"\nOpen {hub.url} and log in as owner, with the password {password}")
    print("The parked run is waiting for you. Ctrl-C stops the demo.", flush=True)
    while True:
        await until(lambda: not hub.pid, timeout=float("inf"), every=0.5)
        if await hub.exited() not in (RESTART_EXIT_CODE, -signal.SIGKILL):
            return
        say("Booting Home Assistant again")
        await hub.boot()


async def main(folder: Path, *, stay_up: bool) -> None:
    asyncio.get_running_loop().add_signal_handler(
        signal.SIGTERM, asyncio.current_task().cancel
    )
    async with Devices() as devices, Hub(folder, devices, full=stay_up) as hub:
        devices.on_command = announce
        hub.config["script"] = {
            "water_and_feed": {"alias": "Water and feed", "sequence": PLAN}
        }
        if stay_up:
            hub.config["logbook"] = {}
        say("Installing Agent Ledger in a new Home Assistant, on loopback")
        await hub.install()
        await hub.boot()
        print("\nThe plan is an ordinary script: open the valve, feed the cat, toggle")
        print("the light, wait 5 seconds, close the valve, send a message.")

        print("\n1. A kill in the toggle. The light's state shows that it arrived.\n")
        await interrupt(hub, devices, "monday", LIGHT)

        print("\n2. A kill in the feeding. Nothing shows whether the cat was fed, so")
        print("   the run waits for a person. The valve must close all the same.\n")
        await interrupt(hub, devices, "tuesday", FEEDER)

        if stay_up:
            await serve(hub)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--serve", action="store_true", help="stay up for a browser")
    args = parser.parse_args()
    with (
        TemporaryDirectory(prefix="agent-ledger-demo-") as scratch,
        suppress(KeyboardInterrupt, asyncio.CancelledError),
    ):
        asyncio.run(main(Path(scratch), stay_up=args.serve))
