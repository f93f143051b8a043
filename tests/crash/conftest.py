"""Each test gets a real Home Assistant of its own, installed but not yet booted."""

import pytest

from demo.devices import Devices
from demo.hub import Hub

# The template holds these, because Home Assistant restores only registered entities.
HELPERS = {"counter": {"meals": {}}, "input_boolean": {"fed": {}}}


@pytest.fixture
async def devices(socket_enabled):
    async with Devices() as devices:
        yield devices


@pytest.fixture
async def template(tmp_path_factory, devices):
    """A stopped hub with Agent Ledger added, made once for each test process."""
    folder = tmp_path_factory.getbasetemp() / "hub-template"
    if not folder.exists():
        draft = tmp_path_factory.mktemp("hub-draft")
        async with Hub(draft, devices) as hub:
            hub.config |= HELPERS
            await hub.install()
        draft.rename(folder)
    return folder


@pytest.fixture
async def hub(tmp_path, devices, template):
    async with Hub(tmp_path, devices, template=template) as hub:
        hub.config |= HELPERS
        yield hub
    print(hub.log)  # noqa: T201
    assert "Detected blocking call" not in hub.log
    assert "never retrieved" not in hub.log
    assert "custom_components/agent_ledger" not in hub.log, "A traceback was logged"
