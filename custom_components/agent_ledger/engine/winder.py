"""The strand that sends a run's wind-down."""

import asyncio
from contextlib import suppress

from ..model.commands import Command, Kind
from ..model.status import Reason, StepStatus
from . import touches, winddown
from .dispatch import Dispatch
from .halts import Stopped
from .run import Run
from .strand import Strand
from .winddown import Item

# One device that does not answer must not keep the next one on.
_POLICY = {"timeout": 10}


def _next(run: Run) -> Item | None:
    """Return the item to send next. A call in flight to its entity lands first."""
    busy = {
        effect.subject
        for step in run.steps.values()
        if step.command and step in run.engine.in_flight
        for effect in step.command.effects
    }
    for item in winddown.items(run):
        if not item.get("dormant") and item["subject"] not in busy:
            return item
    return None


def _next_due(run: Run) -> float | None:
    item = _next(run)
    return item["due"] if item and run.engine.ready_for(run) else None


def has_work(run: Run) -> bool:
    """Tell whether the run has clean-ups to send, now or later."""
    return any(not item.get("dormant") for item in winddown.items(run))


async def wind_down(strand: Strand) -> None:
    """Send each item when it is due."""
    run = strand.run
    # The change that called for a wind-down is not whole yet.
    await asyncio.sleep(0)
    with suppress(Stopped):
        while not await strand.wait(
            lambda: not has_work(run), due=lambda: _next_due(run)
        ):
            if item := _next(run):
                began = run.engine.clock.now()
                await _send(strand, item)
                winddown.sent(run, item, began)
    run.winder = None
    run.engine.close_if_over(run)


async def _send(strand: Strand, item: Item) -> None:
    run, effect = strand.run, winddown.effect_of(item)
    if (step := run.steps.get(item.get("step", -1))) is None:
        touch = touches.touched(run).get(effect.subject)
        if not (item.get("unconditional") or touches.is_needed(touch, effect)):
            return
        step = run.begin_step(f"cleanup.{item['step_id']}", effect.call.action)
        step.intend(Command(effect.call, Kind.SETTING, [effect]))
        if effect.guarded:
            run.end_step(step, StepStatus.SKIPPED, Reason.GUARDED)
            run.engine.withheld(run, step)
            return
        step.reason = Reason.WIND_DOWN
        step.facts["policy"] = _POLICY
        item["step"] = step.id
        if item.get("parked"):
            run.cursor["wound"] = True
        winddown.save(run, winddown.items(run))
    # A clean-up that fails is owed, and its step says why.
    with suppress(Exception):
        await Dispatch(strand, step).carry_out()
