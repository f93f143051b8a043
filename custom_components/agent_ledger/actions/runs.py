"""Starting runs, reading them, and steering them."""

from datetime import timedelta
from functools import partial
from typing import Any

from homeassistant.core import ServiceCall
from homeassistant.helpers import config_validation as cv
from homeassistant.util import dt as dt_util
import probatio

from ..engine import authority, controls, requests, schemas, views
from ..engine.engine import Engine
from ..engine.run import Run
from ..engine.schemas import count
from ..engine.views import View
from ..home import internals
from ..model.caller import Caller
from ..model.errors import Refused
from ..model.records import RunRecord
from ..model.status import Resolution, RunStatus
from ..runtime import Runtime
from ..store.queries import RunFilter
from .registry import Action

_FURTHEST = timedelta(days=3650)


def _since(value: Any) -> float:
    """Validate a date and time. Unlike `moment`, it takes no time of day."""
    return dt_util.as_utc(cv.datetime(value)).timestamp()


def _chosen_by_id_or_key(fields: dict[Any, Any], *checks: Any) -> probatio.All[Any]:
    which = {probatio.Exclusive(name, "runs"): cv.string for name in ("run_id", "key")}
    return probatio.All(
        probatio.Schema(which | fields), probatio.AtLeastOne("run_id", "key"), *checks
    )


async def _shown(engine: Engine, call: ServiceCall, record: RunRecord) -> View:
    return await views.whole(engine, record) if call.return_response else {}


async def _run(runtime: Runtime, _: Caller, call: ServiceCall) -> View:
    engine, context = runtime.engine, call.context
    origin = engine.callers.automation_of(context)
    configured = internals.inside_script()
    request = requests.from_action(call.hass, call.data, context, origin, configured)
    return await controls.start(
        engine, request, wait=call.data["wait"], respond=call.return_response
    )


async def _get_run(runtime: Runtime, caller: Caller, call: ServiceCall) -> View:
    engine, data = runtime.engine, call.data
    record = await controls.record_of(engine, caller, data["run_id"])
    return await views.whole(engine, record, data["offset"], data["limit"])


async def _list_runs(runtime: Runtime, caller: Caller, call: ServiceCall) -> View:
    fields = dict(call.data)
    which = RunFilter(
        statuses=fields.pop("status", ()), before=fields.pop("cursor", None), **fields
    )
    return await views.listing(runtime.engine, caller, which)


async def _chosen(
    engine: Engine, caller: Caller, call: ServiceCall
) -> tuple[list[RunRecord], list[Run]]:
    """Return the runs that a call names, and those of them that are open."""
    if "key" in call.data:
        runs = controls.with_key(engine, caller, call.data["key"])
        return [run.record for run in runs], runs
    record = await controls.record_of(engine, caller, call.data["run_id"])
    return [record], [run] if (run := engine.runs.get(record.run_id)) else []


async def _shown_all(
    engine: Engine, call: ServiceCall, records: list[RunRecord]
) -> View:
    """Return the newest run whole, and all of them in brief under `runs`."""
    newest = await _shown(engine, call, records[-1]) if records else {}
    runs = []
    for record in records if call.return_response else ():
        runs.append(views.summary(call.hass, record))
        if engine.turnstile.spent():
            await engine.turnstile.wait()
    return newest | {"runs": runs}


async def _cancel(runtime: Runtime, caller: Caller, call: ServiceCall) -> View:
    engine, clean_up = runtime.engine, call.data["clean_up"]
    records, runs = await _chosen(engine, caller, call)
    if not clean_up:
        run_ids = {record.run_id for record in records}
        engine.delivery.release(lambda debt: debt.run_id in run_ids)
    await controls.cancel(engine, runs, clean_up=clean_up)
    return await _shown_all(engine, call, records)


async def _reschedule(runtime: Runtime, caller: Caller, call: ServiceCall) -> View:
    engine, data = runtime.engine, call.data
    _, runs = await _chosen(engine, caller, call)
    if not (runs := [run for run in runs if controls.has_deadline(run)]):
        raise Refused("no_deadline", name=data.get("run_id") or data["key"])
    by = data["by"].total_seconds() if "by" in data else 0
    await controls.reschedule(engine, runs, by=by, at=data.get("at"))
    return await _shown_all(engine, call, [run.record for run in runs])


async def _resolve(runtime: Runtime, caller: Caller, call: ServiceCall) -> View:
    engine, data = runtime.engine, call.data
    await authority.require_person(call.hass, call.context)
    record = await controls.record_of(engine, caller, data["run_id"])
    step = controls.parked_step(engine, record, data.get("step_id"))
    run = engine.runs[record.run_id]
    await controls.answer(run, step, data["outcome"], caller.user_id)
    return await _shown(engine, call, record)


async def _answer(
    approved: bool, runtime: Runtime, caller: Caller, call: ServiceCall
) -> View:
    await authority.require_person(call.hass, call.context)
    run, step = controls.approval(runtime.engine, caller, call.data["approval_id"])
    await controls.answer(run, step, approved, caller.user_id)
    return await _shown(runtime.engine, call, run.record)


async def _only_in_a_plan(_: Runtime, __: Caller, call: ServiceCall) -> View:
    raise Refused("only_in_a_plan", action=f"{call.domain}.{call.service}")


_RUN_ID = {probatio.Required("run_id"): cv.string}
_APPROVAL = probatio.Schema({probatio.Required("approval_id"): cv.string})

ACTIONS = [
    Action("run", requests.ACTION_SCHEMA, _run),
    Action(
        "get_run",
        probatio.Schema(
            {
                **_RUN_ID,
                probatio.Optional("offset", default=0): count(0, 2**31),
                probatio.Optional("limit", default=views.STEPS_PER_PAGE): count(
                    1, 1000
                ),
            }
        ),
        _get_run,
    ),
    Action(
        "list_runs",
        probatio.Schema(
            {
                probatio.Optional("status"): probatio.All(
                    probatio.EnsureList(), [probatio.In([s.value for s in RunStatus])]
                ),
                probatio.Optional("key"): cv.string,
                probatio.Optional("entity_id"): cv.entity_id,
                probatio.Optional("since"): _since,
                probatio.Optional("cursor"): probatio.Any(None, count(0, 2**31)),
                probatio.Optional("limit"): count(1, 500),
            }
        ),
        _list_runs,
    ),
    Action(
        "cancel",
        _chosen_by_id_or_key({probatio.Optional("clean_up", default=True): cv.boolean}),
        _cancel,
    ),
    Action(
        "reschedule",
        _chosen_by_id_or_key(
            {
                probatio.Exclusive("by", "time"): probatio.All(
                    cv.time_period, probatio.Range(-_FURTHEST, _FURTHEST)
                ),
                probatio.Exclusive("at", "time"): schemas.moment,
            },
            probatio.AtLeastOne("by", "at"),
        ),
        _reschedule,
    ),
    Action(
        "resolve",
        probatio.Schema(
            {
                **_RUN_ID,
                probatio.Required("outcome"): probatio.Coerce(Resolution),
                probatio.Optional("step_id"): cv.string,
            }
        ),
        _resolve,
    ),
    Action("approve", _APPROVAL, partial(_answer, True)),
    Action("deny", _APPROVAL, partial(_answer, False)),
    Action("ask", schemas.ASK_SCHEMA, _only_in_a_plan),
    Action("step", schemas.STEP_SCHEMA, _only_in_a_plan),
]
