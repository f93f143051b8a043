async def test_a_refused_key_is_asked_for_again(world, model, caplog):
    model.key = "new"
    await world.configure(
        embeddings_url=model.url, embeddings_model="m", embeddings_api_key="old"
    )
    await world.call("remember", text="The car is blue")
    await world.entry.runtime_data.memory.catch_up()
    await world.settle()
    assert caplog.text.count("recalled by text alone") == 1
    flows = world.hass.config_entries.flow
    (flow,) = flows.async_progress()

    result = await flows.async_configure(flow["flow_id"], {"embeddings_api_key": "old"})
    assert result["errors"] == {"base": "embeddings_unauthorized"}
    result = await flows.async_configure(flow["flow_id"], {"embeddings_api_key": "new"})
    assert result["reason"] == "reauth_successful"
    await world.settle()
    await world.entry.runtime_data.memory.catch_up()
    found = await world.call("recall", query="vehicle")
    assert [each["text"] for each in found["results"]] == ["The car is blue"]
