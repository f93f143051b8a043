"""Actions for programs that perform a run's steps themselves."""

from homeassistant.core import ServiceCall
from homeassistant.helpers import config_validation as cv
import probatio

from ..engine import checkpoints, controls, outside, programs, views
from ..engine.plan import refuse_if_rendered
from ..engine.requests import Request
from ..engine.schemas import LABEL
from ..engine.views import View
from ..model.caller import Caller
from ..model.errors import Refused
from ..model.records import RunRecord
from ..model.secrets import Redactor
from ..runtime import Runtime
from .registry import Action

_MAX_FILES = 1000


async def _record(runtime: Runtime, caller: Caller, call: ServiceCall) -> RunRecord:
    record = await controls.record_of(runtime.engine, caller, call.data["run_id"])
    if record.fingerprint != outside.PROGRAM:
        raise Refused("not_a_program", run_id=record.run_id)
    return record


async def _open_run(runtime: Runtime, caller: Caller, call: ServiceCall) -> View:
    request = Request(
        context=call.context,
        run_id=call.data["run_id"],
        chose_id=True,
        name=call.data.get("name", call.data["run_id"]),
        outside=outside.PROGRAM,
        fingerprint=outside.PROGRAM,
    )
    record, new = await runtime.engine.start(request)
    return await views.whole(runtime.engine, record) | {"started": new}


async def _close_run(runtime: Runtime, caller: Caller, call: ServiceCall) -> View:
    engine, record = runtime.engine, await _record(runtime, caller, call)
    result, error = call.data.get("result"), call.data.get("error")
    programs.encoded("result", [result, error])
    if run := engine.runs.get(record.run_id):
        if outside.takes_steps(run):
            record.response = result
            run.note_secrets(result)
            outside.close(run, error=error)
        await controls.settle(engine, [run])
    return await views.whole(engine, record)


async def _begin_step(runtime: Runtime, caller: Caller, call: ServiceCall) -> View:
    record, expect = await _record(runtime, caller, call), call.data.get("expect")
    # A flow's editor leaves an unused field empty, and an empty condition is true.
    if (expect := None if expect in ("", [], {}) else expect) is not None:
        programs.encoded("expect", expect)
        refuse_if_rendered({"expect": expect}, ())
    return await programs.begin(runtime.engine, record, call.data["step_id"], expect)


async def _finish_step(runtime: Runtime, caller: Caller, call: ServiceCall) -> View:
    record, data = await _record(runtime, caller, call), call.data
    ending = (data.get("result"), data.get("error"), data.get("attempt"))
    step = await programs.finish(runtime.engine, record, data["step_id"], *ending)
    return views.step_view(call.hass, step, Redactor(record.secrets))


async def _save_checkpoint(runtime: Runtime, caller: Caller, call: ServiceCall) -> View:
    record, data = await _record(runtime, caller, call), call.data
    return await checkpoints.save(runtime.engine, record, data["state"], data["files"])


async def _load_checkpoint(runtime: Runtime, caller: Caller, call: ServiceCall) -> View:
    return await checkpoints.load(runtime.engine, await _record(runtime, caller, call))


def _name(value: object) -> str:
    """Validate an ID that is stored and looked up exactly as it was given."""
    text: str = probatio.Schema(LABEL)(value)
    if not text.isprintable():
        raise probatio.Invalid("expected printable text")
    return text


_RUN = probatio.Schema({probatio.Required("run_id"): _name})
_STEP = _RUN.extend({probatio.Required("step_id"): _name})
_ENDING = {
    probatio.Exclusive("result", "ending"): object,
    probatio.Exclusive("error", "ending"): cv.string,
}
_ATTEMPT = {
    probatio.Optional("attempt"): probatio.All(
        probatio.Coerce(int), probatio.Range(min=1)
    )
}
_CHECKPOINT = {
    probatio.Required("state"): object,
    probatio.Optional("files", default=list): probatio.All(
        probatio.EnsureList(), probatio.Length(max=_MAX_FILES), [cv.string]
    ),
}

ACTIONS = [
    Action("open_run", _RUN.extend({probatio.Optional("name"): LABEL}), _open_run),
    Action("close_run", _RUN.extend(_ENDING), _close_run),
    Action(
        "begin_step", _STEP.extend({probatio.Optional("expect"): object}), _begin_step
    ),
    Action("finish_step", _STEP.extend(_ENDING).extend(_ATTEMPT), _finish_step),
    Action("save_checkpoint", _RUN.extend(_CHECKPOINT), _save_checkpoint),
    Action("load_checkpoint", _RUN, _load_checkpoint),
]
