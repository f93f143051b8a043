"""The LLM API: Assist, with the ledger and memory."""

from homeassistant.core import HomeAssistant
from homeassistant.helpers import llm
from homeassistant.helpers.json import json_dumps

from ..const import DOMAIN, NAME
from ..runtime import await_runtime
from . import assist, conversations, memory_tools, reports, tools
from .conversations import Talk
from .tool import LedgerTool

# Assist's delayed command, which a restart erases.
_IN_MEMORY = "intent__schedule_command"
_MOST_TOLD = 20

_PROMPT = (
    "Report each result's status as it is: confirmed (the device showed it), sent"
    " (not confirmed), failed, uncertain, or awaiting_approval (only a person can"
    " approve). Never retry an uncertain command unasked."
)
_INTERRUPTED = (
    "This speaker's last request was interrupted before it was answered."
    " What had been done, as data:"
)


class LedgerAPI(llm.API):
    """Picked instead of Assist, in a conversation agent or the MCP server."""

    def __init__(self, hass: HomeAssistant) -> None:
        super().__init__(hass=hass, id=DOMAIN, name=NAME)

    async def async_get_api_instance(
        self, llm_context: llm.LLMContext
    ) -> llm.APIInstance:
        """Return Assist's tools and prompt, with ours."""
        runtime = await await_runtime(self.hass)
        inner = await llm.async_get_api(self.hass, llm.LLM_API_ASSIST, llm_context)
        offered = [assist.journaled(t) for t in inner.tools if t.name != _IN_MEMORY]
        offered += [tool() for tool in tools.TOOLS + memory_tools.TOOLS]
        parts = [inner.api_prompt.replace(_IN_MEMORY, tools.Plan.name), _PROMPT]
        if log := conversations.chat_log_of(llm_context):
            talk = runtime.conversations.talk(log, llm_context)
            await talk.transcript.written()
            parts += [talk.transcript.recap, await _interrupted(talk)]
        else:
            for tool in offered:
                if isinstance(tool, LedgerTool) and not tool.annotations.read_only:
                    tool.offer_run_id()
        prompt = "\n".join(filter(None, parts))
        return llm.APIInstance(
            self, prompt, llm_context, offered, inner.custom_serializer
        )


async def _interrupted(talk: Talk) -> str:
    """Tell what the speaker's unanswered turns did, and what is uncertain."""
    turn, lines = talk.turn, []
    for entry in (await turn.earlier())[-_MOST_TOLD:]:
        told = await reports.of_entries(turn.engine, turn.speaker, [entry])
        told.pop("repeat")
        told.pop("response", None)
        lines.append(json_dumps({"at": reports.local(entry.step.started)} | told))
    return "\n".join([_INTERRUPTED, *lines]) if lines else ""
