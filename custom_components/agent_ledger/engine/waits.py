"""Delays and waits. A deadline is absolute, and is stored with its step."""

from contextlib import ExitStack
from typing import Any

from homeassistant.exceptions import TemplateError
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.template import render_complex
import probatio

from ..home.trigger_clock import is_by_clock
from ..home.triggers import TriggerWatch
from ..model.errors import LedgerError
from ..model.records import Step
from ..model.secrets import Redactor
from ..model.status import Reason, StepStatus
from . import ending, entity_wait, lateness, touches
from .halts import Abort
from .schemas import seconds
from .spot import Spot
from .strand import Strand
from .template_wait import TemplateWait


async def sleep(strand: Strand, step: Step) -> None:
    """Wait for a step's deadline, which `reschedule` may move."""
    await strand.sleep(step)
    await strand.until_started()
    strand.reached(min(step.facts["due"], strand.run.engine.clock.now()))
    strand.run.end_step(step, StepStatus.DONE)


def _period(spot: Spot, key: str) -> float | None:
    if key not in spot.node.config:
        return None
    try:
        return seconds(render_complex(spot.node.config[key], spot.variables()))
    except (TemplateError, probatio.Invalid) as err:
        raise spot.abort(err) from err


def _begin(spot: Spot, period: float | None) -> Step:
    run = spot.run
    lateness.miss_before_wait(spot.strand)
    touches.note_what_is_on(run)
    step = spot.begin()
    if period is not None:
        step.facts["due"] = step.started + period
    return step


async def delay(spot: Spot) -> None:
    """Wait for a time."""
    if (step := spot.step) is None:
        run = spot.run
        if spot.strand.unreached:
            await entity_wait.for_targets(spot.strand, spot.step_id, [], None)
        step = _begin(spot, _period(spot, "delay"))
        if (due := run.stored("#run", "deadlines", {}).get(spot.step_id)) is not None:
            step.facts["due"] = max(due, step.started)
        run.save_step(step)
    await sleep(spot.strand, step)


def _end_wait(
    spot: Spot, step: Step, wait: dict[str, Any], at: float | None, *, by_clock: bool
) -> None:
    """Set the variable `wait`. `at` dates a wait that ended during an outage."""
    run, strand = spot.run, spot.strand
    now, due = run.engine.clock.now(), step.facts.get("due")
    if not wait["completed"]:
        wait["remaining"] = 0.0
        strand.reached(min(due or now, now))
    else:
        wait["remaining"] = due and max(0.0, due - (at or now))
        if at is None:
            strand.go_ahead()
            # A clock cannot vouch for itself.
            if not by_clock or run.engine.clock.was_right_since(step.started):
                run.count_from()
        else:
            strand.reached(max(at, step.started))
    spot.scope.assign("wait", wait, per_branch=True)
    if wait["completed"]:
        run.end_step(step, StepStatus.DONE, Reason.EVIDENCE if at else None)
    elif spot.node.config.get("continue_on_timeout", True):
        run.end_step(step, StepStatus.DONE, Reason.TIMEOUT)
    else:
        error = str(LedgerError("wait_timed_out"))
        run.end_step(step, StepStatus.FAILED, Reason.TIMEOUT, error=error)
        raise Abort(error)


async def wait_template(spot: Spot) -> None:
    """Wait for a template to be true."""
    if step := spot.step:
        await ending.pause(spot.strand)
        watch = TemplateWait(spot)
    else:
        timeout = _period(spot, "timeout")
        wait = {"remaining": timeout, "completed": False}
        spot.scope.assign("wait", wait, per_branch=True)
        if (watch := TemplateWait(spot)).is_true_at_once():
            spot.scope.assign("wait", wait | {"completed": True}, per_branch=True)
            spot.record(StepStatus.DONE)
            return
        step = _begin(spot, timeout)
        step.facts["live"] = watch.reports()
        spot.run.save_step(step)
    completed = await watch.wait(step)
    by_clock = completed and watch.reads_time
    _end_wait(spot, step, {"completed": completed}, watch.at, by_clock=by_clock)


def _awaited_scripts(spot: Spot) -> dict[str, dict[str, Any]]:
    """Return the scripts running durably whose end is awaited, with what then fires.

    Their entities stay off, so Home Assistant's own trigger would never fire.
    """
    lanes = spot.run.engine.lanes
    return {
        entity_id: {
            "id": config.get("id", str(index)),
            "idx": str(index),
            "platform": "state",
            "entity_id": entity_id,
        }
        for index, config in enumerate(spot.node.config["wait_for_trigger"])
        if config["platform"] == "state" and config.get("enabled", True)
        if "off" in probatio.EnsureList()(config.get("to") or "off")
        if "on" in probatio.EnsureList()(config.get("from") or "on")
        for entity_id in cv.entity_ids_or_uuids(config["entity_id"])
        if lanes.is_busy(entity_id, but=spot.run)
    }


async def wait_for_trigger(spot: Spot) -> None:
    """Wait for a trigger."""
    run, strand, lanes = spot.run, spot.strand, spot.run.engine.lanes
    resumed = spot.step is not None
    step = spot.step or _begin(spot, _period(spot, "timeout"))
    fired: list[tuple[dict[str, Any], float | None]] = []

    def fire(variables: dict[str, Any], at: float | None) -> None:
        # What came true after the time-out came too late.
        moment = run.engine.clock.now() if at is None else at
        if not resumed or moment <= step.facts.get("due", moment):
            fired.append((variables, at))
            strand.wake()

    def has_fired() -> bool:
        for entity_id, trigger in step.facts.get("scripts", {}).items():
            if not lanes.is_busy(entity_id, but=run):
                fire({"trigger": trigger}, strand.script_ended)
        return bool(fired)

    def watch(triggers: list[Any]) -> TriggerWatch:
        return TriggerWatch(
            spot.hass,
            triggers,
            variables,
            step.facts.setdefault("memo", {}),
            name=Redactor(run.record.secrets).text(run.record.name),
            live=run.engine.home.live,
            save=lambda: run.save_step(step),
            fire=fire,
        )

    variables = spot.variables()
    with ExitStack() as watches:
        if resumed:
            # Other triggers' integrations may not be loaded yet, to validate them.
            if not run.engine.ready:
                early = watch(await spot.node.early_triggers(spot.hass))
                watches.callback(early.disarm)
                await early.arm_early()
                await strand.until_started()
            if not fired:
                full = watch(await spot.node.validated(spot.hass))
                watches.callback(full.disarm)
                await full.arm_early()
                await full.resume(run.engine.recovery.report.down_since)
        else:
            run.save_step(step)
            wait = {"remaining": None, "completed": False, "trigger": None}
            if step.facts.get("due") != step.started:
                step.facts["scripts"] = _awaited_scripts(spot)
                full = watch(await spot.node.validated(spot.hass))
                watches.callback(full.disarm)
                if not await full.arm():
                    spot.scope.assign("wait", wait, per_branch=True)
                    run.end_step(step, StepStatus.SKIPPED)
                    return
        with lanes.watching([*step.facts.get("scripts", ())], strand):
            await strand.wait(has_fired, due=step)

    variables, at = fired[0] if fired else ({}, None)
    wait = {"completed": bool(fired), "trigger": variables.get("trigger")}
    for name, value in variables.items():
        if name != "trigger":
            spot.scope.assign(name, value)
    step.facts.pop("memo", None)
    _end_wait(spot, step, wait, at, by_clock=is_by_clock(variables))
