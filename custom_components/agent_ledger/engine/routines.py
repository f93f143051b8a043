"""Snapshots of plans and scripts. Equal text is compiled and stored once."""

import asyncio
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
import sys
from typing import Any

from homeassistant.core import HomeAssistant, valid_entity_id
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers.script import DEFAULT_MAX

from ..home import internals
from ..model import codec, secrets
from ..model.errors import Refused
from ..model.status import Mode
from . import nodes
from .nodes import Leaves, Node
from .turnstile import SLICE_SECONDS

MAX_PLAN_BYTES = 2**20
# How much text of unused routines stays compiled, for the next run of the same plan.
_KEEP_BYTES = 2**18
# Longer text is read in a thread.
_SHORT_BYTES = 2**15


@dataclass(slots=True, eq=False)
class Routine:
    """A list of steps: a plan's own, its `finally`, or a script's."""

    digest: str
    text: str
    nodes: list[Node] = field(default_factory=list)
    # Those that depend on integrations.
    dependent: Sequence[Node] = ()
    # Every string that could name an entity or an action.
    mentions: tuple[str, ...] = ()
    # For a script: the name of its action, and its settings.
    action: str | None = None
    alias: str | None = None
    variables: Node | None = None
    mode: Mode = Mode.SINGLE
    limit: int = DEFAULT_MAX
    users: int = 0
    _survey: tuple[str, tuple[str, ...]] | None = None

    @property
    def fingerprint(self) -> str:
        """What is the same for the same steps, whatever the order of their keys."""
        return self._surveyed()[0]

    @property
    def secrets(self) -> tuple[str, ...]:
        """The codes, passwords and tokens in the text."""
        return self._surveyed()[1]

    def _surveyed(self) -> tuple[str, tuple[str, ...]]:
        """Work out what only a new run needs, so that a recovery is spared it."""
        if self._survey is None:
            with nodes.refusing_depth():
                source = codec.loads(self.text)
                self._survey = codec.digest(source), tuple(secrets.find(source))
        return self._survey

    def walk(self) -> Iterator[Node]:
        """Yield the steps, at any depth."""
        for node in self.nodes:
            yield from node.walk()

    def read(self) -> Any:
        """Take what needs only the text, and return its source. Any thread may."""
        with nodes.refusing_depth():
            source = codec.loads(self.text)
            self.mentions = _mentions(source)
        if len(self.text) > _SHORT_BYTES:
            self._surveyed()
        return source

    def compile(self, source: Any, root: str, leaves: Leaves) -> Iterator[None]:
        """Build the nodes, pausing after each step."""
        self.action, self.alias = source.get("action"), source.get("alias")
        self.mode = Mode(source.get("mode", Mode.SINGLE))
        self.limit = int(source.get("max", DEFAULT_MAX))
        if source.get("variables"):
            self.variables = nodes.build({"variables": source["variables"]}, (root,))
        steps = source["sequence"] or []
        dependent: list[Node] = []
        for index, step in enumerate(steps if isinstance(steps, list) else [steps]):
            yield from nodes.build_into(self.nodes, step, (root, index), leaves)
            dependent += [n for n in self.nodes[-1].walk() if n.needs_integrations]
        self.dependent = dependent or ()


def _blank(text: str) -> Routine:
    return Routine(blake2b(text.encode(), digest_size=16).hexdigest(), text)


def _mentions(source: Any) -> tuple[str, ...]:
    texts = {a for a in nodes.atoms_in(source) if isinstance(a, str) and "." in a}
    names = {
        sys.intern(name)
        for text in texts
        if len(text) < 1000
        for name in text.lower().replace(" ", "").split(",")
        if valid_entity_id(name)
    }
    return tuple(sorted(names))


def snapshot(source: dict[str, Any]) -> str:
    """Return the text that a routine is stored as."""
    with nodes.refusing_depth():
        text = codec.dumps(source)
    if len(text) > MAX_PLAN_BYTES:
        raise Refused("plan_too_large", limit="1 MiB")
    return text


def snapshot_script(hass: HomeAssistant, entity_id: str) -> str | None:
    """Return the text of a script as it is now, or None if there is no such script."""
    if (config := internals.script_config(hass, entity_id)) is None:
        return None
    # The action keeps the script's first name when its entity is renamed.
    entry = er.async_get(hass).async_get(entity_id)
    kept = ("alias", "variables", "mode", "max", "sequence")
    return snapshot(
        {"action": f"script.{entry.unique_id}" if entry else entity_id}
        | {key: config[key] for key in kept if key in config}
    )


def script_behind(hass: HomeAssistant, action: str) -> str | None:
    """Return the script entity that an action such as `script.water` runs."""
    domain, _, key = action.partition(".")
    return internals.script_entity_id(hass, key) if domain == "script" else None


class Routines:
    """The compiled routines that runs use, and a few that they used lately."""

    def __init__(self) -> None:
        self._by_text: dict[str, Routine] = {}
        self._unused: OrderedDict[str, None] = OrderedDict()
        self._unused_bytes = 0
        self._leaves = Leaves()

    async def get(self, text: str, root: str) -> Routine:
        """Return a routine, without holding up the event loop for a long one."""
        if text in self._by_text:
            return self._hold(text)
        loop, routine = asyncio.get_running_loop(), _blank(text)
        if len(text) > _SHORT_BYTES:
            source = await loop.run_in_executor(None, routine.read)
        else:
            source = routine.read()
        pause_at = loop.time() + SLICE_SECONDS
        for _ in self._compile(routine, source, root):
            if loop.time() > pause_at:
                await asyncio.sleep(0)
                pause_at = loop.time() + SLICE_SECONDS
        return self._hold(text)

    def get_now(self, text: str, root: str) -> Routine:
        """Return a routine at once."""
        if text not in self._by_text:
            routine = _blank(text)
            for _ in self._compile(routine, routine.read(), root):
                pass
        return self._hold(text)

    def release(self, routine: Routine) -> None:
        """Undo one `get`."""
        routine.users -= 1
        if routine.users:
            return
        for node in routine.dependent:
            node.release()
        self._unused[routine.text] = None
        self._unused_bytes += len(routine.text)
        while self._unused_bytes > _KEEP_BYTES:
            text, _ = self._unused.popitem(last=False)
            self._unused_bytes -= len(text)
            del self._by_text[text]

    def in_use(self) -> set[str]:
        """Return the digests of the routines that are held."""
        return {r.digest for r in self._by_text.values() if r.users}

    def _hold(self, text: str) -> Routine:
        routine = self._by_text[text]
        routine.users += 1
        if text in self._unused:
            del self._unused[text]
            self._unused_bytes -= len(text)
        return routine

    def _compile(self, routine: Routine, source: Any, root: str) -> Iterator[None]:
        try:
            with nodes.refusing_depth():
                yield from routine.compile(source, root, self._leaves)
        except Refused as err:
            raise err.redacted(routine.secrets) from None
        self._by_text.setdefault(routine.text, routine)


async def check(steps: Any, root: str) -> None:
    """Refuse steps that Home Assistant's schemas or the limits do not allow."""
    await Routines().get(snapshot({"sequence": steps}), root)
