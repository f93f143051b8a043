"""The clean-ups that a run still sends when it will not follow its plan to them.

They are stored with the run, so a wind-down survives what a run does.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
import math

from ..model.cleanups import Cleanup
from ..model.commands import Effect
from ..model.status import Reason, StepStatus
from . import lookahead, touches
from .outlook import CONTINUING, Outlook, Sighting
from .run import Run

# A successor has at least this long to command an entity itself.
_SUCCESSORS_CHANCE_SECONDS = 60


def _save(run: Run, cleanups: Iterable[Cleanup]) -> None:
    """Replace the wind-down, and see that it is sent."""
    new = {each.name: each for each in cleanups}
    if new == run.cleanups:
        return
    for name in run.cleanups.keys() - new.keys():
        run.put_cleanup(name, None)
    for name, each in new.items():
        if run.cleanups.get(name) is not each:
            run.put_cleanup(name, each)
    run.engine.wind_down(run)


def _as_cleanup(order: int, ahead: Sighting, effect: Effect) -> Cleanup:
    sendable = replace(effect, cleanup=not effect.guarded)
    return Cleanup(ahead.step_id, order, sendable, ahead.due, ahead.chain)


def _commands_in(outlook: Outlook) -> Iterator[Cleanup]:
    """Yield the effects ahead, each as the clean-up that it would be."""
    for order, ahead in enumerate(outlook.commands):
        for effect in ahead.effects:
            yield _as_cleanup(order, ahead, effect)


def _switches_on(effect: Effect) -> bool:
    return not effect.rest and "state" in (effect.want or ())


def power_cycled(run: Run, effects: list[Effect], by: float = math.inf) -> list[Effect]:
    """Return the effects that only bring to rest what the run puts back, `by` then."""
    if not (resting := [effect for effect in effects if effect.rest]):
        return []
    commands = lookahead.of_run(run, with_finally=True).at_once().commands
    ahead = [(each.effect, each.due) for each in run.wind]
    ahead += [(effect, each.due) for each in commands for effect in each.effects]
    last = {effect.subject: effect for effect, _ in ahead}
    back = {e.subject for e, due in ahead if due <= by and _switches_on(e)}
    return [
        effect
        for effect in resting
        if effect.subject in back
        and _switches_on(last[effect.subject])
        and touches.undoes(run, last[effect.subject])
    ]


def was_power_cut(run: Run, effects: list[Effect]) -> list[Effect]:
    """Return those of `power_cycled` whose "on" may have left by now."""
    # A wait may have ended early.
    is_timed = not (run.plan.has_waits or "blind" in run.cursor)
    return power_cycled(run, effects, run.engine.clock.now() if is_timed else math.inf)


def _needed(run: Run, outlook: Outlook) -> list[Cleanup]:
    """Choose the clean-ups that take each touched entity to where the plan leaves it.

    Those are the ones up to and including its first rest, and the ones after its last:
    what lies between would only switch it on to switch it off again. One that the plan
    leaves on, as it was found, is not switched off on the way.
    """
    # None of a void run's intents reached the disk, so none of its commands left.
    touched = {} if run.void else touches.touched(run)
    commands = outlook.commands
    by_subject = defaultdict[str, list[tuple[int, Effect]]](list)
    for order in sorted(range(len(commands)), key=lambda order: commands[order].due):
        for effect in commands[order].effects:
            if (subject := effect.subject) in touched and touches.undoes(run, effect):
                by_subject[subject].append((order, effect))
    needed, behind = [], "behind" in run.cursor
    for subject, found in by_subject.items():
        touch = touched[subject]
        last_rest = max((i for i, (_, e) in enumerate(found) if e.rest), default=-1)
        ends_on = any(_switches_on(effect) for _, effect in found[last_rest + 1 :])
        for index, (order, effect) in enumerate(found):
            in_between = index < last_rest and (touch["rest"] or _switches_on(effect))
            if behind:
                # After a restore, things are only brought to rest.
                wanted = effect.rest
            else:
                wanted = not (ends_on if effect.rest else in_between)
            if wanted and touches.is_needed(touch, effect):
                touch = touches.after(touch, effect)
                needed.append(_as_cleanup(order, commands[order], effect))
    return needed


def _merged(old: Iterable[Cleanup], new: Iterable[Cleanup]) -> list[Cleanup]:
    """Join two lists. Of two alike, the begun, own or sooner one wins."""
    kept = {each.name: each for each in old}
    for each in new:
        first = best = kept.setdefault(each.name, each)
        if first.step is None and (first.inherited or each.due < first.due):
            best = each
        if best.parked and not (first.parked and each.parked) and not first.inherited:
            best = replace(best, parked=False)
        kept[each.name] = best
    return [*kept.values()]


def _hurried(run: Run, cleanups: Iterable[Cleanup]) -> Iterator[Cleanup]:
    """Skip the delays before each chain of clean-ups, and keep those inside it."""
    now = run.engine.clock.now()
    heads: dict[str, float] = {CONTINUING: now}
    for each in sorted(cleanups, key=lambda each: each.due):
        ahead = max(0, heads.setdefault(each.chain, each.due) - now)
        yield replace(each, due=each.due - ahead)


def _as_own(run: Run) -> list[Cleanup]:
    """Return the wind-down once it is plain that the run commands nothing more."""
    inherited = [each for each in run.wind if each.inherited]
    own = [each for each in run.wind if not each.inherited]
    return own + [replace(e, inherited=False) for e in _hurried(run, inherited)]


def add(run: Run, outlook: Outlook, *, hurry: bool = False) -> None:
    """Wind down a part of the plan that stopped short, while the rest goes on."""
    new = _needed(run, outlook)
    _save(run, _merged(run.wind, _hurried(run, new) if hurry else new))


def add_overdue(run: Run, outlook: Outlook) -> None:
    """Send what stands straight behind a missed step, to entities that are on.

    "In an hour, tell me and switch the heater off" must still switch it off.
    """
    straight = Outlook([ahead for ahead in outlook.commands if ahead.certain])
    cycled = outlook.switched_on()
    new = [
        replace(each, always=True)
        for each in _commands_in(straight)
        if each.effect.subject not in touches.touched(run)
        and each.effect.entity_id not in cycled
        and touches.must_arrive(run, each.effect)
    ]
    _save(run, _merged(run.wind, new))


def send_ahead(run: Run, outlook: Outlook) -> None:
    """Send clean-ups now that the run would only reach after a wait."""
    new = [replace(each, always=True) for each in _commands_in(outlook)]
    note_sent_ahead(run, new)
    _save(run, _merged(run.wind, new))


def note_sent_ahead(run: Run, cleanups: list[Cleanup]) -> None:
    """Remember clean-ups that the run is not to send again when it gets to them."""
    for each in cleanups:
        run.store("#ahead", f"{each.step_id} {each.effect.subject}", True)


def was_sent_ahead(run: Run, step_id: str, effects: list[Effect]) -> bool:
    """Tell whether all of a step's effects were, and nothing has undone them since."""
    if "#ahead" not in run.slots or not effects:
        return False
    touched = touches.touched(run)
    pending = {each.effect.subject for each in run.wind if each.step_id == step_id}
    return all(
        run.stored("#ahead", f"{step_id} {effect.subject}")
        and (
            effect.subject in pending
            or not touches.is_needed(touched.get(effect.subject), effect)
        )
        for effect in effects
    )


