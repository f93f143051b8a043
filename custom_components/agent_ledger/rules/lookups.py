"""Look-ups: what to ask a list or calendar, and which of its items count.

A tally rises when the command has worked, and stays the same when it has not. So the
items that a command removes count as negative.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

from homeassistant.helpers import config_validation as cv
from homeassistant.util import dt as dt_util

from ..model.commands import Call, Effect
from .rule import Data, Reads
from .states import Shown

type Search = dict[str, Any]


def items(field: str | None, status: str | None = None, sign: int = 1) -> Reads[Search]:
    """Count the items named in `field`, or all, that have `status`, or any."""

    def search(data: Data, shown: Shown) -> Search:
        names = field and [cv.string(n).strip() for n in cv.ensure_list(data[field])]
        return {"names": names, "status": status, "sign": sign}

    return search


def updated_item(data: Data, shown: Shown) -> Search:
    """Count the items that look as this one will. Other updates are safe to repeat."""
    field = "rename" if "rename" in data else "item"
    return items(field, data.get("status"))(data, shown)


def _moment(data: Data, end: str) -> datetime:
    if f"{end}_date" in data:
        return dt_util.start_of_local_day(cv.date(data[f"{end}_date"]))
    return dt_util.as_local(cv.datetime(data[f"{end}_date_time"]))


def event(data: Data, shown: Shown) -> Search:
    """Count the events with this summary at this time."""
    if "in" in data:
        ahead = timedelta(**{unit: int(n) for unit, n in data["in"].items()})
        start = end = dt_util.start_of_local_day() + ahead
    else:
        start, end = _moment(data, "start"), _moment(data, "end")
    window = {
        "start_date_time": start.isoformat(),
        "end_date_time": max(end, start + timedelta(minutes=1)).isoformat(),
    }
    return items("summary")(data, shown) | {"window": window}


def search_of(effect: Effect) -> tuple[Call, str]:
    """Return the call that lists the target's items, and their key in its answer."""
    target = {"entity_id": effect.entity_id}
    if window := effect.want.get("window"):
        return Call("calendar.get_events", target | window), "events"
    statuses = {"status": ["needs_action", "completed"]}
    return Call("todo.get_items", {**target, **statuses}), "items"


def count_matches(effect: Effect, found: Iterable[Mapping[str, Any]]) -> int:
    """Return the tally of the items that a target holds."""
    names, status = effect.want["names"], effect.want["status"]
    # Services tidy the case and spacing of what they are given.
    wanted = {name.casefold() for name in names or ()}
    matches = sum(
        status in (None, item.get("status"))
        and (
            names is None
            or (item.get("summary") or "").strip().casefold() in wanted
            or (item.get("uid") or "").casefold() in wanted
        )
        for item in found
    )
    return int(matches * effect.want["sign"])
