"""Diagnostics get posted in public, so they hold the shape of runs and not their data.

Names, IDs, keys, call data, responses, messages and errors are all left out.
"""

from dataclasses import asdict
from itertools import islice
from typing import Any

from homeassistant.config_entries import ConfigEntryState
from homeassistant.core import HomeAssistant

from .engine import views
from .engine.engine import Engine
from .model.caller import SYSTEM
from .model.errors import StorageError
from .model.records import RunRecord
from .model.secrets import Redactor
from .notices.wording import clip
from .runtime import LedgerEntry
from .store import queries

_MOST = 20
_RUN = ("status", "reason_code", "mode", "created_at", "due_at", "ended_at")
_STEP = ("status", "reason_code", "started_at", "ended_at", "attempts", "confirmed")


async def _run(engine: Engine, record: RunRecord) -> views.View:
    hide, view = Redactor(record.secrets), views.summary(engine.hass, record)
    steps = await views.last_steps(engine, record, _MOST)
    return {key: view[key] for key in (*_RUN, "step_count")} | {
        "last_steps": [
            {key: step[key] for key in _STEP if key in step}
            | {key: clip(hide.text(step[key])) for key in ("step_id", "action")}
            | {"entities": hide(step.get("entities", [])[:5])}
            for step in steps
        ]
    }


async def _runs(engine: Engine) -> views.View:
    recent = queries.RunFilter(limit=_MOST)
    parked_first = sorted(engine.runs.values(), key=lambda run: not run.parked)
    try:
        latest = await engine.db.read(lambda db: queries.list_runs(db, recent))
        ended = [record for record in latest if record.run_id not in engine.runs]
        return {
            "open_runs": [await _run(engine, r.record) for r in parked_first[:_MOST]],
            "ended_runs": [await _run(engine, record) for record in ended],
        }
    except StorageError as err:
        return {"read_error": str(err)}


async def async_get_config_entry_diagnostics(
    hass: HomeAssistant, entry: LedgerEntry
) -> dict[str, Any]:
    """Return the engine's state, with at most twenty of anything."""
    if entry.state is not ConfigEntryState.LOADED:
        return {"state": entry.state.value, "reason": entry.reason}
    engine, notices = entry.runtime_data.engine, entry.runtime_data.notices
    debts = engine.delivery.debts
    return {
        "settings": asdict(engine.settings) | {"guarded": len(engine.settings.guarded)},
        "ready": engine.ready,
        "memory": await entry.runtime_data.memory.diagnostics(),
        "storage_error": engine.journal.error and str(engine.journal.error),
        "salvaged": engine.db.moved_to is not None,
        "counts": {status.value: count for status, count in engine.counts.items()}
        | {"debts": len(debts), "withheld": len(notices.withheld.pending(SYSTEM))},
        "debts": [
            {
                "entity_id": debt.effect.entity_id,
                "action": debt.effect.call.action,
                "since": views.timestamp(debt.since),
                "tries": debt.tries,
            }
            for debt in islice(debts, _MOST)
        ],
        "outages": [
            {k: len(v) if isinstance(v, list) else v for k, v in asdict(report).items()}
            for report in engine.outages[-_MOST:]
        ],
    } | await _runs(engine)