def park(run: Run, outlook: Outlook) -> None:
    """Wind down a run that has parked."""
    new = [replace(each, parked=True) for each in _needed(run, outlook)]
    if new:
        last = max(each.due for each in new)
        deadlines = {k: due for k, due in outlook.deadlines.items() if due <= last}
        run.store("#run", "deadlines", deadlines | run.stored("#run", "deadlines", {}))
    _save(run, _merged(new, run.wind))


def unpark(run: Run) -> None:
    """Leave the clean-ups to a run that goes on."""
    _save(run, [each for each in run.wind if not each.parked])


def finish(run: Run, outlook: Outlook, *, hurry: bool) -> None:
    """Wind down a run that has ended."""
    merged = _merged(_as_own(run), _needed(run, outlook))
    wind = [replace(each, parked=False) for each in merged]
    _save(run, _hurried(run, wind) if hurry else wind)


def keep_only_rest(run: Run) -> None:
    """Drop the clean-ups that would switch something on."""
    _save(run, [each for each in run.wind if each.effect.rest])


def drop(run: Run) -> None:
    """Leave things as they are."""
    _save(run, [])


def sent(run: Run, done: Collection[Cleanup], began: float) -> None:
    """Strike clean-ups off. If they were late, their chain keeps its distance."""
    for each in done:
        run.put_cleanup(each.name, None)
    last = max(done, key=lambda each: each.due)
    late = began - last.due
    for each in [*run.cleanups.values()]:
        follows = each.chain == last.chain and each.due > last.due
        if follows and (each.chain != CONTINUING or late > 1):
            due = each.due + max(0, late)
            run.put_cleanup(each.name, replace(each, due=due, chain=CONTINUING))


