"""Requests "for a while" that share entities."""

from homeassistant.core import Context
import pytest

from custom_components.agent_ledger.agents import history, planning
from custom_components.agent_ledger.agents.speakers import Speaker

KITCHEN, HALL = Speaker(Context(), "kitchen"), Speaker(Context(), "hall")
FAN, PUMP, ROUTER = "switch.fan", "switch.pump", "switch.router"


@pytest.fixture
def switch(home):
    async def switch(minutes, *entity_ids, on=True, who=KITCHEN, after=0):
        record = await planning.switch(
            home.engine, who, entity_ids, on=on, duration=minutes * 60, after=after * 60
        )
        await home.settle()
        return record

    return switch


@pytest.mark.parametrize("who", [KITCHEN, HALL])
async def test_newer_request_sets_the_end_of_only_what_it_names(home, switch, who):
    first = await switch(10, FAN, PUMP)
    await switch(30, FAN, who=who)
    ahead = await history.upcoming(home.engine.runs[first.run_id], KITCHEN)
    assert [one.entity_id for one in ahead] == [PUMP]
    await home.crash(minutes=11)
    assert (home.state(FAN), home.state(PUMP)) == ("on", "off")
    await home.advance(20)
    assert home.received.count(f"turn_off {FAN}") == 1
    assert {run["status"] for run in await home.runs()} == {"completed"}


async def test_cancelling_the_older_request_leaves_what_the_newer_has(home, switch):
    first = await switch(10, FAN, PUMP)
    await switch(30, FAN)
    await planning.cancel(home.engine, KITCHEN, first.run_id)
    assert (home.state(FAN), home.state(PUMP)) == ("on", "off")


async def test_request_that_begins_later_takes_over_when_it_begins(home, switch):
    await switch(30, FAN, after=5)
    first = await switch(10, FAN)
    await home.advance(34)
    assert (home.state(FAN), first.reason) == ("on", "replaced")
    await home.advance(2)
    assert home.state(FAN) == "off"


async def test_member_outlasts_its_group(home, switch, expose):
    home.hass.states.async_set("switch.both", "off", {"entity_id": [FAN, PUMP]})
    expose("switch.both")
    await switch(10, "switch.both")
    await switch(30, FAN)
    await home.advance(11)
    assert home.received[2:] == [f"turn_off {PUMP}"]


async def test_off_for_a_while_said_twice_comes_back_on_however_late(home, switch):
    for _ in range(2):
        await switch(10, ROUTER, on=False)
    await home.crash(minutes=120)
    assert home.received[2:] == [f"turn_on {ROUTER}"]


@pytest.mark.parametrize(("pause", "times_on"), [(5, 2), (15, 1)])
async def test_pause_does_not_leave_on_what_was_on_for_a_while(
    home, switch, pause, times_on
):
    await switch(10, FAN)
    await switch(pause, FAN, on=False)
    await home.advance(16)
    assert home.state(FAN) == "off"
    assert home.received.count(f"turn_on {FAN}") == times_on


async def test_pause_that_an_outage_draws_out_leaves_it_off(home, switch):
    await switch(10, FAN)
    await switch(5, FAN, on=False)
    await home.crash(minutes=11)
    assert home.received.count(f"turn_on {FAN}") == 1


async def test_pause_does_not_undo_a_cancelled_while(home, switch):
    first = await switch(10, FAN)
    await switch(5, FAN, on=False, who=HALL)
    await planning.cancel(home.engine, KITCHEN, first.run_id)
    await home.advance(6)
    assert home.received.count(f"turn_on {FAN}") == 1


async def test_pause_switches_back_on_only_what_was_on(home, switch):
    await home.report(PUMP, "off", assumed_state=True)
    await switch(10, FAN, PUMP, ROUTER, on=False)
    assert (await switch(10, "light.hall", on=False)).status == "completed"
    await home.crash(minutes=11)
    assert home.received[4:] == [f"turn_on {PUMP}", f"turn_on {ROUTER}"]


async def test_request_that_is_denied_takes_nothing_over(home, switch):
    for answer in ("approve", "deny"):
        run = await switch(10, "cover.garage")
        await home.call(answer, home.admin, approval_id=run.approval_id)
    await home.advance(11)
    assert home.received == ["open_cover cover.garage", "close_cover cover.garage"]
