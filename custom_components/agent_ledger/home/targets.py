"""Find the entities that a call reaches, as Home Assistant would.

One difference: an entity that is unavailable, or not loaded yet, is still a target,
so that a clean-up can wait for it.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from homeassistant.const import ENTITY_MATCH_ALL, ENTITY_MATCH_NONE, STATE_UNAVAILABLE
from homeassistant.core import HomeAssistant, valid_entity_id
from homeassistant.helpers import (
    config_validation as cv,
    entity_registry as er,
    group,
    target,
)

from .. import rules
from . import internals

_INDIRECT_KEYS = frozenset({"device_id", "area_id", "floor_id", "label_id"})
_WIDE_KEYS = _INDIRECT_KEYS | {"exclude"}
TARGET_KEYS = _WIDE_KEYS | {"entity_id"}


def shown(hass: HomeAssistant, entity_id: str) -> rules.Shown:
    """Return what an entity shows, or else what the registry knows of it."""
    if (state := hass.states.get(entity_id)) is not None:
        return rules.shown_by(state)
    if (entry := er.async_get(hass).async_get(entity_id)) is None:
        return {}
    return {
        **(entry.capabilities or {}),
        "device_class": entry.device_class or entry.original_device_class,
        "supported_features": entry.supported_features,
    }


def name_of(hass: HomeAssistant, entity_id: str) -> str:
    """Return what people call an entity."""
    return state.name if (state := hass.states.get(entity_id)) else entity_id


def members(hass: HomeAssistant, entity_id: str) -> list[str]:
    """Return the members of a group of any kind, and nothing for other entities."""
    if (state := hass.states.get(entity_id)) is None:
        return []
    attributes: Mapping[str, Any] = state.attributes
    if state.state == STATE_UNAVAILABLE:
        attributes = internals.own_attributes(hass, entity_id)
    listed = attributes.get("entity_id")
    if not listed or not isinstance(listed, list | tuple | set | frozenset):
        return []
    # Scenes, for one, list entities without being their group.
    prefix = "" if state.domain == "group" else f"{state.domain}."
    if not all(isinstance(one, str) and one.startswith(prefix) for one in listed):
        return []
    return sorted(one for one in listed if one != entity_id)


def with_members(hass: HomeAssistant, entity_ids: Iterable[str]) -> set[str]:
    """Return the entities, and the members of those that are groups, at any depth."""
    found = set(entity_ids)
    pending = list(found)
    while pending:
        for member in members(hass, pending.pop()):
            if member not in found:
                found.add(member)
                pending.append(member)
    return found


def supports(hass: HomeAssistant, action: str, entity_id: str) -> bool:
    """Tell whether the entity has the features that the action needs."""
    if (needs := internals.required_features(hass, action)) is None:
        return True
    features = shown(hass, entity_id).get("supported_features") or 0
    return any(features & need == need for need in needs)


def _named(hass: HomeAssistant, value: Any) -> list[str]:
    registry = er.async_get(hass)
    return [
        er.async_resolve_entity_id(registry, one) or cv.entity_id(one)
        for one in cv.entity_ids_or_uuids(value)
    ]


def _selection(hass: HomeAssistant, data: Mapping[str, Any]) -> dict[str, Any]:
    selection = {key: data[key] for key in _INDIRECT_KEYS if key in data}
    named = data.get("entity_id")
    if isinstance(named, str) and named.lower() in (
        ENTITY_MATCH_ALL,
        ENTITY_MATCH_NONE,
    ):
        selection["entity_id"] = named.lower()
    elif named is not None:
        selection["entity_id"] = _named(hass, named)
    if excluded := data.get("exclude"):
        selection["exclude"] = _selection(hass, excluded)
    return selection


def resolve(
    hass: HomeAssistant, data: Mapping[str, Any], domain: str
) -> tuple[list[str], list[str]]:
    """Return the entities of `domain` that a target names, and those it implies."""
    named = data.get("entity_id")
    if isinstance(named, list) and len(named) == 1:
        named = named[0]
    if (
        isinstance(named, str)
        and named.partition(".")[0] == domain
        and _WIDE_KEYS.isdisjoint(data)
        and valid_entity_id(named)
        and named not in group.get_group_entities(hass)
    ):
        return [named], []

    selection = _selection(hass, data)
    if selection.get("entity_id") == ENTITY_MATCH_ALL:
        everything = set(hass.states.async_entity_ids(domain))
        if excluded := selection.get("exclude"):
            everything -= internals.excluded_entities(hass, excluded)
        return [], sorted(everything)

    found = target.async_extract_referenced_entity_ids(
        hass, target.TargetSelection(selection)
    )
    prefix = "" if domain == rules.ANY_DOMAIN else f"{domain}."
    registry = er.async_get(hass)
    return sorted(one for one in found.referenced if one.startswith(prefix)), sorted(
        one
        for one in found.indirectly_referenced - found.referenced
        if one.startswith(prefix) and not registry.entities[one].disabled
    )
