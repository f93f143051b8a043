from homeassistant.data_entry_flow import FlowResultType

from tests.world import delay


async def test_adding_needs_no_input_and_works_once(hass, enable_custom_integrations):
    flows = hass.config_entries.flow
    form = await flows.async_init("agent_ledger", context={"source": "user"})
    result = await flows.async_configure(form["flow_id"], {})
    assert result["type"] is FlowResultType.CREATE_ENTRY
    await hass.async_block_till_done()
    assert hass.states.get("sensor.agent_ledger_active_runs").state == "0"
    again = await flows.async_init("agent_ledger", context={"source": "user"})
    assert again["reason"] == "single_instance_allowed"
    assert await hass.config_entries.async_unload(result["result"].entry_id)


async def test_options_take_effect_and_runs_carry_on(world):
    await world.run(delay(5))
    options = world.hass.config_entries.options
    form = await options.async_init(world.entry.entry_id)
    await options.async_configure(
        form["flow_id"], {"grace": 2, "guarded": ["switch.pump"]}
    )
    # A call made during the reload waits for it.
    assert await world.status() == "waiting"
    settings = world.engine.settings
    assert (settings.grace, settings.entity_wait, settings.guarded) == (
        120,
        120,
        ["switch.pump"],
    )
