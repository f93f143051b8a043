"""What memory takes and gives back.

An owner is a user's ID, else a satellite's device ID, else None for an automation.
"""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

MAX_TEXT = 65_536
MAX_QUERY = 2_000
MAX_LABEL = 255
MAX_RESULTS = 100
MAX_DOCUMENT_MIB = 20

# Stored in place of an owner. Neither can be the ID of a user or a device.
HOUSEHOLD = ""
AUTOMATIONS = "*"


class Scope(StrEnum):
    """Who can recall a memory."""

    PERSONAL = "personal"
    HOUSEHOLD = "household"


class Kind(StrEnum):
    """Where a memory came from."""

    FACT = "fact"
    TURN = "turn"
    DOCUMENT = "document"


class State(StrEnum):
    """How memory is doing."""

    READY = "ready"
    INDEXING = "indexing"
    DEGRADED = "degraded"
    FAILED = "failed"


def audiences(owner: str | None, scope: Scope | None = None) -> tuple[str, ...]:
    """Return the stored owners whose memories `owner` may see."""
    own = owner or AUTOMATIONS
    if scope is None:
        return (own, HOUSEHOLD)
    return (HOUSEHOLD,) if scope == Scope.HOUSEHOLD else (own,)


class Draft(NamedTuple):
    """A memory to store. Times are Unix times."""

    kind: Kind
    owner: str
    text: str
    at: float
    key: str | None = None
    speaker: str | None = None
    thread: str | None = None
    expires: float | None = None
    path: str | None = None


@dataclass(frozen=True, slots=True)
class Item:
    """A memory, or one passage of a long one."""

    memory_id: str
    text: str
    kind: Kind
    # A document's path; otherwise the same as `kind`.
    source: str
    scope: Scope
    at: datetime
    key: str | None
    speaker: str | None
    thread: str | None
    expires: datetime | None
    # Orders the results of one recall, and means nothing outside it.
    score: float | None = None


@dataclass(frozen=True, slots=True)
class Page:
    """Memories, newest first, and how many there are on all pages."""

    items: list[Item]
    total: int


@dataclass(frozen=True, slots=True)
class Skipped:
    """A file or folder that was not read. `reason` is a key under `exceptions`."""

    path: str
    reason: str


@dataclass(frozen=True, slots=True)
class Health:
    """Counts only, so that anyone may see it."""

    state: State
    memories: int = 0
    documents: int = 0
    skipped_files: int = 0
    # Files to read, memories to index and passages to embed.
    pending: int = 0
    # A key under `exceptions`.
    problem: str | None = None


@dataclass(slots=True)
class Report:
    """What a check found and did."""

    checked: int = 0
    queries_tried: int = 0
    queries_passed: int = 0
    # What was rebuilt: `file`, `source`, `passages`, `text_index` or `vectors`.
    rebuilt: list[str] = field(default_factory=list)
    # How many memories are gone; None if the damaged file could not even be counted.
    lost: int | None = 0
    # IDs of memories whose text is no longer what was stored.
    altered: list[str] = field(default_factory=list)
    damaged_file: str | None = None
    skipped: list[Skipped] = field(default_factory=list)
    embeddings_problem: str | None = None

    @property
    def ok(self) -> bool:
        """Whether all that was stored can be recalled."""
        return (
            self.lost == 0
            and not self.altered
            and self.queries_passed == self.queries_tried
        )
