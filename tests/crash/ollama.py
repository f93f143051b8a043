"""A server that answers Home Assistant's Ollama integration from a script."""

from collections import deque
import json

from aiohttp import web

KILL = object()


def calls(name, /, **arguments):
    """A reply that calls a tool."""
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}}]}


class Ollama:
    """Each request takes the next of `replies`: words, `calls(...)` or `KILL`."""

    def __init__(self, hub):
        self.hub = hub
        self.replies = deque()
        self.requests = []

    async def __aenter__(self):
        app = web.Application()
        app.router.add_get("/api/tags", self._tags)
        app.router.add_post("/api/chat", self._chat)
        self._runner = web.AppRunner(app, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        agent = {
            "subentry_id": "butler",
            "subentry_type": "conversation",
            "title": "Butler",
            "unique_id": None,
            "data": {"model": "scripted", "llm_hass_api": ["agent_ledger"]},
        }
        self.hub.files.set_entry(
            "ollama",
            version=3,
            minor_version=3,
            data={"url": f"http://127.0.0.1:{self._runner.addresses[0][1]}"},
            subentries=[agent],
        )
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _tags(self, _request):
        return web.json_response({"models": [{"model": "scripted"}]})

    async def _chat(self, request):
        self.requests.append(await request.json())
        if (reply := self.replies.popleft()) is KILL:
            await self.hub.kill()
            return web.Response(status=500)
        message = {"content": reply} if isinstance(reply, str) else reply
        chunk = {"message": {"role": "assistant"} | message, "done": True}
        return web.Response(text=json.dumps(chunk) + "\n")

    async def say(self, text, *replies, user="alice", **fields):
        """Take a turn, and return the conversation's ID."""
        self.replies = deque(replies)
        answer = await self.hub.ws(
            "conversation/process",
            user=user,
            text=text,
            agent_id="conversation.butler",
            **fields,
        )
        assert not self.replies
        return answer["conversation_id"]

    @property
    def prompt(self):
        return self.requests[-1]["messages"][0]["content"]

    @property
    def result(self):
        """What the last tool call gave the model."""
        told = [m for m in self.requests[-1]["messages"] if m["role"] == "tool"]
        return json.loads(told[-1]["content"])["data"]
