"""Lights, whose `turn_on` can be a setting, a step, a signal or a `turn_off`.

Only what a lamp can show is wanted of it: Home Assistant drops the rest of a call.
"""

from typing import Any

from homeassistant.util import color

from ..model.commands import Kind
from .evidence import UNSEEN, Want
from .rule import Data, Instead, Rule
from .states import Shown

# Many lamps keep brightness in per cent, which is 2.55 of Home Assistant's units.
_BRIGHTNESS_STEP = 4
_MIRED_STEP = 10
_COLOUR_MODES = frozenset({"hs", "xy", "rgb", "rgbw", "rgbww"})
_EFFECT_FEATURE = 4


def _brightness(data: Data) -> int | None:
    if "brightness_pct" in data:
        return round(255 * float(data["brightness_pct"]) / 100)
    if "brightness" in data:
        return min(max(int(data["brightness"]), 0), 255)
    white = data.get("white", True)
    return None if white is True else int(white)


def _hue_and_saturation(data: Data, shown: Shown) -> Any:
    if "hs_color" in data:
        return [float(part) for part in data["hs_color"]]
    if "xy_color" in data:
        x, y = map(float, data["xy_color"])
        return color.color_xy_to_hs(x, y)
    rgb: tuple[int, int, int]
    if "color_name" in data:
        rgb = color.color_name_to_rgb(data["color_name"])
    elif "rgb_color" in data:
        red, green, blue = map(int, data["rgb_color"])
        rgb = (red, green, blue)
    elif "rgbw_color" in data:
        rgb = color.color_rgbw_to_rgb(*map(int, data["rgbw_color"]))
    elif "rgbww_color" in data:
        red, green, blue, cold, warm = map(int, data["rgbww_color"])
        rgb = color.color_rgbww_to_rgb(red, green, blue, cold, warm, *_kelvins(shown))
    else:
        return None
    return color.color_RGB_to_hs(*rgb)


def _kelvins(shown: Shown) -> tuple[int, int]:
    return (
        shown.get("min_color_temp_kelvin", 2000),
        shown.get("max_color_temp_kelvin", 6535),
    )


def _tint(data: Data, shown: Shown, modes: Any) -> Want:
    in_colour = modes is None or not _COLOUR_MODES.isdisjoint(modes)
    if "color_temp_kelvin" in data:
        kelvin = int(data["color_temp_kelvin"])
        if modes is not None and "color_temp" not in modes:
            # Home Assistant imitates it in ways that depend on the lamp.
            return UNSEEN if in_colour else {}
        low, high = _kelvins(shown)
        slack = kelvin**2 * _MIRED_STEP / 2e6
        # Some lamps clamp to their range, and some repeat what they were told.
        ends = (kelvin, min(max(kelvin, low), high))
        return {"color_temp_kelvin": ["between", min(ends) - slack, max(ends) + slack]}
    if (colour := _hue_and_saturation(data, shown)) is not None:
        if in_colour:
            return {"hs_color": ["colour", *colour]}
        return UNSEEN if "color_temp" in modes else {}
    if "white" in data and "white" in (modes or ()):
        return {"color_mode": ["in", "white"]}
    return UNSEEN if "profile" in data else {}


def lit(data: Data, shown: Shown) -> Want:
    """Want a light on, and as the call describes it."""
    want: Want = {"state": ["in", "on"]}
    if not data:
        return want
    modes = shown.get("supported_color_modes")
    brightness = _brightness(data)
    if brightness is not None and "onoff" not in (modes or ()):
        want["brightness"] = ["near", brightness, _BRIGHTNESS_STEP]
    if "effect" in data and shown.get("supported_features", -1) & _EFFECT_FEATURE:
        want["effect"] = ["in", str(data["effect"])]
    return want | _tint(data, shown, modes)


def _stepped(data: Data, shown: Shown) -> Want:
    level = shown.get("brightness") or 0
    if "brightness_step" in data:
        level += int(data["brightness_step"])
    else:
        percent = round(level / 255 * 100) + float(data["brightness_step_pct"])
        level = round(percent / 100 * 255)
    if level <= 0:
        return {"state": ["in", "off"]}
    return lit({"brightness": level}, shown)


_STEP = Rule(Kind.RELATIVE, _stepped)
_FLASH = Rule(Kind.MESSAGE)


def _off(data: Data) -> Instead:
    return "turn_off", {key: data[key] for key in ("transition",) if key in data}


def turn_on(data: Data, shown: Shown) -> Instead | Rule | None:
    """Tell what else a `turn_on` is, if it is no plain setting."""
    if "brightness_step" in data or "brightness_step_pct" in data:
        return _STEP
    if _brightness(data) == 0:
        return _off(data)
    return _FLASH if "flash" in data else None


def toggle(data: Data, shown: Shown) -> Instead:
    """Resolve a toggle. Colour and brightness apply only on the way up."""
    return ("turn_on", data) if shown["state"] == "off" else _off(data)
