"""`agent_ledger.ask`. An approval belongs to its step, and so ends with it."""

from secrets import token_urlsafe
from typing import Any

from homeassistant.util.ulid import ulid_now

from ..model.records import Step
from ..model.status import Reason, RunStatus, StepStatus
from . import ending, lateness
from .schemas import ASK, ASK_SCHEMA
from .spot import Spot
from .strand import Strand


def ask(spot: Spot, data: dict[str, Any]) -> Step:
    """Begin the step. People are told of it once it is on disk."""
    fields = ASK_SCHEMA(data)
    lateness.miss_if_late(spot.strand)
    step = spot.begin(ASK)
    step.facts.update(fields, due=step.started + fields.pop("timeout"))
    return step


def void(step: Step) -> None:
    """Withdraw an approval. If the run goes on, it asks anew, with the same expiry."""
    for name in ("approval_id", "token", "answer"):
        step.facts.pop(name, None)


async def await_answer(strand: Strand, step: Step) -> dict[str, Any]:
    """Return who approved, or end the run."""
    run, facts = strand.run, step.facts
    if "approval_id" not in facts:
        # The token lets a tap on a phone's notification answer, once.
        facts.update(approval_id=ulid_now(), token=token_urlsafe())
        run.engine.askers.add(run)
        run.save_step(step)
    await strand.wait(lambda: "answer" in facts, due=facts["due"])
    await strand.until_started()
    if not (answer := facts.pop("answer", None)):
        reason = Reason.APPROVAL_EXPIRED if answer is None else Reason.APPROVAL_DENIED
        strand.reached(facts.get("answered", facts["due"]))
        run.end_step(step, StepStatus.FAILED, reason)
        ending.give_up(strand, RunStatus.CANCELLED, reason)
    strand.answered(step)
    run.end_step(step, StepStatus.DONE)
    return {"approved_by": facts["by"]}