def reschedule(run: Run, seconds: float) -> None:
    """Move every clean-up, and the deadlines that the run would go on with."""
    deadlines = run.stored("#run", "deadlines", {})
    run.store("#run", "deadlines", {k: due + seconds for k, due in deadlines.items()})
    _save(run, [replace(each, due=each.due + seconds) for each in run.wind])


def hand_over(run: Run, heir: Run, outlook: Outlook, *, keep: bool = False) -> None:
    """Give clean-ups to a successor: those in `outlook`, and unless `keep` the rest."""
    own = [] if keep else [each for each in run.wind if each.step is None]
    handed = _merged(own, _needed(run, outlook))
    for each in own:
        run.put_cleanup(each.name, None)
    run.nudge()
    for each in handed:
        # Only what the successor commands from now on takes a clean-up's place.
        if heir.stored("#commanded", each.effect.subject):
            heir.store("#commanded", each.effect.subject, False)
    _bequeath(run, heir, handed)


def heir_of(run: Run) -> Run | None:
    """Return the run that replaced this one, if it can still take clean-ups over."""
    heir = run.engine.runs.get(run.cursor.get("heir", ""))
    return None if heir is None or heir.record.outcome or heir.parked else heir


def pass_on(run: Run, step_id: str, effects: list[Effect]) -> bool:
    """Give a clean-up in a replaced run's `finally` to its successor, if it has one."""
    if (heir := heir_of(run)) is None:
        return False
    now = run.engine.clock.now()
    _bequeath(run, heir, [Cleanup(step_id, 0, e, now, step_id) for e in effects])
    return True


def pass_down(run: Run, child: Run) -> None:
    """Give inherited clean-ups to the block that does the work of a run's script."""
    inherited = [each for each in run.wind if each.inherited]
    _save(run, [each for each in run.wind if not each.inherited])
    _bequeath(run, child, inherited)


def _bequeath(run: Run, heir: Run, cleanups: list[Cleanup]) -> None:
    """Each is sent when it is due or the heir ends, unless the heir commands first."""
    if not cleanups:
        return
    soonest = run.engine.clock.now() + _SUCCESSORS_CHANCE_SECONDS
    later = max(0, soonest - min(each.due for each in cleanups))
    for each in cleanups:
        touches.adopt(heir, run, each.effect.subject)
    inherited = [
        replace(each, due=each.due + later, parked=False, inherited=True, always=True)
        for each in cleanups
    ]
    heir.cursor["ancestor"] = True
    _save(heir, _merged(heir.wind, inherited))
    for step_id, action in {(e.step_id, e.effect.call.action): 0 for e in cleanups}:
        step = run.begin_step(f"cleanup.{step_id}", action)
        heir_id = heir.record.run_id
        run.end_step(step, StepStatus.SKIPPED, Reason.HANDED_OVER, heir=heir_id)


def commanded(run: Run, effects: list[Effect]) -> None:
    """Note what a successor commands itself, and so need not clean up for another."""
    if "ancestor" in run.cursor:
        for effect in effects:
            if not run.stored("#commanded", effect.subject):
                run.store("#commanded", effect.subject, True)
