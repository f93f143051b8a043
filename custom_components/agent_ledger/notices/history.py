"""The events that the logbook shows: a few for each run, and none for a step."""

from ..const import DOMAIN
from ..engine.engine import Engine
from ..engine.run import Run
from ..model.status import RunStatus
from . import wording

RUN_EVENT = f"{DOMAIN}_run"
RECOVERY_EVENT = f"{DOMAIN}_recovery"
STARTED, RESUMED = "started", "resumed"
EVENTFUL = [s for s in RunStatus if s not in (RunStatus.RUNNING, RunStatus.WAITING)]


def events_in(run: Run, earlier: RunStatus | None) -> list[str]:
    """Return what is worth telling of a change: a start, an end, a need of a person."""
    status = run.announced_status
    events = [STARTED] if earlier is None else []
    if status and status != earlier and status in EVENTFUL:
        events.append(status.value)
    return events


def of_run(run: Run, what: str) -> None:
    """Fire in the run's context, so that the logbook credits it with its commands."""
    record = run.record
    data = {"type": what, "name": wording.name_of(record), "run_id": record.run_id}
    if owner := record.script or record.origin:
        data["entity_id"] = owner
    if record.reason and what not in (STARTED, RESUMED):
        data["reason_code"] = record.reason.value
    run.engine.hass.bus.async_fire(RUN_EVENT, data, context=run.context)


def of_recovery(engine: Engine) -> None:
    """Record a recovery that had runs to take up."""
    if (report := engine.recovery.report).resumed:
        engine.hass.bus.async_fire(RECOVERY_EVENT, report.counts())
