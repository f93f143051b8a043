"""Contracts with Home Assistant's internals. Those of restored states, helpers and
scenes are tested through what uses them."""

from inspect import signature

from homeassistant.components.conversation import async_get_chat_log
from homeassistant.components.mcp_server import http as mcp_http
from homeassistant.core import Context
from homeassistant.helpers import chat_session
from homeassistant.helpers.http import HomeAssistantView
import pytest

from custom_components.agent_ledger.home import internals
from tests.home.kit import HELPERS, send, set_up

PROBE = [{"action": "test.probe"}]


@pytest.fixture
def seen(hass):
    seen = []

    async def probe(call):
        seen.append((internals.inside_script(), internals.inside_model_turn()))

    hass.services.async_register("test", "probe", probe)
    return seen


async def test_a_script_is_found_by_its_key_with_its_config_unrendered(
    hass, entity_registry
):
    config = {"sequence": [{"delay": "{{ n }}"}], "mode": "queued", "max": 3}
    await set_up(hass, {"script": {"good": config, "broken": {"sequence": [{"x": 1}]}}})
    entity_registry.async_update_entity("script.good", new_entity_id="script.renamed")
    await hass.async_block_till_done()
    assert internals.script_entity_id(hass, "good") == "script.renamed"
    assert internals.script_entity_id(hass, "renamed") is None
    assert internals.script_config(hass, "script.renamed") == config
    assert internals.run_mode(hass, "script.renamed") == ("queued", 3, "WARNING")
    assert hass.states.get("script.broken")
    for entity_id in ("script.broken", "script.missing", "light.x"):
        assert internals.script_config(hass, entity_id) is None
        assert internals.run_mode(hass, entity_id) is None


async def test_a_blueprint_script_comes_expanded(hass, tmp_path):
    folder = tmp_path / "blueprints" / "script"
    folder.mkdir(parents=True)
    (folder / "wait.yaml").write_text(
        "blueprint: {name: Wait, domain: script, input: {time: {}}}\n"
        "sequence: [{delay: !input time}]\n"
    )
    use = {"use_blueprint": {"path": "wait.yaml", "input": {"time": 7}}}
    await set_up(hass, {"script": {"s": use}})
    assert internals.script_config(hass, "script.s")["sequence"] == [{"delay": 7}]


async def test_an_automations_mode_is_read(hass):
    config = HELPERS["automation"] | {"mode": "restart", "max_exceeded": "silent"}
    await set_up(hass, {"automation": config})
    assert internals.run_mode(hass, "automation.a") == ("restart", 10, "SILENT")


async def test_scripts_are_told_from_people(hass, hass_ws_client, seen):
    automation = HELPERS["automation"] | {"actions": PROBE}
    await set_up(hass, {"script": {"s": {"sequence": PROBE}}, "automation": automation})
    client = await hass_ws_client(hass)

    async def from_a_script(**message):
        seen.clear()
        await client.send_json_auto_id(message)
        assert (await client.receive_json())["success"]
        await hass.async_block_till_done()
        return seen.pop()[0]

    for step in (
        {"action": "script.s"},
        {"action": "script.turn_on", "target": {"entity_id": "script.s"}},
        {"action": "automation.trigger", "target": {"entity_id": "automation.a"}},
    ):
        assert await from_a_script(type="execute_script", sequence=[step])
    assert not await from_a_script(type="execute_script", sequence=PROBE)
    assert not await from_a_script(type="call_service", domain="test", service="probe")


async def test_a_conversation_is_a_model_turn(hass, seen):
    start = chat_session.async_get_chat_session
    owner = {"context": Context()} if "context" in signature(start).parameters else {}
    with (
        start(hass, **owner) as session,
        async_get_chat_log(hass, session),
    ):
        await send(hass, "test.probe", {})
        chat_session.current_session.set(None)
        await send(hass, "test.probe", {})
    await send(hass, "test.probe", {})
    assert [model for _, model in seen] == [True, True, False]


@pytest.mark.parametrize(
    ("path", "model"),
    [
        (mcp_http.STREAMABLE_API, True),
        (f"{mcp_http.STREAMABLE_API}/assist", True),
        (mcp_http.SSE_API, True),
        ("/api/other", False),
    ],
)
async def test_an_mcp_request_is_a_model_turn(hass, hass_client, path, model):
    class View(HomeAssistantView):
        url, name = path, "probe"

        async def get(self, request):
            return self.json(internals.inside_model_turn())

    await set_up(hass, {"http": {}})
    hass.http.register_view(View)
    assert await (await (await hass_client()).get(path)).json() is model


async def test_written_configs_tell_a_blueprint_from_what_it_makes(hass, tmp_path):
    (folder := tmp_path / "blueprints/script").mkdir(parents=True)
    (folder / "nap.yaml").write_text(
        "blueprint: {name: Nap, domain: script, input: {length: {}}}\n"
        "sequence: [{delay: !input length}]"
    )
    nap = {"use_blueprint": {"path": "nap.yaml", "input": {"length": 5}}}
    plain = {"alias": "plain", "triggers": [], "actions": PROBE}
    scripts = {"nap": nap, "broken": {"sequence": [{"nonsense": 1}]}}
    await set_up(hass, {"script": scripts, "automation": [plain]})
    expanded = {"sequence": [{"delay": 5}]}

    configs = internals.written_configs(hass)

    assert configs == {
        "automation.plain": (plain, plain),
        "script.nap": (expanded, nap),
    }
    assert await internals.expand_blueprint(hass, "script", nap) == expanded
    (key,) = configs["script.nap"][0]
    assert internals.source_file(key) == str(folder / "nap.yaml")
    assert internals.source_file("typed") is None
