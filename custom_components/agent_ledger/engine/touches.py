"""What a run has done to each entity, and so what counts as cleaning up after it.

A touch holds how the run found the entity (`earlier`), whether it has `moved` it from
there, and the clean-ups `sent` since it last commanded anything to the contrary.
"""

from typing import Any

from .. import rules
from ..model.commands import Call, Command, Effect, Kind
from .run import Run
from .strand import Strand

_SCOPE = "#touched"
_OFF = {"valve": "valve.close_valve"}
_ANY_OFF = "homeassistant.turn_off"

type Touch = dict[str, Any]


def touched(run: Run) -> dict[str, Touch]:
    """Return the run's touches, by subject."""
    return run.slots.get(_SCOPE, {})


def adopt(heir: Run, run: Run, subject: str) -> None:
    """Let a run answer for what another one did to an entity."""
    if subject in touched(run) and subject not in touched(heir):
        heir.store(_SCOPE, subject, touched(run)[subject])


def undoes(run: Run, effect: Effect) -> bool:
    """Tell whether an effect brings its entity to rest, or back to how it was."""
    if effect.kind is not Kind.SETTING:
        return False
    if effect.rest:
        return True
    touch = touched(run).get(effect.subject)
    return bool(touch and touch["moved"] and rules.restores(effect, touch["earlier"]))


def describe(strand: Strand, call: Call) -> Command:
    """Return what a call would do, here and now."""
    return guard_inside(strand, effects_of(strand.run, call))


def effects_of(run: Run, call: Call) -> Command:
    """Return a call's effects, with the clean-ups among them marked."""
    home = run.engine.home
    command = home.describe(call)
    if command.kind is Kind.OPAQUE and call.action.endswith(".toggle"):
        # An entity that is away has no state to toggle, but the run knows its own.
        for index, effect in enumerate(command.effects):
            if is_away_and_on(run, effect.entity_id):
                off = _OFF.get(effect.entity_id.partition(".")[0], _ANY_OFF)
                aimed = home.describe(Call(off, {"entity_id": effect.entity_id}))
                command.effects[index] = (aimed.effects or [effect])[0]
    for effect in command.effects:
        # Guarded beats clean-up.
        effect.cleanup = not effect.guarded and undoes(run, effect)
    return command


def is_away_and_on(run: Run, entity_id: str) -> bool:
    """Tell whether an entity that the run has left on is unavailable."""
    state = run.engine.hass.states.get(entity_id)
    return left_on(run, entity_id) and rules.is_away(state)


def guard_inside(strand: Strand, command: Command) -> Command:
    """Guard what a script that is listed as guarded does, its clean-ups aside."""
    listed = strand.run.engine.settings.guarded
    for script in strand.scripts:
        if script in listed and command.kind not in (Kind.MESSAGE, Kind.READ):
            if not command.effects:
                command.effects.append(Effect(script, Kind.OPAQUE, command.call))
            for effect in command.effects:
                effect.guarded = not effect.cleanup
    return command


def is_cleanup(effects: list[Effect]) -> bool:
    """Tell whether there are effects, and all are clean-ups."""
    return bool(effects) and all(effect.cleanup for effect in effects)


def after(touch: Touch, effect: Effect) -> Touch:
    """Return a touch as it is once a clean-up has been sent."""
    sent = touch["sent"] if touch["rest"] == effect.rest else []
    if effect.call.action not in sent:
        sent = [*sent, effect.call.action]
    return touch | {"rest": effect.rest, "sent": sent}


def is_needed(touch: Touch | None, effect: Effect) -> bool:
    """Tell whether a clean-up is for a touched entity, and has yet to be sent."""
    return touch is not None and not (
        touch["rest"] == effect.rest and effect.call.action in touch["sent"]
    )


def left_on(run: Run, subject: str) -> bool:
    """Tell whether the run's last word on an entity was anything but rest."""
    touch = touched(run).get(subject)
    return bool(touch and not touch["rest"])


def note_intent(run: Run, effects: list[Effect]) -> None:
    """Touch entities. From here on the command may have reached them."""
    for effect in effects:
        if effect.kind is Kind.READ:
            continue
        old = touched(run).get(effect.subject)
        if old is None:
            run.engine.journal.pending.touches.add((effect.entity_id, run.record.id))
        rests = effect.rest and not must_arrive(run, effect)
        earlier = effect.before or _last_known(run, effect.entity_id)
        touch = old or {"earlier": earlier, "moved": False, "rest": rests}
        if not touch["earlier"] and (effect.rest or touch["rest"]):
            # It showed nothing when it was first touched.
            touch = touch | {"earlier": earlier}
        touch = touch | {"rest": touch["rest"] and effect.rest}
        if not (old and effect.cleanup and old["rest"] == effect.rest):
            touch["sent"] = []
        touch["moved"] = touch["moved"] or not rules.restores(effect, touch["earlier"])
        if touch != old:
            run.store(_SCOPE, effect.subject, touch)


def _last_known(run: Run, entity_id: str) -> Any:
    """Return how an entity was found that shows nothing now."""
    if state := run.engine.home.last_known(entity_id):
        return rules.settings_of(state)
    was_on = run.stored("#run", "on", {}).get(entity_id)
    return was_on and {"state": was_on}


def note_sent(run: Run, effects: list[Effect]) -> None:
    """Note clean-ups that were sent, or that are now owed."""
    for effect in effects:
        old = touched(run).get(effect.subject)
        if old and undoes(run, effect) and (touch := after(old, effect)) != old:
            run.store(_SCOPE, effect.subject, touch)


def note_what_is_on(run: Run) -> None:
    """Before a wait, remember which of the plan's entities are on.

    After a restart they may be unavailable, and nothing else would tell.
    """
    get = run.engine.hass.states.get
    was_on = run.stored("#run", "on", {})
    on = dict(was_on)
    for routine in run.plan.routines:
        for entity_id in routine.mentions:
            if state := get(entity_id):
                if (resting := rules.at_rest(state)) is False:
                    on[entity_id] = state.state
                elif resting:
                    on.pop(entity_id, None)
    if on != was_on:
        run.store("#run", "on", on)


def must_arrive(run: Run, effect: Effect) -> bool:
    """Tell whether a clean-up is owed if lost: its entity was last known to be on."""
    if not effect.cleanup:
        return False
    if not effect.rest or left_on(run, effect.subject):
        return True
    if state := run.engine.home.last_known(effect.entity_id):
        return rules.at_rest(state) is False
    return effect.entity_id in run.stored("#run", "on", ())
