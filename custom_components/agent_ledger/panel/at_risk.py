"""The automations and scripts whose delays or waits a restart would lose.

A wrapped copy is offered only where it would mean what the original means. The block
returns at once, so that rules out whatever another waits for, or watches as it runs.
"""

from typing import Any

from homeassistant.core import HomeAssistant
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import device_registry as dr, entity_registry as er

from ..const import DOMAIN
from ..engine.views import View
from ..home import internals
from . import paging, sources
from .survey import WAITS, Home, body_key, seconds, survey


def _editor(hass: HomeAssistant, entity_id: str) -> dict[str, str]:
    entry = er.async_get(hass).async_get(entity_id)
    return (
        {"page": "edit", "id": entry.unique_id}
        if entry
        else {"page": "show", "id": entity_id}
    )


def _wrapped(hass: HomeAssistant, config: dict[str, Any]) -> dict[str, Any]:
    (entry,) = hass.config_entries.async_loaded_entries(DOMAIN)
    (device,) = dr.async_entries_for_config_entry(dr.async_get(hass), entry.entry_id)
    key = body_key(config)
    steps = [config[key]] if isinstance(config[key], dict) else config[key]
    block = {"device_id": device.id, "domain": DOMAIN, "type": "run", "steps": steps}
    return config | {key: [block]}


async def _item(
    hass: HomeAssistant, home: Home, entity_id: str, written: dict[str, Any] | None
) -> View:
    domain = entity_id.partition(".")[0]
    from_blueprint = "use_blueprint" in home.configs[entity_id][1]
    if written and from_blueprint:
        try:
            written = await internals.expand_blueprint(hass, domain, written)
        except HomeAssistantError:
            written = None
    waits = home.surveys[entity_id].waits
    # A length may be a secret, so it is shown only as the file has it.
    shown = survey(hass, written[body_key(written)]).waits if written else []
    lengths = map(seconds, shown) if len(shown) == len(waits) else [None] * len(waits)
    obstacle, others = home.obstacle(entity_id)
    item: View = {
        "entity_id": entity_id,
        "editor": _editor(hass, entity_id),
        "waits": [
            {"kind": next(kind for kind in WAITS if kind in wait), "seconds": length}
            for wait, length in zip(waits, lengths, strict=True)
        ],
        "through": [one for one in home.waiting(entity_id) if one != entity_id],
        "others": others,
        "blueprint": from_blueprint,
        "obstacle": obstacle or (None if written else "changed"),
    }
    if written and not item["obstacle"]:
        wrapped = _wrapped(hass, written)
        item["yaml"] = await hass.async_add_executor_job(sources.dump, wrapped)
        item["tags"] = any(isinstance(v, sources.Tagged) for v in sources.walk(wrapped))
    return item


async def page(hass: HomeAssistant, offset: int) -> View:
    """Return a page. What can be wrapped comes first, by its longest wait."""
    home = Home(hass)
    longest = {one: length for one in home.surveys if (length := home.longest(one))}
    ranked = sorted(
        longest,
        key=lambda e: (e in home.covered, bool(home.obstacle(e)[0]), -longest[e], e),
    )
    chosen, place = paging.cut(ranked, offset)
    found = await hass.async_add_executor_job(
        sources.find, [home.configs[entity_id][1] for entity_id in chosen]
    )
    pairs = zip(chosen, found, strict=True)
    return place | {
        "items": [await _item(hass, home, *pair) for pair in pairs],
        "at_risk": len(longest.keys() - home.covered),
    }
