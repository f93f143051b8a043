"""Validating a step piece by piece, with the result of validating it whole.

Home Assistant's schema descends into every nested step in one call. Here it is given
each step without its blocks, so that the caller can pause between steps.
"""

from collections.abc import Generator, Iterator
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.typing import ConfigType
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


def validate(step: Any) -> Generator[None, None, ConfigType]:
    """Return what `cv.script_action` would. `step` is used up."""
    taken = dict(_take_blocks(step))
    config = cv.script_action(step)
    yield
    for where, steps in taken.items():
        block = _at(config, where)
        for index, inner in enumerate(steps):
            try:
                valid = yield from validate(inner)
            except probatio.Invalid as err:
                err.prepend([*where, index])
                raise
            is_shorthand = where == ("parallel",) and (
                cv.determine_script_action(valid) != cv.SCRIPT_ACTION_SEQUENCE
            )
            block.append({"sequence": [valid]} if is_shorthand else valid)
    return config


def _at(value: Any, where: Path) -> Any:
    return reduce(getitem, where, value)


def _take_blocks(step: Any) -> Iterator[tuple[Path, list[Any]]]:
    """Empty the blocks that are lists of steps. Other forms are left to the schema."""
    try:
        kind = cv.determine_script_action(step)
    except TypeError, ValueError:
        return
    places = _BLOCKS.get(kind, [])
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
