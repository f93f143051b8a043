"""What a model is told of the ledger: only what is known, and only what is exposed."""

import asyncio
from datetime import datetime
from typing import Any

from homeassistant.helpers import llm
from homeassistant.util import dt as dt_util

from ..const import DOMAIN
from ..engine import views
from ..engine.engine import Engine
from ..engine.views import View
from ..home import targets
from ..model.commands import Kind
from ..model.records import RunRecord, Step
from ..model.secrets import Redactor
from ..model.status import NOT_DONE, Delivery, RunStatus, StepStatus
from . import history
from .history import Deed
from .speakers import Speaker
from .turns import Entry

_CONFIRM_POLLS = 20
_POLL_SECONDS = 0.1
_MOST_LISTED = 10

# A step that has not ended when its caller must be answered.
_STATUS = {StepStatus.STARTED.value: StepStatus.UNCERTAIN.value}
_WENT_WELL = (Delivery.CONFIRMED, Delivery.SENT)
_EARLIER = "Asked before the interruption, so not sent again."
_NOTES = {
    RunStatus.AWAITING_APPROVAL: "Not done. A person must approve it in the app.",
    RunStatus.NEEDS_REVIEW: "On hold. A person must review it in the app.",
}


def local(moment: float | str) -> str:
    """Write a time as the household reads it."""
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment).timestamp()
    return f"{dt_util.as_local(dt_util.utc_from_timestamp(moment)):%F %T}"


def _given(view: View) -> View:
    return {key: value for key, value in view.items() if value not in (None, [], {})}


def rows(engine: Engine, deeds: list[Deed], *, dated: bool = False) -> list[View]:
    """Return what became of commands."""
    return [
        _given(
            {
                "at": local(deed.at) if dated else None,
                "part_of" if deed.in_part else "name": deed.entity_id
                and targets.name_of(engine.hass, deed.entity_id),
                "action": deed.action,
                "status": _STATUS.get(deed.outcome, deed.outcome),
                "reason": deed.reason,
            }
        )
        for deed in deeds
    ]


def _shortened(done: list[View]) -> list[View]:
    """Keep the latest results. What went wrong is the last to be left out."""
    ranked = sorted(range(len(done)), key=lambda i: done[i]["status"] not in _WENT_WELL)
    return [done[i] for i in sorted(ranked[-_MOST_LISTED:])]


async def of_plan(engine: Engine, speaker: Speaker, record: RunRecord) -> View:
    """Return where a plan stands, what it has done and what it will do."""
    ahead = []
    if run := engine.runs.get(record.run_id):
        run.refresh()
        ahead = [
            {
                "at": local(one.due),
                "name": targets.name_of(engine.hass, one.entity_id),
                "action": one.action,
            }
            for one in await history.upcoming(run, speaker)
        ]
    summary = views.summary(engine.hass, record)
    done = rows(engine, await history.deeds_of(engine, speaker, record))
    return _given(
        {
            key: summary[key]
            for key in ("run_id", "name", "status", "reason", "response")
        }
        | {
            "note": _NOTES.get(record.status),
            "results": _shortened(done),
            "next": ahead[:_MOST_LISTED],
        }
    )


def _may_yet_show(engine: Engine, step: Step) -> bool:
    assert step.command
    sent = step.facts.get("delivery", {})
    return any(
        sent.get(effect.entity_id) == Delivery.SENT
        and effect.kind is Kind.SETTING
        and engine.home.can_confirm(effect)
        for effect in step.command.effects
    )


async def of_entries(engine: Engine, speaker: Speaker, entries: list[Entry]) -> View:
    """Return what became of a tool call's steps, giving devices a moment to report."""
    for _ in range(_CONFIRM_POLLS):
        if not any(_may_yet_show(engine, e.step) for e in entries if not e.earlier):
            break
        await asyncio.sleep(_POLL_SECONDS)
    told: View = {}
    results: list[View] = []
    for record, step, earlier in entries:
        view = views.step_view(engine.hass, step, Redactor(record.secrets))
        if "starts" in step.facts and (plan := await engine.find(step.facts["starts"])):
            told |= await of_plan(engine, speaker, plan)
            results += told.pop("results", [])
        elif step.action.startswith(f"{DOMAIN}__") and "response" in view:
            told |= view["response"]
        else:
            results += rows(engine, history.deeds_in(engine.hass, speaker, view))
            told |= _given({"response": view.get("response")})
        if earlier:
            told["repeat"] = _EARLIER
    return told | _given({"results": results})


def result(data: dict[str, Any]) -> llm.ToolResult:
    """Return a report as a tool's result. It is an error if nothing came of it."""
    statuses = [row["status"] for row in data.get("results", ())]
    failed = data.get("status") == RunStatus.FAILED or (
        bool(statuses) and "next" not in data and all(s in NOT_DONE for s in statuses)
    )
    return llm.ToolResult(data=data, error=failed)
