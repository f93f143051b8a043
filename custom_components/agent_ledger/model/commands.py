"""What a call does to the home, in a form that can be stored and judged later."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Self


class Kind(StrEnum):
    """How a command that was in flight at a crash can be settled."""

    SETTING = "setting"
    RELATIVE = "relative"
    LOOKUP = "lookup"
    READ = "read"
    MESSAGE = "message"
    OPAQUE = "opaque"


class Verdict(StrEnum):
    """What the evidence says of one effect."""

    REACHED = "reached"
    NOT_REACHED = "not_reached"
    UNKNOWN = "unknown"


class Call(NamedTuple):
    """A rendered action call. `data` includes the target."""

    action: str
    data: dict[str, Any]


@dataclass(slots=True)
class Effect:
    """What a call does to one entity."""

    entity_id: str
    kind: Kind
    # The plain call that has this effect on this entity alone. For a setting it is
    # the absolute form: `turn_off` where the plan said `toggle`.
    call: Call
    # What the entity shows once the call has worked. Only `rules` reads it.
    want: Any = None
    # What it showed beforehand, or None if it showed nothing. Only `rules` reads it.
    before: Any = None
    # Brings the entity to rest: off, closed, stopped, locked, code cleared.
    rest: bool = False
    guarded: bool = False
    # The entity may fall back by itself, so "not reached" does not mean "not sent".
    pulse: bool = False
    # The part of the entity that is changed, where parts rest separately: a code slot.
    facet: str = ""
    # Set by the run: this brings the entity to rest, or back to how the run found it.
    cleanup: bool = False

    @property
    def subject(self) -> str:
        """Name the thing that is changed."""
        return f"{self.entity_id}#{self.facet}" if self.facet else self.entity_id

    @property
    def name(self) -> str:
        """Tell it from other effects. Stored clean-ups and debts go by this."""
        return f"{self.subject} {self.call.action}"

    def as_stored(self) -> dict[str, Any]:
        """Return the stored form, which leaves out what is unset."""
        stored: dict[str, Any] = {
            "entity_id": self.entity_id,
            "kind": self.kind.value,
            "call": list(self.call),
        }
        for name in ("want", "before", "rest", "guarded", "pulse", "facet", "cleanup"):
            value = getattr(self, name)
            if value is not None and value is not False and value != "":
                stored[name] = value
        return stored

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """Undo `as_stored`."""
        return cls(
            **{**stored, "kind": Kind(stored["kind"]), "call": Call(*stored["call"])}
        )


class Command(NamedTuple):
    """A call with its effects. `kind` settles a call that has none."""

    call: Call
    kind: Kind
    effects: list[Effect]
