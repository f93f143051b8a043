"""A plan's steps as a tree, validated by Home Assistant's own schemas.

Building a node needs nothing but its text, so a stored plan always opens. What depends
on integrations (conditions, triggers, device actions) is prepared when it is needed.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from homeassistant.components.device_automation import action as device_action
from homeassistant.core import HomeAssistant
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import condition, config_validation as cv, trigger
from homeassistant.helpers.script_variables import ScriptVariables
from homeassistant.helpers.template import Template
from homeassistant.helpers.typing import ConfigType
from lru import LRU
import probatio

from ..home.triggers import is_early
from ..model import codec
from ..model.commands import Call
from ..model.errors import Refused
from .schemas import ASK, IN_PLAN_KEYS, STEP
from .validation import Path, validate

MAX_NESTING = 32
_NONE: Mapping[str, Any] = MappingProxyType({})
_LEAVES_KEPT = 1024
_LONGEST_LEAF = 1000


@dataclass(slots=True, eq=False)
class Node:
    """One step of a plan. Shared by every run of that plan, and a leaf by plans too."""

    kind: str
    # The validated step, without the blocks nested in it.
    config: ConfigType
    # Where it stands, for messages. A leaf has no one place, and needs none.
    path: Path = ()
    blocks: Mapping[str, list[Node]] = _NONE
    # Conditions, by the name of the block that they choose, or by their own key.
    tests: Mapping[str, list[ConfigType]] = _NONE
    templates: tuple[Template, ...] = ()
    # For a call with nothing that could render differently: the call, and its rules.
    rendered: tuple[Call, dict[str, Any]] | None = None
    _checkers: dict[str, list[condition.ConditionChecker]] | None = None
    _validated: Any = None

    @property
    def label(self) -> str:
        """Name the step as the ledger lists it."""
        action = self.config.get("action")
        return action if isinstance(action, str) else self.kind

    def walk(self) -> Iterator[Node]:
        """Yield this node and all below it."""
        yield self
        for block in self.blocks.values():
            for node in block:
                yield from node.walk()

    async def checkers(
        self, hass: HomeAssistant
    ) -> dict[str, list[condition.ConditionChecker]]:
        """Return `tests`, ready to be checked."""
        if self._checkers is None:
            made = {
                name: [
                    await condition.async_from_config(
                        hass, await condition.async_validate_condition_config(hass, one)
                    )
                    for one in copy_tree(configs)
                ]
                for name, configs in self.tests.items()
            }
            if self._checkers is None:
                self._checkers = made
            else:
                _unload(made)
        return self._checkers

    async def validated(self, hass: HomeAssistant) -> Any:
        """Return a device action or a wait's triggers, as their integrations see it."""
        if self._validated is None:
            config = copy_tree(self.config)
            if self.kind == cv.SCRIPT_ACTION_DEVICE_AUTOMATION:
                valid = await device_action.async_validate_action_config(hass, config)
                self._validated = valid
            else:
                self._validated = await trigger.async_validate_trigger_config(
                    hass, config["wait_for_trigger"]
                )
        return self._validated

    async def early_triggers(self, hass: HomeAssistant) -> list[ConfigType]:
        """Return a wait's triggers with all but Home Assistant's own disabled."""
        triggers = []
        for config in copy_tree(self.config["wait_for_trigger"]):
            if is_early(config):
                triggers += await trigger.async_validate_trigger_config(hass, [config])
            else:
                triggers.append({"platform": "event", "enabled": False})
        return triggers

    @property
    def needs_integrations(self) -> bool:
        """Whether `prepare` has anything to do."""
        return bool(self.tests) or self.kind in _VALIDATED_BY_INTEGRATIONS

    async def prepare(self, hass: HomeAssistant) -> None:
        """Have the integrations concerned check the step."""
        try:
            await self.checkers(hass)
            if self.kind in _VALIDATED_BY_INTEGRATIONS:
                await self.validated(hass)
        except (probatio.Invalid, HomeAssistantError) as err:
            raise _bad_step(self.path, err) from err

    def release(self) -> None:
        """Undo `prepare`: conditions hold listeners, and devices get renamed."""
        _unload(self._checkers or {})
        self._checkers = self._validated = None


_VALIDATED_BY_INTEGRATIONS = (
    cv.SCRIPT_ACTION_DEVICE_AUTOMATION,
    cv.SCRIPT_ACTION_WAIT_FOR_TRIGGER,
)


def _unload(checkers: dict[str, list[condition.ConditionChecker]]) -> None:
    for group in checkers.values():
        for checker in group:
            checker.async_unload()


class Leaves:
    """Plain calls and delays that were seen lately. Plans repeat them a great deal."""

    def __init__(self) -> None:
        self._by_text: LRU[str, Node] = LRU(_LEAVES_KEPT)

    def get(self, step: Any) -> Node | ConfigType:
        """Return a step's node, or only its config if it has rules to be checked."""
        text = codec.dumps(step)
        if (node := self._by_text.get(text)) is None:
            config = cv.script_action(step)
            if _in_plan_action(config):
                return config
            kind = cv.determine_script_action(config)
            node = Node(kind, config, templates=templates_in(config))
            if len(text) <= _LONGEST_LEAF:
                self._by_text[text] = node
        return node


