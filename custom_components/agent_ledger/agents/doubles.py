"""A repair issue for each agent that has both Assist and this API.

Its model gets every tool twice, and one of the two goes round the ledger.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from homeassistant.config_entries import SIGNAL_CONFIG_ENTRY_CHANGED
from homeassistant.const import CONF_LLM_HASS_API
from homeassistant.core import CALLBACK_TYPE, HomeAssistant, callback
from homeassistant.helpers import issue_registry as ir, llm
from homeassistant.helpers.dispatcher import async_dispatcher_connect

from ..const import DOMAIN

_ISSUE = "both_apis"
# The MCP server's choice of every API.
_ALL = "all_llm_apis"


def _has_both(settings: Mapping[str, Any]) -> bool:
    chosen = settings.get(CONF_LLM_HASS_API)
    return bool(settings.get(_ALL)) or (
        isinstance(chosen, list) and DOMAIN in chosen and llm.LLM_API_ASSIST in chosen
    )


def _agents(hass: HomeAssistant) -> Iterator[tuple[str, str]]:
    for entry in hass.config_entries.async_entries(include_disabled=False):
        if _has_both({**entry.data, **entry.options}):
            yield entry.entry_id, entry.title
        for part in entry.subentries.values():
            if _has_both(part.data):
                yield part.subentry_id, part.title


def watch(hass: HomeAssistant) -> CALLBACK_TYPE:
    """Keep the issues true, and return what ends that and takes them down."""
    raised: dict[str, str] = {}

    def show(found: dict[str, str]) -> None:
        for which in raised.keys() - found.keys():
            ir.async_delete_issue(hass, DOMAIN, f"{_ISSUE}_{which}")
        for which, name in found.items() - raised.items():
            ir.async_create_issue(
                hass,
                DOMAIN,
                f"{_ISSUE}_{which}",
                is_fixable=False,
                severity=ir.IssueSeverity.WARNING,
                translation_key=_ISSUE,
                translation_placeholders={"name": name},
            )
        raised.clear()
        raised.update(found)

    @callback
    def look(*_: object) -> None:
        show(dict(_agents(hass)))

    unsubscribe = async_dispatcher_connect(hass, SIGNAL_CONFIG_ENTRY_CHANGED, look)
    look()

    @callback
    def stop() -> None:
        unsubscribe()
        show({})

    return stop
