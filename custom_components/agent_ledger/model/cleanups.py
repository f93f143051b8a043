"""A clean-up that a run still has to send."""

from dataclasses import dataclass
from typing import Any, Self

from .commands import Effect


@dataclass(frozen=True, slots=True)
class Cleanup:
    """One effect in a wind-down."""

    # Where it stands in the plan, and how many commands lie before it.
    step_id: str
    order: int
    effect: Effect
    due: float
    # Clean-ups with nothing but delays and messages between them share a chain.
    chain: str
    # It is dropped if its parked run goes on.
    parked: bool = False
    # It comes from a replaced run, and is dropped if this one commands the entity.
    inherited: bool = False
    # It is sent whatever this run has done to the entity.
    always: bool = False
    # The ledger entry, once it is being sent.
    step: int | None = None

    @property
    def name(self) -> str:
        """Tell it from the run's other clean-ups."""
        return self.effect.name

    def as_stored(self) -> dict[str, Any]:
        """Return the stored form."""
        stored = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return stored | {"effect": self.effect.as_stored()}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """Undo `as_stored`."""
        return cls(**{**stored, "effect": Effect.from_stored(stored["effect"])})
