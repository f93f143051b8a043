"""A turn in the ledger: a run that begins with the turn's first writing tool call.

Until a speaker has had an answer, their turns' runs are noted as unanswered. A call
that one of those has made is then answered from the ledger, and not made again.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from .. import rules
from ..engine import controls, outside, touches
from ..engine.engine import Engine
from ..engine.run import Run
from ..engine.sending import Sender
from ..model import codec
from ..model.commands import Call, Command, Effect, Kind, Verdict
from ..model.records import RunRecord, Step
from ..model.status import CALLED_OFF, NOT_DONE, Delivery, StepStatus
from . import planning
from .speakers import Speaker

UNANSWERED = "unanswered"
# How long a tool waits for a call to return, before it says that it has not.
PATIENCE_SECONDS = 10

_MOST_UNANSWERED = 10
_NAME = "Assistant"

type Starter = Callable[[str | None], Awaitable[RunRecord]]


class Entry(NamedTuple):
    """A step, with its run. It is `earlier` if it answers a call that repeats it."""

    record: RunRecord
    step: Step
    earlier: bool = False


class Repeated(Exception):
    """A call outside any conversation named a run that has made the same call."""

    def __init__(self, record: RunRecord) -> None:
        self.record = record


class Turn:
    """One utterance's tool calls, or one call from outside any conversation.

    `unanswered` holds run IDs by speaker, and is None outside a conversation.
    """

    def __init__(
        self,
        engine: Engine,
        speaker: Speaker,
        unanswered: dict[str, list[str]] | None = None,
        *,
        run_id: str | None = None,
        fingerprint: str | None = None,
    ) -> None:
        self.engine, self.speaker, self.run_id = engine, speaker, run_id
        self.record: RunRecord | None = None
        self._unanswered, self._fingerprint = unanswered, fingerprint
        self._before = [*(unanswered or {}).get(speaker.id, ())]
        self._own: list[str] = []
        self._earlier: list[Entry] | None = None
        self._used: set[int] = set()
        self._lock = asyncio.Lock()

    @property
    def alone(self) -> bool:
        """Whether this is a call outside any conversation."""
        return self._unanswered is None

    async def earlier(self) -> list[Entry]:
        """Return the steps of the speaker's interrupted turns."""
        engine = self.engine
        async with self._lock:
            if self._earlier is None:
                runs = [run for one in self._before if (run := engine.runs.get(one))]
                if runs:
                    await controls.settle(engine, runs)
                self._earlier = [
                    Entry(record, step, earlier=True)
                    for run_id in self._before
                    if (record := await engine.find(run_id))
                    for step in await outside.steps_of(engine, record)
                    if step.command
                ]
        return self._earlier

    async def open(self) -> Run:
        """Return the turn's run."""
        async with self._lock:
            if self.record is None:
                request = planning.request_for(
                    self.speaker, self.run_id, name=_NAME, outside=outside.AGENT
                )
                request.fingerprint = self._fingerprint
                record, new = await self.engine.start(request)
                if not new:
                    raise Repeated(record)
                self.record = record
                self._own.append(record.run_id)
                self._note([*self._listed(), record.run_id])
        return outside.open_run(self.engine, self.record)

    def finish(self, *, answered: bool) -> None:
        """End the turn. Once the speaker has an answer, a repeat is deliberate."""
        if self.record and (run := self.engine.runs.get(self.record.run_id)):
            outside.close(run, interrupted=not answered)
        if answered:
            told = self._before + self._own
            self._note([one for one in self._listed() if one not in told])

    def go_on(self) -> None:
        """Undo `finish`. Further steps go in a new run."""
        self.record = None
        self._note([*dict.fromkeys(self._before + self._listed() + self._own)])

    def _listed(self) -> list[str]:
        return (self._unanswered or {}).get(self.speaker.id, [])

    def _note(self, run_ids: list[str]) -> None:
        run_ids = run_ids[-_MOST_UNANSWERED:]
        if self._unanswered is not None and run_ids != self._listed():
            self._unanswered[self.speaker.id] = run_ids
            self.engine.journal.put_note(UNANSWERED, self.speaker.id, run_ids or None)

    # Steps

    async def send(self, call: Call) -> Entry:
        """Send a plain call."""
        asked = codec.digest(call)
        if entry := await self._repeat_of(asked):
            return entry
        run = await self.open()
        run.note_secrets(call.data)
        step = self._begin(run, touches.effects_of(run, call), asked)
        return await self._perform(run, step, None)

    async def do(self, command: Command, asked: Any, sender: Sender) -> Entry:
        """Have `sender` do what no plain call does. `asked` tells a repeat.

        Nothing could send it again after a crash, so it then stays uncertain.
        """
        asked = codec.digest([command.call.action, asked])
        if entry := await self._repeat_of(asked):
            return entry
        run = await self.open()
        run.note_secrets(command.call.data)
        step = self._begin(run, command, asked)
        step.facts.update(respond=True, policy={"if_uncertain": "skip"})
        return await self._perform(run, step, sender)

    async def start(self, tool: str, asked: Any, starter: Starter) -> Entry:
        """Start a plan as a run of its own, which outlives the turn."""
        asked = codec.digest([tool, asked])
        if entry := await self._repeat_of(asked):
            return entry
        run = await self.open()
        step = self._begin(run, Command(Call(tool, {}), Kind.OPAQUE, []), asked)
        step.facts["starts"] = run_id = run.operation_id(step.step_id)
        return await self._perform(run, step, lambda: starter(run_id))

    @staticmethod
    def _begin(run: Run, command: Command, asked: str) -> Step:
        step = run.begin_step(str(run.record.step_count), command.call.action)
        step.intend(command)
        step.facts["asked"] = asked
        return step

    @staticmethod
    async def _perform(run: Run, step: Step, sender: Sender | None) -> Entry:
        await outside.perform(run, step, sender, PATIENCE_SECONDS)
        return Entry(run.record, step)

    # Repeats

    async def _repeat_of(self, asked: str) -> Entry | None:
        now = self.engine.clock.now()
        for entry in await self.earlier():
            record, step, _ = entry
            if (
                step.facts.get("asked") == asked
                and now - step.started <= record.grace
                and await self._stands(step)
                and step.id not in self._used
            ):
                # Two presses that were asked for are two. A doubt is not used up.
                if step.status is StepStatus.DONE:
                    self._used.add(step.id)
                return entry
        return None

    async def _stands(self, step: Step) -> bool:
        """Tell whether a step may have done what its repeat would do."""
        assert step.command
        if step.status in NOT_DONE:
            return False
        if "starts" in step.facts:
            started = await self.engine.find(step.facts["starts"])
            return started is None or started.outcome not in CALLED_OFF
        return step.status is not StepStatus.DONE or not any(
            self._is_undone(step, effect) for effect in step.command.effects
        )

    def _is_undone(self, step: Step, effect: Effect) -> bool:
        delivery = step.facts.get("delivery", {}).get(effect.entity_id)
        # A relay that never showed "on" may have pulsed all the same.
        if effect.kind is not Kind.SETTING or (
            effect.pulse and delivery == Delivery.SENT
        ):
            return False
        live = self.engine.home.live(effect.entity_id)
        return rules.judge(effect, live) is Verdict.NOT_REACHED
