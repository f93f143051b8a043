"""The strand that sends a run's wind-down."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from homeassistant.helpers.dispatcher import async_dispatcher_send

from ..model.cleanups import Cleanup
from ..model.commands import Call, Command, Kind
from ..model.records import Step
from ..model.status import Reason, StepStatus
from . import ending, signals, touches, winddown
from .dispatch import Dispatch
from .halts import Stopped
from .run import UNREAD, Run
from .strand import Strand

# One device that does not answer must not keep the next one on.
_POLICY = {"timeout": 10}


def _sendable(run: Run) -> list[Cleanup]:
    """Return what could go next. A call in flight to an entity lands first."""
    busy = {
        effect.subject
        for step in run.in_flight
        if step.command
        for effect in step.command.effects
    }
    return [each for each in run.wind if each.effect.subject not in busy]


def _next_due(run: Run) -> float | None:
    dues = (each.due for each in _sendable(run))
    if not run.engine.ready_for(run):
        return None
    return 0 if UNREAD in run.cursor else min(dues, default=None)


def _next_step(run: Run) -> list[Cleanup]:
    """Return the soonest clean-up, with those that the same step of the plan makes."""
    sendable = _sendable(run)
    first = min(sendable, key=lambda each: (each.due, each.order), default=None)
    if first is None or first.effect.guarded:
        return [first] if first else []

    def kin(each: Cleanup) -> tuple[object, ...]:
        effect = each.effect
        return (each.step_id, each.due, each.step, effect.call.action, effect.guarded)

    return [each for each in sendable if kin(each) == kin(first)]


async def wind_down(strand: Strand) -> None:
    """Send each clean-up when it is due."""
    run = strand.run
    # The change that called for a wind-down is not whole yet.
    await asyncio.sleep(0)
    with suppress(Stopped):
        while not await strand.wait(
            lambda: not run.has_to_wind_down, due=lambda: _next_due(run)
        ):
            if UNREAD in run.cursor:
                await ending.read_on(run)
            elif due := _next_step(run):
                began = run.engine.clock.now()
                if step := run.steps.get(due[0].step or -1) or _begin(run, due):
                    # A clean-up that fails is owed, and its step says why.
                    with suppress(Exception):
                        await Dispatch(strand, step).carry_out()
                winddown.sent(run, due, began)
            if run.engine.turnstile.spent():
                await run.engine.turnstile.wait()
    run.winder = None
    run.engine.close_if_over(run)


def _begin(run: Run, cleanups: list[Cleanup]) -> Step | None:
    """Open the ledger entry, unless nothing is to be sent."""
    touched = touches.touched(run)
    effects = [
        each.effect
        for each in cleanups
        if each.always
        or touches.is_needed(touched.get(each.effect.subject), each.effect)
    ]
    if not effects:
        return None
    first, call = cleanups[0], effects[0].call
    if len(effects) > 1:
        call = Call(call.action, {"entity_id": [each.entity_id for each in effects]})
    step = run.begin_step(f"cleanup.{first.step_id}", call.action)
    step.intend(Command(call, Kind.SETTING, effects))
    if first.effect.guarded:
        run.end_step(step, StepStatus.SKIPPED, Reason.GUARDED)
        async_dispatcher_send(run.engine.hass, signals.WITHHELD, run, step)
        return None
    step.reason = Reason.WIND_DOWN
    step.facts["policy"] = _POLICY
    for each in cleanups:
        run.put_cleanup(each.name, replace(each, step=step.id))
    if any(each.parked for each in cleanups):
        winddown.note_sent_ahead(run, cleanups)
        # `finally` goes on whatever was sent; the plan itself does not.
        if run.record.outcome is None:
            run.cursor["wound"] = True
    return step
