"""No way round the rule that a guarded command is never sent late."""

from contextlib import suppress

from homeassistant.exceptions import HomeAssistantError
import pytest

from custom_components.agent_ledger.home import host
from tests.world import FEED, act, delay, for_a_while, note, on

GARAGE, UNLOCK = on("cover.garage"), act("lock.unlock", "lock.door")
ASK = act("agent_ledger.ask", message="Open?")


def kill_after_commit_of(world, monkeypatch, text):
    """Kill once a commit that holds `text` in a step is on disk."""
    journal = world.engine.journal
    written = journal._written

    def spy(batch, *rest):
        if text in repr(batch.steps):
            world.kill()
        written(batch, *rest)

    monkeypatch.setattr(journal, "_written", spy)


async def test_finally_moves_no_door_hours_late(clocked):
    await clocked.run(on("light.hall"), delay(5), finally_=[GARAGE])
    await clocked.crash(minutes=360)
    assert "open_cover cover.garage" not in clocked.received


async def test_queued_run_moves_no_door_hours_late(clocked):
    await clocked.run(note(1), delay(5), key="k", mode="queued")
    await clocked.run(UNLOCK, key="k", mode="queued")
    await clocked.crash(minutes=360)
    assert "unlock lock.door" not in clocked.received


async def test_script_started_by_finally_moves_no_door_hours_late(clocked):
    await clocked.scripts(garage={"sequence": [GARAGE]})
    start = act("script.turn_on", "script.garage")
    await clocked.run(*for_a_while("light.hall"), finally_=[start])
    await clocked.crash(minutes=360)
    assert "open_cover cover.garage" not in clocked.received


async def test_run_started_by_a_late_plan_is_as_late(clocked):
    await clocked.run(delay(1), act("agent_ledger.run", steps=[GARAGE]))
    await clocked.crash(minutes=12)
    assert "open_cover cover.garage" not in clocked.received


@pytest.mark.parametrize("outage", [360, -600], ids=["long", "of unknown length"])
async def test_approval_given_before_an_outage_opens_no_door(
    clocked, monkeypatch, outage
):
    await clocked.run(ASK, UNLOCK)
    approval_id = (await clocked.get())["approval_id"]
    kill_after_commit_of(clocked, monkeypatch, '"answer"')
    with suppress(HomeAssistantError):
        await clocked.call("approve", clocked.admin, approval_id=approval_id)
    assert clocked.dead
    assert clocked.received == []
    await clocked.crash(minutes=outage)
    assert clocked.received == []


async def test_retry_given_before_a_long_outage_opens_no_door(clocked, monkeypatch):
    await clocked.run(delay(1), UNLOCK)
    await clocked.crash(minutes=5)
    kill_after_commit_of(clocked, monkeypatch, '"answer"')
    with suppress(HomeAssistantError):
        await clocked.resolve("retry")
    assert clocked.dead
    assert clocked.received == []
    await clocked.crash(minutes=360)
    assert clocked.received == []


async def test_go_ahead_counts_for_every_branch(clocked):
    clocked.kill_at("press button.feeder")
    await clocked.run({"parallel": [FEED, {"sequence": [delay(2), note("b")]}]})
    await clocked.crash(minutes=1)
    await clocked.advance(30)
    await clocked.resolve("done")
    assert (await clocked.status(), clocked.notes) == ("completed", ["b"])


async def test_a_blind_start_is_remembered(clocked):
    await clocked.run(delay(5), UNLOCK)
    await clocked.crash(minutes=-10)
    await clocked.crash(minutes=12)
    await clocked.advance(10)
    assert clocked.received == []


@pytest.mark.parametrize(
    ("boots", "set_before", "set_after", "sent"),
    [
        (True, True, True, True),
        (True, True, False, False),
        (True, False, True, False),
        (False, False, False, True),
    ],
)
@pytest.mark.parametrize("in_a_child", [False, True])
async def test_door_after_a_boot_needs_a_clock_that_is_set(
    clocked, monkeypatch, in_a_child, boots, set_before, set_after, sent
):
    monkeypatch.setattr(host, "clock_is_set", lambda: set_before)
    last = clocked.block(UNLOCK) if in_a_child else UNLOCK
    await clocked.run(delay(5), on("light.hall"), last)
    if boots:
        monkeypatch.setattr(host, "boot_id", lambda: "another")
    # The time server answers, if at all, only once the hub is up.
    monkeypatch.setattr(host, "clock_is_set", bool)
    await clocked.crash()
    await clocked.crash()
    monkeypatch.setattr(host, "clock_is_set", lambda: set_after)
    await clocked.advance(6)
    assert clocked.received[0] == "turn_on light.hall"
    assert clocked.state("lock.door") == ("unlocked" if sent else "locked")
    if not sent:
        (parked,) = await clocked.runs(status="needs_review")
        assert parked["reason_code"] == "guarded_late"
        await clocked.resolve("retry", run_id=parked["run_id"])
        assert clocked.state("lock.door") == "unlocked"
