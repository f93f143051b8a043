"""Now, Needs you, and the updates that keep them current."""

import asyncio
import json

from homeassistant.core import Context
import pytest

from custom_components.agent_ledger.panel import live
from custom_components.agent_ledger.panel.paging import PAGE
from tests.world import FEED, act, delay, for_a_while

ASK = act("agent_ledger.ask", message="Open up?")


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(live, "PAUSE_SECONDS", 0.05)


async def withhold(world, **fields):
    """Cancel a run that has opened the garage, which a wind-down never closes."""
    await world.run(*for_a_while("cover.garage"), **fields)
    await world.call("cancel", run_id=world.last)
    await world.settle()


async def test_open_runs_come_by_deadline_and_only_a_delay_can_be_extended(
    world, admin
):
    await world.run(delay(90), name="later")
    await world.run(ASK, name="asking")
    await world.run(*for_a_while("valve.lawn"), name="sooner")
    await world.run(FEED, name="over")

    items = (await admin("now"))["items"]

    assert [(run["name"], run["movable"]) for run in items] == [
        ("sooner", True),
        ("asking", False),
        ("later", True),
    ]
    assert [step["action"] for step in items[0]["steps"]] == ["delay"]


async def test_a_parked_run_names_what_it_has_still_to_clean_up(world, admin):
    opening, *rest = for_a_while("valve.lawn")
    world.kill_at("press button.feeder")
    await world.run(opening, FEED, *rest)
    await world.crash()

    (run,) = (await admin("now"))["items"]

    assert (run["status"], run["cleanups"]) == ("needs_review", ["valve.lawn"])


async def test_a_page_past_the_end_becomes_the_last_page(world, admin):
    for number in range(PAGE + 2):
        await world.call("run", steps=[delay(number + 1)], name=str(number))
    await world.settle()

    assert len(await admin.names("now")) == PAGE
    last = await admin("now", offset=10 * PAGE)
    assert (last["offset"], last["total"], len(last["items"])) == (PAGE, PAGE + 2, 2)


async def test_a_parked_step_comes_with_intent_evidence_and_answers(world, admin):
    world.kill_at("turn_on switch.relay", "before")
    await world.run(act("switch.turn_on", "switch.relay"))
    await world.crash()

    (item,) = (await admin("needs_you"))["items"]

    assert item["kind"] == "review"
    assert "relay" in item["intent"]
    assert "off" in item["evidence"]
    assert "fallen back" in item["reason"]
    assert [outcome for outcome, _ in item["choices"]] == ["done", "retry", "skip"]


async def test_no_page_holds_a_code_or_the_token_of_a_question(world, admin):
    await world.run(
        act("agent_ledger.ask", message="Use 4711?"), variables={"pin": 4711}
    )
    world.kill_at("unlock lock.door", "before")
    await world.run(act("lock.unlock", "lock.door", code="4711"), name="Door 4711")
    await world.crash()
    tokens = [
        step.facts.get("token") or step.facts["parked"]
        for _, step in world.engine.questions()
    ]

    pages = [await admin(name) for name in ("now", "needs_you", "history")]
    pages.append(await admin("run", run_id=world.last))

    assert len(tokens) == 2
    for secret in [" 4711", '"4711', *tokens]:
        assert secret not in json.dumps(pages)


async def test_a_non_admin_sees_only_their_own(world, admin, guest):
    theirs = await world.run(ASK, name="automation's")
    await withhold(world, name="admin's", user=admin.user)
    await world.run(ASK, name="own", user=guest.user)
    offer = (await admin("needs_you"))["items"][0]["withheld_id"]

    for view in ("now", "needs_you", "history"):
        assert await guest.names(view) == ["own"]
    assert await guest.names("history", query="admin") == []
    assert len(await admin.names("needs_you")) == 3
    await guest("subscribe")
    assert (await guest.update())["counts"] == {"now": 1, "needs-you": 1}
    for command, fields, code in (
        ("run", {"run_id": theirs}, "unknown_run"),
        ("send_withheld", {"withheld_id": offer}, "unknown_withheld"),
        ("dismiss_withheld", {"withheld_id": offer}, "unknown_withheld"),
        ("at_risk", {}, "unauthorized"),
    ):
        with pytest.raises(guest.Refusal, match=code):
            await guest(command, **fields)


@pytest.mark.parametrize(("verb", "state"), [("send", "closed"), ("dismiss", "open")])
async def test_a_withheld_command_is_sent_or_dismissed(world, admin, verb, state):
    await withhold(world)
    await admin("subscribe")
    assert (await admin.update())["counts"]["needs-you"] == 1
    (item,) = (await admin("needs_you"))["items"]

    await admin(f"{verb}_withheld", withheld_id=item["withheld_id"])
    await world.settle()

    assert world.state("cover.garage") == state
    assert (await admin.update())["counts"]["needs-you"] == 0


async def test_an_owed_clean_up_shows_to_its_owner_who_can_give_it_up(
    world, admin, guest
):
    await world.run(*for_a_while("valve.lawn"))
    world.deaf.add("valve.lawn")
    await world.call("cancel", run_id=world.last)
    await world.crash()

    # Its repair issue links to Needs you.
    for view in ("now", "needs_you"):
        assert [d["entity_id"] for d in (await admin(view))["owed"]] == ["valve.lawn"]
        assert (await guest(view))["owed"] == []
    for page, count in ((admin, 1), (guest, 0)):
        await page("subscribe")
        assert (await page.update())["counts"]["needs-you"] == count
    await admin("stop_trying", entity_id="valve.lawn")
    assert (await admin("now"))["owed"] == []


async def test_a_programs_step_goes_by_the_name_that_it_gave(world, admin):
    await world.call("open_run", run_id="train")
    await world.call("begin_step", run_id="train", step_id="upload")

    (run,) = (await admin("now"))["items"]
    (step,) = (await admin("run", run_id="train"))["items"]

    assert run["steps"][0]["alias"] == step["alias"] == "upload"


async def test_changes_send_nothing_during_a_pause_and_nothing_to_other_users(
    world, admin, guest, monkeypatch
):
    await asyncio.gather(
        *(
            world.call("run", steps=[delay(5)], key="k", mode="parallel")
            for _ in range(300)
        )
    )
    await world.settle()
    monkeypatch.setattr(live, "PAUSE_SECONDS", 3600)
    await admin("subscribe")
    assert (await admin.update())["counts"]["now"] == 300
    monkeypatch.setattr(live, "PAUSE_SECONDS", 0)
    await guest("subscribe")
    await guest.update()

    await world.hass.services.async_call(
        "agent_ledger", "cancel", {"key": "k"}, blocking=True, context=Context()
    )
    await world.settle()

    assert (await admin("now"))["total"] == (await guest("now"))["total"] == 0
    assert admin.updates == guest.updates == []


async def test_a_subscription_outlasts_a_reload(world, admin):
    await admin("subscribe")
    await admin.update()
    await world.stop()
    with pytest.raises(admin.Refusal, match="not_loaded"):
        await admin("now")

    await world.boot()
    await world.run(delay(5))

    async with asyncio.timeout(30):
        while (await admin.update())["counts"]["now"] != 1:
            pass
