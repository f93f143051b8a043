"""One run: its steps in order, with the outages that it lived through among them."""

from bisect import bisect_left
from datetime import datetime
import math

from homeassistant.core import HomeAssistant

from ..engine import controls, views
from ..engine.engine import Engine
from ..engine.outside import PROGRAM
from ..engine.views import View
from ..model.caller import Caller
from ..model.secrets import Redactor
from ..notices import wording
from . import paging

STEPS_PER_PAGE = 100


def worded(hass: HomeAssistant, step: View, hide: Redactor) -> View:
    """Add to a step that sends something what it does, in plain words."""
    if step["action"] == PROGRAM:
        # All that is known of a program's step is the name that it gave.
        return step | {"alias": hide.text(step["step_id"])}
    if "entities" not in step:
        return step
    intent = wording.intent(hass, step["action"], step["entities"], hide.text)
    return step | {"intent": intent}


def _moment(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


async def page(engine: Engine, caller: Caller, run_id: str, offset: int) -> View:
    """Return a run with a page of its timeline."""
    record = await controls.record_of(engine, caller, run_id)
    view = await views.whole(engine, record, offset, STEPS_PER_PAGE + 1)
    steps: list[View] = view.pop("steps")
    starts = [_moment(step["started_at"]) for step in steps]
    run = engine.runs.get(run_id)
    # A wind-down and `finally` go on after a run has ended.
    ends = [_moment(step["ended_at"]) for step in steps if step["ended_at"]]
    over = math.inf if run else max([record.ended or record.created, *starts, *ends])
    since = starts[0] if offset and starts else record.created
    until = starts[-1] if len(steps) > STEPS_PER_PAGE else over
    hide = Redactor(record.secrets)
    items = [worded(engine.hass, step, hide) for step in steps[:STEPS_PER_PAGE]]
    for outage in sorted(engine.recovery.outages, key=lambda report: -report.at):
        if since < outage.at <= until:
            entry = {
                "outage": "clean" if outage.clean else "crash",
                "restored": outage.behind,
                "started_at": views.timestamp(max(outage.down_since, record.created)),
                "ended_at": views.timestamp(outage.at),
            }
            items.insert(bisect_left(starts, outage.at), entry)
    return paging.place(offset, record.step_count, STEPS_PER_PAGE) | {
        "run": view
        | {"open": bool(run), "movable": run and controls.has_deadline(run)},
        "items": items,
    }
