"""Runs and steps as callers see them: plain data, with the run's secrets hidden."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from homeassistant.core import HomeAssistant
from homeassistant.helpers import translation
from homeassistant.util import dt as dt_util

from ..const import DOMAIN
from ..model import codec
from ..model.caller import Caller
from ..model.records import STEP_BITS, RunRecord, Step
from ..model.secrets import Redactor
from ..model.status import Delivery, Reason
from ..store import queries
from ..store.queries import RunFilter

if TYPE_CHECKING:
    from .engine import Engine

type View = dict[str, Any]

STEPS_PER_PAGE = 500
# Facts that can hold a user's data, and facts that cannot. The rest stay private.
_REDACTED_FACTS = ("alias", "error", "message", "response", "evidence")
_PLAIN_FACTS = ("approval_id", "branch", "by", "delivery", "heir", "response_hash")


def timestamp(moment: float | None) -> str | None:
    """Write a time as responses do."""
    return None if moment is None else dt_util.utc_from_timestamp(moment).isoformat()


def words(hass: HomeAssistant, key: str) -> str:
    """Return one of the integration's messages in the hub's language."""
    path = f"component.{DOMAIN}.exceptions.{key}.message"
    cached = translation.async_get_cached_translations
    return cached(hass, hass.config.language, "exceptions", DOMAIN).get(path, key)


def _reason(hass: HomeAssistant, reason: Reason | None, detail: str | None) -> Any:
    if detail and reason in (Reason.ERROR, Reason.STOPPED):
        return detail
    return reason and words(hass, f"reason_{reason}")


def summary(hass: HomeAssistant, record: RunRecord) -> View:
    """Return a run without its steps."""
    hide = Redactor(record.secrets)
    return {
        "run_id": record.run_id,
        "name": hide(record.name),
        "status": record.status.value,
        "reason": _reason(hass, record.reason, hide(record.detail)),
        "reason_code": record.reason and record.reason.value,
        "due_at": timestamp(record.due),
        "approval_id": record.approval_id,
        "response": hide(codec.plain(record.response)),
        "conversation_response": hide(record.conversation_response),
        "key": hide(record.key),
        "mode": record.mode.value,
        "script": record.script,
        "origin": record.origin,
        "user_id": record.user_id,
        "created_at": timestamp(record.created),
        "ended_at": timestamp(record.ended),
        "step_count": record.step_count,
    }


def step_view(hass: HomeAssistant, step: Step, hide: Redactor) -> View:
    """Return a step."""
    facts = step.facts
    view: View = {
        "step_id": step.step_id,
        "action": step.action,
        "status": step.status.value,
        "reason": step.reason and _reason(hass, step.reason, hide(facts.get("error"))),
        "reason_code": step.reason and step.reason.value,
        "started_at": timestamp(step.started),
        "ended_at": timestamp(step.ended),
    }
    if command := step.command:
        view["data"] = hide(codec.plain(command.call.data))
        view["entities"] = [effect.entity_id for effect in command.effects]
        view["attempts"] = step.attempts
    if not facts:
        return view
    if step.parked:
        view["parked"] = True
    if "due" in facts:
        view["due_at"] = timestamp(facts["due"])
    if "delivery" in facts:
        view["confirmed"] = {*facts["delivery"].values()} == {Delivery.CONFIRMED}
    view |= {k: hide(codec.plain(facts[k])) for k in _REDACTED_FACTS if k in facts}
    return view | {k: codec.plain(facts[k]) for k in _PLAIN_FACTS if k in facts}


async def steps(
    engine: Engine, record: RunRecord, offset: int, limit: int
) -> list[View]:
    """Return some of a run's steps, in order, including what is not on disk yet."""
    first = record.id << STEP_BITS
    ids = range(first + offset, first + min(offset + limit, record.step_count))
    if not ids:
        return []
    unwritten = engine.journal.unwritten_steps(ids)
    rows = await engine.db.read(lambda db: queries.step_rows(db, ids))
    found = {row[0]: row for row in rows} | unwritten
    run = engine.runs.get(record.run_id)
    hide, listed = Redactor(record.secrets), []
    for id_ in ids:
        step = run.steps.get(id_) if run else None
        if step or id_ in found:
            listed.append(
                step_view(engine.hass, step or Step.from_row(found[id_]), hide)
            )
        if engine.turnstile.spent():
            await engine.turnstile.wait()
    return listed


async def last_steps(engine: Engine, record: RunRecord, most: int) -> list[View]:
    """Return a run's latest steps, in order."""
    return await steps(engine, record, max(0, record.step_count - most), most)


async def whole(
    engine: Engine, record: RunRecord, offset: int = 0, limit: int = STEPS_PER_PAGE
) -> View:
    """Return a run with a page of its steps."""
    if run := engine.runs.get(record.run_id):
        run.refresh()
    view = summary(engine.hass, record)
    view["next_offset"] = offset + limit if offset + limit < record.step_count else None
    view["steps"] = await steps(engine, record, offset, limit)
    return view


async def listing(engine: Engine, caller: Caller, which: RunFilter) -> View:
    """Return a page of the runs that a caller may see, newest first."""
    if not caller.is_admin:
        which = replace(which, user_id=caller.user_id)
    await engine.journal.flush()
    one_more = replace(which, limit=which.limit + 1)
    found = await engine.db.read(lambda db: queries.list_runs(db, one_more))
    page = [
        run.record if (run := engine.runs.get(record.run_id)) else record
        for record in found[: which.limit]
    ]
    return {
        "runs": [summary(engine.hass, record) for record in page],
        "next_cursor": page[-1].id if len(found) > len(page) else None,
    }
