"""Memory's repair issues. Everyone can read them, so they hold no memory."""

from enum import StrEnum
from pathlib import Path

from homeassistant.core import HomeAssistant
from homeassistant.helpers import issue_registry as ir

from ..const import DOMAIN


class Issue(StrEnum):
    """Each is its own ID and translation key."""

    UNAVAILABLE = "memory_unavailable"
    SALVAGED = "memory_salvaged"
    ALTERED = "memory_altered"
    SKIPPED = "documents_skipped"

    def show(self, hass: HomeAssistant, **details: str) -> None:
        """Tell the household."""
        ir.async_create_issue(
            hass,
            DOMAIN,
            self.value,
            is_fixable=False,
            # The others are worked out again at each start.
            is_persistent=self in (Issue.SALVAGED, Issue.ALTERED),
            severity=ir.IssueSeverity.ERROR,
            translation_key=self.value,
            translation_placeholders=details,
        )

    def clear(self, hass: HomeAssistant) -> None:
        """Take the issue down, if it is up."""
        ir.async_delete_issue(hass, DOMAIN, self.value)


def clear_issues(hass: HomeAssistant) -> None:
    """Take them all down."""
    for issue in Issue:
        issue.clear(hass)


async def follow_damaged_file(hass: HomeAssistant, folder: Path) -> None:
    """Stop telling of a salvage once the damaged file has been deleted."""
    issue = ir.async_get(hass).async_get_issue(DOMAIN, Issue.SALVAGED)
    name = issue and (issue.translation_placeholders or {}).get("file")
    if name and not await hass.async_add_executor_job((folder / name).exists):
        Issue.SALVAGED.clear(hass)
