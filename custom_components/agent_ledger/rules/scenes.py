"""What a scene does to one entity, as each domain's `reproduce_state` does it."""

from collections.abc import Iterator
from typing import Any

from homeassistant.core import State

from ..model.commands import Call, Effect, Kind
from .effects import effect_of
from .rule import Data, Instead
from .states import NO_REPORT, Shown
from .table import TABLE

_ON_OFF = {"on": "turn_on", "off": "turn_off"}

# The action that brings about each state.
_BY_STATE: dict[str, dict[str, str]] = {
    **dict.fromkeys(
        ("automation", "fan", "humidifier", "input_boolean", "light", "remote"), _ON_OFF
    ),
    "switch": _ON_OFF,
    "water_heater": _ON_OFF,
    "alarm_control_panel": {
        "disarmed": "alarm_disarm",
        "triggered": "alarm_trigger",
        **{
            f"armed_{mode}": f"alarm_arm_{mode}"
            for mode in ("away", "home", "night", "vacation", "custom_bypass")
        },
    },
    "cover": {
        **dict.fromkeys(("open", "opening"), "open_cover"),
        **dict.fromkeys(("closed", "closing"), "close_cover"),
    },
    "lock": {
        **dict.fromkeys(("locked", "locking"), "lock"),
        **dict.fromkeys(("unlocked", "unlocking"), "unlock"),
        **dict.fromkeys(("open", "opening"), "open"),
    },
    "media_player": {
        "on": "turn_on",
        "off": "turn_off",
        "idle": "media_stop",
        "paused": "media_pause",
        **dict.fromkeys(("playing", "buffering"), "media_play"),
    },
    "timer": {"active": "start", "paused": "pause", "idle": "cancel"},
    "vacuum": {
        "cleaning": "start",
        "idle": "stop",
        "paused": "pause",
        **dict.fromkeys(("docked", "returning"), "return_to_base"),
    },
}
# The action, and its field, that takes any other state as a value.
_BY_VALUE: dict[str, tuple[str, str]] = {
    **dict.fromkeys(
        ("counter", "input_number", "input_text", "number", "text"),
        ("set_value", "value"),
    ),
    **dict.fromkeys(("input_select", "select"), ("select_option", "option")),
    "climate": ("set_hvac_mode", "hvac_mode"),
    "water_heater": ("set_operation_mode", "operation_mode"),
}
# The action that sets each attribute, through a field of the same name.
_BY_ATTRIBUTE: dict[str, dict[str, str]] = {
    "climate": {
        **dict.fromkeys(
            ("temperature", "target_temp_low", "target_temp_high"), "set_temperature"
        ),
        **{
            name: f"set_{name}"
            for name in ("preset_mode", "fan_mode", "swing_mode", "humidity")
        },
        "swing_horizontal_mode": "set_swing_horizontal_mode",
    },
    "fan": {
        "percentage": "set_percentage",
        "preset_mode": "set_preset_mode",
        "oscillating": "oscillate",
        "direction": "set_direction",
    },
    "humidifier": {"mode": "set_mode", "humidity": "set_humidity"},
    "media_player": {
        "source": "select_source",
        "sound_mode": "select_sound_mode",
        "volume_level": "volume_set",
        "is_volume_muted": "volume_mute",
    },
    "vacuum": {"fan_speed": "set_fan_speed"},
    "water_heater": {"temperature": "set_temperature", "away_mode": "set_away_mode"},
}
# Attributes that need no call of their own, but which a scene applies.
_CARRIED = ("current_position", "current_tilt_position")
_MEDIA = ("media_content_type", "media_content_id")
_COLOURS = {
    "hs": "hs_color",
    "color_temp": "color_temp_kelvin",
    "rgb": "rgb_color",
    "rgbw": "rgbw_color",
    "rgbww": "rgbww_color",
    "xy": "xy_color",
}
_SET_POSITION, _SET_TILT_POSITION = 4, 128


def _light_data(given: Data) -> dict[str, Any]:
    mode = given.get("color_mode", "unknown")
    first = next((name for name in _COLOURS.values() if name in given), None)
    colour = first if mode == "unknown" else _COLOURS.get(mode)
    data = {n: given[n] for n in ("brightness", "effect", colour) if n and n in given}
    if mode == "white":
        data["white"] = given.get("brightness", True)
    return data


def _cover_calls(service: str, given: Data, shown: Shown) -> Iterator[Instead]:
    features = shown.get("supported_features", -1)
    position, tilt = map(given.get, _CARRIED)
    if position not in (None, 0, 100) and features & _SET_POSITION:
        yield "set_cover_position", {"position": position}
    else:
        yield service, {}
    if tilt is not None and features & _SET_TILT_POSITION:
        yield "set_cover_tilt_position", {"tilt_position": tilt}


def _calls(goal: State, given: Data, shown: Shown, options: Data) -> Iterator[Instead]:
    domain, value = goal.domain, goal.state
    service = _BY_STATE.get(domain, {}).get(value)
    if domain == "light" and service:
        yield service, {**options, **(_light_data(given) if value == "on" else {})}
    elif domain == "cover" and service:
        yield from _cover_calls(service, given, shown)
    elif service == "start" and "duration" in given:
        yield service, {"duration": given["duration"]}
    elif service:
        yield service, {}
    elif domain == "input_datetime":
        field = "datetime" if " " in value else "time" if ":" in value else "date"
        yield "set_datetime", {field: value}
    elif domain in _BY_VALUE:
        service, field = _BY_VALUE[domain]
        yield service, {field: value}
    else:
        return
    if value != "off" or domain in ("climate", "water_heater"):
        for name, service in _BY_ATTRIBUTE.get(domain, {}).items():
            if name in given:
                yield service, {name: given[name]}


def scene_effect(goal: State, shown: Shown, options: Data) -> Effect | None:
    """Return the effect of bringing an entity to `goal`; None if a scene cannot."""
    if goal.state in NO_REPORT:
        return None
    domain, entity_id = goal.domain, goal.entity_id
    given = {key: value for key, value in goal.attributes.items() if value is not None}
    parts = [
        effect_of(
            action := f"{domain}.{service}", TABLE[action], entity_id, data, shown
        )
        for service, data in _calls(goal, given, shown, options)
    ]
    if not parts:
        return None
    effect = parts[0]
    plays = effect.call.action == "media_player.media_play" and _MEDIA[1] in given
    if len(parts) == 1 and not plays:
        return effect
    # No one plain call does it all, but a scene of this entity alone does.
    names = (*_BY_ATTRIBUTE.get(domain, ()), *_CARRIED, *_MEDIA)
    entry = {"state": goal.state} | {n: given[n] for n in names if n in given}
    effect.call = Call("scene.apply", {"entities": {entity_id: entry}})
    if any(part.kind is Kind.OPAQUE for part in parts):
        effect.kind, effect.want, effect.rest = Kind.OPAQUE, None, False
    elif not effect.rest:
        # At rest, an entity may hide its other settings.
        effect.want = {k: v for part in parts for k, v in part.want.items()}
    return effect
