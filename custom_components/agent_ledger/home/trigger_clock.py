"""Time and sun triggers: the first moment in an outage at which one was due."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any, override

from homeassistant.const import WEEKDAYS
from homeassistant.core import State
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.sun import (
    get_astral_observer,
    get_observer_astral_event_next,
)
from homeassistant.util import dt as dt_util

from ..rules import has_value
from .trigger_probes import Baseline, Live, Probe

# By trigger: the name of its event in the astral library.
SUN_EVENTS = {
    "sun": None,
    "sun.sunrise": "sunrise",
    "sun.sunset": "sunset",
    "sun.solar_noon": "noon",
    "sun.solar_midnight": "midnight",
    "sun.dawn": "dawn",
    "sun.dusk": "dusk",
}
_DEPRESSION = {"civil": 6.0, "nautical": 12.0, "astronomical": 18.0}
_BY_CLOCK = {"time", "time_pattern", "sun", "calendar"}


def is_by_clock(variables: dict[str, Any]) -> bool:
    """Tell from a trigger's variables whether the hub's clock alone fired it."""
    trigger = variables.get("trigger", {})
    kind = trigger.get("platform", "").partition(".")[0]
    return kind in _BY_CLOCK or (kind == "template" and not trigger.get("entity_id"))


def _local(timestamp: float) -> datetime:
    return dt_util.as_local(dt_util.utc_from_timestamp(timestamp))


def _passed(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment and moment <= dt_util.utcnow() else None


@dataclass(slots=True, eq=False)
class TimeProbe(Probe):
    """One `at` of a time trigger: a time of day, or an entity and an offset."""

    of_day: time | None = None
    offset: timedelta = timedelta(0)

    @override
    def inputs(self) -> list[str]:
        return [self.entity_id] if self.entity_id else []

    @override
    def awaited(self, baseline: Baseline, live: Live) -> list[str]:
        # A helper cannot change while the hub is down: its baseline is the truth.
        is_sensor = self.entity_id.startswith("sensor.")
        return [self.entity_id] if is_sensor and not live(self.entity_id) else []

    @override
    def side(self, state: State | None) -> str | None:
        return state.state if has_value(state) else None

    @override
    def came_true(self, baseline: Baseline, state: State | None) -> bool:
        return False

    def _on_weekday(self, moment: datetime) -> bool:
        return WEEKDAYS[moment.weekday()] in self.config.get("weekday", WEEKDAYS)

    def _daily(self, at: time, since: float) -> datetime:
        moment = _local(since)
        while True:
            moment = dt_util.find_next_time_expression_time(
                moment + timedelta(seconds=1), [at.second], [at.minute], [at.hour]
            )
            if self._on_weekday(moment):
                return moment

    def _next(self, state: State | None, since: float) -> datetime | None:
        """Return the first time after `since` that `state` names."""
        if self.of_day is not None:
            return self._daily(self.of_day, since)
        if not has_value(state):
            return None
        if state.domain == "sensor":
            if state.attributes.get("device_class") not in ("timestamp", "uptime"):
                return None
        elif not state.attributes["has_date"]:
            today = datetime.combine(_local(since), cv.time(state.state))
            return self._daily((today + self.offset).time(), since)
        if (named := dt_util.parse_datetime(state.state)) is None:
            return None
        zone = named.tzinfo or dt_util.get_default_time_zone()
        moment = dt_util.as_local(named.replace(tzinfo=zone) + self.offset)
        due = moment.timestamp() > since and self._on_weekday(moment)
        return moment if due else None

    @override
    def moment(self, baseline: Baseline, since: float) -> float | None:
        if self.config.get("weekday") == []:
            return None
        if (planned := self._next(baseline.state, since)) is None:
            return None
        # An alarm sensor shows the next alarm once one has rung, so the old value
        # comes first. The new one counts if the alarm was brought forward.
        moved = self.state() if self.entity_id.startswith("sensor.") else None
        return _passed(planned) or _passed(self._next(moved, since))

    @override
    def describe(self, baseline: Baseline, at: float) -> dict[str, Any]:
        entity_id = self.entity_id or None
        text = f"time set in {entity_id}" if entity_id else "time"
        return {"now": _local(at), "description": text, "entity_id": entity_id}


class SunProbe(TimeProbe):
    """A sun trigger, in its old form or its new ones."""

    __slots__ = ()

    def _event(self) -> tuple[str, timedelta]:
        options = self.config["options"]
        offset = options.get("offset") or timedelta(0)
        return (
            SUN_EVENTS[self.config["platform"]] or options["event"],
            -offset if options.get("offset_type") == "before" else offset,
        )

    @override
    def _next(self, state: State | None, since: float) -> datetime | None:
        event, offset = self._event()
        try:
            return get_observer_astral_event_next(
                get_astral_observer(self.hass),
                event,
                dt_util.utc_from_timestamp(since),
                offset,
                _DEPRESSION.get(self.config["options"].get("type")),
            )
        except ValueError:  # The event never happens at this latitude.
            return None

    @override
    def describe(self, baseline: Baseline, at: float) -> dict[str, Any]:
        event, offset = self._event()
        fields: dict[str, Any] = {"description": f"sun event {event}"}
        if self.config["platform"] == "sun":
            fields |= {"event": event, "offset": offset}
        elif twilight := self.config["options"].get("type"):
            fields["type"] = twilight
        return fields
