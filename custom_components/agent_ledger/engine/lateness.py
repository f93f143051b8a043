"""What being later than its grace means to a run. Each strand keeps the count."""

from ..model.commands import Effect
from ..model.status import Reason, RunStatus
from . import ending, lookahead, touches
from .strand import Strand


def _is_past_grace(strand: Strand) -> bool:
    """Tell whether a run is too late to go on. Its `finally` never is."""
    record = strand.run.record
    return strand.lateness() > record.grace and record.outcome is None


def miss_if_late(strand: Strand) -> None:
    """End a run that is too late."""
    if _is_past_grace(strand):
        ending.give_up(strand, RunStatus.MISSED, Reason.LATE)


def miss_before_wait(strand: Strand) -> None:
    """End a run that is too late, unless it waits only on its way to a clean-up.

    Even then, what it has left on must not stay on through yet another wait.
    """
    if not _is_past_grace(strand):
        return
    run = strand.run
    ahead = lookahead.of_run(run, with_finally=False).first_command()
    left_on = any(touches.left_on(run, subject) for subject in touches.touched(run))
    if (left_on and not strand.pace.get("resting")) or (
        ahead and not touches.is_cleanup(ahead.effects)
    ):
        ending.give_up(strand, RunStatus.MISSED, Reason.LATE)


async def is_timeless(strand: Strand, effects: list[Effect]) -> bool:
    """Tell whether the effects are clean-ups, and so are sent however late."""
    if not touches.is_cleanup(effects):
        return False
    run = strand.run
    if not _is_past_grace(strand) or strand is run.winder:
        return True
    # Switching back on is no clean-up if the plan only switches off again later.
    if not (restored := {effect.subject for effect in effects if not effect.rest}):
        return True
    rest = await lookahead.of_run(run, with_finally=True).in_turns(strand)
    return not any(
        effect.rest and effect.subject in restored
        for ahead in rest.commands
        for effect in ahead.effects
    )
