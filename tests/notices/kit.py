"""What people see: phones, notifications and repair issues."""

from homeassistant.components import persistent_notification
from homeassistant.core import Context, EventOrigin
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import issue_registry as ir, translation
from homeassistant.util import slugify
from pytest_homeassistant_custom_component.common import MockConfigEntry

from custom_components.agent_ledger.const import DOMAIN
from tests.world import FEED, act

TAP = "mobile_app_notification_action"


def ask(message="Open up?", **data):
    return act("agent_ledger.ask", message=message, **data)


async def park(world, *after, **fields):
    world.kill_at("press button.feeder")
    await world.run(FEED, *after, **fields)
    await world.crash()


class Phone:
    def __init__(self, world, name, user):
        self.world, self.user = world, user
        self.got, self.screen, self.broken = [], {}, False
        self.service = slugify(f"mobile_app {name}")
        app = {"push_websocket_channel": True}
        data = {"device_name": name, "user_id": user.id, "app_data": app}
        MockConfigEntry(domain="mobile_app", data=data).add_to_hass(world.hass)
        world.hass.services.async_register("notify", self.service, self._receive)

    async def _receive(self, call):
        await self.world.crossing("push", "before")
        if self.broken:
            raise HomeAssistantError(str(call.data))
        tag = call.data["data"]["tag"]
        if call.data["message"] == "clear_notification":
            self.screen.pop(tag, None)
        else:
            self.got.append(call.data)
            self.screen[tag] = call.data

    @property
    def buttons(self):
        return {a["title"]: a["action"] for a in self.got[-1]["data"]["actions"]}

    async def tap(self, label, times=1):
        for _ in range(times):
            data, context = {"action": self.buttons[label]}, Context(self.user.id)
            self.world.hass.bus.async_fire(TAP, data, EventOrigin.remote, context)
        await self.world.settle()


def notifications(world):
    shown = persistent_notification._async_get_or_create_notifications(world.hass)
    return [each["message"] for each in shown.values()]


def repairs(world):
    """Return each issue's kind, and its text as the frontend words it."""
    words = translation.async_get_cached_translations(world.hass, "en", "issues")
    found = []
    for issue in ir.async_get(world.hass).issues.values():
        if issue.domain == DOMAIN:
            assert not issue.is_fixable
            path = f"component.{DOMAIN}.issues.{issue.translation_key}"
            words[f"{path}.title"].format(**issue.translation_placeholders)
            text = words[f"{path}.description"].format(**issue.translation_placeholders)
            found.append((issue.translation_key, text))
    return found
