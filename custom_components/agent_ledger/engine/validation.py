"""Validating a step piece by piece, with the result of validating it whole.

Home Assistant's schema descends into every nested step in one call. Here it is given
each step without its blocks, so that the caller can pause between steps.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

from homeassistant.helpers import config_validation as cv
import probatio

type Path = tuple[str | int, ...]

# Where each kind of step keeps its blocks. Those of `choose` depend on the step.
_BLOCKS: dict[str, list[Path]] = {
    cv.SCRIPT_ACTION_CHOOSE: [("default",)],
    cv.SCRIPT_ACTION_IF: [("then",), ("else",)],
    cv.SCRIPT_ACTION_PARALLEL: [("parallel",)],
    cv.SCRIPT_ACTION_REPEAT: [("repeat", "sequence")],
    cv.SCRIPT_ACTION_SEQUENCE: [("sequence",)],
}
_LEAVES = (cv.SCRIPT_ACTION_CALL_SERVICE, cv.SCRIPT_ACTION_DELAY)


def validate(
    step: Any, leaf: Callable[[Any], Any] = cv.script_action
) -> Generator[None, None, Any]:
    """Return what `cv.script_action` would, with `leaf` applied to calls and delays.

    `step` is used up.
    """
    kind = _kind(step)
    taken = dict(_take_blocks(step, kind)) if kind in _BLOCKS else {}
    config = leaf(step) if kind in _LEAVES else cv.script_action(step)
    yield
    for where, steps in taken.items():
        block = _at(config, where)
        for index, inner in enumerate(steps):
            is_shorthand = where == ("parallel",) and (
                _kind(inner) != cv.SCRIPT_ACTION_SEQUENCE
            )
            try:
                valid = yield from validate(inner, leaf)
            except probatio.Invalid as err:
                err.prepend([*where, index])
                raise
            block.append({"sequence": [valid]} if is_shorthand else valid)
    return config


def _at(value: Any, where: Path) -> Any:
    return reduce(getitem, where, value)


def _kind(step: Any) -> str:
    """Tell a step's kind. What has none is left to the schema to refuse."""
    try:
        return cv.determine_script_action(step)
    except TypeError, ValueError:
        return ""


def _take_blocks(step: Any, kind: str) -> Iterator[tuple[Path, list[Any]]]:
    """Empty the blocks that are lists of steps. Other forms are left to the schema."""
    places = _BLOCKS[kind]
    if kind == cv.SCRIPT_ACTION_CHOOSE and isinstance(step, dict):
        count = len(step["choose"]) if isinstance(step["choose"], list) else 0
        places = [*(("choose", n, "sequence") for n in range(count)), *places]
    for where in places:
        with suppress(LookupError, TypeError):
            block = _at(step, where)
            if isinstance(block, list) and all(isinstance(s, dict) for s in block):
                steps = block.copy()
                block.clear()
                yield where, steps