@contextmanager
def refusing_depth() -> Iterator[None]:
    """Name the limit when a value is nested too deep even to be looked at."""
    try:
        yield
    except RecursionError:
        raise Refused("too_deep", limit=MAX_NESTING) from None


def copy_tree(value: Any) -> Any:
    """Copy dictionaries and lists. Home Assistant's validators change their input."""
    if isinstance(value, dict):
        return {key: copy_tree(item) for key, item in value.items()}
    return [copy_tree(item) for item in value] if isinstance(value, list) else value


def format_path(path: Path) -> str:
    """Write a path as `steps[2].then[0]`."""
    parts = (f"[{p}]" if isinstance(p, int) else f".{p}" for p in path)
    return "".join(parts).removeprefix(".")


def _bad_step(path: Path, err: Exception) -> Refused:
    if isinstance(err, probatio.Invalid):
        inner: list[Any] = err.path
        return Refused("bad_step", path=format_path((*path, *inner)), error=err.msg)
    return Refused("bad_step", path=format_path(path), error=err)


def build(step: Any, path: Path) -> Node:
    """Turn one top-level step, as it was written, into a node."""
    built: list[Node] = []
    for _ in build_into(built, copy_tree(step), path, Leaves()):
        pass
    return built[0]


def build_into(
    block: list[Node], step: Any, path: Path, leaves: Leaves
) -> Iterator[None]:
    """Add a top-level step's node, pausing at each step in it. `step` is used up."""
    try:
        config = yield from validate(step, leaves.get)
        yield from _add(block, config, path, depth=1)
    except probatio.Invalid as err:
        raise _bad_step(path, err) from err


def _add(
    block: list[Node], config: Node | ConfigType, path: Path, depth: int
) -> Iterator[None]:
    if depth > MAX_NESTING:
        raise Refused("too_deep", limit=MAX_NESTING)
    if isinstance(config, Node):
        block.append(config)
        return
    node = Node(cv.determine_script_action(config), config, path)
    blocks: dict[str, list[Node]] = {}
    for name, (where, steps) in _take_apart(node).items():
        inner = blocks[name] = []
        for index, step in enumerate(steps):
            yield from _add(inner, step, (*path, *where, index), depth + 1)
    node.blocks = blocks or _NONE
    if action := _in_plan_action(config):
        _check_in_plan_action(node, action)
    node.templates = templates_in([config, *node.tests.values()])
    block.append(node)
    yield


def _take_apart(node: Node) -> dict[str, tuple[Path, list[ConfigType]]]:
    """Move a step's conditions to `tests`, and return its blocks with their paths."""
    config = node.config
    blocks: dict[str, tuple[Path, list[ConfigType]]] = {}
    match node.kind:
        case cv.SCRIPT_ACTION_CHECK_CONDITION:
            test = {key: value for key, value in config.items() if key != "enabled"}
            node.tests = {"condition": [test]}
        case cv.SCRIPT_ACTION_IF:
            node.tests = {"then": config.pop("if")}
        case cv.SCRIPT_ACTION_CHOOSE:
            node.tests = tests = {}
            for index, option in enumerate(config.pop("choose")):
                name = f"option{index}"
                tests[name] = option["conditions"]
                blocks[name] = (("choose", index, "sequence"), option["sequence"])
        case cv.SCRIPT_ACTION_PARALLEL:
            for index, branch in enumerate(config.pop("parallel")):
                if branch.get("enabled", True):
                    blocks[f"branch{index}"] = (("parallel", index), branch["sequence"])
        case cv.SCRIPT_ACTION_REPEAT:
            repeat = config["repeat"]
            blocks["repeat"] = (("repeat", "sequence"), repeat.pop("sequence"))
            node.tests = {k: repeat.pop(k) for k in ("while", "until") if k in repeat}
    if node.kind != cv.SCRIPT_ACTION_DEVICE_AUTOMATION:
        for name in ("then", "else", "default", "sequence"):
            if name in config:
                blocks[name] = ((name,), config.pop(name))
    return blocks


def _in_plan_action(config: ConfigType) -> str | None:
    action = config.get("action")
    return action if isinstance(action, str) and action in (ASK, STEP) else None


def _check_in_plan_action(node: Node, action: str) -> None:
    data = node.config.get("data", {})
    if not isinstance(data, dict):
        return
    try:
        IN_PLAN_KEYS[action](data)
        # A condition is checked again and again, so it must not be rendered as data.
        if "expect" in data:
            expect = codec.plain(data.pop("expect"))
            node.tests = {"expect": cv.CONDITIONS_SCHEMA(expect)}
    except probatio.Invalid as err:
        raise _bad_step((*node.path, "data"), err) from err


def atoms_in(value: Any, *, keys: bool = False) -> list[Any]:
    """Return the values in a tree that hold no others, and if asked its keys."""
    atoms, pending = [], [value]
    for item in pending:
        if type(item) is str:
            atoms.append(item)
        elif isinstance(item, dict):
            atoms += item if keys else ()
            pending += item.values()
        elif isinstance(item, list):
            pending += item
        elif isinstance(item, ScriptVariables):
            pending.append(item.variables)
        else:
            atoms.append(item)
    return atoms


def templates_in(value: Any) -> tuple[Template, ...]:
    """Return the templates in a validated config."""
    return tuple([a for a in atoms_in(value, keys=True) if isinstance(a, Template)])
