"""What is pending and what happened, as far as one speaker's own runs tell."""

from functools import partial
from typing import NamedTuple

from ..engine import lookahead, views
from ..engine.engine import Engine
from ..engine.recovery import Report
from ..engine.run import Run
from ..model.records import RunRecord
from ..model.status import Delivery, StepStatus
from ..store import queries
from . import planning
from .speakers import Speaker

_RUNS_READ = 50
_STEPS_READ = 50


class Upcoming(NamedTuple):
    """A command that a plan has yet to send."""

    action: str
    entity_id: str
    due: float


class Pending(NamedTuple):
    """An open plan."""

    record: RunRecord
    upcoming: list[Upcoming]


class Deed(NamedTuple):
    """What became of one command. `entity_id` is None if it had no known target."""

    at: str
    action: str
    entity_id: str | None
    # confirmed, sent, failed, uncertain, owed, skipped or started.
    outcome: str
    reason: str | None
    run_id: str


def upcoming(run: Run) -> list[Upcoming]:
    """Return the commands that a run will send if nobody steps in."""
    shift = 0.0
    if run.record.start_at and "begun" not in run.cursor:
        starts = [s.facts["due"] for s in run.steps.values() if s.action == "start_at"]
        shift = max(0, min(starts or [run.record.start_at]) - run.engine.clock.now())
    ahead = [
        (effect, sighting.due + shift)
        for sighting in lookahead.of_run(run, with_finally=True).commands
        for effect in sighting.effects
    ]
    if run.record.outcome:
        ahead += [(cleanup.effect, cleanup.due) for cleanup in run.wind]
    return [Upcoming(e.call.action, e.entity_id, due) for e, due in ahead]


def pending(engine: Engine, speaker: Speaker) -> list[Pending]:
    """Return the speaker's open plans, newest first."""
    runs = planning.open_runs(engine, speaker)
    for run in runs:
        run.refresh()
    return [Pending(run.record, upcoming(run)) for run in runs]


def _outcome(step: views.View, entity_id: str | None) -> str:
    delivery = step.get("delivery", {}).get(entity_id)
    if step.get("evidence", {}).get(entity_id, {}).get("verdict") == "reached":
        delivery = delivery or Delivery.CONFIRMED
    if delivery == Delivery.UNAVAILABLE:
        return StepStatus.FAILED.value
    if delivery in (Delivery.CONFIRMED, Delivery.OWED):
        return str(delivery)
    done = step["status"] in (StepStatus.DONE, StepStatus.OWED)
    return Delivery.SENT.value if done else str(step["status"])


def deeds_in(step: views.View, run_id: str) -> list[Deed]:
    """Return what a step did, entity by entity. Delays and the like did nothing."""
    if "entities" not in step:
        return []
    at = step["ended_at"] or step["started_at"]
    return [
        Deed(at, step["action"], one, _outcome(step, one), step["reason"], run_id)
        for one in step["entities"] or [None]
    ]


async def deeds_of(engine: Engine, record: RunRecord) -> list[Deed]:
    """Return a run's latest commands, oldest first."""
    first = max(0, record.step_count - _STEPS_READ)
    steps = await views.steps(engine, record, first, _STEPS_READ)
    return [deed for step in steps for deed in deeds_in(step, record.run_id)]


async def runs_of(
    engine: Engine,
    speaker: Speaker,
    *,
    entity_id: str | None = None,
    since: float | None = None,
    limit: int = _RUNS_READ,
) -> list[RunRecord]:
    """Return the speaker's latest runs, open or not, newest first."""
    await engine.journal.flush()
    which = queries.RunFilter(
        speaker=speaker.id, entity_id=entity_id, since=since, limit=limit
    )
    found = await engine.db.read(partial(queries.list_runs, which=which))
    return [run.record if (run := engine.runs.get(r.run_id)) else r for r in found]


async def happened(
    engine: Engine, speaker: Speaker, *, entity_id: str | None = None, limit: int = 10
) -> list[Deed]:
    """Return the latest commands of the speaker's runs, oldest first."""
    deeds = [
        deed
        for record in reversed(await runs_of(engine, speaker, entity_id=entity_id))
        for deed in await deeds_of(engine, record)
        if entity_id in (None, deed.entity_id)
    ]
    return sorted(deeds, key=lambda deed: deed.at)[-limit:]


def last_restart(engine: Engine) -> Report | None:
    """Return the latest recovery. Its run IDs are everyone's: tell only how many."""
    return max(engine.outages, key=lambda report: report.at, default=None)
