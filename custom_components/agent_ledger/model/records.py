"""Runs and steps as the ledger holds them. Times are Unix timestamps."""

from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Self

from . import codec
from .commands import Call, Command, Effect, Kind
from .status import Mode, Reason, RunStatus, StepStatus

type Row = tuple[Any, ...]

# A step's ID is its run's ID in the high bits and its position in the low ones, so
# that a run's steps lie together in the file, in order, with no index to maintain.
STEP_BITS = 32


def step_ids(run: int) -> range:
    """Return all the IDs that a run's steps can have."""
    return range(run << STEP_BITS, run + 1 << STEP_BITS)


def _text(value: str | None) -> str | None:
    """Replace lone surrogates, which SQLite cannot take."""
    return value and value.encode(errors="replace").decode()


@dataclass(slots=True, kw_only=True)
class RunRecord:
    """What is kept of a run after it has ended."""

    id: int
    run_id: str
    name: str
    key: str | None = None
    user_id: str | None = None
    status: RunStatus = RunStatus.RUNNING
    created: float
    ended: float | None = None
    # Identifies the plan, so that a reused `run_id` can be told from a repeat.
    fingerprint: str = ""
    # The caller chose the `run_id`, so it stays taken after the run is pruned.
    chosen: bool = False
    # Who asked an agent for this. Such a run's guarded commands need approval.
    speaker: str | None = None

    reason: Reason | None = None
    # Words that go with the reason: an error, or the text of a `stop`.
    detail: str | None = None
    outcome: RunStatus | None = None
    due: float | None = None
    approval_id: str | None = None
    response: Any = None
    conversation_response: str | None = None
    step_count: int = 0
    secrets: list[str] = field(default_factory=list)

    # Digests of the plan's parts: the steps, `finally`, and scripts by entity ID.
    steps: str | None = None
    final: str | None = None
    scripts: dict[str, str] = field(default_factory=dict)
    script: str | None = None
    mode: Mode = Mode.PARALLEL
    grace: float = 0
    start_at: float | None = None
    # The automation or script that started the run, and which firing of it.
    origin: str | None = None
    invocation: str | None = None
    # An agent wrote the plan, and it reaches only what is exposed to this assistant.
    assistant: str | None = None
    # The run has no plan, and this says who performs its steps.
    outside: str | None = None
    context_id: str = ""
    parent_context_id: str | None = None
    # Unique even where a `run_id` is not: operation IDs derive from it.
    nonce: str = ""

    def as_row(self) -> Row:
        """Return the values of `RUN_COLUMNS`."""
        values = zip(_RUN_INFO, _info_of(self), strict=True)
        info = {name: value for name, value in values if value is not None}
        return (
            self.id,
            _text(self.run_id),
            _text(self.name),
            _text(self.key),
            self.user_id,
            self.status.value,
            self.created,
            self.ended,
            self.fingerprint,
            self.chosen,
            self.speaker,
            codec.dumps(info),
        )

    @classmethod
    def from_row(cls, row: Row) -> Self:
        """Undo `as_row`."""
        values = dict(zip(RUN_COLUMNS, row, strict=True))
        values |= codec.loads(values.pop("info"))
        for name, kind in _RUN_TYPES.items():
            if name in values:
                values[name] = kind(values[name])
        return cls(**values)


RUN_COLUMNS = (
    *("id", "run_id", "name", "key", "user_id", "status", "created", "ended"),
    *("fingerprint", "chosen", "speaker", "info"),
)
_RUN_INFO = [name for name in RunRecord.__dataclass_fields__ if name not in RUN_COLUMNS]
_info_of = attrgetter(*_RUN_INFO)
_RUN_TYPES = {
    "status": RunStatus,
    "outcome": RunStatus,
    "reason": Reason,
    "mode": Mode,
    "chosen": bool,
}

STEP_COLUMNS = (
    *("id", "step_id", "action", "status", "reason", "started", "ended", "attempts"),
    *("intent", "facts"),
)


@dataclass(slots=True, eq=False)
class Step:
    """One entry in a run's ledger."""

    id: int
    step_id: str
    action: str
    started: float
    status: StepStatus = StepStatus.STARTED
    reason: Reason | None = None
    ended: float | None = None
    # How often the command may have left. Raised in the commit before each send.
    attempts: int = 0
    # What was to be sent. None for a step that sends nothing, such as a delay.
    command: Command | None = None
    # What was learned or decided: deadline, evidence, response, who answered.
    facts: dict[str, Any] = field(default_factory=dict)
    _intent: str | None = None

    @property
    def run(self) -> int:
        """The ID of the run's record."""
        return self.id >> STEP_BITS

    @property
    def parked(self) -> bool:
        """Whether the step waits for a person, or for the disk."""
        return "parked" in self.facts

    def intend(self, command: Command) -> None:
        """Say what the step sends."""
        self.command = command
        effects = [effect.as_stored() for effect in command.effects]
        self._intent = codec.dumps([*command.call, command.kind.value, effects])

    def as_row(self) -> Row:
        """Return the values of `STEP_COLUMNS`."""
        return (
            self.id,
            self.step_id,
            _text(self.action),
            self.status.value,
            self.reason and self.reason.value,
            self.started,
            self.ended,
            self.attempts,
            self._intent,
            codec.dumps(self.facts) if self.facts else None,
        )

    @classmethod
    def from_row(cls, row: Row) -> Self:
        """Undo `as_row`."""
        id_, step_id, action, status, reason, started, ended, attempts = row[:8]
        intent, facts = row[8:]
        command = None
        if intent:
            name, data, kind, stored = codec.loads(intent)
            effects = [Effect.from_stored(effect) for effect in stored]
            command = Command(Call(name, data), Kind(kind), effects)
        return cls(
            id_,
            step_id,
            action,
            started,
            StepStatus(status),
            reason and Reason(reason),
            ended,
            attempts,
            command,
            codec.loads(facts) if facts else {},
            intent,
        )
