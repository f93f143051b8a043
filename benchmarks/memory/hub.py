"""A `Memory` in a bare Home Assistant, and a real model to embed with."""

from contextlib import asynccontextmanager, contextmanager
import shlex
import subprocess
from tempfile import TemporaryDirectory

import aiohttp
from homeassistant.core import HomeAssistant
from homeassistant.helpers import aiohttp_client, issue_registry as ir

from custom_components.agent_ledger.memory import Memory


@asynccontextmanager
async def opened(url=None, folder=None, language="en", **options):
    with TemporaryDirectory() as scratch:
        hass = HomeAssistant(folder or scratch)
        hass.config.language = language
        hass.config.allowlist_external_dirs = {hass.config.config_dir}
        await ir.async_load(hass)
        # Home Assistant's own session would start multicast DNS.
        async with aiohttp.ClientSession() as session:
            key = aiohttp_client._make_key()  # noqa: SLF001
            hass.data[aiohttp_client.DATA_CLIENTSESSION] = {key: session}
            options |= {"embeddings_url": url or "", "embeddings_model": "all-minilm"}
            memory = Memory(hass, options, 30 * 86_400)
            try:
                yield memory
            finally:
                await memory.close()


@contextmanager
def served(command):
    """Run a server that prints its URL. Without a command, there is none."""
    if not command:
        yield None
        return
    with subprocess.Popen(shlex.split(command), stdout=subprocess.PIPE) as server:
        try:
            yield server.stdout.readline().decode().strip()
        finally:
            server.terminate()
