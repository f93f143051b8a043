from homeassistant.setup import async_setup_component
import pytest
from pytest_homeassistant_custom_component.common import CLIENT_ID


class Refusal(Exception):
    pass


class Page:
    """One user's connection, as the panel uses it."""

    Refusal = Refusal

    def __init__(self, client, user):
        self.client, self.user, self.updates = client, user, []

    async def __call__(self, command, **fields):
        await self.client.send_json_auto_id(
            {"type": f"agent_ledger/{command}", **fields}
        )
        while (reply := await self.client.receive_json())["type"] == "event":
            self.updates.append(reply["event"])
        if not reply["success"]:
            raise Refusal(reply["error"]["code"])
        return reply["result"]

    async def update(self):
        """Return the next update of a subscription."""
        if self.updates:
            return self.updates.pop(0)
        return (await self.client.receive_json())["event"]

    async def names(self, command, **fields):
        return [item["name"] for item in (await self(command, **fields))["items"]]


@pytest.fixture
async def connect(hass, hass_ws_client):
    assert await async_setup_component(hass, "websocket_api", {})

    async def connect(group):
        user = await hass.auth.async_create_user("Someone", group_ids=[group])
        refresh = await hass.auth.async_create_refresh_token(user, CLIENT_ID)
        token = hass.auth.async_create_access_token(refresh)
        return Page(await hass_ws_client(hass, token), user)

    return connect


@pytest.fixture
async def admin(world, connect):
    return await connect("system-admin")


@pytest.fixture
async def guest(world, connect):
    return await connect("system-users")
