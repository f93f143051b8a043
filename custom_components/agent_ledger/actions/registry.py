"""How an action is declared, and what all of them do before their handler runs."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple

from homeassistant.core import HomeAssistant, ServiceCall, SupportsResponse

from ..const import DOMAIN
from ..engine.authority import identify
from ..model.caller import Caller
from ..runtime import Runtime, await_runtime


class Action(NamedTuple):
    """One action of the integration."""

    name: str
    schema: Callable[[Any], Any]
    handler: Callable[[Runtime, Caller, ServiceCall], Awaitable[dict[str, Any]]]


async def _handle(action: Action, call: ServiceCall) -> dict[str, Any]:
    caller = await identify(call.hass, call.context.user_id)
    return await action.handler(await await_runtime(call.hass), caller, call)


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
