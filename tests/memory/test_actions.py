import asyncio

from homeassistant.core import Context
from homeassistant.exceptions import Unauthorized
from homeassistant.helpers import issue_registry as ir
import pytest

from custom_components.agent_ledger import async_remove_entry
from custom_components.agent_ledger.const import DOMAIN
from custom_components.agent_ledger.memory.issues import Issue
from custom_components.agent_ledger.model.errors import StorageError
from tests.world import on


async def call(hass, action, user=None, **data):
    context = Context(user_id=user and user.id)
    return await hass.services.async_call(
        "agent_ledger", action, data, True, context, return_response=True
    )


async def test_actions_belong_to_the_calling_user(hass, world, hass_read_only_user):
    user = hass_read_only_user
    stored = await call(
        hass, "remember", user, text="jam", at="2026-01-05", expires={"days": 1}
    )
    (result,) = (await call(hass, "recall", user, query="jam"))["results"]
    assert result["memory_id"] == stored["memory_id"]
    assert (result["source"], result["at"]) == ("fact", "2026-01-05T08:00:00+00:00")
    for other in (world.admin, None):
        assert await call(hass, "recall", other, query="jam") == {"results": []}
    with pytest.raises(Unauthorized):
        await call(hass, "add_document", user, path="a.txt")
    assert await call(hass, "forget", user, **stored) == {"forgotten": 1}
    assert (await call(hass, "check_memory"))["ok"]


async def test_options_are_tried_and_then_followed(hass, world, folder, model):
    (folder / "a.txt").write_text("the car")
    flows, model.key = hass.config_entries.options, "k"
    flow = (await flows.async_init(world.entry.entry_id))["flow_id"]
    options = {"embeddings_url": model.url, "embeddings_model": "m"}
    refused = await flows.async_configure(flow, options | {"document_folders": ["."]})
    assert refused["errors"] == {
        "document_folders": "path_not_allowed",
        "embeddings_url": "embeddings_unauthorized",
    }
    options |= {"document_folders": ["docs"], "embeddings_api_key": "k"}
    await flows.async_configure(flow, options)
    await hass.async_block_till_done()
    async with asyncio.timeout(30):
        while not (
            (state := hass.states.get("sensor.agent_ledger_memory")).state == "ready"
            and state.attributes["documents"]
        ):
            await asyncio.sleep(0.05)
    (result,) = (await call(hass, "recall", query="vehicle"))["results"]
    assert result["source"] == str(folder / "a.txt")


async def test_an_unusable_file_stops_no_run(hass, world, file):
    await hass.config_entries.async_unload(world.entry.entry_id)
    file.unlink(missing_ok=True)
    file.mkdir()
    assert await hass.config_entries.async_setup(world.entry.entry_id)
    with pytest.raises(StorageError):
        await call(hass, "remember", text="jam")
    run = await call(hass, "run", steps=[on("light.hall")], wait=True)
    assert run["status"] == "completed"
    file.rmdir()
    assert await call(hass, "remember", text="jam")


async def test_removing_the_integration_takes_its_issues_down(hass, world, file):
    await call(hass, "remember", text="jam")
    for issue in Issue:
        issue.show(hass, error="", file=file.name, files="", lost="0", count="1")
    await world.stop()
    await async_remove_entry(hass, world.entry)
    assert [i for domain, i in ir.async_get(hass).issues if domain == DOMAIN] == []
    assert file.exists()
