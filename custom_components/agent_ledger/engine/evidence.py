"""Settling, entity by entity, a command that was in flight."""

from dataclasses import dataclass, field

from homeassistant.helpers.condition import ConditionChecker

from .. import rules
from ..model.commands import Effect, Kind, Verdict
from ..model.records import Step
from ..model.status import Reason
from . import entity_wait, winddown
from .run import Run
from .spot import Spot
from .strand import Strand


@dataclass(slots=True)
class Findings:
    """What the evidence leaves to be done. Effects that were reached are in neither."""

    unsent: list[Effect] = field(default_factory=list)
    doubtful: list[Effect] = field(default_factory=list)
    reason: Reason = Reason.IN_FLIGHT


def can_report(run: Run, effect: Effect) -> bool:
    """Tell whether a report from the entity could settle the effect."""
    return effect.kind is Kind.LOOKUP or run.engine.home.can_confirm(effect)


async def tally(run: Run, step: Step, effects: list[Effect]) -> None:
    """Before a look-up is sent, record what its targets hold."""
    for effect in effects:
        if effect.kind is Kind.LOOKUP:
            count = await run.engine.home.tally(effect, run.context)
            step.facts.setdefault("tallies", {})[effect.subject] = count


def unmark_power_cuts(strand: Strand, step: Step, effects: list[Effect]) -> None:
    """Take the "off" of a power cycle for no clean-up, if its "on" may have left."""
    if "overtaken" in step.facts and strand is not strand.run.winder:
        for effect in winddown.was_power_cut(strand.run, effects):
            effect.cleanup = False


async def _verdict(run: Run, step: Step, effect: Effect) -> Verdict:
    if effect.kind is not Kind.LOOKUP:
        verdict = rules.judge(effect, run.engine.home.live(effect.entity_id))
        doubted = verdict is Verdict.NOT_REACHED and "overtaken" in step.facts
        return Verdict.UNKNOWN if doubted else verdict
    before = step.facts.get("tallies", {}).get(effect.subject)
    now = await run.engine.home.tally(effect, run.context)
    if before is None or now is None or now < before:
        return Verdict.UNKNOWN
    return Verdict.REACHED if now > before else Verdict.NOT_REACHED


async def weigh(run: Run, step: Step, effects: list[Effect]) -> Findings:
    """Judge each effect, and record what its entity shows."""
    findings = Findings()
    for effect in effects:
        verdict = await _verdict(run, step, effect)
        state = run.engine.hass.states.get(effect.entity_id)
        step.facts.setdefault("evidence", {})[effect.entity_id] = {
            "state": state and state.state,
            "live": run.engine.home.live(effect.entity_id) is not None,
            "verdict": verdict.value,
        }
        if verdict is Verdict.REACHED:
            continue
        if effect.guarded:
            findings.reason = Reason.GUARDED
        elif effect.cleanup or (verdict is Verdict.NOT_REACHED and not effect.pulse):
            findings.unsent.append(effect)
            continue
        elif verdict is Verdict.NOT_REACHED:
            findings.reason = Reason.PULSE
        elif effect.kind is not Kind.OPAQUE:
            findings.reason = Reason.NO_EVIDENCE
        findings.doubtful.append(effect)
    return findings


@dataclass(slots=True)
class Expectation:
    """The `expect` of `agent_ledger.step`."""

    spot: Spot
    checkers: list[ConditionChecker]

    @property
    def entities(self) -> set[str]:
        """What the condition reads."""
        return entity_wait.reads(self.spot, only_test="expect")

    def is_live(self) -> bool:
        """Tell whether all that the condition reads is a live report."""
        return all(map(self.spot.run.engine.home.live, self.entities))

    def holds(self) -> bool:
        """Tell whether live reports prove the effect."""
        return self.is_live() and bool(self.spot.check(self.checkers))
