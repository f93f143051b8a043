"""Approvals, and who may do what."""

from contextlib import suppress

from homeassistant.core import Context
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import chat_session
from homeassistant.setup import async_setup_component
import pytest
from pytest_homeassistant_custom_component.common import MockUser, async_capture_events

from custom_components.agent_ledger.model.errors import Refused
from tests.world import FEED, act, delay, for_a_while, note, off, on

ASK = act("agent_ledger.ask", message="Open?", timeout={"minutes": 30})


@pytest.fixture
async def resident(hass):
    group = await hass.auth.async_get_group("system-users")
    return MockUser(groups=[group]).add_to_hass(hass)


async def ask(world, **fields):
    await world.run(ASK, on("cover.garage"), **fields)
    return (await world.get())["approval_id"]


async def test_an_approval_survives_a_kill_and_works_once(clocked):
    approval_id = await ask(clocked)
    before = await clocked.get()
    await clocked.crash(minutes=25)
    assert await clocked.get() == before
    assert before["status"] == "awaiting_approval"
    assert clocked.state("sensor.agent_ledger_pending_approvals") == "1"

    run = await clocked.call("approve", clocked.admin, approval_id=approval_id)
    assert (run["status"], run["steps"][0]["by"]) == ("completed", clocked.admin.id)
    with pytest.raises(Refused, match="already answered"):
        await clocked.call("approve", clocked.admin, approval_id=approval_id)
    assert clocked.received == ["open_cover cover.garage"]


async def test_a_restart_does_not_extend_an_approval(clocked):
    approval_id = await ask(clocked)
    with pytest.raises(Refused):
        await clocked.call("reschedule", run_id=clocked.last, by=3600)
    await clocked.crash(minutes=31)
    with pytest.raises(Refused, match="expired"):
        await clocked.call("approve", clocked.admin, approval_id=approval_id)
    assert (await clocked.get())["reason_code"] == "approval_expired"


async def test_an_approval_is_not_acted_on_hours_later(clocked):
    approval_id = await ask(clocked)
    clocked.kill_at("open_cover cover.garage", "before")
    await clocked.call("approve", clocked.admin, approval_id=approval_id)
    await clocked.crash(minutes=360)
    assert (clocked.received, await clocked.status()) == ([], "needs_review")


async def test_denial_cancels_and_cleans_up(world):
    await world.run(on("light.hall"), ASK, FEED, off("light.hall"))
    run = await world.call(
        "deny", world.admin, approval_id=(await world.get())["approval_id"]
    )
    assert (run["status"], run["reason_code"]) == ("cancelled", "approval_denied")
    assert world.received == ["turn_on light.hall", "turn_off light.hall"]


async def test_a_cancelled_run_cannot_be_approved(world):
    approval_id = await ask(world)
    await world.call("cancel", run_id=world.last)
    with pytest.raises(Refused):
        await world.call("approve", world.admin, approval_id=approval_id)


async def test_only_a_person_approves(world, resident):
    hass, admin = world.hass, world.admin
    approval_id = await ask(world, user=resident)
    approve = act("agent_ledger.approve", approval_id=approval_id)
    await world.scripts(yes={"sequence": approve})

    with pytest.raises(Refused, match="Only a person"):
        await world.call("approve", approval_id=approval_id)
    with pytest.raises(Refused, match="Only a person"):
        await hass.services.async_call(
            "script", "yes", blocking=True, context=Context(user_id=admin.id)
        )
    with (
        chat_session.async_get_chat_session(hass),
        pytest.raises(Refused, match="Only a person"),
    ):
        await world.call("approve", admin, approval_id=approval_id)
    by_run = await world.call("run", admin, steps=approve, wait=True)
    assert by_run["reason"].startswith("Only a person")
    resident.is_active = False
    with pytest.raises(Refused, match="deactivated"):
        await world.call("approve", resident, approval_id=approval_id)
    assert await world.status() == "awaiting_approval"


async def test_a_person_approves_from_the_developer_tools(world, hass_ws_client):
    assert await async_setup_component(world.hass, "websocket_api", {})
    approve = act("agent_ledger.approve", approval_id=await ask(world))
    client = await hass_ws_client()
    await client.send_json_auto_id({"type": "execute_script", "sequence": [approve]})
    assert (await client.receive_json())["success"]
    assert await world.status() == "completed"


async def test_users_see_and_control_only_their_own(world, resident):
    approval_id = await ask(world, user=world.admin, key="k", run_id="theirs")
    await world.run(delay(5), user=resident, run_id="own")
    listed = await world.call("list_runs", resident)
    assert [run["run_id"] for run in listed["runs"]] == ["own"]
    assert len((await world.call("list_runs", world.admin))["runs"]) == 2
    for name, data in [
        ("get_run", {"run_id": "theirs"}),
        ("cancel", {"run_id": "theirs"}),
        ("reschedule", {"key": "k", "by": 5}),
        ("resolve", {"run_id": "theirs", "outcome": "done"}),
        ("approve", {"approval_id": approval_id}),
        ("run", {"steps": FEED, "key": "k", "mode": "restart"}),
    ]:
        with pytest.raises(Refused):
            await world.call(name, resident, **data)
    assert await world.call("cancel", resident, key="k") == {"runs": []}
    assert await world.status("theirs") == "awaiting_approval"


@pytest.mark.parametrize("gone", ["deactivated", "deleted"])
async def test_a_run_whose_user_is_gone_only_cleans_up(clocked, resident, gone):
    await clocked.run(*for_a_while("valve.lawn"), note(1), user=resident)
    if gone == "deleted":
        await clocked.hass.auth.async_remove_user(resident)
    else:
        resident.is_active = False
    await clocked.crash(minutes=21)
    assert clocked.received == ["open_valve valve.lawn", "close_valve valve.lawn"]
    assert "deactivated" in (await clocked.get())["reason"]


async def test_user_who_is_no_admin_fires_no_events(world, hass_read_only_user):
    events = async_capture_events(world.hass, "go")
    with suppress(HomeAssistantError):
        await world.run({"event": "go"}, user=hass_read_only_user)
    assert events == []


async def test_variable_this_gives_no_power_over_an_automations_runs(
    world, hass_read_only_user
):
    await world.automation(world.block(*for_a_while("valve.lawn")), mode="restart")
    await world.fire()
    (theirs,) = await world.runs()
    this = {"this": {"entity_id": "automation.test"}}
    with suppress(HomeAssistantError):
        await world.run(world.block(delay(1)), variables=this, user=hass_read_only_user)
    assert await world.status(theirs["run_id"]) == "waiting"
