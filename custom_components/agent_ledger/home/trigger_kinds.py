"""Which probes a trigger gets. One with none is only re-armed after an outage."""

from typing import Any

from homeassistant.components.binary_sensor.device_trigger import TURNED_ON
from homeassistant.const import Platform
from homeassistant.core import HomeAssistant, valid_entity_id
from homeassistant.exceptions import TemplateError
from homeassistant.helpers import config_validation as cv, entity_registry as er
from homeassistant.helpers.target import (
    TargetSelection,
    async_extract_referenced_entity_ids,
)
from homeassistant.helpers.template import Template
from homeassistant.helpers.trigger import EntityTriggerBase, TriggerConfig
from homeassistant.helpers.typing import ConfigType
from homeassistant.loader import async_get_integration
import probatio

from .trigger_clock import SUN_EVENTS, SunProbe, TimeProbe
from .trigger_probes import NumericProbe, Probe, PurposeProbe, StateProbe, TemplateProbe

# Their state is the time of the last press, so a new state is a new press.
MOMENTARY = ("button.", "event.", "input_button.", "scene.")

_ENTITY_DOMAINS = frozenset(Platform)
# Device triggers, by type: the attribute that it measures, or the state it awaits.
_MEASURES = {
    "position": "current_position",
    "tilt_position": "current_tilt_position",
    "current_temperature_changed": "current_temperature",
    "current_humidity_changed": "current_humidity",
    "target_humidity_changed": "humidity",
}
_AWAITS = {
    "turned_on": "on",
    "turned_off": "off",
    "opened": "open",
    "changed_states": None,
}
_TYPE_IS_STATE = ("alarm_control_panel", "cover", "lock", "media_player", "vacuum")


def _unwrap(hass: HomeAssistant, config: ConfigType) -> ConfigType | None:
    """Return the state or numeric-state trigger inside a core device trigger."""
    domain, kind = config["domain"], config.get("type")
    if domain not in _ENTITY_DOMAINS or "entity_id" not in config:
        return None
    entity_id = er.async_resolve_entity_id(er.async_get(hass), config["entity_id"])
    if entity_id is None:
        return None
    plain = config | {"platform": "state", "entity_id": [entity_id]}
    if domain == "sensor" or kind in _MEASURES:
        attribute = None if domain == "sensor" else _MEASURES.get(str(kind))
        return plain | {"platform": "numeric_state", "attribute": attribute}
    if domain == "binary_sensor":
        return plain | {"to": "on" if kind in TURNED_ON else "off"}
    if kind in _AWAITS:
        return plain | {"to": _AWAITS[kind]}
    if domain in _TYPE_IS_STATE:
        return plain | {"to": kind}
    return plain if domain in ("climate", "select") else None


def _time_probe(common: tuple[HomeAssistant, int, Any, Any], at: Any) -> Probe:
    if isinstance(at, Template):
        at = str(at.async_render(common[3], limited=True))
        at = at if valid_entity_id(at) else cv.time(at)
    if isinstance(at, str):
        return TimeProbe(*common, at)
    if isinstance(at, dict):
        offset = cv.time_period(at.get("offset", 0))
        return TimeProbe(*common, at["entity_id"], offset=offset)
    return TimeProbe(*common, "", of_day=at)


async def _purpose_probes(
    hass: HomeAssistant, idx: int, config: ConfigType, variables: dict[str, Any]
) -> list[Probe]:
    domain, _, name = config["platform"].partition(".")
    integration = await async_get_integration(hass, domain)
    platform = await integration.async_get_platform("trigger")
    if not hasattr(platform, "async_get_triggers"):
        return []
    kind = (await platform.async_get_triggers(hass))[name]
    if not issubclass(kind, EntityTriggerBase):
        return []
    trigger = kind(
        hass,
        TriggerConfig(
            key=config["platform"],
            target=config["target"],
            options=config.get("options"),
        ),
    )
    found = async_extract_referenced_entity_ids(
        hass, TargetSelection(config["target"]), expand_group=False
    )
    ids = sorted(trigger.entity_filter(found.referenced | found.indirectly_referenced))
    return [PurposeProbe(hass, idx, config, variables, e, trigger, ids) for e in ids]


async def _probes(
    hass: HomeAssistant, idx: int, config: ConfigType, variables: dict[str, Any]
) -> list[Probe]:
    enabled = config.get("enabled", True)
    if isinstance(enabled, Template):
        enabled = enabled.async_render(variables, limited=True)
    if not enabled:
        return []
    if config["platform"] == "device":
        config = _unwrap(hass, config) or config
    common = (hass, idx, config, variables)
    match config["platform"]:
        case "state":
            return [StateProbe(*common, each) for each in config["entity_id"]]
        case "numeric_state":
            return [NumericProbe(*common, each) for each in config["entity_id"]]
        case "template":
            return [TemplateProbe(*common, "")]
        case "time":
            return [_time_probe(common, at) for at in config["at"]]
        case platform if platform in SUN_EVENTS:
            return [SunProbe(*common, "")]
        case platform if "." in platform and "target" in config:
            return await _purpose_probes(*common)
    return []


async def async_probes(
    hass: HomeAssistant, triggers: list[ConfigType], variables: dict[str, Any]
) -> list[Probe]:
    """Return the probes of all the enabled triggers."""
    probes: list[Probe] = []
    for idx, config in enumerate(triggers):
        try:
            probes += await _probes(hass, idx, config, variables)
        except TemplateError, probatio.Invalid:
            # Home Assistant leaves this trigger out too, and logs why.
            continue
    return [probe for probe in probes if not probe.entity_id.startswith(MOMENTARY)]
