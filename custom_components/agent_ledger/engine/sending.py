"""The write-ahead rule: a command leaves only once its intent is on disk.

Clean-ups of accepted runs are the one exception: they leave even if the disk fails.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from homeassistant.core import Context, HomeAssistant
from homeassistant.exceptions import (
    ServiceNotFound,
    ServiceValidationError,
    Unauthorized,
)
import probatio

from .. import rules
from ..model.commands import Call, Command, Effect, Kind
from ..model.errors import LedgerError, StorageError
from ..model.records import Step
from . import authority, evidence, touches, upkeep, winddown
from .halts import Stopped
from .nodes import copy_tree
from .run import Run
from .strand import Strand

type Sender = Callable[[], Awaitable[Any]]

# How long a call in flight may go on once its strand is told to stop.
PATIENCE_SECONDS = 10


class NotRecorded(Exception):
    """The intent could not be committed, so nothing was sent."""


class TimedOut(Exception):
    """The call outlasted its step's time-out. It may have had its effect."""


async def call(
    hass: HomeAssistant, what: Call, context: Context, *, respond: bool = False
) -> Any:
    """Make a call, and wait for it."""
    domain, _, service = what.action.partition(".")
    return await hass.services.async_call(
        domain, service, copy_tree(what.data), True, context, return_response=respond
    )


def is_refusal(err: Exception) -> bool:
    """Tell whether an error means that trying again is pointless."""
    return isinstance(
        err, probatio.Invalid | ServiceValidationError | Unauthorized
    ) and not isinstance(err, ServiceNotFound)


def is_being_wound_down(run: Run, effects: list[Effect]) -> bool:
    """Tell whether a clean-up of the wind-down is in flight to one of the entities."""
    subjects = {effect.subject for effect in effects}
    in_flight = {step.id for step in run.in_flight}
    return any(
        each.step in in_flight and each.effect.subject in subjects
        for each in run.cleanups.values()
    )


async def _write_ahead(
    strand: Strand, step: Step, command: Command, effects: list[Effect]
) -> None:
    run = strand.run
    cleanup = touches.is_cleanup(effects)
    if command.kind is Kind.LOOKUP or len(effects) > 1:
        await evidence.tally(run, step, effects)
    strand.check()
    step.attempts += 1
    step.facts.pop("unsent", None)
    step.facts.pop("countered", None)
    touches.note_intent(run, effects)
    for other in run.engine.exclusion.contest(step, effects):
        if other.run == step.run and other is not step and not cleanup:
            countered = other.facts.setdefault("countered", {})
            countered |= {effect.subject: True for effect in effects}
        if "overtaken" not in other.facts:
            other.facts["overtaken"] = True
            run.engine.journal.put_step(other)
    if strand is not run.winder:
        winddown.commanded(run, effects)
    if command.kind not in (Kind.MESSAGE, Kind.READ):
        strand.pace["resting"] = cleanup
    dropped = run.engine.delivery.yield_to(effects)
    run.engine.helpers.note(command)
    run.save_step(step)
    failed = False
    try:
        await run.engine.journal.commit()
    except StorageError:
        run.engine.refuse_if_new(run)
        failed = not cleanup or (
            strand is not run.winder and bool(winddown.power_cycled(run, effects))
        )
        if not failed:
            await upkeep.set_seal(run.engine, intact=False)
    if failed or strand.stopped:
        step.attempts -= 1
        run.engine.delivery.take_back(dropped)
        run.save_step(step)
        strand.check()
        raise NotRecorded


async def send(
    strand: Strand, step: Step, only: list[Effect] | None, sender: Sender | None
) -> Any:
    """Send a step's call, or `only` some of its effects, and return the response."""
    run, engine, command = strand.run, strand.run.engine, step.command
    assert command
    effects = command.effects if only is None else only
    engine.in_flight.add(step)
    try:
        await _write_ahead(strand, step, command, effects)
        get = engine.hass.states.get
        unreachable = {e.entity_id for e in effects if rules.is_away(get(e.entity_id))}
        owed = {e.subject for e in effects if touches.must_arrive(run, e)}
        try:
            response = await _within_limit(strand, step, only, sender)
        except Exception as err:
            if run.stopping:
                # An integration that is shutting down says little by failing.
                raise Stopped from err
            if sender and isinstance(err, StorageError) and engine.journal.error:
                # The run that the step was to start could not be stored.
                raise NotRecorded from err
            if not is_refusal(err):
                lost = [effect for effect in effects if effect.subject in owed]
                engine.delivery.owe(run, step, lost)
                touches.note_sent(run, lost)
            raise
    finally:
        engine.in_flight.discard(step)
        if run.winder:
            run.winder.wake()
        run.pulse(only_a_step=True)
    engine.helpers.note(command)
    engine.delivery.follow(run, step, effects, unreachable, owed)
    # A later command of this run may have switched some of them on again.
    countered = step.facts.get("countered", ())
    touches.note_sent(run, [e for e in effects if e.subject not in countered])
    if unreachable and engine.warming(run):
        strand.unreached += tuple(unreachable.intersection(owed))
    return response


async def _within_limit(
    strand: Strand, step: Step, only: list[Effect] | None, sender: Sender | None
) -> Any:
    run, hass, command = strand.run, strand.run.engine.hass, step.command
    assert command
    context = run.context
    if context.user_id and touches.is_cleanup(only or command.effects):
        context = await authority.for_cleanup(hass, context)
    harmless = command.kind is Kind.READ or rules.ends_process(command.call.action)
    strand.patience = 0 if harmless else PATIENCE_SECONDS
    limit = asyncio.timeout(step.facts.get("policy", {}).get("timeout"))
    try:
        async with limit as strand.limit:
            if sender:
                return await sender()
            if only is None:
                respond = "respond" in step.facts
                return await call(hass, command.call, context, respond=respond)
            # Together, as Home Assistant does, so that none waits for another.
            calls = (call(hass, effect.call, context) for effect in only)
            if len(only) == 1:
                return await next(calls)
            for result in await asyncio.gather(*calls, return_exceptions=True):
                if isinstance(result, BaseException):
                    raise result
            return None
    except TimeoutError:
        if not limit.expired():
            raise
        strand.check()
        raise TimedOut from None
    except asyncio.CancelledError:
        # A script that is stopped under its caller cancels the call, not this task.
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise LedgerError("call_interrupted") from None
    finally:
        strand.limit = None
