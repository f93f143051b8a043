"""The clean-ups that a run still sends when it will not follow its plan to them.

They are stored with the run as a list of items, so a wind-down survives what a run
does. An item is `parked` if it is dropped should the run go on, and `dormant` while a
successor has yet to show whether it commands the entity itself.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..model.commands import Effect
from ..model.status import Reason, StepStatus
from . import touches
from .lookahead import CONTINUING, Outlook, Sighting
from .run import Run

type Item = dict[str, Any]


def items(run: Run) -> list[Item]:
    """Return what is left to send."""
    return run.stored("#run", "wind", [])  # type: ignore[no-any-return]


def save(run: Run, wind: list[Item]) -> None:
    """Replace the list, and see that it is sent."""
    if wind or items(run):
        run.store("#run", "wind", sorted(wind, key=lambda item: item["due"]))
        run.changed()
        run.engine.wind_down(run)


def effect_of(item: Item) -> Effect:
    """Return the clean-up that an item stands for."""
    return Effect.from_stored(item["effect"])


def _needed(run: Run, outlook: Outlook) -> Iterator[tuple[Sighting, Effect]]:
    """Choose the clean-ups that take each touched entity to where the plan leaves it.

    Those are the ones up to and including its first rest, and the ones after its last:
    what lies between would only switch it on to switch it off again.
    """
    by_subject = defaultdict[str, list[tuple[Sighting, Effect]]](list)
    for sighting in outlook.commands:
        for effect in sighting.effects:
            if effect.subject in touches.touched(run) and touches.undoes(run, effect):
                by_subject[effect.subject].append((sighting, effect))
    for subject, found in by_subject.items():
        found.sort(key=lambda each: each[0].due)
        touch = touches.touched(run)[subject]
        last_rest = max((i for i, (_, e) in enumerate(found) if e.rest), default=-1)
        for index, (sighting, effect) in enumerate(found):
            in_between = touch["rest"] and index < last_rest
            if not effect.rest and (in_between or "behind" in run.cursor):
                continue
            if touches.is_needed(touch, effect):
                touch = touches.after(touch, effect)
                yield sighting, effect


def _items(run: Run, outlook: Outlook) -> list[Item]:
    if run.void:
        # None of its intents reached the disk, so none of its commands left.
        return []
    order = {sighting.step_id: i for i, sighting in enumerate(outlook.commands)}
    chosen = sorted(_needed(run, outlook), key=lambda each: order[each[0].step_id])
    return [item(sighting, effect) for sighting, effect in chosen]


def item(sighting: Sighting, effect: Effect) -> Item:
    """Make an item."""
    return {
        "step_id": sighting.step_id,
        "subject": effect.subject,
        "effect": replace(effect, cleanup=not effect.guarded).as_stored(),
        "due": sighting.due,
        "chain": sighting.chain,
    }


def _merged(old: list[Item], new: list[Item]) -> list[Item]:
    """Join two lists. Of two items for one command, the begun or sooner one wins."""
    kept: dict[tuple[str, str], Item] = {}
    for each in old + new:
        key = (each["subject"], each["effect"]["call"][0])
        first = kept.setdefault(key, each)
        if "step" not in first and (first.get("dormant") or each["due"] < first["due"]):
            kept[key] = each
        if first.get("parked") != each.get("parked"):
            kept[key].pop("parked", None)
    return [*kept.values()]


def add(run: Run, outlook: Outlook, *, hurry: bool = False) -> None:
    """Wind down a part of the plan that stopped short, while the rest goes on."""
    new = _items(run, outlook)
    save(run, _merged(items(run), _hurried(run, new) if hurry else new))


def park(run: Run, outlook: Outlook) -> None:
    """Wind down a run that has parked."""
    new = [each | {"parked": True} for each in _items(run, outlook)]
    if new:
        last = max(each["due"] for each in new)
        deadlines = {k: due for k, due in outlook.deadlines.items() if due <= last}
        run.store("#run", "deadlines", deadlines | run.stored("#run", "deadlines", {}))
    # An inherited clean-up waits for the run's own, if it has one.
    own = {each["subject"] for each in new}
    old = [e for e in items(run) if not (e.get("dormant") and e["subject"] in own)]
    save(run, _merged(_awakened(run, old), new))


def unpark(run: Run) -> None:
    """Leave the clean-ups to a run that goes on."""
    save(run, [each for each in items(run) if not each.get("parked")])


def finish(run: Run, outlook: Outlook, *, hurry: bool) -> None:
    """Wind down a run that has ended."""
    wind = _merged(_awakened(run, items(run)), _items(run, outlook))
    for each in wind:
        each.pop("parked", None)
    save(run, _hurried(run, wind) if hurry else wind)


def _awakened(run: Run, wind: list[Item]) -> list[Item]:
    dormant = [each for each in wind if each.get("dormant")]
    for each in _hurried(run, dormant):
        del each["dormant"]
    return wind


def _hurried(run: Run, wind: list[Item]) -> list[Item]:
    """Skip the delays before each chain of clean-ups, and keep those inside it."""
    now = run.engine.clock.now()
    heads: dict[str, float] = {CONTINUING: now}
    for each in sorted(wind, key=lambda each: each["due"]):
        each["due"] -= max(0, heads.setdefault(each["chain"], each["due"]) - now)
    return wind


def sent(run: Run, done: Item, began: float) -> None:
    """Strike an item off. If it was late, the rest of its chain keeps its distance."""
    rest = [each for each in items(run) if each is not done]
    for each in rest:
        if each["chain"] == done["chain"]:
            if each["due"] > done["due"]:
                each["due"] += max(0, began - done["due"])
            each["chain"] = CONTINUING
    save(run, rest)


def reschedule(run: Run, seconds: float) -> None:
    """Move every item, and the deadlines that the run would go on with."""
    deadlines = run.stored("#run", "deadlines", {})
    run.store("#run", "deadlines", {k: due + seconds for k, due in deadlines.items()})
    save(run, [each | {"due": each["due"] + seconds} for each in items(run)])


def hand_over(run: Run, heir: Run, outlook: Outlook, *, keep: bool = False) -> None:
    """Give clean-ups to a successor: those in `outlook`, and unless `keep` the rest."""
    own = [] if keep else [each for each in items(run) if "step" not in each]
    handed = _merged(own, _items(run, outlook))
    if own:
        save(run, [each for each in items(run) if "step" in each])
    for each in handed:
        each.pop("parked", None)
        _bequeath(run, heir, each)


def pass_on(run: Run, sighting: Sighting) -> bool:
    """Give a clean-up in a replaced run's `finally` to its successor, if it has one."""
    heir = run.engine.runs.get(run.cursor.get("heir", ""))
    if heir is None or heir.record.outcome or heir.parked:
        return False
    for effect in sighting.effects:
        if effect.subject not in heir.stored("#run", "commanded", ()):
            _bequeath(run, heir, item(sighting, effect))
    return True


