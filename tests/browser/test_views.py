"""The views, as an admin at a desk and a guest on a phone use them."""

from playwright.async_api import expect

from demo.devices import Fault
from demo.hub import until
from tests.browser.kit import NARROW, Panel, visit
from tests.crash.plans import HOUR, delay, receives, start, water

MARKUP = "<img src=x onerror=alert(1)><b>{count}</b>"
ASK = {"action": "agent_ledger.ask", "data": {"message": f"Ask {MARKUP}"}}


async def boot(hub):
    await hub.boot()
    await hub.add_integration("agent_ledger")


async def shows_as_text(panel, text):
    await expect(panel.root.locator("main")).to_contain_text(text)
    await expect(panel.root.locator("img, b")).to_have_count(0)


async def test_an_admin_steers_by_keyboard_searches_and_wraps_an_automation(
    hub, browser
):
    steps = water(2, delay(HOUR))
    triggers = [{"trigger": "time", "at": "07:30:00", "id": "1e3"}]
    beds = {"id": "beds", "alias": f"Beds {MARKUP}", "triggers": triggers}
    hub.config["automation"] = [beds | {"actions": steps}]
    await boot(hub)
    for number in range(30):
        await start(hub, f"old-{number}", {"stop": "done"}, name=f"Old {number}")
    page = await visit(
        browser, hub, "/agent-ledger/now", permissions=["clipboard-read"]
    )
    panel, keys = Panel(page), page.keyboard
    await expect(panel.root).to_contain_text("Nothing is running")

    await start(hub, "../a b?", *water(1, delay(HOUR)), name=f"Lawn {MARKUP}")
    await shows_as_text(panel, f"Lawn {MARKUP}")
    timer = panel.rows.get_by_role("timer")
    await expect(timer).not_to_have_text(await timer.inner_text())
    await panel.rows.get_by_role("link").focus()
    await keys.press("Tab")
    await keys.press("Enter")
    await shows_as_text(panel, "Lawn")
    await expect(panel.dialog.get_by_role("spinbutton")).to_be_focused()
    await keys.press("Control+a")
    await keys.type("90\n")
    await expect(timer).to_contain_text("2:2")
    await expect(panel.rows.get_by_role("button", name="Extend")).to_be_focused()
    await keys.press("Tab")
    await keys.press("Enter")
    await keys.press("Escape")
    await expect(panel.dialog).to_have_count(0)
    assert (await hub.ledger("get_run", run_id="../a b?"))["status"] == "waiting"
    await keys.press("Enter")
    await panel.dialog.get_by_role("button", name="Cancel run").press("Enter")
    await receives(hub.devices["valve.zone_1"], "open", "close")

    await panel.open("History")
    await expect(panel.rows).to_have_count(25)
    await panel.root.get_by_role("button", name="Next").click()
    await expect(panel.rows).to_have_count(6)
    await panel.root.get_by_role("searchbox").fill("zone")
    await expect(panel.rows).to_have_count(1)
    await panel.rows.click()
    await shows_as_text(panel, "Close valve (Zone 1)")
    await page.go_back()
    await expect(panel.root.get_by_role("searchbox")).to_have_value("zone")

    await panel.open("At risk")
    await shows_as_text(panel, f"Beds {MARKUP}")
    await panel.press("Copy YAML", "Beds")
    await panel.rows.get_by_role("link", name="Open editor").click()
    await expect(page.get_by_role("button", name="Add trigger")).to_be_visible()
    await (
        page.locator("ha-automation-editor")
        .get_by_role("button", name="Menu")
        .first.click()
    )
    await page.get_by_role("menuitem", name="Edit in YAML").first.click()
    await page.locator(".cm-content").click()
    await keys.press("Control+a")
    await keys.press("Control+v")
    await page.get_by_role("button", name="Save").click()

    async def saved():
        config = await hub.rest("GET", "/api/config/automation/config/beds")
        return "steps" in config["actions"][0] and config

    config = await until(saved)
    assert (config["triggers"], config["actions"][0]["steps"]) == (triggers, steps)


async def test_a_guest_on_a_phone_sees_and_answers_only_their_own(hub, browser):
    await boot(hub)
    for user in ("owner", "bob", "alice"):
        await start(hub, user, ASK, name=f"Of {user} {'x' * 100}", user=user)
        await hub.ledger("remember", text=f"Tea for {user} {MARKUP}", user=user)
    await hub.ledger("remember", text="Bins go out on Monday", scope="household")
    page = await visit(
        browser, hub, "/agent-ledger/at-risk", user="alice", viewport=NARROW
    )
    panel = Panel(page)
    await expect(panel.rows).to_contain_text(["Of alice"])
    await expect(panel.tabs.filter(has_text="At risk")).to_have_count(0)

    for tab in ("History", "Now", "Needs you"):
        await panel.open(tab)
        await expect(panel.rows).to_have_count(1)
        await expect(panel.rows).to_contain_text(["Of alice"])
        main = panel.root.locator("main")
        assert await main.evaluate("main => main.scrollWidth <= main.clientWidth")
    await shows_as_text(panel, f"Ask {MARKUP}")
    await panel.press("Deny", "Of alice")
    await hub.run_reaches("alice", "cancelled")

    await panel.open("Memory")
    await expect(panel.rows).to_have_count(2)
    await shows_as_text(panel, f"Tea for alice {MARKUP}")
    await panel.root.get_by_role("searchbox").fill("tea")
    await expect(panel.rows).to_have_count(1)
    await panel.press("Edit", "Tea for alice")
    await panel.dialog.get_by_role("textbox").fill(f"Green tea </textarea>{MARKUP}")
    await panel.dialog.get_by_role("button", name="Save").click()
    await shows_as_text(panel, f"Green tea </textarea>{MARKUP}")
    await panel.press("Forget", "Green tea")
    await panel.dialog.get_by_role("button", name="Forget").click()
    await expect(panel.root).to_contain_text("Nothing found")

    await panel.root.get_by_role("button", name="Sidebar").click()
    await expect(
        page.locator("ha-sidebar").get_by_text("Agent Ledger")
    ).to_be_in_viewport()
    await page.goto("/agent-ledger/history?run=bob")
    await expect(panel.root).to_contain_text("There is no run bob")


async def test_a_valve_that_may_be_open_needs_you_through_a_reload(hub, browser):
    await boot(hub)
    valve = hub.devices["valve.zone_1"]
    valve.faults.extend([Fault.NONE, *[Fault.DROP] * 20])
    await start(hub, "lawn", *water(1, delay(1)))
    page = await visit(browser, hub, "/agent-ledger/needs-you")
    panel = Panel(page)
    await expect(panel.root).to_contain_text("A device may still be on")
    await expect(panel.root).not_to_contain_text("Nothing needs you")

    (entry,) = await hub.ws("config_entries/get", domain="agent_ledger")
    path = f"/api/config/config_entries/entry/{entry['entry_id']}/reload"
    await hub.rest("POST", path)
    await start(hub, "asks", ASK)
    await expect(panel.tabs.filter(has_text="Needs you")).to_contain_text("2")
    await panel.root.get_by_role("button", name="Stop trying").click()
    await panel.dialog.get_by_role("button", name="Stop trying").click()
    await expect(panel.root).not_to_contain_text("A device may still be on")
