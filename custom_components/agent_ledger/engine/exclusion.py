"""Keeping steps that command the same entity from spoiling each other's evidence.

Two increments in flight together would each take the other's effect for its own, so
such commands take turns. Settings do not wait; one that meets another is marked.
"""

from ..model.commands import Command, Effect, Kind
from ..model.records import Step
from .strand import Strand


class Exclusion:
    """Queues of strands, by entity."""

    def __init__(self) -> None:
        self._queues: dict[str, dict[Strand, None]] = {}
        self._queued: dict[Strand, list[str]] = {}
        # Steps that have an attempt and no result yet, by entity and action.
        self._unsettled: dict[str, dict[str, set[Step]]] = {}

    def join(self, strand: Strand, command: Command) -> bool:
        """Queue for a command's entities, if it needs that. Return whether it does."""
        toggle = command.call.action.endswith("toggle")
        entities = [
            effect.entity_id
            for effect in command.effects
            if toggle or effect.kind in (Kind.RELATIVE, Kind.LOOKUP)
        ]
        if entities and strand not in self._queued:
            # Joining all the queues at once means that two can never block each other.
            self._queued[strand] = [*{*entities}]
            for entity_id in entities:
                self._queues.setdefault(entity_id, {})[strand] = None
        return strand in self._queued

    async def take_turn(self, strand: Strand, command: Command) -> bool:
        """Wait until a command may be sent. Return whether that took any waiting."""

        def is_first() -> bool:
            queues = map(self._queues.__getitem__, self._queued[strand])
            return all(next(iter(queue)) is strand for queue in queues)

        if not self.join(strand, command) or is_first():
            return False
        return await strand.wait(is_first, brief=True)

    def contest(self, step: Step, effects: list[Effect]) -> set[Step]:
        """Note an attempt. Return the steps whose effect it may undo, unseen."""
        met: set[Step] = set()
        for effect in effects:
            if effect.kind is Kind.SETTING:
                by_action = self._unsettled.setdefault(effect.entity_id, {})
                by_action.setdefault(effect.call.action, set()).add(step)
                if len(by_action) > 1:
                    met.update(*by_action.values())
        return met if len(met) > 1 else set()

    def settle(self, step: Step) -> None:
        """Undo `contest`."""
        for effect in step.command.effects if step.command else ():
            by_action = self._unsettled.get(effect.entity_id, {})
            if steps := by_action.get(effect.call.action):
                steps.discard(step)
                if not steps:
                    del by_action[effect.call.action]
                if not by_action:
                    del self._unsettled[effect.entity_id]

    def leave(self, strand: Strand) -> None:
        """Let the next ones go."""
        for entity_id in self._queued.pop(strand, ()):
            queue = self._queues[entity_id]
            del queue[strand]
            if queue:
                next(iter(queue)).wake()
            else:
                del self._queues[entity_id]
