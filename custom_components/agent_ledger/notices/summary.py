"""The one notification of what was missed, is uncertain or is parked.

Home Assistant forgets notifications when it stops, so what is over and done with is
stored until someone dismisses it.
"""

import asyncio
from itertools import islice
from typing import Any

from homeassistant.components import persistent_notification
from homeassistant.core import callback

from ..const import DOMAIN
from ..engine.engine import Engine
from ..model.records import RunRecord
from . import wording
from .wording import markdown, say

NOTE = "news"
_ID = f"{DOMAIN}_recovery"
_MOST_LINES = 10


class Summary:
    """Shows nothing while there is nothing to tell."""

    def __init__(self, engine: Engine, stored: dict[str, Any]) -> None:
        self._engine, self._hass = engine, engine.hass
        # The latest [kind, name, time] of each, and how many there were in all.
        self._news: list[list[Any]] = stored.get("lines", [])
        self._count: int = stored.get("count", 0)
        self._parked: dict[int, str] = {}
        self._dismissed = False
        self._after_outage = False
        self._drawing: asyncio.Handle | None = None
        self._unlisten = persistent_notification.async_register_callback(
            self._hass, self._notifications_changed
        )

    def stop(self) -> None:
        """Take the notification down. What is stored stays."""
        self._unlisten()
        if self._drawing:
            self._drawing.cancel()
        persistent_notification.async_dismiss(self._hass, _ID)

    def add(self, kind: str, record: RunRecord) -> None:
        """Tell of a run that was `missed`, or that is `uncertain` of a step."""
        line = [kind, wording.name_of(record), record.created]
        self._news, self._count = [*self._news, line][-_MOST_LINES:], self._count + 1
        self._store()
        self._new(record)

    def parked(self, record: RunRecord, is_parked: bool) -> None:
        """List a run for as long as it is parked."""
        if is_parked and record.id not in self._parked:
            self._parked[record.id] = wording.name_of(record)
            self._new(record)
        elif not is_parked and self._parked.pop(record.id, None) is not None:
            self.redraw()

    def _new(self, record: RunRecord) -> None:
        self._dismissed = False
        self._after_outage |= record.created < self._engine.recovery.report.at
        self.redraw()

    def _store(self) -> None:
        journal = self._engine.journal
        journal.put_note(NOTE, "lines", self._news or None)
        journal.put_note(NOTE, "count", self._count or None)

    def redraw(self) -> None:
        """Bring the notification up to date, once for all the changes of a commit."""
        if self._drawing is None and self._engine.ready:
            self._drawing = self._hass.loop.call_soon(self._draw)

    def _draw(self) -> None:
        hass, report = self._hass, self._engine.recovery.report
        self._drawing = None
        lines = [
            say(hass, "line_parked", name=markdown(name))
            for name in islice(self._parked.values(), _MOST_LINES)
        ] + [
            say(hass, f"line_{kind}", name=markdown(name), at=wording.when(at))
            for kind, name, at in self._news
        ]
        if self._dismissed or not lines:
            self._after_outage = False
            persistent_notification.async_dismiss(hass, _ID)
            return
        if more := len(self._parked) + self._count - len(lines):
            lines.append(say(hass, "more", count=more))
        parts = ["\n".join(f"- {line}" for line in lines)]
        if self._after_outage:
            key = "stopped" if report.clean else "crashed"
            since, until = wording.when(report.down_since), wording.when(report.at)
            parts.insert(0, say(hass, key, since=since, until=until))
        parts.append(say(hass, "link", url=wording.PANEL))
        title = say(hass, "summary_title")
        persistent_notification.async_create(hass, "\n\n".join(parts), title, _ID)

    @callback
    def _notifications_changed(
        self, change: persistent_notification.UpdateType, which: dict[str, Any]
    ) -> None:
        if change is persistent_notification.UpdateType.REMOVED and _ID in which:
            self._dismissed = True
            if self._news:
                self._news, self._count = [], 0
                self._store()
