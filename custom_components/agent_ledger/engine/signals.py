"""What the engine tells the rest of the integration."""

from typing import TYPE_CHECKING

from homeassistant.util.signal_type import SignalType

if TYPE_CHECKING:
    from ..model.records import Step
    from ..model.status import RunStatus
    from .run import Run

# A change to a run's status, deadline or questions is on disk. Comes with the status
# that was last announced, which is None for a new run.
RUN_CHANGED: SignalType[Run, RunStatus | None] = SignalType("agent_ledger_run")
# A wind-down left out a guarded command.
WITHHELD: SignalType[Run, Step] = SignalType("agent_ledger_withheld")
# The offer to send such a command has ended.
WITHHELD_ENDED: SignalType[()] = SignalType("agent_ledger_withheld_ended")
# The disk failed or works again, or a clean-up became owed, overdue or settled.
HEALTH_CHANGED: SignalType[()] = SignalType("agent_ledger_health")
# A recovery began, or is complete.
RECOVERY_CHANGED: SignalType[()] = SignalType("agent_ledger_recovery")
