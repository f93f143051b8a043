"""Compare what a command wants with what an entity shows.

A want maps "state", or the name of an attribute, to a check: a list of an operator
and its arguments. Wants are stored, so an operator never changes its meaning.
"""

from collections.abc import Callable
from typing import Any

from homeassistant.const import STATE_UNAVAILABLE
from homeassistant.core import State

from ..model.commands import Effect, Kind, Verdict
from .states import Shown, shown_by

type Want = dict[str, list[Any]]

# Part of a want that no state shows. The other parts can still disprove it.
UNSEEN: Want = {"?": ["unseen"]}

# Motors stop a little short of a position, or a little past it.
POSITION_STEP = 4
_NOISE = 1e-6
_HUE_SLACK = 10
_SATURATION_SLACK = 15


def _near(value: Any, was: Any, target: float, step: float) -> bool:
    """Allow for rounding to `step`, and for truncation if the value has moved."""
    error = abs(float(value) - target)
    if error <= step / 2 + _NOISE:
        return True
    return error < step and was is not None and error < abs(float(was) - target)


def _colour(value: Any, _was: Any, hue: float, saturation: float) -> bool:
    """Allow for a lamp's gamut. Near white, hue means nothing."""
    turn = abs((value[0] - hue + 180) % 360 - 180)
    return bool(
        abs(value[1] - saturation) <= _SATURATION_SLACK
        and (turn <= _HUE_SLACK or saturation < _SATURATION_SLACK)
    )


# Each takes the value shown, the value shown beforehand, and the check's arguments.
_OPERATORS: dict[str, Callable[..., bool]] = {
    "in": lambda value, _, *allowed: value in allowed,
    "not": lambda value, _, *refused: value not in refused,
    "near": _near,
    "between": lambda value, _, low, high: low <= float(value) <= high,
    "colour": _colour,
    "has": lambda value, _, *items: set(items) <= set(value),
    "changed": lambda value, was: value != was,
}


def _travelled(shown: Shown, before: Shown, target: int) -> bool | None:
    """Tell whether a cover or valve is at a position, or heading for it."""
    state, position = shown.get("state"), shown.get("current_position")
    if state == "opening":
        return target > 0 and (position is None or position <= target)
    if state == "closing":
        return target < 100 and (position is None or position >= target)
    if target == 0 or state == "closed":
        # No slack here: a valve that is nearly closed still runs.
        return target == 0 and state == "closed"
    if position is None:
        return state == "open" if target == 100 else None
    return _near(position, before.get("current_position"), target, POSITION_STEP)


def _check(name: str, check: list[Any], shown: Shown, before: Shown) -> bool | None:
    operator, *arguments = check
    if operator == "travel":
        return _travelled(shown, before, *arguments)
    if operator == "flag":
        # Such an attribute is left out, or empty, while it is false.
        return bool(shown.get(name)) is arguments[0]
    if name not in shown:
        return None
    if shown[name] is None:
        return False
    return _OPERATORS[operator](shown[name], before.get(name), *arguments)


def _holds(want: Want, shown: Shown, before: Shown | None) -> bool | None:
    """Return False if any check fails, else None if any cannot be made."""
    result: bool | None = True
    for name, check in want.items():
        try:
            held = _check(name, check, shown, before or {})
        except TypeError, ValueError, LookupError:
            # Integrations put all sorts in attributes.
            held = None
        if held is False:
            return False
        if held is None:
            result = None
    return result


def _judge_relative(effect: Effect, shown: Shown) -> Verdict:
    if any(shown.get(name) != effect.before.get(name) for name in effect.want):
        moved_right = _holds(effect.want, shown, effect.before)
        return Verdict.REACHED if moved_right else Verdict.UNKNOWN
    # Unmoved. That is as expected only at the end of the range: a small step must
    # not pass for rounding.
    exact = {
        name: ["near", check[1], 0] if check[0] == "near" else check
        for name, check in effect.want.items()
    }
    return Verdict.REACHED if _holds(exact, shown, None) else Verdict.NOT_REACHED


def judge(effect: Effect, live: State | None) -> Verdict:
    """Say what a live report, if there is one, proves about `effect`."""
    if (
        live is None
        or live.state == STATE_UNAVAILABLE
        or not effect.want
        or effect.kind is Kind.LOOKUP
    ):
        return Verdict.UNKNOWN
    # A helper that was never set is live and `unknown`.
    shown = shown_by(live) | {"state": live.state}
    if effect.kind is Kind.RELATIVE:
        return _judge_relative(effect, shown)
    held = _holds(effect.want, shown, effect.before)
    if held is None:
        return Verdict.UNKNOWN
    return Verdict.REACHED if held else Verdict.NOT_REACHED


def observable(effect: Effect) -> bool:
    """Tell whether any state could confirm `effect`."""
    return (
        effect.kind is not Kind.LOOKUP
        and bool(effect.want)
        and UNSEEN.keys().isdisjoint(effect.want)
    )


def restores(effect: Effect, earlier: Any) -> bool:
    """Tell whether this setting puts its entity back to an earlier `before`."""
    return (
        effect.kind is Kind.SETTING
        and bool(effect.want and earlier)
        and _holds(effect.want, earlier, earlier) is True
    )
