"""A run's plan: its steps, its `finally`, and every script that they can call."""

from dataclasses import dataclass, field
import sys
from typing import Any

from homeassistant.core import HomeAssistant

from ..model import codec
from ..model.errors import LedgerError, Refused
from ..model.records import RunRecord
from .nodes import format_path
from .routines import (
    MAX_PLAN_BYTES,
    Routine,
    Routines,
    script_behind,
    snapshot,
    snapshot_script,
)
from .validation import Path

# Where a condition or a wait template belongs, and where only data can be.
_TEMPLATED = {
    *("condition", "conditions", "if", "while", "until", "and", "or", "not"),
    *("value_template", "wait_template", "expect"),
}
_ONLY_DATA = {
    *("data", "data_template", "event_data", "event_data_template"),
    *("for_each", "target", "variables"),
}
# These show no more than any user can read in the states.
_OPEN_TRIGGERS = {"state", "numeric_state", "template", "time", "time_pattern", "sun"}


def refuse_if_rendered(value: Any, path: Path, *, templated: bool = False) -> None:
    """Refuse steps whose templates Home Assistant rendered before handing them over."""
    if isinstance(value, dict):
        own = str(value.get("action")).endswith("agent_ledger.step")
        for key, item in value.items():
            if key not in _TEMPLATED and not isinstance(item, (dict, list)):
                continue
            if key not in _ONLY_DATA:
                refuse_if_rendered(item, (*path, key), templated=key in _TEMPLATED)
            elif own and isinstance(item, dict) and "expect" in item:
                refuse_if_rendered({"expect": item["expect"]}, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            refuse_if_rendered(item, (*path, index), templated=templated)
    elif templated and str(value).strip().lower() in ("true", "false", "none", ""):
        raise Refused("rendered_too_early", path=format_path(path))


def refuse_admin_steps(routine: Routine) -> None:
    """Refuse what Home Assistant lets only an admin do: its checks would not see it."""
    for node in routine.walk():
        triggers = node.config.get("wait_for_trigger", ())
        if node.kind in ("event", "device") or any(
            trigger["platform"] not in _OPEN_TRIGGERS for trigger in triggers
        ):
            raise Refused("needs_an_admin", path=format_path(node.path))


@dataclass(slots=True, eq=False)
class Plan:
    """Holds its routines until it is released."""

    library: Routines
    steps: Routine | None = None
    final: Routine | None = None
    # By entity ID.
    scripts: dict[str, Routine] = field(default_factory=dict)

    @property
    def has_waits(self) -> bool:
        """Whether any step waits for a template or a trigger."""
        nodes = (node for routine in self.routines for node in routine.walk())
        return any(node.kind.startswith("wait_") for node in nodes)

    @property
    def routines(self) -> list[Routine]:
        """All the parts."""
        return [r for r in (self.steps, self.final, *self.scripts.values()) if r]

    def fingerprint(self) -> str:
        """Return what is the same for the same plan, whatever the order of its keys."""
        parts = (self.steps, self.final, *(r for _, r in sorted(self.scripts.items())))
        return sys.intern(codec.digest([part and part.fingerprint for part in parts]))

    def release(self) -> None:
        """Let the routines go."""
        for routine in self.routines:
            self.library.release(routine)
        self.steps = self.final = None
        self.scripts = {}

    def script_for(self, hass: HomeAssistant, action: str) -> str | None:
        """Return the script entity behind an action. The snapshot has precedence."""
        if not action.startswith("script."):
            return None
        for entity_id, routine in self.scripts.items():
            if routine.action == action:
                return entity_id
        return script_behind(hass, action)

    async def take(
        self,
        hass: HomeAssistant,
        steps: list[Any] | None,
        script: str | None,
        final: list[Any] | None,
        parent: Plan | None,
    ) -> None:
        """Snapshot and check a plan. A parent's snapshots have precedence."""
        if script is None:
            text: str | None = snapshot({"sequence": steps})
        else:
            text = self._script_text(hass, script, parent)
        if text is None:
            raise Refused("unknown_script", script=script)
        self.steps = await self.library.get(text, script or "steps")
        if final:
            text = snapshot({"sequence": final})
            self.final = await self.library.get(text, "finally")
        for routine in (found := self.routines):
            for name in (m for m in routine.mentions if m.startswith("script.")):
                for entity_id in {name, script_behind(hass, name) or name}:
                    if entity_id not in self.scripts and (
                        text := self._script_text(hass, entity_id, parent)
                    ):
                        called = await self.library.get(text, entity_id)
                        self.scripts[entity_id] = called
                        found.append(called)
        if sum(len(routine.text) for routine in {*found}) > MAX_PLAN_BYTES:
            raise Refused("plan_too_large", limit="1 MiB")
        for routine in found:
            try:
                for node in routine.dependent:
                    await node.prepare(hass)
            except Refused as err:
                raise err.redacted(routine.secrets) from None

    async def reopen(self, record: RunRecord, texts: dict[str, str]) -> None:
        """Compile the plan of a stored run."""

        async def part(digest: str, root: str) -> Routine:
            if digest not in texts:
                raise LedgerError("plan_lost")
            return await self.library.get(texts[digest], root)

        if record.steps:
            self.steps = await part(record.steps, record.script or "steps")
        if record.final:
            self.final = await part(record.final, "finally")
        for entity_id, digest in record.scripts.items():
            self.scripts[entity_id] = await part(digest, entity_id)

    @staticmethod
    def _script_text(
        hass: HomeAssistant, entity_id: str, parent: Plan | None
    ) -> str | None:
        if parent and entity_id in parent.scripts:
            return parent.scripts[entity_id].text
        return snapshot_script(hass, entity_id)
