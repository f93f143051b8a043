"""The memory actions. The owner is the calling user, never a field of the call."""

from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any

from homeassistant.core import ServiceCall
from homeassistant.exceptions import Unauthorized
from homeassistant.helpers import config_validation as cv
from homeassistant.util import dt as dt_util
import probatio

from ..engine.schemas import count
from ..memory.records import MAX_RESULTS, Item, Scope
from ..model.caller import Caller
from ..runtime import Runtime
from .registry import Action


def _moment(value: Any) -> datetime:
    """Read a date or a time. One without a zone is local."""
    moment: datetime = cv.datetime(value if isinstance(value, datetime) else str(value))
    return moment.replace(tzinfo=moment.tzinfo or dt_util.get_default_time_zone())


def _expiry(value: Any) -> datetime:
    """Read a duration from now, or a date or a time."""
    try:
        period: timedelta = cv.positive_time_period(value)
        return dt_util.utcnow() + period
    except probatio.Invalid, OverflowError:
        return _moment(value)


def _described(item: Item) -> dict[str, Any]:
    """Return a memory as JSON."""
    return {
        name: value.isoformat() if isinstance(value, datetime) else value
        for name, value in asdict(item).items()
    } | {"kind": item.kind.value, "scope": item.scope.value}


def _need_admin(caller: Caller, call: ServiceCall) -> None:
    if not caller.is_admin:
        raise Unauthorized(call.context)


async def _remember(rt: Runtime, caller: Caller, call: ServiceCall) -> dict[str, Any]:
    return {"memory_id": await rt.memory.remember(caller.user_id, **call.data)}


async def _recall(rt: Runtime, caller: Caller, call: ServiceCall) -> dict[str, Any]:
    items = await rt.memory.recall(caller.user_id, **call.data)
    return {"results": [_described(item) for item in items]}


async def _forget(rt: Runtime, caller: Caller, call: ServiceCall) -> dict[str, Any]:
    return {"forgotten": await rt.memory.forget(caller.user_id, **call.data)}


async def _add(rt: Runtime, caller: Caller, call: ServiceCall) -> dict[str, Any]:
    _need_admin(caller, call)
    return {"memory_id": await rt.memory.add_document(caller.user_id, **call.data)}


async def _check(rt: Runtime, caller: Caller, call: ServiceCall) -> dict[str, Any]:
    _need_admin(caller, call)
    report = await rt.memory.check(caller.user_id)
    return {"ok": report.ok, **asdict(report)}


def _schema(required: str | None, *texts: str, **others: Any) -> probatio.Schema:
    fields: dict[Any, Any] = {"scope": probatio.Coerce(Scope)}
    fields |= dict.fromkeys(texts, cv.string) | others
    if required:
        fields[probatio.Required(required)] = cv.string
    return probatio.Schema(fields)


ACTIONS = [
    Action(
        "remember",
        _schema("text", "key", "speaker", "thread", at=_moment, expires=_expiry),
        _remember,
    ),
    Action("recall", _schema("query", limit=count(1, MAX_RESULTS)), _recall),
    Action("forget", _schema(None, "memory_id", "key", "thread"), _forget),
    Action("add_document", _schema("path"), _add),
    Action("check_memory", probatio.Schema({}), _check),
]
