"""One step at a time for commands that are judged against what was there before.

Two increments in flight together would each take the other's effect for its own.
"""

from ..model.commands import Command, Kind
from .strand import Strand


class Exclusion:
    """Queues of strands, by entity."""

    def __init__(self) -> None:
        self._queues: dict[str, dict[Strand, None]] = {}
        self._queued: dict[Strand, list[str]] = {}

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

    def leave(self, strand: Strand) -> None:
        """Let the next ones go."""
        for entity_id in self._queued.pop(strand, ()):
            queue = self._queues[entity_id]
            del queue[strand]
            if queue:
                next(iter(queue)).wake()
            else:
                del self._queues[entity_id]
