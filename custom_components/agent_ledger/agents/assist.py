"""Assist's own writing tools, with the ledger between the model and the home."""

import asyncio
from collections.abc import Awaitable
from typing import Any

from homeassistant.core import HomeAssistant
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import (
    area_registry as ar,
    floor_registry as fr,
    intent,
    llm,
    selector,
)
from homeassistant.helpers.json import json_dumps
import probatio

from ..engine import exposure, requests
from ..engine.run import Run
from ..engine.views import View
from ..home import targets
from ..model.commands import Call, Command, Effect, Kind
from ..model.errors import Refused
from ..model.records import RunRecord
from . import planning
from .intents import Rehearsal
from .tool import Job, LedgerTool
from .turns import PATIENCE_SECONDS

# With this, a timer carries a delayed command that lives only in memory.
_IN_MEMORY = "conversation_command"
# A little less than a turn waits for any step.
_SCRIPT_SECONDS = PATIENCE_SECONDS - 1


def journaled(tool: llm.Tool) -> llm.Tool:
    """Return a tool of Assist's as the API offers it."""
    if tool.annotations.read_only:
        return tool
    if isinstance(tool, llm.IntentTool):
        return _IntentTool(tool)
    if isinstance(tool, llm.ActionTool) and tool.integration == "script":
        return _ScriptTool(tool)
    return _OpaqueTool(tool)


class _OpaqueTool(LedgerTool):
    """A tool whose effects are not known. It is recorded before it is called."""

    def __init__(self, tool: llm.Tool) -> None:
        self._tool = tool
        self.name, self.title = tool.name, tool.title
        self.description, self.parameters = tool.description, tool.parameters
        self.annotations, self.integration = tool.annotations, tool.integration

    def checked(self, args: dict[str, Any]) -> dict[str, Any]:
        """Leave validation to the tool."""
        return dict(args)

    async def perform(self, job: Job) -> View:
        """Call the tool."""
        return await self._call(job, [])

    async def _call(self, job: Job, entity_ids: list[str]) -> View:
        async def send() -> Any:
            asked = llm.ToolInput(self.name, dict(job.args))
            answer = await self._tool.async_call(
                job.engine.hass, asked, job.llm_context
            )
            if not isinstance(answer, llm.ToolResult):
                return answer
            if answer.error:
                raise HomeAssistantError(json_dumps(answer.data))
            return answer.data

        call = Call(self.name, job.args)
        effects = [Effect(one, Kind.OPAQUE, call) for one in entity_ids]
        command = Command(call, Kind.OPAQUE, effects)
        return await job.report([await job.turn.do(command, job.args, send)])


class _IntentTool(_OpaqueTool):
    """An intent. Each entity that it matches gets a step of its own."""

    def __init__(self, tool: llm.IntentTool) -> None:
        super().__init__(tool)
        self._intent_type = tool.intent_type
        fields = tool.parameters.schema
        self.parameters = probatio.Schema(
            {key: check for key, check in fields.items() if key != _IN_MEMORY}
        )

    async def perform(self, job: Job) -> View:
        """Make the intent's calls, or else let the intent make them."""
        engine, speaker, hass = job.engine, job.speaker, job.engine.hass
        if job.args.get(_IN_MEMORY):
            raise Refused("not_for_agents", action=_IN_MEMORY)
        rehearsal = Rehearsal(hass, job.llm_context, self._intent_type, job.args)
        if (calls := rehearsal.calls()) is None:
            entity_ids = rehearsal.candidates()
            for one in filter(engine.home.is_guarded, entity_ids):
                raise Refused("needs_a_plan", name=targets.name_of(hass, one))
            return await self._call(job, entity_ids if len(entity_ids) == 1 else [])

        # An approval may take long, and so may a script: those outlive the turn.
        later = []
        for call in calls:
            exposure.check(
                hass, speaker.assistant, command := engine.home.describe(call)
            )
            guarded = any(effect.guarded for effect in command.effects)
            if guarded or call.action == "script.turn_on":
                later.append(call)

        def start(run_id: str | None) -> Awaitable[RunRecord]:
            return planning.start(engine, speaker, later, run_id=run_id)

        steps = [job.turn.send(call) for call in calls if call not in later]
        if later:
            steps.append(job.turn.start(self.name, later, start))
        return await job.report(await asyncio.gather(*steps))


class _ScriptTool(_OpaqueTool):
    """An exposed script, which runs durably."""

    starts_plan = True

    async def perform(self, job: Job) -> View:
        """Start the script, and wait for its response if that is soon to come."""
        engine, speaker, hass = job.engine, job.speaker, job.engine.hass
        script = self.name.replace("__", ".", 1)
        exposure.require(
            hass, speaker.assistant, [script, *exposure.named_in(hass, job.args)]
        )
        planning.script_fields(hass, script, job.args)
        checks = {str(key): check for key, check in self.parameters.schema.items()}
        given = {k: _as_ids(hass, checks.get(k), v) for k, v in job.args.items()}

        async def start(run_id: str | None) -> RunRecord:
            fields = {"script": script, "variables": given}
            context = planning.request_for(speaker, None).context
            request = requests.from_fields(hass, fields, context)
            request.speaker, request.assistant = speaker.id, speaker.assistant
            request.run_id, request.chose_id = run_id, run_id is not None
            record, new = await engine.start(request)
            if not new and record.run_id != run_id:
                raise Refused("reason_already_running")
            if run := engine.runs.get(record.run_id):
                await _response_if_soon(run)
            return record

        return await job.start(start)


async def _response_if_soon(run: Run) -> None:
    last = run.engine.clock.now() + _SCRIPT_SECONDS

    def will_not_come() -> bool:
        dues = [step.facts["due"] for step in run.steps.values() if "due" in step.facts]
        return run.is_settled and not any(due < last for due in dues)

    await run.until_soon(will_not_come, _SCRIPT_SECONDS)
    await run.engine.journal.flush()


def _as_ids(hass: HomeAssistant, check: Any, value: Any) -> Any:
    """Turn the names that a model gives for areas and floors into IDs."""
    if not isinstance(check, selector.AreaSelector | selector.FloorSelector):
        return value
    ids = []
    for name in map(str, value if isinstance(value, list) else [value]):
        if isinstance(check, selector.AreaSelector):
            found = [area.id for area in intent.find_areas(name, ar.async_get(hass))]
        else:
            found = [f.floor_id for f in intent.find_floors(name, fr.async_get(hass))]
        if not found:
            raise Refused("not_exposed", name=name)
        ids += found
    return ids if check.config.get("multiple") else next(iter(ids), None)
