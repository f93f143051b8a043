"""JSON that keeps what templates can tell apart: states, dates, tuples, key types.

A dictionary with the key "$" is a tagged value. A user's own dictionary that has
that key is stored as pairs, so user data is never mistaken for a tag.
"""

from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
import dataclasses
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from hashlib import blake2b
import json
from typing import Any
from zoneinfo import ZoneInfo

from homeassistant.core import Context, Event, EventOrigin, State
from homeassistant.helpers.template import Template
import orjson

_TAG = "$"
_SCALARS = frozenset({str, int, float, bool, type(None)})


def _state(state: State) -> list[Any]:
    return [
        state.entity_id,
        state.state,
        state.attributes,
        state.last_changed,
        state.last_reported,
        state.last_updated,
        state.context,
    ]


def _event(event: Event[Any]) -> list[Any]:
    when = event.time_fired_timestamp
    return [event.event_type, event.data, event.origin.value, when, event.context]


def _datetime(text: str, zone: str | None) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment.astimezone(ZoneInfo(zone)) if zone else moment


# By tag: the type, how to take a value apart, and how to put it together.
# Order matters: a datetime is also a date.
_TYPES: dict[str, tuple[Any, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "tuple": (tuple, list, lambda *items: items),
    "set": (set | frozenset, list, lambda *items: set(items)),
    "datetime": (
        datetime,
        lambda v: [v.isoformat(), getattr(v.tzinfo, "key", None)],
        _datetime,
    ),
    "date": (date, lambda v: [v.isoformat()], date.fromisoformat),
    "time": (time, lambda v: [v.isoformat()], time.fromisoformat),
    "timedelta": (timedelta, lambda v: [v.days, v.seconds, v.microseconds], timedelta),
    "bytes": (bytes | bytearray, lambda v: [b64encode(v).decode()], b64decode),
    "decimal": (Decimal, lambda v: [str(v)], Decimal),
    "state": (State, _state, State),
    "context": (Context, lambda v: [v.user_id, v.parent_id, v.id], Context),
    "event": (
        Event,
        _event,
        lambda kind, data, origin, *rest: Event(kind, data, EventOrigin(origin), *rest),
    ),
    "pairs": (Mapping, lambda v: [list(p) for p in v.items()], lambda *p: dict(p)),
}


def _encode(value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, (dict, Mapping)):
        if _TAG not in value and all(isinstance(key, str) for key in value):
            return {
                key: item if type(item) in _SCALARS else _encode(item)
                for key, item in value.items()
            }
    elif isinstance(value, list):
        return [item if type(item) in _SCALARS else _encode(item) for item in value]
    elif isinstance(value, (str, int, float)):
        return value
    for tag, (kind, take_apart, _) in _TYPES.items():
        if isinstance(value, kind):
            return {_TAG: tag, "of": _encode(take_apart(value))}
    return _encode(_nearest(value))


def _nearest(value: Any) -> Any:
    """Return the plain value that a template would read most like `value`."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Template):
        return value.template
    if dataclasses.is_dataclass(value):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
    return str(value)


def _decode(value: dict[str, Any]) -> Any:
    return _TYPES[value[_TAG]][2](*value["of"]) if _TAG in value else value


_write = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_write_sorted = json.JSONEncoder(separators=(",", ":"), sort_keys=True).encode
_read_tagged = json.JSONDecoder(object_hook=_decode).raw_decode
_read = json.JSONDecoder().raw_decode


def dumps(value: Any) -> str:
    """Return `value` as text."""
    # Most values are plain JSON, and proving that in C is quicker than walking them.
    try:
        text = orjson.dumps(value)
    except TypeError:
        pass
    else:
        if b'"$":' not in text and orjson.loads(text) == value:
            return text.decode()
    return _write(_encode(value))


def loads(text: str) -> Any:
    """Undo `dumps`."""
    return (_read_tagged if '"$":' in text else _read)(text)[0]


def digest(value: Any) -> str:
    """Return a hash of `value` that ignores the order of keys."""
    return blake2b(_write_sorted(_encode(value)).encode(), digest_size=16).hexdigest()


def plain(value: Any) -> Any:
    """Return `value` as ordinary JSON data, for a response."""
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (list, tuple, set, frozenset)):
        return [plain(item) for item in value]
    if isinstance(value, (dict, Mapping)):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, State | Event | Context):
        return plain(value.as_dict())
    return plain(_nearest(value))
