"""What a release stored opens whole. Each release's files are kept as it left them.

Those of 0.1.0 are from a kill just after the cat was fed, with a run of each kind open.
"""

import gzip
from pathlib import Path

import pytest

KILLED_AT = "2030-01-01 12:00:20+00:00"
LEFT_ON = {
    "valve.lawn": "open",
    "valve.beds": "open",
    "switch.heater": "on",
    "switch.pump": "on",
}


@pytest.fixture
async def upgraded(clocked, tmp_path):
    await clocked.stop()
    for name in ("ledger.db", "memory.db"):
        packed = Path(__file__).with_name("released") / f"0.1.0-{name}.gz"
        (tmp_path / "agent_ledger" / name).write_bytes(
            gzip.decompress(packed.read_bytes())
        )
    clocked.freezer.move_to(KILLED_AT)
    for entity_id, state in LEFT_ON.items():
        await clocked.report(entity_id, state)
    await clocked.boot()
    return clocked


async def test_released_runs_go_on_to_their_ends(upgraded):
    world = upgraded
    assert await world.status("in flight") == "needs_review"
    await world.resolve("done", run_id="in flight")
    approval_id = (await world.get("approval"))["approval_id"]
    await world.call("approve", world.admin, approval_id=approval_id)
    await world.fire("go")
    await world.advance(50)

    assert sorted(r for r in world.received if r != "test.note") == [
        "close_valve valve.beds",
        "close_valve valve.hedge",
        "close_valve valve.lawn",
        "open_valve valve.hedge",
        "turn_off switch.heater",
        "turn_off switch.pump",
        "turn_off switch.router",
        "unlock lock.door",
    ]
    assert world.notes == ["branch", "joined", "queued", 1, "later"]
    unfinished = [r["run_id"] for r in await world.runs() if r["status"] != "completed"]
    assert unfinished == ["program"]


async def test_released_run_ids_stay_bound_to_their_plans(upgraded):
    steps = [{"action": "test.note", "data": {"value": "done"}}]
    run = await upgraded.call("run", run_id="finished", steps=steps)
    assert (run["started"], run["status"]) == (False, "completed")
    assert upgraded.notes == []


async def test_released_programs_and_memories_are_kept(upgraded):
    world = upgraded
    one = await world.call("begin_step", run_id="program", step_id="one")
    assert (one["decision"], one["result"]) == ("done", {"n": 1})
    two = await world.call("begin_step", run_id="program", step_id="two")
    assert two["decision"] == "uncertain"
    checkpoint = await world.call("load_checkpoint", run_id="program")
    assert checkpoint["state"] == {"page": 3}
    (found,) = (await world.call("recall", query="Where are the keys?"))["results"]
    assert found["text"] == "The spare key is in the shed"
