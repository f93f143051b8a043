"""The Memory view reaches a user's own memories and the household's, and no others."""

import pytest

from custom_components.agent_ledger.panel.paging import PAGE


async def remember(world, page, text, **fields):
    return (await world.call("remember", page.user, text=text, **fields))["memory_id"]


async def texts(page, **fields):
    return [item["text"] for item in (await page("memories", **fields))["items"]]


async def test_not_even_an_admin_reads_or_edits_another_users_memory(
    world, admin, guest
):
    private = await remember(world, guest, "The tea is hidden in the shed")
    await remember(world, guest, "Tea is at five", scope="household")

    assert len(await texts(guest)) == 2
    assert await texts(admin) == await texts(admin, query="tea") == ["Tea is at five"]
    with pytest.raises(admin.Refusal, match="memory_not_found"):
        await admin("edit_memory", memory_id=private, text="Gone")


async def test_a_long_fact_is_found_whole_so_that_an_edit_loses_nothing(world, guest):
    long = "Filler words. " * 1000 + "The stopcock is under the sink."
    memory_id = await remember(world, guest, long)
    assert await texts(guest, query="stopcock") == [long]

    await guest("edit_memory", memory_id=memory_id, text="The stopcock is outside.")

    assert await texts(guest, query="stopcock") == ["The stopcock is outside."]
    assert await texts(guest, query="sink") == []


@pytest.mark.parametrize("query", ["", "tea"])
async def test_memories_are_paged_and_filtered_by_kind(world, guest, query):
    await remember(world, guest, "More tea, please", speaker="user")
    for number in range(PAGE + 1):
        await remember(world, guest, f"Tea number {number}")

    last = await guest("memories", query=query, offset=10 * PAGE)

    assert (last["offset"], last["total"], len(last["items"])) == (PAGE, PAGE + 2, 2)
    assert await texts(guest, query=query, kind="turn") == ["More tea, please"]


async def test_health_tells_how_much_is_left_to_index(world, guest):
    await remember(world, guest, "Tea is at five")
    await world.entry.runtime_data.memory.catch_up()

    health = await guest("memory_health")

    assert (health["memories"], health["pending"], health["problem"]) == (1, 0, None)
