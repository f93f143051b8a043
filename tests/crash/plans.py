"""Short ways to write plans, and to read what came of them."""

from demo.hub import until

HOUR = 3600
RING = {"action": "rest_command.ring"}


def do(action, entity_id, **data):
    return {"action": action, "target": {"entity_id": entity_id}, "data": data}


def delay(seconds):
    return {"delay": {"seconds": seconds}}


def water(zone, *meanwhile):
    valve = f"valve.zone_{zone}"
    return [do("valve.open_valve", valve), *meanwhile, do("valve.close_valve", valve)]


def notify(message):
    return do("notify.send_message", "notify.phone", message=message)


def feed(feeder="button.feeder"):
    return do("button.press", feeder)


async def start(hub, run_id, *steps, **fields):
    return await hub.ledger("run", run_id=run_id, steps=list(steps), **fields)


async def start_waiting(hub, run_id, *steps, **fields):
    await start(hub, run_id, *steps, **fields)
    return await hub.run_reaches(run_id, "waiting")


async def receives(device, *commands):
    """Wait for that many commands, which must be these."""
    await until(lambda: len(device.commands) >= len(commands))
    assert device.received == list(commands)


def statuses(run, action):
    return [step["status"] for step in run["steps"] if step["action"] == action]


def seconds_open(valve):
    opened, closed = valve.commands
    return closed.at - opened.at


async def alerts(hub):
    """Agent Ledger's repair issues, and all persistent notifications."""
    issues = (await hub.ws("repairs/list_issues"))["issues"]
    ours = [issue for issue in issues if issue["domain"] == "agent_ledger"]
    return ours + await hub.ws("persistent_notification/get")
