"""A conversation agent whose model is a list of tool calls."""

from dataclasses import dataclass, field

from homeassistant.components import conversation
from homeassistant.core import Context
from homeassistant.helpers import chat_session, llm


def tool(name, /, **args):
    return llm.ToolInput(name if "__" in name else f"agent_ledger__{name}", args)


def turn_on(name, **args):
    return tool("intent__HassTurnOn", name=name, **args)


def turn_off(name, **args):
    return tool("intent__HassTurnOff", name=name, **args)


def statuses(result):
    return [row["status"] for row in result.data["results"]]


@dataclass
class Reply:
    prompt: str
    tools: dict
    conversation_id: str
    results: list = field(default_factory=list)


class Agent:
    def __init__(self, world):
        self.world, self.hass = world, world.hass

    def context(self, user=None, device="kitchen", platform="test"):
        context = Context(user_id=user and user.id)
        return llm.LLMContext(platform, context, "en", "conversation", device)

    async def say(self, text, *calls, answer="OK", conversation_id=None, **who):
        """Take a turn. With no `answer`, the turn breaks off after its calls."""
        hass = self.hass
        with (
            chat_session.async_get_chat_session(hass, conversation_id) as session,
            conversation.async_get_chat_log(hass, session) as log,
        ):
            log.async_add_user_content(conversation.UserContent(text))
            await log.async_provide_llm_data(self.context(**who), "agent_ledger")
            tools = {one.name: one for one in log.llm_api.tools}
            reply = Reply(log.content[0].content, tools, log.conversation_id)
            for call in calls:
                if isinstance(call, str):
                    words = conversation.AssistantContent("test", call)
                    log.async_add_assistant_content_without_tools(words)
                    continue
                asks = conversation.AssistantContent("test", tool_calls=[call])
                async for content in log.async_add_assistant_content(asks):
                    reply.results.append(content.result)
            if answer is not None:
                words = conversation.AssistantContent("test", answer)
                async for _ in log.async_add_assistant_content(words):
                    pass
        await self.world.advance(seconds=1)
        return reply

    async def call(self, call, **who):
        """Take a turn with one call, and return its result."""
        return (await self.say("Please", call, **who)).results[0]

    async def alone(self, call, user):
        """Call a tool as the MCP server does."""
        context = self.context(user, None, "mcp_server")
        api = await llm.async_get_api(self.hass, "agent_ledger", context)
        result = await api.async_call_tool(call)
        await self.world.settle()
        return result
