"""The plain calls that the device actions of core entity domains make."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from homeassistant.core import HomeAssistant
from homeassistant.helpers import entity_registry as er

from ..model.commands import Call


class _Plain(NamedTuple):
    service: str
    # The fields of the call that come from the device action, by their name there.
    copied: Mapping[str, str] = {}
    defaults: Mapping[str, Any] = {}


def _takes(service: str, field: str, **defaults: Any) -> _Plain:
    return _Plain(service, {field: field}, defaults)


def _same(*services: str) -> dict[str, _Plain]:
    return {service: _Plain(service) for service in services}


_ON_OFF = _same("turn_on", "turn_off", "toggle")
_SET_VALUE = {"set_value": _takes("set_value", "value")}

_ACTIONS: dict[str, dict[str, _Plain]] = {
    "alarm_control_panel": {
        kind: _takes(f"alarm_{kind}", "code")
        for kind in (
            "arm_away",
            "arm_home",
            "arm_night",
            "arm_vacation",
            "disarm",
            "trigger",
        )
    },
    "button": _same("press"),
    "climate": {
        "set_hvac_mode": _takes("set_hvac_mode", "hvac_mode"),
        "set_preset_mode": _takes("set_preset_mode", "preset_mode"),
    },
    "cover": {
        "open": _Plain("open_cover"),
        "close": _Plain("close_cover"),
        "stop": _Plain("stop_cover"),
        "open_tilt": _Plain("open_cover_tilt"),
        "close_tilt": _Plain("close_cover_tilt"),
        "set_position": _takes("set_cover_position", "position", position=0),
        "set_tilt_position": _Plain(
            "set_cover_tilt_position",
            {"position": "tilt_position"},
            {"tilt_position": 0},
        ),
    },
    "fan": _ON_OFF,
    "humidifier": {
        **_ON_OFF,
        "set_humidity": _takes("set_humidity", "humidity"),
        "set_mode": _takes("set_mode", "mode"),
    },
    "light": {
        **_ON_OFF,
        "turn_on": _takes("turn_on", "brightness_pct"),
        "brightness_increase": _Plain("turn_on", {}, {"brightness_step_pct": 10}),
        "brightness_decrease": _Plain("turn_on", {}, {"brightness_step_pct": -10}),
        "flash": _Plain(
            "turn_on",
            {"flash": "flash", "brightness_pct": "brightness_pct"},
            {"flash": "short"},
        ),
    },
    "lock": _same("lock", "unlock", "open"),
    "number": _SET_VALUE,
    "remote": _ON_OFF,
    "select": {
        **_same("select_first", "select_last"),
        "select_option": _takes("select_option", "option"),
        "select_next": _takes("select_next", "cycle", cycle=True),
        "select_previous": _takes("select_previous", "cycle", cycle=True),
    },
    "switch": _ON_OFF,
    "text": _SET_VALUE,
    "vacuum": {"clean": _Plain("start"), "dock": _Plain("return_to_base")},
    "water_heater": _same("turn_on", "turn_off"),
}


def device_call(hass: HomeAssistant, config: Mapping[str, Any]) -> Call | None:
    """Return the call that Home Assistant would make, or None if it is not known."""
    domain, named = config.get("domain"), config.get("entity_id")
    plain = _ACTIONS.get(str(domain), {}).get(str(config.get("type")))
    if plain is None or not isinstance(named, str):
        return None
    entity_id = er.async_resolve_entity_id(er.async_get(hass), named.lower())
    if entity_id is None:
        return None
    copied = {
        field: config[key] for key, field in plain.copied.items() if key in config
    }
    data = {"entity_id": entity_id, **plain.defaults, **copied}
    return Call(f"{domain}.{plain.service}", data)
