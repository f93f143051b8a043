"""What is pending and what happened, as far as one speaker's own runs tell.

An entity that is not exposed is told of as the scene or group that reached it, or not
at all.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from homeassistant.core import HomeAssistant

from ..engine import exposure, lookahead, overlaps, views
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
_DEEDS_TOLD = 10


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
    # The entity is a scene or group, and this holds for only some of its members.
    in_part: bool = False


def _disguise(
    hass: HomeAssistant, speaker: Speaker, named: Iterable[str]
) -> Callable[[str], str | None]:
    """Return what gives the entity that the speaker knows another by."""
    exposed = partial(exposure.is_exposed, hass, speaker.assistant)
    wholes = {
        part: whole
        for whole in sorted(named)
        for part in exposure.parts_of(hass, whole)
        if exposed(whole)
    }
    return lambda one: one if exposed(one) else wholes.get(one)


async def upcoming(run: Run, speaker: Speaker) -> list[Upcoming]:
    """Return the commands that a run will send if nobody steps in."""
    shift = 0.0
    if run.record.start_at and "begun" not in run.cursor:
        starts = [s.facts["due"] for s in run.steps.values() if s.action == "start_at"]
        shift = max(0, min(starts or [run.record.start_at]) - run.engine.clock.now())
    rest = await lookahead.of_run(run, with_finally=True).in_turns()
    ahead = [
        (effect, sighting.due + shift)
        for sighting in rest.commands
        for effect in sighting.effects
        if not overlaps.has_given_up(run, effect)
    ]
    if run.record.outcome:
        ahead += [(cleanup.effect, cleanup.due) for cleanup in run.wind]
    named = {one for routine in run.plan.routines for one in routine.mentions}
    known = _disguise(run.engine.hass, speaker, named)
    told = (
        Upcoming(effect.call.action, entity_id, due)
        for effect, due in ahead
        if (entity_id := known(effect.entity_id))
    )
    return [*dict.fromkeys(told)]


async def pending(engine: Engine, speaker: Speaker) -> list[Pending]:
    """Return the speaker's open plans, newest first."""
    plans = []
    for run in planning.open_runs(engine, speaker):
        # One may have closed while another was read.
        if not run.closed:
            run.refresh()
            plans.append(Pending(run.record, await upcoming(run, speaker)))
    return plans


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


def deeds_in(hass: HomeAssistant, speaker: Speaker, step: views.View) -> list[Deed]:
    """Return what a step did, entity by entity. Delays and the like did nothing."""
    if "entities" not in step:
        return []
    at, action = step["ended_at"] or step["started_at"], step["action"]
    if not step["entities"]:
        return [Deed(at, action, None, _outcome(step, None), step["reason"])]
    named = exposure.named_in(hass, step["data"].get("entity_id"))
    known = _disguise(hass, speaker, named)
    outcomes: dict[str, dict[str, None]] = {}
    for one in step["entities"]:
        if entity_id := known(one):
            outcomes.setdefault(entity_id, {})[_outcome(step, one)] = None
    return [
        Deed(at, action, entity_id, outcome, step["reason"], len(found) > 1)
        for entity_id, found in outcomes.items()
        for outcome in found
    ]


async def deeds_of(engine: Engine, speaker: Speaker, record: RunRecord) -> list[Deed]:
    """Return a run's latest commands, oldest first."""
    steps = await views.last_steps(engine, record, _STEPS_READ)
    return [deed for step in steps for deed in deeds_in(engine.hass, speaker, step)]


async def happened(
    engine: Engine, speaker: Speaker, *, entity_id: str | None = None
) -> list[Deed]:
    """Return the latest commands of the speaker's runs, oldest first."""
    # The ledger files a run under a group's members, and not under the group.
    parts = exposure.parts_of(engine.hass, entity_id) if entity_id else set()
    which = queries.RunFilter(
        speaker=speaker.id, entity_id=None if parts else entity_id, limit=_RUNS_READ
    )
    await engine.journal.flush()
    found = await engine.db.read(partial(queries.list_runs, which=which))
    deeds = []
    for stored in reversed(found):
        record = run.record if (run := engine.runs.get(stored.run_id)) else stored
        deeds += [
            deed
            for deed in await deeds_of(engine, speaker, record)
            if entity_id in (None, deed.entity_id) or deed.entity_id in parts
        ]
    return sorted(deeds, key=lambda deed: deed.at)[-_DEEDS_TOLD:]


def last_restart(engine: Engine) -> Report | None:
    """Return the latest recovery. Its run IDs are everyone's: tell only how many."""
    return max(engine.recovery.outages, key=lambda report: report.at, default=None)
