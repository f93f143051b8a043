from pathlib import Path
import random

from aiohttp import web
from aiohttp.test_utils import TestServer
import pytest

from custom_components.agent_ledger.memory import Memory
from custom_components.agent_ledger.memory.embeddings import LANDMARK


@pytest.fixture
def folder(hass):
    path = Path(hass.config.path("docs"))
    path.mkdir()
    hass.config.allowlist_external_dirs = {str(path)}
    return path


@pytest.fixture
def file(hass):
    return Path(hass.config.path("agent_ledger", "memory.db"))


@pytest.fixture
async def reopen(hass, folder):
    """Close the memory that is open, and open another on the same file."""
    opened = []

    async def reopen(**options):
        for memory in opened:
            await memory.close()
        options = {"document_folders": [str(folder)], "embeddings_model": "m"} | options
        opened[:] = [Memory(hass, options, 30 * 86400)]
        return opened[0]

    yield reopen
    for memory in opened:
        await memory.close()


@pytest.fixture
async def memory(reopen):
    return await reopen()


class Model:
    """A server for which "car" and "vehicle" mean the same, and little else does."""

    def __init__(self):
        self.texts, self.status, self.size, self.seed = [], 200, 256, ""
        self.key, self.on_request = None, lambda: None

    def vector(self, text):
        meaning = "car" if "car" in text or "vehicle" in text else text
        numbers = random.Random(meaning + self.seed)
        return [numbers.gauss() for _ in range(self.size)]

    async def handle(self, request):
        texts = (await request.json())["input"]
        self.on_request()
        if self.key and request.headers.get("Authorization") != f"Bearer {self.key}":
            return web.Response(status=401)
        if self.status != 200 or any("poison" in text for text in texts):
            return web.Response(status=400 if self.status == 200 else self.status)
        self.texts += [text for text in texts if text != LANDMARK]
        vectors = [self.vector(text) for text in texts]
        if request.path == "/api/embed":
            return web.json_response({"embeddings": vectors})
        data = [{"index": i, "embedding": v} for i, v in enumerate(vectors)]
        return web.json_response({"data": data[::-1]})


@pytest.fixture
async def model(socket_enabled):
    model, app = Model(), web.Application()
    app.router.add_post("/api/embed", model.handle)
    app.router.add_post("/v1/embeddings", model.handle)
    async with TestServer(app) as server:
        model.url = str(server.make_url(""))
        yield model
