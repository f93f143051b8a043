"""Accepting a run. It is refused whole, or is on disk before its caller hears of it."""

import logging
import re
import sys
from typing import TYPE_CHECKING, NamedTuple

from homeassistant.util.ulid import ulid_now

from ..model import codec
from ..model.errors import Refused, StorageError
from ..model.records import RunRecord
from ..model.secrets import Redactor
from ..model.status import Mode
from . import authority, controls, requests, touches, winddown
from .lanes import Ticket
from .nodes import refusing_depth
from .plan import Plan, refuse_admin_steps
from .requests import Request
from .routines import MAX_PLAN_BYTES
from .run import Run

if TYPE_CHECKING:
    from .engine import Engine

_LOGGER = logging.getLogger(__name__)

MAX_OPEN_RUNS = 10_000
_OPERATION_ID = re.compile("op-[0-9a-f]{32}")


class Started(NamedTuple):
    """The run that answers a request. It is not `new` if its ID or key was taken."""

    record: RunRecord
    new: bool


async def start(engine: Engine, request: Request) -> Started:
    """Start a run, or return the one that stands in its way."""
    if engine.journal.error:
        await engine.journal.commit()
    plan = Plan(engine.routines)
    run = None
    try:
        parent = request.parent.plan if request.parent else None
        await plan.take(
            engine.hass, request.steps, request.script, request.final, parent
        )
        fingerprint = request.fingerprint or plan.fingerprint()
        standing = await _standing(engine, request, plan, fingerprint)
        if standing is None:
            run = _admit(engine, request, plan, fingerprint)
    finally:
        if run is None:
            plan.release()
    record = run.record if run else standing
    assert record
    if (answer := engine.runs.get(record.run_id)) and not answer.accepted:
        try:
            await engine.journal.commit()
        except StorageError:
            engine.refuse_if_new(answer)
            raise
    if run and run.last_call:
        await _let_finish(run)
    return Started(record, run is not None)


async def _let_finish(run: Run) -> None:
    """Give a shutdown automation's run a moment to do what it can at once."""
    try:
        await controls.settle(run.engine, [run])
    finally:
        run.last_call = False
        run.stop()


async def _standing(
    engine: Engine, request: Request, plan: Plan, fingerprint: str
) -> RunRecord | None:
    """Return the run with the ID or the key, without suspending once that is known."""
    user_id = request.context.user_id
    caller = await authority.identify(engine.hass, user_id)
    if request.own_steps and not caller.is_admin:
        for routine in filter(
            None, (None if request.script else plan.steps, plan.final)
        ):
            refuse_admin_steps(routine)
    if request.run_id and (record := await engine.find(request.run_id)):
        if record.user_id != user_id:
            raise Refused("run_id_of_another_user", run_id=request.run_id)
        if record.fingerprint != fingerprint:
            raise Refused("run_id_of_another_plan", run_id=request.run_id)
        return record
    if (key := request.key) is None or _joins_later(engine, request):
        return None
    # Anyone may run a script, and so meet its mode. A key of one's own choosing must
    # not become a way to stop other people's runs.
    chosen = request.chose_key or request.chose_mode or not key.startswith("script.")
    if chosen and not caller.is_admin:
        owners = {ticket.run.record.user_id for ticket in engine.lanes.tickets(key)}
        if not all(map(caller.may_see, owners)):
            raise Refused("key_of_another_user", key=key)
    holder = engine.lanes.blocker(key, request.mode, request.limit, request.invocation)
    if holder is None:
        return None
    if request.max_exceeded != "SILENT":
        level = logging.getLevelNamesMapping()[request.max_exceeded]
        name = Redactor(holder.record.secrets).text(holder.record.name)
        _LOGGER.log(level, "%s: already running", name)
    return holder.record


def _admit(engine: Engine, request: Request, plan: Plan, fingerprint: str) -> Run:
    if len(engine.runs) >= MAX_OPEN_RUNS:
        raise Refused("too_many_runs", limit=MAX_OPEN_RUNS)
    with refusing_depth():
        if len(codec.dumps(request.variables)) > MAX_PLAN_BYTES:
            raise Refused("plan_too_large", limit="1 MiB")
    assert plan.steps
    now, nonce, context = engine.clock.now(), ulid_now(), request.context
    first = plan.steps.nodes[0].label if plan.steps.nodes else "run"
    record = RunRecord(
        id=engine.next_id(),
        run_id=request.run_id or nonce,
        name=request.name or plan.steps.alias or first,
        key=request.key,
        user_id=context.user_id,
        created=now,
        fingerprint=sys.intern(fingerprint),
        chosen=request.chose_id and not _OPERATION_ID.fullmatch(request.run_id or ""),
        steps=plan.steps.digest,
        final=plan.final.digest if plan.final else None,
        scripts={name: routine.digest for name, routine in plan.scripts.items()},
        script=request.script,
        mode=request.mode if request.key else Mode.PARALLEL,
        grace=engine.settings.grace if request.grace is None else request.grace,
        start_at=request.start_at and engine.clock.from_wall(request.start_at),
        origin=request.origin,
        speaker=request.speaker,
        assistant=request.assistant,
        outside=request.outside,
        invocation=requests.invocation_of(request),
        context_id=context.id,
        parent_context_id=context.parent_id,
        nonce=nonce,
    )
    run = Run(engine, record, plan)
    run.cursor["main"] = {"pace": {"at": now, "late": request.late}}
    run.count_from(request.parent)
    run.open_scope("", request.variables)
    for routine in plan.routines:
        run.keep_routine(routine)
    if request.parent:
        _inherit(run, request.parent)
    if _joins_later(engine, request):
        run.cursor["turn"] = {"since": now, "later": True, "limit": request.limit}
    run.last_call = engine.shutting_down
    engine.launch(run)
    return run


def _joins_later(engine: Engine, request: Request) -> bool:
    """Tell whether a script is scheduled for later, and so free to run until then."""
    return (
        request.script is not None
        and not (request.chose_key or request.chose_mode)
        and (request.start_at or 0) > engine.clock.now()
    )


def _inherit(run: Run, parent: Run) -> None:
    run.record.speaker = parent.record.speaker
    run.note_secrets({"secret": parent.record.secrets})
    # The child may be the one to switch off what its parent switched on.
    for subject in touches.touched(parent):
        if touches.left_on(parent, subject):
            touches.adopt(run, parent, subject)
    if run.record.key and run.record.key == run.record.origin:
        winddown.pass_down(parent, run)


def join_lane(run: Run) -> None:
    """Give a run with a key its place."""
    record = run.record
    if record.key is not None:
        turn = run.cursor.setdefault("turn", {})
        run.ticket = Ticket(record.key, record.mode, run, turn, record.invocation)
        run.engine.lanes.join(run.ticket)
