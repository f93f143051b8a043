"""Just after a start, a step waits for the entities that it targets or reads.

A clean-up never waits behind other entities: those that the run would reach straight
after the waiting step are sent ahead.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import chain

from homeassistant.const import STATE_UNAVAILABLE, STATE_UNKNOWN
from homeassistant.exceptions import TemplateError
from homeassistant.helpers import condition

from . import lookahead, touches, winddown
from .nodes import templates_in
from .outlook import Outlook
from .spot import Spot
from .strand import Strand

# Their state is the time of their last use, so `unknown` only means never.
_STATELESS = ("button.", "event.", "input_button.", "notify.", "scene.", "tts.")
# Nothing announces that an action has come to exist.
_POLL_SECONDS = 1


def reads(spot: Spot, only_test: str | None = None) -> set[str]:
    """Return the entities that a step's templates and conditions read."""
    node, variables = spot.node, spot.variables()
    tests = [node.tests[only_test]] if only_test else [*node.tests.values()]
    found: set[str] = set()
    for template in templates_in(tests) if only_test else node.templates:
        with suppress(TemplateError):
            info = template.async_render_to_info(variables, log_fn=lambda *_: None)
            found |= info.entities
    for config in chain.from_iterable(tests):
        found |= condition.async_extract_entities(config)
    return found


def _is_absent(strand: Strand, entity_id: str, *, needs_value: bool) -> bool:
    """Tell whether an entity may still be on its way.

    A new run is held up only by an entity that is plainly unavailable.
    """
    state = strand.run.engine.hass.states.get(entity_id)
    if state is None:
        return strand.run.resumed
    if state.state == STATE_UNKNOWN:
        return (
            needs_value and strand.run.resumed and not entity_id.startswith(_STATELESS)
        )
    return state.state == STATE_UNAVAILABLE


def without_value(strand: Strand, entities: Collection[str]) -> list[str]:
    """Return the entities whose value may still be on its way."""
    return [one for one in entities if _is_absent(strand, one, needs_value=True)]


async def for_reads(spot: Spot) -> None:
    """Wait until what a step reads has a value."""
    node, strand = spot.node, spot.strand
    # A wait is a wait for its entities already.
    if node.kind.startswith("wait_") or not (node.templates or node.tests):
        return
    # A template may come to read more once the first entities are there.
    while absent := without_value(strand, reads(spot)):
        if not await until(
            strand, spot.step_id, lambda: not without_value(strand, absent), absent
        ):
            return


async def for_targets(
    strand: Strand, step_id: str, entities: list[str], action: str | None
) -> bool:
    """Wait until a command can be delivered. Return whether that took any waiting."""
    run = strand.run
    entities = [*entities, *strand.unreached]
    strand.unreached = ()

    def there() -> bool:
        if any(_is_absent(strand, one, needs_value=False) for one in entities):
            return False
        return not (action and run.resumed) or run.engine.hass.services.has_service(
            *action.split(".", 1)
        )

    if there():
        return False
    await until(strand, step_id, there, entities)
    return True


async def until(
    strand: Strand, step_id: str, there: Callable[[], bool], entities: Collection[str]
) -> bool:
    """Wait for entities, as long as the entity wait lasts. Return whether they came."""
    run, engine = strand.run, strand.run.engine
    if there() or not engine.warming(run):
        return there()
    run.changed()
    await _send_ahead(strand, step_id, entities)
    while engine.warming(run):
        poll = engine.clock.now() + _POLL_SECONDS
        if await strand.wait(there, due=poll, entities=entities, brief=True):
            return True
    return there()


async def _send_ahead(strand: Strand, waiting: str, awaited: Collection[str]) -> None:
    run = strand.run
    rest = lookahead.of_run(run, with_finally=bool(run.record.outcome))
    outlook = await rest.in_turns(strand)
    # What the plan switches off only to switch it on again can wait its turn.
    cycled = {one for one in outlook.switched_on() if not touches.left_on(run, one)}
    undoing = [e for each in outlook.commands for e in each.effects if e.cleanup]
    resting = {effect.entity_id for effect in undoing if effect.rest}
    cycled |= resting.intersection(e.entity_id for e in undoing if not e.rest)
    passed, ahead = cycled.union(awaited), []
    for each in outlook.commands:
        entities = {effect.entity_id for effect in each.effects}
        if (
            each.certain
            and each.step_id != waiting
            and touches.is_cleanup(each.effects)
            and passed.isdisjoint(entities)
            and not winddown.was_sent_ahead(run, each.step_id, each.effects)
        ):
            ahead.append(each)
        else:
            passed |= entities
    winddown.send_ahead(run, Outlook(ahead))
