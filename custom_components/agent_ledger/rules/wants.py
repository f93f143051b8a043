"""What each kind of call leaves an entity showing, and what a toggle comes to."""

from collections.abc import Callable
from datetime import UTC, datetime
import math
from typing import Any

from homeassistant.helpers import config_validation as cv
from homeassistant.util import dt as dt_util

from .evidence import POSITION_STEP, Want
from .rule import Data, Instead, Reads
from .states import Shown

MOVING = ("opening", "closing")
# The STOP feature, which covers and valves share.
_CAN_STOP = 8
# No player's volume step is larger.
_MAX_VOLUME_STEP = 0.15


def always(want: Want) -> Reads[Want]:
    """Want the same whatever the data."""
    return lambda data, shown: want


def state(*states: str) -> Reads[Want]:
    """Want one of `states`."""
    return always({"state": ["in", *states]})


def state_not(*states: str) -> Reads[Want]:
    """Want none of `states`."""
    return always({"state": ["not", *states]})


def echo(
    field: str, name: str | None = None, parse: Callable[[Any], Any] = cv.string
) -> Reads[Want]:
    """Want a field's value under `name`, by default the field's own."""
    return lambda data, shown: {name or field: ["in", parse(data[field])]}


def near(field: str, name: str, step: float, step_in: str = "") -> Reads[Want]:
    """Want a field's number, rounded to the attribute `step_in`, or else to `step`."""
    return lambda data, shown: {
        name: ["near", float(data[field]), shown.get(step_in) or step]
    }


def given(**parts: Reads[Want]) -> Reads[Want]:
    """Want the part for each optional field that is given."""
    return lambda data, shown: {
        name: check
        for field, part in parts.items()
        if field in data
        for name, check in part(data, shown).items()
    }


def both(first: Reads[Want], second: Reads[Want]) -> Reads[Want]:
    """Want two things."""
    return lambda data, shown: first(data, shown) | second(data, shown)


def field_is(field: str, value: str) -> Reads[bool]:
    """Test a field of the call."""
    return lambda data, shown: data.get(field) == value


def is_zero(field: str) -> Reads[bool]:
    """Test whether a whole-number field is given and is zero."""
    return lambda data, shown: field in data and int(data[field]) == 0


def toggle(
    off: tuple[str, ...] = ("off",), start: str = "turn_on", stop: str = "turn_off"
) -> Reads[Instead]:
    """Resolve a toggle as Home Assistant does."""
    return lambda data, shown: (start, data) if shown["state"] in off else (stop, {})


def play_pause(data: Data, shown: Shown) -> Instead:
    """Resolve a player's play/pause."""
    return "media_pause" if shown["state"] == "playing" else "media_play", data


def travel(target: int | None = None) -> Reads[Want]:
    """Want a cover or valve at `target`, or else at the position in the call."""
    return lambda data, shown: {
        "state": ["travel", int(data["position"]) if target is None else target]
    }


def tilt(target: int) -> Reads[Want]:
    """Want a cover's slats at `target`."""
    return always({"current_tilt_position": ["near", target, POSITION_STEP]})


def toggle_travel(noun: str) -> Reads[Instead | None]:
    """Resolve the toggle of a cover or valve."""

    def becomes(data: Data, shown: Shown) -> Instead | None:
        now = shown["state"]
        if now in MOVING and shown.get("supported_features", 0) & _CAN_STOP:
            return f"stop_{noun}", {}
        if now in ("closed", "closing"):
            return f"open_{noun}", data
        if now == "opening" or shown.get("current_position") in (None, 100):
            return f"close_{noun}", data
        # Stopped halfway, it reverses its last direction, which no state shows.
        return None

    return becomes


def toggle_tilt(data: Data, shown: Shown) -> Instead:
    """Resolve the toggle of a cover's slats."""
    closed = shown["current_tilt_position"] == 0
    return "open_cover_tilt" if closed else "close_cover_tilt", data


def temperatures(data: Data, shown: Shown) -> Want:
    """Want the set points in the call."""
    in_fahrenheit = shown.get("max_temp", 0) > 75
    step = shown.get("target_temp_step") or (1 if in_fahrenheit else 0.5)
    return {
        name: ["near", float(data[name]), step]
        for name in ("temperature", "target_temp_low", "target_temp_high")
        if name in data
    }