def pass_down(run: Run, child: Run) -> None:
    """Give inherited clean-ups to the block that does the work of a run's script."""
    if dormant := [each for each in items(run) if each.get("dormant")]:
        save(run, [each for each in items(run) if not each.get("dormant")])
        for each in dormant:
            _bequeath(run, child, each)


def _bequeath(run: Run, heir: Run, each: Item) -> None:
    if touch := touches.touched(run).get(each["subject"]):
        touches.adopt(heir, each["subject"], touch)
    else:
        each["unconditional"] = True
    save(heir, _merged(items(heir), [each | {"dormant": True}]))
    step = run.begin_step(f"cleanup.{each['step_id']}", each["effect"]["call"][0])
    run.end_step(step, StepStatus.SKIPPED, Reason.HANDED_OVER, heir=heir.record.run_id)


def commanded(run: Run, effects: list[Effect]) -> None:
    """Drop inherited clean-ups for entities that the run now commands itself."""
    if "ancestor" not in run.cursor and not items(run):
        return
    subjects = {effect.subject for effect in effects}
    if not subjects <= (known := set(run.stored("#run", "commanded", ()))):
        run.store("#run", "commanded", sorted(known | subjects))
    kept = [
        e for e in items(run) if not (e.get("dormant") and e["subject"] in subjects)
    ]
    if len(kept) < len(items(run)):
        save(run, kept)
