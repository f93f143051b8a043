"""Delays and waits. A deadline is absolute, and is stored with its step."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from homeassistant.core import Event, EventStateChangedData, callback
from homeassistant.exceptions import TemplateError
from homeassistant.helpers import condition
from homeassistant.helpers.event import (
    TrackTemplate,
    TrackTemplateResult,
    async_track_template_result,
)
from homeassistant.helpers.template import render_complex, result_as_boolean
import probatio

from ..home.triggers import TriggerWatch
from ..model.errors import LedgerError
from ..model.records import Step
from ..model.status import Reason, RunStatus, StepStatus
from . import ending, entity_wait, lookahead, touches
from .halts import Abort
from .schemas import seconds
from .spot import Spot
from .strand import Strand


async def sleep(strand: Strand, step: Step) -> None:
    """Wait for a step's deadline, which `reschedule` may move."""
    await strand.wait(due=lambda: step.facts["due"])
    strand.reached(min(step.facts["due"], strand.run.engine.clock.now()))
    strand.run.end_step(step, StepStatus.DONE)


def _period(spot: Spot, key: str) -> float | None:
    if key not in spot.node.config:
        return None
    try:
        return seconds(render_complex(spot.node.config[key], spot.variables()))
    except (TemplateError, probatio.Invalid) as err:
        raise spot.abort(err) from err


def _miss_if_pointless(spot: Spot) -> None:
    """End a run that is too late, unless it waits only on its way to a clean-up.

    Even then, what it has left on must not stay on through yet another wait.
    """
    run = spot.run
    if spot.strand.lateness() <= run.record.grace or run.record.outcome:
        return
    ahead = lookahead.of_run(run, with_finally=False).commands
    left_on = any(touches.left_on(run, subject) for subject in touches.touched(run))
    if (left_on and not spot.strand.pace.get("resting")) or (
        ahead and not touches.is_cleanup(ahead[0].effects)
    ):
        ending.give_up(spot.strand, RunStatus.MISSED, Reason.LATE)


def _begin(spot: Spot, period: float | None) -> Step:
    run = spot.run
    _miss_if_pointless(spot)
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


def _end_wait(spot: Spot, step: Step, wait: dict[str, Any], at: float | None) -> None:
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
    hass, run, strand = spot.hass, spot.run, spot.strand
    template, variables = spot.node.config["wait_template"], spot.variables()
    live = run.engine.home.live
    read = entity_wait.reads(spot)

    def holds() -> bool:
        # A script's entity does not show the script's durable runs.
        if any(run.engine.lanes.is_busy(one, but=run) for one in read):
            return False
        return condition.async_template(hass, template, variables, False)

    if (step := spot.step) is None:
        timeout = _period(spot, "timeout")
        wait = {"remaining": timeout, "completed": False}
        spot.scope.assign("wait", wait, per_branch=True)
        variables["wait"] = wait
        if holds():
            spot.scope.assign("wait", wait | {"completed": True}, per_branch=True)
            spot.record(StepStatus.DONE)
            return
        step = _begin(spot, timeout)
        step.facts["live"] = sorted(filter(live, read))
        run.save_step(step)
    else:
        await ending.pause(strand)
        # What reported before the outage must report again to count as evidence.
        silent = {one for one in step.facts["live"] if not live(one)}
        if silent:
            await _until_live_or_changed(spot, step, silent, read)
        if all(map(live, silent)) and holds():
            _end_wait(
                spot, step, {"completed": True}, run.engine.recovery.report.down_since
            )
            return
        if _is_over(spot, step):
            _end_wait(spot, step, {"completed": False}, None)
            return
    _end_wait(spot, step, {"completed": await _watch(spot, step, holds)}, None)


def _is_over(spot: Spot, step: Step) -> bool:
    return bool(step.facts.get("due", float("inf")) <= spot.run.engine.clock.now())


async def _until_live_or_changed(
    spot: Spot, step: Step, silent: set[str], read: set[str]
) -> None:
    """Wait for silent entities, unless another one's change makes the template true."""
    live = spot.run.engine.home.live
    template, variables = spot.node.config["wait_template"], spot.variables()

    def is_true() -> bool:
        return condition.async_template(spot.hass, template, variables, False)

    true_for_want_of_values = is_true()
    await spot.strand.wait(
        lambda: all(map(live, silent)) or (not true_for_want_of_values and is_true()),
        due=lambda: step.facts.get("due"),
        entities=read | silent,
    )


async def _watch(spot: Spot, step: Step, holds: Callable[[], bool]) -> bool:
    """Follow a template until it is true, even for a moment, or the time is up."""
    strand, lanes = spot.strand, spot.run.engine.lanes
    scripts = [one for one in entity_wait.reads(spot) if one.startswith("script.")]
    came_true = False

    @callback
    def changed(
        _: Event[EventStateChangedData] | None, updates: list[TrackTemplateResult]
    ) -> None:
        nonlocal came_true
        came_true |= not scripts and result_as_boolean(updates[-1].result)
        strand.wake()

    track = TrackTemplate(spot.node.config["wait_template"], spot.variables())
    tracker = async_track_template_result(spot.hass, [track], changed)
    came_true = bool(spot.run.resumed and holds())
    try:
        with lanes.watching(scripts, strand):
            return await strand.wait(
                lambda: came_true or (scripts and holds()),
                due=lambda: step.facts.get("due"),
            )
    finally:
        tracker.async_remove()


async def wait_for_trigger(spot: Spot) -> None:
    """Wait for a trigger."""
    run, strand = spot.run, spot.strand
    resumed = spot.step is not None
    step = spot.step or _begin(spot, _period(spot, "timeout"))
    fired: list[tuple[dict[str, Any], float | None]] = []

    def fire(variables: dict[str, Any], at: float | None) -> None:
        # What came true after the time-out came too late.
        moment = run.engine.clock.now() if at is None else at
        if not resumed or moment <= step.facts.get("due", moment):
            fired.append((variables, at))
            strand.wake()

    def watch(triggers: list[Any]) -> TriggerWatch:
        return TriggerWatch(
            spot.hass,
            triggers,
            variables,
            step.facts.setdefault("memo", {}),
            name=run.record.name,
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
                await strand.wait(lambda: run.engine.ready, brief=True)
            if not fired:
                full = watch(await spot.node.validated(spot.hass))
                watches.callback(full.disarm)
                await full.arm_early()
                await full.resume(run.engine.recovery.report.down_since)
        else:
            run.save_step(step)
            wait = {"remaining": None, "completed": False, "trigger": None}
            if not _is_over(spot, step):
                full = watch(await spot.node.validated(spot.hass))
                watches.callback(full.disarm)
                if not await full.arm():
                    spot.scope.assign("wait", wait, per_branch=True)
                    run.end_step(step, StepStatus.SKIPPED)
                    return
        await strand.wait(lambda: fired, due=lambda: step.facts.get("due"))

    variables, at = fired[0] if fired else ({}, None)
    wait = {"completed": bool(fired), "trigger": variables.get("trigger")}
    for name, value in variables.items():
        if name != "trigger":
            spot.scope.assign(name, value)
    step.facts.pop("memo", None)
    _end_wait(spot, step, wait, at)
