"""How an action is declared, and what all of them do before their handler runs."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple

from homeassistant.core import HomeAssistant, ServiceCall, SupportsResponse

from ..const import DOMAIN
from ..model.caller import SYSTEM, Caller
from ..model.errors import Refused
from ..runtime import Runtime, get_runtime


class Action(NamedTuple):
    """One action of the integration."""

    name: str
    schema: Callable[[Any], Any]
    handler: Callable[[Runtime, Caller, ServiceCall], Awaitable[dict[str, Any]]]


async def identify(hass: HomeAssistant, user_id: str | None) -> Caller:
    """Look a user up. Home Assistant lets deleted and deactivated ones through."""
    if user_id is None:
        return SYSTEM
    user = await hass.auth.async_get_user(user_id)
    if user is None or not user.is_active:
        raise Refused("user_inactive")
    return Caller(user.id, user.is_admin)


async def _handle(action: Action, call: ServiceCall) -> dict[str, Any]:
    caller = await identify(call.hass, call.context.user_id)
    return await action.handler(get_runtime(call.hass), caller, call)


def register(hass: HomeAssistant, actions: list[Action]) -> None:
    """Offer actions. Each can return a response."""
    for action in actions:
        hass.services.async_register(
            DOMAIN,
            action.name,
            partial(_handle, action),
            action.schema,  # type: ignore[arg-type]
            SupportsResponse.OPTIONAL,
        )
