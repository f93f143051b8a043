"""What a request "for a while" switches back, where requests share an entity.

A run leaves its "off" only to a run that has switched the entity on and will switch it
off, so a crash between the two can shorten a while, and never leaves it without an end.
"""

from collections.abc import Iterator
from typing import NamedTuple

from homeassistant.core import callback

from ..model.commands import Call, Command, Effect
from ..model.status import Reason, RunStatus, StepStatus
from . import ending, lookahead, touches
from .run import Run
from .spot import Spot

# The variable that marks a plan as: switch, wait, switch back.
FOR_A_WHILE = "for_a_while"
# By subject: from when on a run is not to switch it back, and why.
_GIVEN_UP = "#given_up"


class _While(NamedTuple):
    """A run between its switching and its switching back."""

    since: float
    due: float
    run: Run
    # What it has yet to switch back, by subject.
    back: dict[str, Effect]


def has_given_up(run: Run, effect: Effect) -> bool:
    """Tell whether a run is no longer to switch an effect's entity back."""
    mark = run.stored(_GIVEN_UP, effect.subject)
    return bool(mark and mark[0] <= run.engine.clock.now())


def narrowed(spot: Spot, command: Command) -> Command | None:
    """Return a command without what was given up. If that is all, skip its step."""
    run = spot.run
    if _GIVEN_UP not in run.slots:
        return command
    kept = [effect for effect in command.effects if not has_given_up(run, effect)]
    if len(kept) == len(command.effects):
        return command
    if kept:
        call = Call(command.call.action, {"entity_id": [e.entity_id for e in kept]})
        return Command(call, command.kind, kept)
    why = Reason(run.stored(_GIVEN_UP, command.effects[0].subject)[1])
    run.end_step(spot.begin(command.call.action), StepStatus.SKIPPED, why)
    return None


def _is_for_a_while(run: Run) -> bool:
    record = run.record
    return bool(record.assistant and not record.script and run.stored("", FOR_A_WHILE))


def _others(run: Run) -> Iterator[_While]:
    """Yield the other whiles that share an entity with a run."""
    for other in [*run.engine.runs.values()]:
        if (
            other is not run
            and _is_for_a_while(other)
            and not touches.touched(run).keys().isdisjoint(touches.touched(other))
            and (held := _while(other))
        ):
            yield held


def _while(run: Run) -> _While | None:
    delay = next((s for s in run.steps.values() if s.action == "delay"), None)
    if delay is None or run.record.outcome:
        return None
    back = {
        effect.subject: effect
        for ahead in lookahead.of_run(run, with_finally=False).at_once().commands
        for effect in ahead.effects
        if effect.subject in touches.touched(run) and not has_given_up(run, effect)
    }
    return _While(delay.started, delay.facts["due"], run, back)


@callback
def run_changed(run: Run, _earlier: object) -> None:
    """Settle who switches back what, once a run's while has begun or ended."""
    if not _is_for_a_while(run):
        return
    if run.record.outcome:
        _end_pauses(run)
    if (ours := _while(run)) is None:
        return
    for theirs in _others(run):
        _share(*sorted((theirs, ours), key=lambda w: (w.since, w.run.record.id)))
    for subject, effect in [*ours.back.items()]:
        touch = touches.touched(run)[subject]
        was_off = touch["rest"] and not touch["moved"]
        if was_off and not effect.rest and run.engine.home.can_confirm(effect):
            _give_up(ours, subject, Reason.STAYS_OFF)


def _share(old: _While, new: _While) -> None:
    for subject in old.back.keys() & new.back.keys():
        if old.back[subject].rest == new.back[subject].rest:
            # The older run knows how the entity was found.
            del touches.touched(new.run)[subject]
            touches.adopt(new.run, old.run, subject)
            _give_up(old, subject, Reason.HANDED_OVER)
        elif old.back[subject].rest and old.due <= new.due:
            # A pause that outlasts the time on must not switch it on for good.
            _give_up(new, subject, Reason.STAYS_OFF)
        elif old.back[subject].rest:
            # An outage can make it outlast it too.
            new.run.store(_GIVEN_UP, subject, [old.due, Reason.STAYS_OFF.value])
            new.run.changed()


def _end_pauses(run: Run) -> None:
    """Keep off what was paused during a while that has now been cut short."""
    for pause in _others(run):
        for subject in pause.back.keys() & touches.touched(run).keys():
            back, newer = pause.back[subject], pause.run.record.id > run.record.id
            if newer and not (back.rest or has_given_up(run, back)):
                _give_up(pause, subject, Reason.STAYS_OFF)


def _give_up(held: _While, subject: str, why: Reason) -> None:
    """Do not switch an entity back. With no other entity left, the run ends."""
    run = held.run
    run.store(_GIVEN_UP, subject, [0, why.value])
    touches.note_sent(run, [held.back.pop(subject)])
    run.changed()
    if held.back:
        return
    if why is Reason.HANDED_OVER:
        ending.end(run, RunStatus.CANCELLED, Reason.REPLACED, clean_up=False)
    else:
        ending.end(run, RunStatus.COMPLETED, why, clean_up=False)
