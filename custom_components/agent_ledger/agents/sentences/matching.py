"""From names to entities. Only exposed entities are listened for, or matched."""

from homeassistant.components.conversation import DOMAIN as ASSISTANT
from homeassistant.core import HomeAssistant
from homeassistant.helpers import (
    area_registry as ar,
    entity_registry as er,
    floor_registry as fr,
    intent,
)

from ...engine.exposure import is_exposed
from .grammar import Names, Reading, spoken

# The domains behind each list of names.
DOMAINS = {
    "switchable": (
        *("climate", "fan", "humidifier", "input_boolean", "light", "media_player"),
        *("scene", "siren", "switch", "valve", "water_heater"),
    ),
    "openable": ("cover", "valve"),
    "lockable": ("lock",),
}


class NoTarget(Exception):
    """A sentence names nothing, or too much. The argument is the key of the answer."""


def names_in(hass: HomeAssistant) -> Names:
    """Return all that a sentence can name."""
    registry = er.async_get(hass)
    names = {
        kind: [
            name
            for state in hass.states.async_all(domains)
            if is_exposed(hass, ASSISTANT, state.entity_id)
            for name in intent.async_get_entity_aliases(
                hass, registry.async_get(state.entity_id), state=state
            )
        ]
        for kind, domains in DOMAINS.items()
    }
    for kind, places in (
        ("area", ar.async_get(hass).async_list_areas()),
        ("floor", fr.async_get(hass).async_list_floors()),
    ):
        names[kind] = [name for one in places for name in (one.name, *one.aliases)]
    return {
        kind: {said: name for name in sorted(found) if (said := spoken(name))}
        for kind, found in names.items()
    }


def _name(reading: Reading) -> str:
    return next((reading.slots[kind] for kind in DOMAINS if kind in reading.slots), "")


def _match(
    hass: HomeAssistant, reading: Reading, near: intent.MatchTargetsPreferences
) -> intent.MatchTargetsResult:
    slots = reading.slots
    wanted = intent.MatchTargetsConstraints(
        area_name=slots.get("area"), floor_name=slots.get("floor"), assistant=ASSISTANT
    )
    placed = wanted.area_name or wanted.floor_name or "everywhere" in slots
    in_this_room = "here" in slots
    if name := _name(reading):
        wanted.name = name
        wanted.domains = next(DOMAINS[kind] for kind in DOMAINS if kind in slots)
    else:
        wanted.domains = [slots.get("kind", "cover")]
        wanted.device_classes = [slots["covering"]] if "covering" in slots else None
        # As in Assist, "all the lights" are the home's, and "the lights" this room's.
        in_this_room |= not (placed or ("all" in slots and "light" in wanted.domains))
    if in_this_room:
        if area := ar.async_get(hass).async_get_area(near.area_id or ""):
            wanted.area_name = area.name
        elif "here" in slots:
            raise NoTarget("which")
        else:
            wanted.single_target = "all" not in slots
    return intent.async_match_targets(hass, wanted, near)


def choose(
    hass: HomeAssistant, readings: list[Reading], near: intent.MatchTargetsPreferences
) -> tuple[Reading, list[str]]:
    """Return the reading that fits, and its entities. The longest name wins."""

    def rank(reading: Reading) -> tuple[bool, int]:
        # "All the fans" is not the one that happens to be called Fans.
        name = _name(reading)
        return bool(name) and "all" in reading.slots, -len(name)

    for reading in sorted(readings, key=rank):
        result = _match(hass, reading, near)
        if result.is_match:
            return reading, [state.entity_id for state in result.states]
        if result.no_match_reason in (
            intent.MatchFailedReason.DUPLICATE_NAME,
            intent.MatchFailedReason.MULTIPLE_TARGETS,
        ):
            raise NoTarget("which")
    raise NoTarget("no_target")
