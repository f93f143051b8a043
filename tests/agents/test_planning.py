from homeassistant.core import Context
import pytest

from custom_components.agent_ledger.agents import history, planning
from custom_components.agent_ledger.agents.speakers import Speaker
from custom_components.agent_ledger.model.errors import Refused

KITCHEN = Speaker(Context(), "kitchen")


async def test_for_a_while_ends_after_a_kill(home):
    await planning.switch(home.engine, KITCHEN, ["switch.fan"], on=True, duration=600)
    await home.crash(minutes=5)
    (plan,) = await history.pending(home.engine, KITCHEN)
    assert [one.action for one in plan.upcoming] == ["switch.turn_off"]
    assert await history.pending(home.engine, Speaker(Context(), "hall")) == []
    await home.advance(5, 1)
    assert home.received == ["turn_on switch.fan", "turn_off switch.fan"]
    deeds = await history.happened(home.engine, KITCHEN, entity_id="switch.fan")
    assert [deed.outcome for deed in deeds] == ["confirmed", "confirmed"]


async def test_saying_it_again_sets_a_new_end(home):
    for _ in range(2):
        await planning.switch(
            home.engine, KITCHEN, ["switch.fan"], on=True, duration=600
        )
        await home.advance(8)
    assert home.state("switch.fan") == "on"
    await planning.extend(home.engine, KITCHEN, 300)
    await home.advance(6)
    assert home.state("switch.fan") == "on"
    await planning.cancel(home.engine, KITCHEN)
    assert home.state("switch.fan") == "off"


async def test_unexposed_entity_is_refused(home):
    with pytest.raises(Refused, match="not exposed"):
        await planning.switch(home.engine, KITCHEN, ["switch.heater"], on=True)


async def test_one_approval_covers_what_it_showed(home):
    run = await planning.switch(
        home.engine, KITCHEN, ["cover.garage"], on=True, duration=600
    )
    await home.crash()
    assert (run.status, home.received) == ("awaiting_approval", [])
    (ask,) = (await home.get(run.run_id))["steps"]
    assert "open_cover" in ask["message"]
    assert "(cover.close_cover) after 0:10:00" in ask["message"]
    await home.call("approve", home.admin, approval_id=run.approval_id)
    with pytest.raises(Refused, match="approved as it stands"):
        await planning.extend(home.engine, KITCHEN, 3600)
    await home.crash(minutes=2)
    await home.advance(8, 1)
    assert home.received == ["open_cover cover.garage", "close_cover cover.garage"]
