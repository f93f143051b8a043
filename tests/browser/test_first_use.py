"""From an empty Home Assistant to a run that outlives a kill, all in the browser."""

import re
import signal

from playwright.async_api import expect

from demo.devices import Fault
from demo.hub import until
from tests.browser.kit import Panel, visit
from tests.crash.plans import receives


class Editor:
    """Home Assistant's visual editor for automations."""

    def __init__(self, page):
        self.page = page
        self.sidebar = page.locator("ha-automation-sidebar")
        self.chooser = page.locator("add-automation-element-dialog")

    async def choose(self, search, label):
        await self.chooser.get_by_role("textbox").fill(search)
        await self.chooser.get_by_role("button", name=re.compile(f"^{label}")).click()
        await expect(self.chooser.get_by_role("textbox")).to_be_hidden()

    async def pick(self, picker, name):
        await picker.get_by_role("textbox").fill(name)
        await picker.get_by_role("option", name=name).first.click()
        await expect(picker.get_by_role("textbox")).to_be_hidden()

    async def add_step(self, name, label=None, target=None):
        """Add an action to the block's own steps."""
        await self.sidebar.get_by_role("button", name="Add action").first.click()
        await self.choose(name, label or name)
        if target:
            step = self.sidebar.locator("ha-automation-action-row").filter(
                has_text=name
            )
            await step.get_by_role("button", name="Add target").click()
            await self.pick(step.locator("ha-target-picker"), target)


async def add_integration(page):
    await page.get_by_role("button", name="Add integration").click()
    await (
        page.locator("dialog-add-integration").get_by_role("textbox").fill("Agent Led")
    )
    await page.locator("dialog-add-integration").get_by_text("Agent Ledger").click()
    flow = page.locator("dialog-data-entry-flow")
    await flow.get_by_role("button", name="Submit").click()
    await flow.get_by_role("button", name=re.compile("finish", re.IGNORECASE)).click()


async def build_automation(page):
    editor = Editor(page)
    await page.get_by_role("button", name="Add trigger").click()
    await editor.choose("manual event", "Manual event")
    await editor.sidebar.get_by_role("textbox", name="Event type").fill("dinner")

    await page.get_by_role("button", name="Add action").click()
    await editor.choose("device", "Device Does something")
    await (devices := editor.sidebar.locator("ha-device-picker")).click()
    await editor.pick(devices, "Agent Ledger")
    await editor.add_step("Press button", target="Feeder")
    await editor.add_step("Ask for approval", "Agent Ledger: Ask")
    await editor.sidebar.locator("textarea").fill("Fill the water bowl too?")
    await editor.add_step("Open valve", target="Zone 1")

    await page.get_by_role("button", name="Save").click()
    saving = page.locator("ha-dialog-automation-save")
    await saving.get_by_role("textbox", name="Name").fill("Feed the cat")
    await saving.get_by_role("button", name="Save").click()
    await page.wait_for_url(re.compile(r"/edit/\d+"))


async def test_an_automation_from_the_editor_is_settled_in_the_panel_after_a_kill(
    hub, browser
):
    feeder, valve = hub.devices["button.feeder"], hub.devices["valve.zone_1"]
    await hub.boot()
    page = await visit(browser, hub, "/config/integrations/dashboard")
    await add_integration(page)
    await page.goto("/config/automation/edit/new")
    await build_automation(page)
    await page.locator("#sidebar-panel-agent-ledger").click()
    panel = Panel(page)
    await expect(panel.root).to_contain_text("Nothing is running")

    # Home Assistant saves a new device only after a while.
    registry = hub.files.path / ".storage/core.device_registry"
    await until(lambda: registry.exists() and "agent_ledger" in registry.read_text())
    feeder.faults.append(Fault.KILL_AFTER)
    await hub.rest("POST", "/api/events/dinner")
    assert await hub.exited() == -signal.SIGKILL
    await expect(panel.root).to_contain_text("Waiting for Home Assistant")
    await hub.boot()

    # The page is not loaded again: it finds its own way back.
    await panel.row("Feed the cat").get_by_role("link", name="Answer").click()
    await expect(panel.rows).to_contain_text(["Press button (Feeder)"])
    await expect(panel.rows).to_contain_text(
        ["nothing shows whether it had its effect"]
    )
    await panel.press("It happened", "Feed the cat")
    await expect(panel.rows).to_contain_text(["Fill the water bowl too?"])
    assert valve.received == []
    await panel.press("Approve", "Feed the cat")
    await receives(valve, "open")
    await expect(panel.root).to_contain_text("Nothing needs you")
    assert feeder.received == ["press"]

    await panel.open("History")
    await panel.row("Completed").click()
    await expect(panel.rows.get_by_role("heading")).to_have_text(
        [
            "Press button (Feeder)",
            "Outage: crash or power cut",
            "Ask for approval",
            "Open valve (Zone 1)",
        ]
    )
