import pytest


async def first(memory, query):
    return [item.text for item in await memory.recall("ann", query)][:1]


@pytest.mark.parametrize(
    "path", ["", "/", "/api", "/api/embed", "/api/embeddings", "/v1", "/v1/embeddings"]
)
async def test_meaning_finds_what_words_do_not(reopen, model, path):
    model.key = "k"
    memory = await reopen(embeddings_url=model.url + path, embeddings_api_key="k")
    for text in ("jam", "poison", "the car is red", "tea"):
        await memory.remember("ann", text)
        await memory.catch_up()
        await memory.recall("ann", "jam")
    await memory.remember("bob", "the car is blue")
    await memory.catch_up()
    assert [i.text for i in await memory.recall("ann", "vehicle")] == ["the car is red"]
    assert await first(memory, "nothing alike") == []
    assert memory.health.state == "ready"


async def test_a_refused_query_does_not_switch_embeddings_off(reopen, model):
    memory = await reopen(embeddings_url=model.url)
    await memory.remember("ann", "car")
    await memory.catch_up()
    await memory.recall("ann", "poison")
    assert await first(memory, "vehicle") == ["car"]


@pytest.mark.parametrize("status", [401, 404, 429, 500, 503])
async def test_text_answers_while_the_endpoint_is_down(reopen, model, status):
    memory = await reopen(embeddings_url=model.url)
    model.status = status
    await memory.remember("ann", "car")
    await memory.catch_up()
    assert memory.health.state == "degraded"
    assert await first(memory, "car") == ["car"]
    model.status = 200
    await memory.check()
    assert await first(memory, "vehicle") == ["car"]


@pytest.mark.parametrize("change", [{"size": 100}, {"seed": "other weights"}])
async def test_another_model_under_the_same_name_is_noticed(reopen, model, change):
    memory = await reopen(embeddings_url=model.url)
    await memory.remember("ann", "car")
    await memory.catch_up()
    assert await first(memory, "vehicle") == ["car"]
    vars(model).update(change)
    assert await first(memory, "vehicle") == []
    await memory.catch_up()
    assert await first(memory, "vehicle") == ["car"]


async def test_only_changed_passages_are_embedded_again(hass, reopen, model, folder):
    memory = await reopen(embeddings_url=model.url)
    body = "".join(f"Part {n}. {'word ' * 150}\n\n" for n in range(5))
    (folder / "a.md").write_text(body + "old")
    await memory.catch_up()
    model.texts.clear()
    (folder / "a.md").write_text(body + "newer")
    hass.config.language = "de"
    await (await reopen(embeddings_url=model.url)).catch_up()
    assert [text[-5:] for text in model.texts] == ["newer"]
