"""What a run may do when an agent asked for it.

The agent's own commands name only exposed entities. An exposed script, scene or group
is its owner's work, and may reach further. Either way, a guarded command leaves only
after approval.
"""

from collections.abc import Iterable, Iterator
from datetime import timedelta
import re
from typing import Any

from homeassistant.components.homeassistant.exposed_entities import async_should_expose
from homeassistant.core import HomeAssistant
from homeassistant.helpers import entity_registry as er

from ..home import internals, targets
from ..model import codec
from ..model.commands import Command, Effect
from ..model.errors import Refused
from ..model.records import Step
from ..model.secrets import Redactor
from . import approvals, ending, lateness, lookahead, views
from .run import Run
from .schemas import ASK, ASK_SCHEMA
from .strand import Strand

_DOTTED = re.compile(r"(?<!\w)(?=(\w+\.\w+))")
_APPROVED = "#approved"


def _exists(hass: HomeAssistant, entity_id: str) -> bool:
    return bool(hass.states.get(entity_id) or er.async_get(hass).async_get(entity_id))


def is_exposed(hass: HomeAssistant, assistant: str, entity_id: str) -> bool:
    """Tell whether an entity exists and is exposed."""
    # Asking about an entity stores a setting for it, so an invented one is not asked.
    return _exists(hass, entity_id) and async_should_expose(hass, assistant, entity_id)


def require(hass: HomeAssistant, assistant: str, entity_ids: Iterable[str]) -> None:
    """Refuse entities that are not exposed, just as ones that do not exist."""
    for entity_id in entity_ids:
        if not is_exposed(hass, assistant, entity_id):
            raise Refused("not_exposed", name=entity_id)


def strings(value: Any) -> Iterator[str]:
    """Yield the keys and texts in plain data."""
    if isinstance(value, dict):
        yield from strings([*value, *value.values()])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from strings(item)
    elif isinstance(value, str):
        yield value


def named_in(hass: HomeAssistant, data: Any) -> list[str]:
    """Return the entities that data names: targets, group members, media sources."""
    found = {one for text in strings(data) for one in _DOTTED.findall(text.lower())}
    return sorted(one for one in found if _exists(hass, one))


def check(hass: HomeAssistant, assistant: str, command: Command) -> None:
    """Refuse a command that names an entity that is not exposed."""
    named = named_in(hass, command.call.data)
    require(hass, assistant, named)
    reached = targets.with_members(hass, named).union(
        effect.entity_id for effect in command.effects
    )
    if any(one.startswith("script.") for one in reached.difference(named)):
        # It would run outside the ledger, where nothing asks for approval.
        raise Refused("not_for_agents", action=f"{command.call.action} (script)")


def parts_of(hass: HomeAssistant, entity_id: str) -> set[str]:
    """Return the entities that a scene or group stands for."""
    held = [goal.entity_id for goal in internals.scene_states(hass, entity_id) or ()]
    return targets.with_members(hass, [entity_id, *held]) - {entity_id}


def bound_to(strand: Strand) -> str | None:
    """Return the assistant whose exposure limits the strand's commands."""
    return None if strand.scripts else strand.run.record.assistant


async def admit(strand: Strand, step: Step) -> None:
    """Return once a step's command may leave."""
    hass, assistant, command = strand.run.engine.hass, bound_to(strand), step.command
    assert command
    if assistant:
        check(hass, assistant, command)
    commands = [(step.step_id, effect, 0.0) for effect in command.effects]
    if await _approve(strand, f"{step.step_id}.approval", commands) and assistant:
        check(hass, assistant, command)


async def ask_ahead(strand: Strand) -> None:
    """Ask for all that the plan is seen to need, while the speaker is still there."""
    run = strand.run
    if not run.record.speaker:
        return
    await ending.pause(strand)
    now = run.engine.clock.now()
    ahead = await lookahead.of_run(run, with_finally=True).as_of(now).in_turns(strand)
    first = max(0, (run.record.start_at or now) - now)
    # Nobody can be told when a wait will end, so what follows one is asked for then.
    waits = run.plan.has_waits
    commands = [
        (one.step_id, effect, first + one.due - now)
        for one in ahead.commands
        if not one.elsewhere and (one.certain or not waits)
        for effect in one.effects
    ]
    await _approve(strand, "approval", commands)


async def _approve(
    strand: Strand, step_id: str, commands: list[tuple[str, Effect, float]]
) -> bool:
    """Have the guarded commands approved, or end the run. Tell whether that waited.

    Each comes with its step's ID, and with how many seconds away it is.
    """
    run, hass, asked = strand.run, strand.run.engine.hass, False
    guarded = {
        codec.digest([at, *effect.call]): _worded(hass, effect, away)
        for at, effect, away in commands
        if effect.guarded
    }
    while True:
        step = next((s for s in run.steps.values() if s.step_id == step_id), None)
        if step is None:
            wanted = {k: e for k, e in guarded.items() if not run.stored(_APPROVED, k)}
            if not wanted:
                return asked
            lateness.miss_if_late(strand)
            listed = "; ".join(wanted.values())
            message = views.words(hass, "agent_asks").format(commands=listed)
            step = run.begin_step(step_id, ASK)
            timeout = ASK_SCHEMA({"message": message})["timeout"]
            step.facts.update(message=message, due=step.started + timeout)
            # An approval covers what its message showed, and no more.
            step.facts["covers"] = [*wanted]
        await approvals.await_answer(strand, step)
        for key in step.facts["covers"]:
            run.store(_APPROVED, key, True)
        asked = True


def was_approved(run: Run) -> bool:
    """Tell whether a person has approved commands of the run."""
    return _APPROVED in run.slots


def _worded(hass: HomeAssistant, effect: Effect, away: float) -> str:
    data = Redactor(())(codec.plain(effect.call.data))
    given = "".join(f", {k}: {v}" for k, v in data.items() if k != "entity_id")
    command = f"{targets.name_of(hass, effect.entity_id)} ({effect.call.action}{given})"
    if round(away) <= 0:
        return command
    wait = timedelta(seconds=round(away))
    return views.words(hass, "agent_asks_later").format(command=command, wait=wait)