def fan_speed(data: Data, shown: Shown) -> Want:
    """Want a percentage, or the next speed up that the fan has."""
    percentage = int(data["percentage"])
    if percentage == 0:
        return {"state": ["in", "off"]}
    step = shown.get("percentage_step") or 1
    speed = math.ceil(percentage / step - 1e-6) * step
    return {
        "state": ["in", "on"],
        "percentage": ["between", percentage - 1, math.ceil(speed)],
    }


def _nudged(name: str, value: float, reach: float, top: float) -> Want:
    """Want `value` moved in the direction of `reach` and no further, within range."""
    far = min(max(value + reach, 0), top)
    if far == value:
        return {name: ["near", value, 0]}
    return {name: ["between", *sorted((value + math.copysign(1e-4, reach), far))]}


def fan_step(sign: int) -> Reads[Want]:
    """Want a fan one step faster or slower."""

    def want(data: Data, shown: Shown) -> Want:
        step = int(data.get("percentage_step", 0)) + shown.get("percentage_step", 1)
        return _nudged("percentage", shown["percentage"] or 0, sign * (step + 1), 100)

    return want


def volume_step(sign: int) -> Reads[Want]:
    """Want a player one step louder or softer. Only the player knows by how much."""
    return lambda data, shown: _nudged(
        "volume_level", shown["volume_level"], sign * _MAX_VOLUME_STEP, 1
    )


def _clamped(value: float, shown: Shown) -> Want:
    low = shown.get("min", shown.get("minimum", -math.inf))
    high = shown.get("max", shown.get("maximum", math.inf))
    return {"state": ["near", min(max(value, low), high), 0]}


def count(sign: int) -> Reads[Want]:
    """Want a counter or number helper one step on."""
    return lambda data, shown: _clamped(
        float(shown["state"]) + sign * shown["step"], shown
    )


def initial_count(data: Data, shown: Shown) -> Want:
    """Want a counter back at its start."""
    return _clamped(shown["initial"], shown)


def option_at(index: int) -> Reads[Want]:
    """Want the first or last option."""
    return lambda data, shown: {"state": ["in", shown["options"][index]]}


def option_step(sign: int) -> Reads[Want]:
    """Want the next or previous option."""

    def want(data: Data, shown: Shown) -> Want:
        options = shown["options"]
        index = options.index(shown["state"]) + sign
        if not cv.boolean(data.get("cycle", True)):
            index = min(max(index, 0), len(options) - 1)
        return {"state": ["in", options[index % len(options)]]}

    return want


def options(data: Data, shown: Shown) -> Want:
    """Want exactly these options."""
    return {"options": ["in", [cv.string(o) for o in cv.ensure_list(data["options"])]]}


def joined(data: Data, shown: Shown) -> Want:
    """Want these players in the group."""
    return {"group_members": ["has", *cv.entity_ids(data["group_members"])]}


def utc_text(value: Any) -> str:
    """Return a moment as a `datetime` entity shows it."""
    return dt_util.as_utc(cv.datetime(value)).isoformat(timespec="seconds")


def helper_moment(data: Data, shown: Shown) -> Want:
    """Want an `input_datetime` at the date and time given, keeping the other part."""
    day, time = data.get("date"), data.get("time")
    if "timestamp" in data:
        moment = dt_util.as_local(datetime.fromtimestamp(float(data["timestamp"]), UTC))
        day, time = moment.date(), moment.time()
    elif "datetime" in data:
        moment = cv.datetime(data["datetime"])
        day, time = moment.date(), moment.time()
    parts = []
    if shown["has_date"]:
        parts.append(cv.date(day or shown["state"][:10]).isoformat())
    if shown["has_time"]:
        parts.append(cv.time(time or shown["state"][-8:]).strftime("%H:%M:%S"))
    return {"state": ["in", " ".join(parts)]}


def timer_change(data: Data, shown: Shown) -> Want:
    """Want a running timer's end moved."""
    end = cv.datetime(shown["finishes_at"]) + cv.time_period(data["duration"])
    return {"finishes_at": ["in", end.isoformat()]}


def installed(data: Data, shown: Shown) -> Want:
    """Want the version asked for, or else the newest."""
    version = data.get("version") or shown["latest_version"]
    return {"installed_version": ["in", cv.string(version)]}
