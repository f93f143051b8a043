"""The words that runs and steps are described in."""

from enum import StrEnum, auto


class RunStatus(StrEnum):
    """Where a run stands."""

    RUNNING = auto()
    WAITING = auto()
    AWAITING_APPROVAL = auto()
    NEEDS_REVIEW = auto()
    COMPLETED = auto()
    FAILED = auto()
    CANCELLED = auto()
    MISSED = auto()


ENDED = frozenset(
    {RunStatus.COMPLETED, RunStatus.FAILED, RunStatus.CANCELLED, RunStatus.MISSED}
)
CALLED_OFF = ENDED - {RunStatus.COMPLETED}


class StepStatus(StrEnum):
    """Where a step stands."""

    STARTED = auto()
    DONE = auto()
    FAILED = auto()
    UNCERTAIN = auto()
    OWED = auto()
    SKIPPED = auto()


NOT_DONE = frozenset({StepStatus.FAILED, StepStatus.SKIPPED})


class Mode(StrEnum):
    """What a new run does about others with its key."""

    SINGLE = auto()
    RESTART = auto()
    QUEUED = auto()
    PARALLEL = auto()


class Resolution(StrEnum):
    """A person's answer about a parked step."""

    DONE = auto()
    RETRY = auto()
    SKIP = auto()


class Delivery(StrEnum):
    """What is known of a setting on one entity, once it has been sent."""

    CONFIRMED = auto()
    SENT = auto()
    OWED = auto()
    UNAVAILABLE = auto()
    OVERRIDDEN = auto()


class Reason(StrEnum):
    """Why a run or step stands where it does. Each is worded as `reason_<value>`."""

    ALREADY_RUNNING = auto()
    APPROVAL_DENIED = auto()
    APPROVAL_EXPIRED = auto()
    CANCELLED = auto()
    CONDITION_FALSE = auto()
    ERROR = auto()
    EVIDENCE = auto()
    GUARDED = auto()
    GUARDED_LATE = auto()
    HANDED_OVER = auto()
    IN_FLIGHT = auto()
    INTERRUPTED = auto()
    LATE = auto()
    MESSAGE_IN_FLIGHT = auto()
    NEVER_FINISHED = auto()
    NO_EVIDENCE = auto()
    OVERRIDDEN = auto()
    PULSE = auto()
    REPLACED = auto()
    RESENT = auto()
    RESOLVED = auto()
    RESTORED = auto()
    RUN_ENDED = auto()
    SENT_AHEAD = auto()
    STAYS_OFF = auto()
    STOPPED = auto()
    STORAGE = auto()
    SUPERSEDED = auto()
    TIMEOUT = auto()
    TURNED_OFF = auto()
    UNAVAILABLE = auto()
    UNCONFIRMED = auto()
    WIND_DOWN = auto()
    WOUND_DOWN = auto()
