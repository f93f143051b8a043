"""What a state means by itself, whatever command led to it."""

from collections.abc import Mapping
from typing import Any, TypeGuard

from homeassistant.const import STATE_UNAVAILABLE, STATE_UNKNOWN
from homeassistant.core import State

# An entity's attributes, with its state under "state" if it has one.
type Shown = Mapping[str, Any]

NO_REPORT = frozenset({STATE_UNAVAILABLE, STATE_UNKNOWN})

_OFF = ("off",)
_REST: dict[str, tuple[str, ...]] = {
    "climate": _OFF,
    "cover": ("closed", "closing"),
    "fan": _OFF,
    "humidifier": _OFF,
    "input_boolean": _OFF,
    "lawn_mower": ("docked", "returning", "paused", "idle"),
    "light": _OFF,
    "lock": ("locked", "locking"),
    "media_player": ("off", "standby", "idle", "paused"),
    "remote": _OFF,
    "siren": _OFF,
    "switch": _OFF,
    "timer": ("idle", "paused"),
    "vacuum": ("docked", "returning", "paused", "idle"),
    "valve": ("closed", "closing"),
    "water_heater": _OFF,
}

_TRANSITIONAL: dict[str, tuple[str, ...]] = {
    "alarm_control_panel": ("arming", "disarming", "pending"),
    "cover": ("opening", "closing"),
    "lawn_mower": ("returning",),
    "lock": ("locking", "unlocking", "opening"),
    "media_player": ("buffering",),
    "vacuum": ("returning",),
    "valve": ("opening", "closing"),
}

# The attributes that actions can change.
_CONTROLLED: dict[str, tuple[str, ...]] = {
    "camera": ("motion_detection",),
    "climate": (
        "temperature",
        "target_temp_low",
        "target_temp_high",
        "humidity",
        "preset_mode",
        "fan_mode",
        "swing_mode",
        "swing_horizontal_mode",
    ),
    "cover": ("current_position", "current_tilt_position"),
    "fan": ("percentage", "preset_mode", "oscillating", "direction"),
    "humidifier": ("humidity", "mode"),
    "light": ("brightness", "color_mode", "color_temp_kelvin", "hs_color", "effect"),
    "media_player": (
        "volume_level",
        "is_volume_muted",
        "source",
        "sound_mode",
        "shuffle",
        "repeat",
        "group_members",
    ),
    "remote": ("current_activity",),
    "timer": ("finishes_at",),
    "update": ("installed_version", "skipped_version"),
    "vacuum": ("fan_speed",),
    "valve": ("current_position",),
    "water_heater": ("temperature", "away_mode"),
}


def is_away(state: State | None) -> bool:
    """Tell whether an entity is unavailable, or not there at all."""
    return state is None or state.state == STATE_UNAVAILABLE


def has_value(state: State | None) -> TypeGuard[State]:
    """Tell whether `state` says anything, be it live, assumed or restored."""
    return state is not None and state.state not in NO_REPORT


def shown_by(state: State) -> dict[str, Any]:
    """Return `state` as one mapping. Without a report, only capabilities are left."""
    shown: dict[str, Any] = dict(state.attributes)
    if state.state in NO_REPORT:
        shown.pop("state", None)
    else:
        shown["state"] = state.state
    return shown


def snapshot(domain: str, shown: Shown) -> dict[str, Any] | None:
    """Return all that actions can change about an entity, if it shows anything."""
    if "state" not in shown:
        return None
    kept = {"state": shown["state"]}
    for name in _CONTROLLED.get(domain, ()):
        if (value := shown.get(name)) is not None:
            # A copy, since some entities change their lists in place.
            kept[name] = list(value) if isinstance(value, (list, tuple)) else value
    return kept


def settings_of(state: State) -> dict[str, Any] | None:
    """Return the snapshot of a state."""
    return snapshot(state.domain, shown_by(state))


def at_rest(state: State) -> bool | None:
    """Tell whether the entity is off, closed, stopped or locked, or on its way."""
    rest = _REST.get(state.domain)
    if rest is None or state.state in NO_REPORT:
        return None
    return state.state in rest


def transitional(state: State) -> bool:
    """Tell whether the entity will leave this state by itself."""
    return state.state in _TRANSITIONAL.get(state.domain, ())
