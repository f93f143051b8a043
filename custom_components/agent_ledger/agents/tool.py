"""What every tool of the API does around its own work."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from homeassistant.core import HomeAssistant
from homeassistant.helpers import intent, llm
import probatio

from ..const import DOMAIN
from ..engine import authority, outside
from ..engine.engine import Engine
from ..engine.schemas import LABEL
from ..engine.sending import Sender
from ..engine.views import View
from ..model import codec, secrets
from ..model.commands import Call, Command, Kind
from ..model.records import RunRecord
from ..runtime import Runtime, await_runtime
from . import conversations, reports
from .conversations import Talk
from .speakers import Speaker
from .turns import PATIENCE_SECONDS, Entry, Repeated, Starter, Turn

READS = llm.ToolAnnotations(read_only=True, destructive=False, open_world=False)
WRITES = llm.ToolAnnotations(open_world=False)

_RUN_ID = probatio.Optional(
    "run_id", description="Your own ID for this call. A repeat with it acts only once."
)


def without_blanks(args: dict[str, Any]) -> dict[str, Any]:
    """Drop the arguments that a model filled in only because they were there."""
    return {k: v for k, v in args.items() if not intent.is_blank_slot_value(v)}


@dataclass(frozen=True, slots=True)
class Job:
    """One call of a tool. `talk` is None outside a conversation."""

    runtime: Runtime
    llm_context: llm.LLMContext
    tool: str
    args: dict[str, Any]
    turn: Turn
    talk: Talk | None

    @property
    def engine(self) -> Engine:
        """The engine."""
        return self.runtime.engine

    @property
    def speaker(self) -> Speaker:
        """Who the call is for."""
        return self.turn.speaker

    async def report(self, entries: list[Entry]) -> View:
        """Return what became of the call's steps."""
        return await reports.of_entries(self.engine, self.speaker, entries)

    async def start(self, starter: Starter) -> View:
        """Start a plan. Outside a conversation, the plan is the call's only run."""
        if self.turn.alone:
            record = await starter(self.turn.run_id)
            return await reports.of_plan(self.engine, self.speaker, record)
        return await self.report([await self.turn.start(self.tool, self.args, starter)])

    async def do(self, work: Sender) -> View:
        """Do something as a step. Its arguments stay out of the ledger."""
        command = Command(Call(self.tool, {}), Kind.OPAQUE, [])
        return await self.report([await self.turn.do(command, self.args, work)])


class LedgerTool(llm.Tool):
    """A tool. It holds nothing of the integration: a conversation outlives a reload."""

    integration: str | None = DOMAIN
    annotations = WRITES
    # Outside a conversation, its `run_id` names the plan that it starts.
    starts_plan = False
    _takes_run_id = False

    def offer_run_id(self) -> None:
        """Let a caller without turns name its call, so that it can safely try again."""
        fields = self.parameters.schema
        if isinstance(fields, dict) and "run_id" not in fields:
            self.parameters = self.parameters.extend({_RUN_ID: str})
            self._takes_run_id = True

    def checked(self, args: dict[str, Any]) -> dict[str, Any]:
        """Return the valid arguments."""
        valid: dict[str, Any] = self.parameters(without_blanks(args))
        return valid

    @abstractmethod
    async def perform(self, job: Job) -> View:
        """Do the tool's work."""

    async def async_call(
        self,
        hass: HomeAssistant,
        tool_input: llm.ToolInput,
        llm_context: llm.LLMContext,
    ) -> llm.ToolResult:
        """Do the work within the speaker's turn, or as a run of its own."""
        runtime, speaker = (
            await await_runtime(hass),
            conversations.speaker_of(llm_context),
        )
        await authority.identify(hass, speaker.context.user_id)
        args = self.checked(tool_input.tool_args)
        if log := conversations.chat_log_of(llm_context):
            talk = runtime.conversations.talk(log, llm_context)
            talk.transcript.hide(secrets.find(args))
            job = Job(runtime, llm_context, self.name, args, talk.turn, talk)
            return reports.result(await self.perform(job))

        run_id = args.pop("run_id", None) if self._takes_run_id else None
        turn = Turn(
            runtime.engine,
            speaker,
            run_id=probatio.Schema(LABEL)(run_id) if run_id else None,
            fingerprint=codec.digest([self.name, args]),
        )
        data = await self._alone(Job(runtime, llm_context, self.name, args, turn, None))
        return reports.result(data)

    async def _alone(self, job: Job) -> View:
        turn, engine = job.turn, job.engine
        try:
            # The home may have changed since, so that the call would no longer match.
            if turn.run_id and not self.starts_plan and await engine.find(turn.run_id):
                await turn.open()
            data = await self.perform(job)
        except Repeated as repeated:
            return await _repeated(job, repeated.record)
        finally:
            turn.finish(answered=True)
        if turn.record:
            await engine.journal.flush()
            return {"run_id": turn.record.run_id} | data
        return data


async def _repeated(job: Job, record: RunRecord) -> View:
    if run := job.engine.runs.get(record.run_id):
        await run.until_soon(lambda: run.closed or run.parked, PATIENCE_SECONDS)
    steps = await outside.steps_of(job.engine, record)
    told = await job.report(
        [Entry(record, s, earlier=True) for s in steps if s.command]
    )
    return {"run_id": record.run_id, "status": record.status.value} | told
