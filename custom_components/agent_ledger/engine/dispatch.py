"""One command, from its intent to its result, however often Home Assistant stops.

Each phase returns the next. A step that is found with an attempt to its name is judged
before anything else, so nothing is sent twice on a guess.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from homeassistant.exceptions import ServiceNotFound

from .. import rules
from ..model import codec
from ..model.commands import Command, Effect, Kind
from ..model.records import Step
from ..model.status import Reason, Resolution, RunStatus, StepStatus
from . import (
    authority,
    delivery,
    ending,
    entity_wait,
    evidence,
    exposure,
    lateness,
    sending,
    touches,
)
from .evidence import Expectation
from .sending import NotRecorded, Sender, TimedOut
from .strand import Strand

type Phase = Callable[[], Awaitable[Phase]] | None

_GUARDED_GRACE_SECONDS = 60
_EXPECT_SECONDS = 60
# A condition can come true by the clock alone.
_EXPECT_POLL_SECONDS = 5
_LONGEST_BACK_OFF = 60


class Dispatch:
    """Carries out a step that has a command. `sender` stands in for an action call."""

    __slots__ = (
        *("_expectation", "_fresh", "_only", "_open", "_response", "_sender"),
        *("policy", "run", "step", "strand"),
    )

    def __init__(
        self,
        strand: Strand,
        step: Step,
        sender: Sender | None = None,
        expectation: Expectation | None = None,
    ) -> None:
        self.strand, self.run, self.step = strand, strand.run, step
        self.policy: dict[str, Any] = step.facts.get("policy", {})
        self._sender, self._expectation = sender, expectation
        # The effects to send next, if not the whole call, and those still to be judged.
        self._only: list[Effect] | None = None
        self._open: list[Effect] = []
        self._response: Any = step.facts.get("response")
        self._fresh = False

    @property
    def command(self) -> Command:
        """What the step sends."""
        assert self.step.command
        return self.step.command

    async def carry_out(self, *, fresh: bool = False) -> Any:
        """Return the response once the step has ended. `fresh`: it began just now."""
        step, phase = self.step, self._send
        self._fresh = fresh
        if not fresh:
            if step.attempts and not step.parked:
                self.run.engine.exclusion.join(self.strand, self.command)
            if step.attempts:
                self.run.engine.exclusion.contest(step, self.command.effects)
            await self.strand.until_started()
            if self.strand is self.run.winder and not step.attempts:
                self._only = self.command.effects
            if step.attempts:
                doubts = step.facts.get("doubts")
                self._open = [
                    e for e in self.command.effects if not doubts or e.subject in doubts
                ]
                phase = self._prove if "prove_by" in step.facts else self._judge
            if step.parked:
                phase = self._review
        following: Phase = phase
        try:
            while following:
                following = await following()
        finally:
            self.run.engine.exclusion.leave(self.strand)
            self.run.engine.exclusion.settle(step)
        return self._response

    def _end(self, status: StepStatus, reason: Reason | None = None) -> Phase:
        ending.unpark(self.run, self.step)
        self.run.end_step(self.step, status, reason)
        return None

    def _done(self) -> Phase:
        return self._end(*delivery.status_of(self.step, self.step.reason))

    def _park(self, reason: Reason) -> Phase:
        self.strand.check()
        self.strand.hand_in()
        self.run.engine.exclusion.leave(self.strand)
        ending.park(self.run, self.step, reason)
        return self._review

    # Sending

    async def _send(self) -> Phase:
        run, strand, step = self.run, self.strand, self.step
        ending.unpark(run, step)
        effects = self._only or self.command.effects
        if not await lateness.is_timeless(strand, effects):
            if run.cleanups and sending.is_being_wound_down(run, effects):
                # It lands first, or it would pass for this command's clean-up.
                await run.until(lambda: not sending.is_being_wound_down(run, effects))
                self._fresh = False
            if run.engine.warming(run):
                self._fresh &= not await entity_wait.for_targets(
                    strand,
                    step.step_id,
                    [effect.entity_id for effect in effects],
                    None if self._sender else self.command.call.action,
                )
            if effects:
                self._fresh &= not await run.engine.exclusion.take_turn(
                    strand, self.command
                )
            if not (self._fresh or step.attempts or self._sender):
                # The home has moved on since the step began.
                described = touches.describe(strand, self.command.call)
                if described.effects:
                    step.intend(described)
            if run.record.speaker:
                await exposure.admit(strand, step)
            if late := self._if_late(self._only or self.command.effects):
                return late
            if run.record.user_id:
                # Refuses a user who is no longer active.
                await authority.identify(run.engine.hass, run.record.user_id)
        if self._expectation and not step.attempts and self._expectation.holds():
            # Then its holding after a crash says nothing of the command.
            step.facts["held_before"] = True
        self._fresh = False
        return await self._attempt()

    def _if_late(self, effects: list[Effect]) -> Phase:
        """Return the phase that follows if the command is too late to be sent."""
        run, late = self.run, self.strand.lateness()
        rule = self.policy.get("if_late")
        if any(effect.guarded for effect in effects) and (
            late > _GUARDED_GRACE_SECONDS or run.is_blind
        ):
            return (
                self._skip_late if rule == "skip" else self._park(Reason.GUARDED_LATE)
            )
        if late <= run.record.grace or run.record.outcome or rule == "run":
            return None
        if rule is None:
            ending.give_up(self.strand, RunStatus.MISSED, Reason.LATE)
        return self._skip_late if rule == "skip" else self._park(Reason.LATE)

    async def _skip_late(self) -> Phase:
        return self._end(StepStatus.SKIPPED, Reason.LATE)

    async def _attempt(self) -> Phase:
        run, step = self.run, self.step
        effects = self._only or self.command.effects
        try:
            self._response = await sending.send(
                self.strand, step, self._only, self._sender
            )
        except NotRecorded:
            return self._park(Reason.STORAGE)
        except TimedOut:
            self.strand.reached()
            if self.strand is run.winder:
                return self._done()
            self._open += effects
            return self._uncertain(Reason.TIMEOUT)
        except Exception as err:  # noqa: BLE001 - raised again unless it is retried.
            self.strand.reached()
            return await self._failed(err, effects)
        self.strand.reached()
        if "respond" in step.facts:
            run.note_secrets(self._response)
            step.facts["response"] = self._response
            step.facts["response_hash"] = codec.digest(self._response)
        self._only = None
        return self._judge if self._open else self._after_effect()

    async def _failed(self, err: Exception, effects: list[Effect]) -> Phase:
        run, step = self.run, self.step
        step.facts["error"] = str(err) or type(err).__name__
        if (
            isinstance(err, ServiceNotFound)
            and run.resumed
            and touches.is_cleanup(effects)
        ):
            # Its integration is not back yet. The clean-up is owed; the run goes on.
            return self._judge if self._open else self._done()
        if self._may_repeat(effects, 0) and not sending.is_refusal(err):
            run.save_step(step)
            back_off = min(2 ** (step.attempts - 1), _LONGEST_BACK_OFF)
            await self.strand.wait(due=(due := run.engine.clock.now() + back_off))
            self.strand.reached(due)
            return self._send
        status, _ = delivery.status_of(step, None)
        self._end(
            status if status is StepStatus.OWED else StepStatus.FAILED, Reason.ERROR
        )
        raise err

    def _may_repeat(self, effects: list[Effect], least: int) -> bool:
        allowed: int = max(self.policy.get("retries", 0), least)
        return self.step.attempts <= allowed and not any(e.guarded for e in effects)

    def _after_effect(self) -> Phase:
        if self._expectation is None:
            return self._done()
        timeout = self.policy.get("timeout", _EXPECT_SECONDS)
        self.step.facts["prove_by"] = self.run.engine.clock.now() + timeout
        self.run.save_step(self.step)
        return self._prove

    async def _prove(self) -> Phase:
        """Wait for `expect` to hold."""
        step, expectation = self.step, self._expectation
        assert expectation
        watched, started = expectation.entities, self.run.engine.clock.now()
        if started > step.facts["prove_by"]:
            await entity_wait.until(
                self.strand, step.step_id, expectation.is_live, watched
            )
        self.strand.lateness()
        while not (proven := expectation.holds()) and (
            (now := self.run.engine.clock.now()) < step.facts["prove_by"]
        ):
            due = min(step.facts["prove_by"], now + _EXPECT_POLL_SECONDS)
            await self.strand.wait(expectation.holds, due=due, entities=watched)
        self.strand.reached()
        del step.facts["prove_by"]
        if proven:
            return self._done()
        self._open = [*self.command.effects]
        return self._uncertain(Reason.TIMEOUT)

    # After a crash

    async def _judge(self) -> Phase:
        run, step, command = self.run, self.step, self.command
        self.strand.lateness()
        if command.kind is Kind.READ:
            self._open = []
            return self._send
        if rules.ends_process(command.call.action):
            return self._end(StepStatus.DONE, Reason.EVIDENCE)

        evidence.unmark_power_cuts(self.strand, step, self._open)
        # Clean-ups first: they wait for nothing.
        effects = [effect for effect in self._open if effect.cleanup]
        later = [effect for effect in self._open if not effect.cleanup]
        if not effects:
            effects, later = later, []
            await self._await_reports(effects)
            if self._is_proven():
                return self._end(StepStatus.DONE, Reason.EVIDENCE)
        found = await evidence.weigh(run, step, effects)
        self.strand.check()
        self._open = later + found.doubtful
        if found.unsent and "wound" in run.cursor and not effects[0].cleanup:
            # The run is about to end, so nothing more is switched on.
            if not self._open:
                return self._end(StepStatus.SKIPPED, Reason.WOUND_DOWN)
        elif found.unsent:
            self._only, step.reason = found.unsent, Reason.RESENT
            if not self._open and not effects[0].cleanup:
                # Should it now be too late to send, the step is skipped, not uncertain.
                step.facts["unsent"] = True
            return self._send
        elif self._open and effects[0].cleanup:
            return self._judge
        # No report can stand in for a response.
        respond = "respond" in step.facts
        if command.kind is Kind.MESSAGE and not (
            respond or self._expectation or "if_uncertain" in self.policy
        ):
            return self._end(StepStatus.UNCERTAIN, Reason.MESSAGE_IN_FLIGHT)
        if self._open or not command.effects or respond:
            return self._uncertain(found.reason)
        if step.reason not in (Reason.RESENT, Reason.WIND_DOWN):
            step.reason = Reason.EVIDENCE
        touches.note_sent(run, command.effects)
        ending.unpark(run, step)
        return self._after_effect()

    def _is_proven(self) -> bool:
        expectation = self._expectation
        return bool(
            expectation and "held_before" not in self.step.facts and expectation.holds()
        )

    async def _await_reports(self, effects: list[Effect]) -> None:
        live = self.run.engine.home.live
        awaited = {e.entity_id for e in effects if evidence.can_report(self.run, e)}
        if self._expectation:
            awaited |= self._expectation.entities
        await entity_wait.until(
            self.strand, self.step.step_id, lambda: all(map(live, awaited)), awaited
        )

    def _uncertain(self, reason: Reason) -> Phase:
        step, rule = self.step, self.policy.get("if_uncertain")
        if rule == "skip":
            return self._end(StepStatus.UNCERTAIN, reason)
        if rule == "retry" and not step.parked and self._may_repeat(self._open, 1):
            step.reason = Reason.RESENT
            return self._send_again
        live = self.run.engine.home.live
        step.facts["doubts"] = [effect.subject for effect in self._open]
        step.facts["awaited"] = [
            effect.entity_id
            for effect in self._open
            if evidence.can_report(self.run, effect) and not live(effect.entity_id)
        ]
        return self._park(reason)

    async def _send_again(self) -> Phase:
        """Send what is in doubt: in absolute form, where there is one."""
        narrow = self._open and not self._sender and "respond" not in self.step.facts
        self._only, self._open = self._open if narrow else None, []
        return self._send

    # Parked

    async def _review(self) -> Phase:
        """Wait for a person, for the disk, or for an entity's first report."""
        run, step, engine = self.run, self.step, self.run.engine
        awaited: list[str] = step.facts.get("awaited", [])
        for_disk = step.reason is Reason.STORAGE
        watched = {*awaited, *(self._expectation.entities if self._expectation else ())}
        await self.strand.wait(
            lambda: (
                "answer" in step.facts
                or (for_disk and engine.journal.error is None)
                or any(map(engine.home.live, awaited))
                or (step.attempts and self._is_proven())
            ),
            entities=watched,
        )
        step.facts.pop("awaited", None)
        if answer := step.facts.get("answer"):
            self.strand.answered(step)
            step.reason = Reason.RESOLVED
            if answer == Resolution.RETRY:
                self._open += self._only or []
                return self._send_again
            done = answer == Resolution.DONE
            return self._end(
                StepStatus.DONE if done else StepStatus.SKIPPED, step.reason
            )
        if for_disk and "wound" in run.cursor and not step.attempts:
            return self._end(StepStatus.SKIPPED, Reason.STORAGE)
        step.reason = None if for_disk else step.reason
        self._open += self._only or []
        self._only = None
        return self._judge if step.attempts else self._send
