"""A restart neither loses, extends nor hands out a permission."""

from contextlib import suppress

import pytest

from demo.hub import HubError
from tests.crash.plans import HOUR, do, start

ASK = {
    "action": "agent_ledger.ask",
    "data": {"message": "Let the plumber in?", "timeout": {"minutes": 30}},
}
UNLOCK = do("lock.unlock", "lock.front_door")


async def ask_then_kill(hub, **fields):
    await hub.boot()
    await start(hub, "plumber", ASK, UNLOCK, **fields)
    run = await hub.run_reaches("plumber", "awaiting_approval")
    await hub.kill()
    return run


async def test_approval_survives_a_kill_with_its_expiry_and_works_once(hub, devices):
    before = await ask_then_kill(hub)
    hub.shift_clock(20 * 60)
    await hub.boot()

    after = await hub.run_reaches("plumber", "awaiting_approval")
    assert before["due_at"]
    assert after["due_at"] == before["due_at"]
    await hub.ledger("approve", approval_id=before["approval_id"])
    await hub.run_reaches("plumber", "completed")
    await hub.kill()

    await hub.boot()
    with pytest.raises(HubError, match="service_validation_error"):
        await hub.ledger("approve", approval_id=before["approval_id"])
    assert devices["lock.front_door"].received == ["unlock"]


async def test_approval_that_expired_during_the_outage_is_void(hub, devices):
    run = await ask_then_kill(hub)
    hub.shift_clock(HOUR)
    await hub.boot()

    with pytest.raises(HubError, match="service_validation_error"):
        await hub.ledger("approve", approval_id=run["approval_id"])

    await hub.run_reaches("plumber", "cancelled")
    assert devices["lock.front_door"].received == []


async def test_only_an_active_person_can_approve_after_a_kill(hub, devices):
    run = await ask_then_kill(hub, user="alice")
    approval = {"approval_id": run["approval_id"]}
    approve = {"action": "agent_ledger.approve", "data": approval}
    hub.config["script"] = {"approve": {"sequence": [approve]}}
    hub.files.set_entry("mcp_server", data={"llm_hass_api": ["assist"]})
    await hub.boot()
    await hub.ws(
        "homeassistant/expose_entity",
        assistants=["conversation"],
        entity_ids=["script.approve"],
        should_expose=True,
    )

    with pytest.raises(HubError, match="service_validation_error"):
        await hub.call("script.approve")

    tools = (await mcp(hub, "tools/list"))["tools"]
    (tool,) = (tool["name"] for tool in tools if tool["name"].endswith("approve"))
    assert (await mcp(hub, "tools/call", name=tool, arguments={}))["isError"]

    with suppress(HubError):
        await start(hub, "accomplice", approve, wait=True)

    await hub.ws("config/auth/update", user_id="alice", is_active=False)
    with pytest.raises(HubError, match="auth_invalid"):
        await hub.ledger("approve", user="alice", **approval)

    await hub.run_reaches("plumber", "awaiting_approval", timeout=0)

    # An admin's approval does not lend the starter back her authority.
    await hub.ledger("approve", **approval)
    await hub.run_reaches("plumber", "failed", "cancelled", "needs_review")
    assert devices["lock.front_door"].received == []


async def mcp(hub, method, **params):
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return (await hub.rest("POST", "/api/mcp/assist", request))["result"]
