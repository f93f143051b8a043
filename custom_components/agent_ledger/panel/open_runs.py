"""What is under way, and what waits for a person. Read from memory, not the disk."""

import math

from ..engine import controls, views
from ..engine.delivery import Watch
from ..engine.engine import Engine
from ..engine.run import Run
from ..engine.views import View
from ..model.caller import Caller
from ..model.records import Step
from ..model.secrets import Redactor
from ..notices import wording
from ..runtime import Runtime
from . import paging
from .history import brief
from .timeline import worded

# A run may have hundreds of parallel branches.
_STEPS_SHOWN = 3


def _runs(engine: Engine, caller: Caller) -> list[Run]:
    return [
        run
        for run in engine.runs.values()
        if run.accepted and caller.may_see(run.record.user_id)
    ]


def _questions(engine: Engine, caller: Caller) -> list[tuple[Run, Step]]:
    return [q for q in engine.questions() if caller.may_see(q[0].record.user_id)]


def _debts(engine: Engine, caller: Caller) -> list[Watch]:
    return [d for d in engine.delivery.debts if d.owed and caller.may_see(d.user_id)]


def _owed(engine: Engine, caller: Caller) -> View:
    debts = _debts(engine, caller)
    return {
        "owed_total": len(debts),
        "owed": [
            {
                "entity_id": debt.effect.entity_id,
                "run_id": debt.run_id,
                "since": views.timestamp(debt.since),
            }
            for debt in debts[: paging.PAGE]
        ],
    }


def counts(runtime: Runtime, caller: Caller) -> View:
    """Return the numbers on the tabs."""
    engine, withheld = runtime.engine, runtime.notices.withheld.pending(caller)
    needs = [*_questions(engine, caller), *withheld, *_debts(engine, caller)]
    return {"now": len(_runs(engine, caller)), "needs-you": len(needs)}


def _step(run: Run, step: Step) -> View:
    hass, hide = run.engine.hass, Redactor(run.record.secrets)
    return worded(hass, views.step_view(hass, step, hide), hide)


def _open_run(run: Run) -> View:
    run.refresh()
    steps = [*run.steps.values()][-_STEPS_SHOWN:]
    return brief(views.summary(run.engine.hass, run.record)) | {
        "steps": [_step(run, step) for step in steps],
        "cleanups": sorted({each.effect.entity_id for each in run.wind}),
        "movable": controls.has_deadline(run),
    }


def now(engine: Engine, caller: Caller, offset: int) -> View:
    """Return a page of open runs, soonest deadline first, and what is still owed."""
    runs = sorted(_runs(engine, caller), key=lambda run: run.record.due or math.inf)
    chosen, place = paging.cut(runs, offset)
    return place | _owed(engine, caller) | {"items": [*map(_open_run, chosen)]}


def _question(run: Run, step: Step) -> View:
    view: View = {
        "kind": "approval",
        "run_id": run.record.run_id,
        "name": Redactor(run.record.secrets).text(run.record.name),
        "step": _step(run, step),
    }
    if step.parked:
        told = wording.describe(run.engine, run.record, step)
        view |= told._asdict() | {"kind": "review", "choices": [*told.choices.items()]}
    return view


def needs_you(runtime: Runtime, caller: Caller, offset: int) -> View:
    """Return a page: withheld commands, then questions, the oldest of each first."""
    asked = sorted(_questions(runtime.engine, caller), key=lambda q: q[1].started)
    waiting: list[View | tuple[Run, Step]]
    waiting = [*runtime.notices.withheld.pending(caller), *asked]
    chosen, place = paging.cut(waiting, offset)
    items = [
        _question(*one) if isinstance(one, tuple) else one | {"kind": "withheld"}
        for one in chosen
    ]
    return place | _owed(runtime.engine, caller) | {"items": items}
