"""The panel's websocket commands. Runs are steered through the actions, not here."""

from collections.abc import Awaitable, Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from homeassistant.components import websocket_api
from homeassistant.components.websocket_api import ActiveConnection
from homeassistant.core import Context, HomeAssistant, callback
from homeassistant.exceptions import Unauthorized
from homeassistant.helpers.typing import VolDictType
import probatio

from ..const import DOMAIN
from ..engine import views
from ..engine.views import View
from ..memory.records import Kind
from ..model.caller import Caller
from ..model.errors import Refused
from ..model.status import RunStatus
from ..runtime import Runtime, await_runtime
from . import at_risk, history, memories, open_runs, timeline
from .live import Feed

type Message = dict[str, Any]
type Handler = Callable[[Runtime, Caller, Message], Awaitable[View]]

MAX_QUERY = 200

_POSITION = probatio.All(int, probatio.Range(min=0, max=2**31))
_OFFSET: VolDictType = {probatio.Optional("offset", default=0): _POSITION}
_QUERY: VolDictType = {
    probatio.Optional("query", default=""): probatio.All(
        str, probatio.Length(max=MAX_QUERY)
    )
}


def _caller(connection: ActiveConnection) -> Caller:
    return Caller(connection.user.id, connection.user.is_admin)


async def _now(runtime: Runtime, caller: Caller, msg: Message) -> View:
    return open_runs.now(runtime.engine, caller, msg["offset"])


async def _needs_you(runtime: Runtime, caller: Caller, msg: Message) -> View:
    return open_runs.needs_you(runtime, caller, msg["offset"])


async def _history(runtime: Runtime, caller: Caller, msg: Message) -> View:
    return await history.page(
        runtime.engine, caller, msg["query"], msg.get("status"), msg.get("cursor")
    )


async def _run(runtime: Runtime, caller: Caller, msg: Message) -> View:
    return await timeline.page(runtime.engine, caller, msg["run_id"], msg["offset"])


async def _at_risk(runtime: Runtime, caller: Caller, msg: Message) -> View:
    if not caller.is_admin:
        raise Unauthorized
    return await at_risk.page(runtime.engine.hass, msg["offset"])


async def _send_withheld(runtime: Runtime, caller: Caller, msg: Message) -> View:
    withheld, context = runtime.notices.withheld, Context(caller.user_id)
    return {"run_id": await withheld.send(msg["withheld_id"], context)}


async def _dismiss_withheld(runtime: Runtime, caller: Caller, msg: Message) -> View:
    await runtime.notices.withheld.dismiss(msg["withheld_id"], Context(caller.user_id))
    return {}


async def _stop_trying(runtime: Runtime, caller: Caller, msg: Message) -> View:
    await runtime.notices.stop_trying(msg["entity_id"], Context(caller.user_id))
    return {}


async def _memories(runtime: Runtime, caller: Caller, msg: Message) -> View:
    return await memories.page(
        runtime.memory, caller, msg["query"], msg.get("kind"), msg["offset"]
    )


async def _memory_health(runtime: Runtime, caller: Caller, msg: Message) -> View:
    return asdict(runtime.memory.health)


async def _edit_memory(runtime: Runtime, caller: Caller, msg: Message) -> View:
    await runtime.memory.edit(caller.user_id, msg["memory_id"], msg["text"])
    return {}


_COMMANDS: dict[str, tuple[VolDictType, Handler]] = {
    "now": (_OFFSET, _now),
    "needs_you": (_OFFSET, _needs_you),
    "history": (
        {
            **_QUERY,
            probatio.Optional("status"): probatio.In([s.value for s in RunStatus]),
            probatio.Optional("cursor"): _POSITION,
        },
        _history,
    ),
    "run": ({**_OFFSET, probatio.Required("run_id"): str}, _run),
    "at_risk": (_OFFSET, _at_risk),
    "send_withheld": ({probatio.Required("withheld_id"): str}, _send_withheld),
    "dismiss_withheld": ({probatio.Required("withheld_id"): str}, _dismiss_withheld),
    "stop_trying": ({probatio.Required("entity_id"): str}, _stop_trying),
    "memories": (
        {**_OFFSET, **_QUERY, probatio.Optional("kind"): probatio.Coerce(Kind)},
        _memories,
    ),
    "memory_health": ({}, _memory_health),
    "edit_memory": (
        {probatio.Required("memory_id"): str, probatio.Required("text"): str},
        _edit_memory,
    ),
}


def _command(
    name: str, fields: VolDictType, handler: Handler
) -> websocket_api.WebSocketCommandHandler:
    @websocket_api.websocket_command({"type": f"{DOMAIN}/{name}", **fields})
    @websocket_api.async_response
    async def answer(
        hass: HomeAssistant, connection: ActiveConnection, msg: Message
    ) -> None:
        try:
            runtime = await await_runtime(hass)
            result = await handler(runtime, _caller(connection), msg)
        except Refused as err:
            # Not raised: Home Assistant would log it as an error.
            connection.send_error(msg["id"], str(err.translation_key), str(err))
        else:
            time = views.timestamp(runtime.engine.clock.now())
            connection.send_result(msg["id"], result | {"time": time})

    return answer


@websocket_api.websocket_command({"type": f"{DOMAIN}/subscribe"})
@callback
def _subscribe(hass: HomeAssistant, connection: ActiveConnection, msg: Message) -> None:
    send = partial(connection.send_event, msg["id"])
    feed = Feed(hass, partial(_caller, connection), send)
    connection.subscriptions[msg["id"]] = feed.stop
    connection.send_result(msg["id"])
    feed.changed()


def register(hass: HomeAssistant) -> None:
    """Offer the commands."""
    websocket_api.async_register_command(hass, _subscribe)
    for name, (fields, handler) in _COMMANDS.items():
        websocket_api.async_register_command(hass, _command(name, fields, handler))
