"""What lies ahead of a run, as `lookahead` reads it."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ..model.commands import Effect

# The chain of clean-ups that carries on from one that the run has just sent.
CONTINUING = ""


@dataclass(slots=True)
class Sighting:
    """A command that lies ahead."""

    step_id: str
    due: float
    effects: list[Effect]
    # Clean-ups with nothing but delays and messages between them share a chain.
    chain: str
    # The run will get here, and with no wait on the way.
    certain: bool
    # It is in a script that is started as a run of its own.
    elsewhere: bool = False


@dataclass(slots=True)
class Outlook:
    """What lies ahead, in plan order."""

    commands: list[Sighting] = field(default_factory=list)
    # When each delay would end, by step ID.
    deadlines: dict[str, float] = field(default_factory=dict)

    def switched_on(self) -> set[str]:
        """Return the entities that the plan does more to than bring them to rest."""
        return {
            e.entity_id for each in self.commands for e in each.effects if not e.rest
        }

    def only(self, entities: Collection[str]) -> Outlook:
        """Return what lies ahead for some entities."""
        return Outlook(
            [
                replace(
                    each, effects=[e for e in each.effects if e.entity_id in entities]
                )
                for each in self.commands
            ]
        )
