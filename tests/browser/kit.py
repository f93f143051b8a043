"""Chromium, logged in to a real Home Assistant."""

from contextlib import asynccontextmanager
import json
import shutil

from playwright.async_api import async_playwright

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--no-first-run"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
WIDE = {"width": 1280, "height": 900}
NARROW = {"width": 390, "height": 800}
PATIENCE_MS = 60_000


@asynccontextmanager
async def chromium():
    path = shutil.which("chromium")
    assert path, "The browser tests need `chromium` on PATH."
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=path, args=FLAGS)


async def visit(browser, hub, path, *, user="owner", **options):
    """Open a page as a user, in a browser profile of its own."""
    tokens = {
        "hassUrl": hub.url,
        "access_token": hub.tokens[user],
        "refresh_token": "unused",
        "expires": 2**42,
    }
    storage = [{"name": "hassTokens", "value": json.dumps(tokens)}]
    context = await browser.new_context(
        base_url=hub.url,
        storage_state={
            "cookies": [],
            "origins": [{"origin": hub.url, "localStorage": storage}],
        },
        # Home Assistant's worker reloads the page when it takes over.
        service_workers="block",
        reduced_motion="reduce",
        **{"viewport": WIDE, "locale": "en-US"} | options,
    )
    context.set_default_timeout(PATIENCE_MS)
    page = await context.new_page()
    await page.goto(path)
    return page


class Panel:
    """The panel on a page."""

    def __init__(self, page):
        self.page = page
        self.root = page.locator("agent-ledger-panel")
        self.tabs = self.root.get_by_role("navigation", name="Views").get_by_role(
            "link"
        )
        self.rows = self.root.get_by_role("listitem")
        self.dialog = self.root.get_by_role("dialog")

    async def open(self, tab):
        await self.tabs.filter(has_text=tab).click()

    def row(self, text):
        return self.rows.filter(has_text=text)

    async def press(self, label, row):
        await self.row(row).get_by_role("button", name=label).click()
