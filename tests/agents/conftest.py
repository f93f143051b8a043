from homeassistant.components.homeassistant.exposed_entities import async_expose_entity
from homeassistant.setup import async_setup_component
import pytest

from custom_components.agent_ledger.agents import reports
from tests.agents.agent import Agent
from tests.world import DEVICES


@pytest.fixture
def home(clocked):
    """A clocked home in which all but the heater is exposed."""
    for entity_id in DEVICES:
        exposed = entity_id != "switch.heater"
        async_expose_entity(clocked.hass, "conversation", entity_id, exposed)
    return clocked


@pytest.fixture
async def agent(home, monkeypatch):
    """An agent in that home, which uses the API."""
    # The clock stands still.
    monkeypatch.setattr(reports, "_POLL_SECONDS", 0)
    assert await async_setup_component(home.hass, "conversation", {})
    return Agent(home)


@pytest.fixture
def expose(hass):
    def expose(entity_id, exposed=True):
        async_expose_entity(hass, "conversation", entity_id, exposed)

    return expose
