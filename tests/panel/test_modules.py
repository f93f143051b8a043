"""The panel's registration, and the rules that its modules keep."""

import inspect
import re

from homeassistant.components import frontend
from homeassistant.config_entries import ConfigEntryDisabler
from homeassistant.setup import async_setup_component
import pytest

from custom_components.agent_ledger.model.status import RunStatus, StepStatus
from custom_components.agent_ledger.panel import URL_PATH, WWW
from custom_components.agent_ledger.panel.survey import Home

CODE = "\n".join(
    file.read_text() for file in WWW.rglob("*.js") if file.parent.name != "words"
)


def keys(file):
    return set(re.findall(r'^  "?([\w.-]+)"?:', file.read_text(), re.MULTILINE))


@pytest.fixture
async def with_frontend(hass, enable_custom_integrations):
    assert await async_setup_component(hass, "frontend", {})


async def test_the_panel_stays_through_a_reload_and_goes_with_the_integration(
    with_frontend, world, hass_client_no_auth
):
    hass, entry_id = world.hass, world.entry.entry_id
    panel = hass.data[frontend.DATA_PANELS][URL_PATH]
    module = panel.config["_panel_custom"]["module_url"]
    assert (await (await hass_client_no_auth()).get(module)).status == 200
    assert not panel.require_admin

    await hass.config_entries.async_reload(entry_id)
    assert hass.data[frontend.DATA_PANELS][URL_PATH] is panel
    await hass.config_entries.async_set_disabled_by(entry_id, ConfigEntryDisabler.USER)
    assert not frontend.async_panel_exists(hass, URL_PATH)
    await hass.config_entries.async_set_disabled_by(entry_id, None)
    assert frontend.async_panel_exists(hass, URL_PATH)
    await hass.config_entries.async_remove(entry_id)
    assert not frontend.async_panel_exists(hass, URL_PATH)
    world.entry.add_to_hass(hass)


def test_no_module_parses_markup_reaches_outside_or_uses_a_private_element():
    assert not re.findall(r"(?:inner|outer|Adjacent)HTML|DOMParser|eval\(", CODE)
    assert re.findall(r"https?://[^\"]*", CODE) == ["http://www.w3.org/2000/svg"]
    assert not re.findall(r'["`](?:ha|hui|mwc|wa|md)-[a-z]', CODE)


def test_every_word_in_use_is_in_english_and_no_language_has_others():
    english = keys(WWW / "words/en.js")
    used = {*re.findall(r'\bt\("([^"]+)"', CODE)}
    used |= {f"status.{status}" for status in (*RunStatus, *StepStatus)}
    obstacles = inspect.getsource(Home.obstacle).partition("callers =")[2]
    used |= {f"risk.{key}" for key in re.findall(r'(?:return|else) "(\w+)"', obstacles)}
    for key in re.findall(r'emptyState\("\w+", "([^"]+)"', CODE):
        used |= {f"{key}.title", f"{key}.text"}

    assert used <= english
    for file in WWW.glob("words/*.js"):
        assert keys(file) <= english
