"""Each test gets Chromium, and a full Home Assistant without Agent Ledger added."""

from playwright.async_api import expect
import pytest

from demo.devices import Devices
from demo.hub import Hub
from tests.browser.kit import PATIENCE_MS, chromium

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture
async def hub(tmp_path, socket_enabled):
    async with Devices() as devices, Hub(tmp_path, devices, full=True) as hub:
        hub.devices = devices
        yield hub
    print(hub.log)  # noqa: T201
    assert "Detected blocking call" not in hub.log


@pytest.fixture
async def browser(hub, tmp_path):
    """A failure leaves a picture of each page in the test's folder."""
    errors = []
    async with chromium() as browser:
        browser.on(
            "context",
            lambda context: context.on("weberror", lambda e: errors.append(e.error)),
        )
        yield browser
        for number, context in enumerate(browser.contexts):
            await context.pages[0].screenshot(path=tmp_path / f"page-{number}.png")
    assert [e for e in errors if "/agent_ledger/" in (e.stack or "")] == []
