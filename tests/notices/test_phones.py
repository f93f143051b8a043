"""A question reaches the right phones once, and only a person's tap answers it."""

import asyncio

from homeassistant.core import Context
import pytest
from pytest_homeassistant_custom_component.common import async_capture_events

from custom_components.agent_ledger.model.caller import SYSTEM, Caller
from custom_components.agent_ledger.model.errors import Refused
from tests.notices.kit import TAP, Phone, ask, notifications, park, repairs
from tests.world import act, delay, for_a_while, note, on

OPEN, CLOSE = "open_cover cover.garage", "close_cover cover.garage"


@pytest.mark.parametrize(("label", "notes"), [("Approve", [1]), ("Deny", [])])
async def test_an_approval_is_put_once_and_works_once(world, phone, label, notes):
    await world.run(ask(), note(1))
    await world.crash()
    (sent,) = phone.got
    assert all(a["authenticationRequired"] for a in sent["data"]["actions"])
    assert len(notifications(world)) == 1
    await phone.tap(label, times=2)
    assert world.notes == notes
    assert (phone.screen, notifications(world)) == ({}, [])


async def test_a_crash_before_the_send_loses_nothing(world, phone):
    world.kill_at("push", "before")
    await world.run(ask())
    assert world.dead
    await world.crash()
    assert len(phone.got) == 1


async def test_an_approval_that_expired_in_an_outage_is_cleared(clocked, phone):
    await clocked.run(ask(timeout=60))
    assert phone.screen
    await clocked.crash(minutes=5)
    assert (phone.screen, notifications(clocked)) == ({}, [])


async def test_a_failing_phone_is_tried_again(clocked, phone, caplog):
    phone.broken = True
    await clocked.run(ask(notify=["gone", phone.service]))
    await clocked.crash()
    phone.broken = False
    await clocked.advance(10)
    assert len(phone.got) == 1
    assert phone.buttons["Approve"][-43:] not in "".join(
        r.getMessage() for r in caplog.records if "agent_ledger" in r.name
    )
    await phone.tap("Approve")
    assert await clocked.status() == "completed"


async def test_who_is_asked(world, phone, hass_read_only_user):
    user = hass_read_only_user
    await world.run(ask(), user=user)
    own = Phone(world, "Own", user)
    await world.run(ask())
    await world.run(ask(), user=user)
    assert (len(phone.got), len(own.got)) == (2, 1)
    await world.run(ask(notify="phone"))
    await world.call("cancel", run_id=world.last)
    await world.settle()
    assert [n["message"] for n in world.notes] == ["Approval needed: Open up?"]


async def test_the_option_overrides_the_default(world, phone):
    await world.configure(notify=["notify.phone"])
    await world.run(ask())
    assert (len(phone.got), len(world.notes)) == (0, 1)


async def test_a_name_shared_with_a_strangers_phone_is_not_used(
    world, phone, hass_read_only_user
):
    stranger = Phone(world, "Admin phone", hass_read_only_user)
    await world.run(ask())
    assert not stranger.got


async def test_only_a_person_can_tap(world, phone):
    asking = await world.run(ask(), note(1))
    data = {"action": phone.buttons["Approve"]}
    fire = {"event": TAP, "event_data": data}
    await world.scripts(tap={"sequence": [fire]})
    context = Context(world.admin.id)
    await world.hass.services.async_call("script", "tap", {}, True, context)
    await world.automation(fire)
    await world.fire()
    await world.run(fire, user=world.admin)
    await world.fire(TAP, **data)
    await world.fire(TAP, action=["nonsense"])
    world.admin.is_active = False
    await phone.tap("Approve")
    assert await world.status(asking) == "awaiting_approval"
    world.admin.is_active = True
    await phone.tap("Approve")
    assert world.notes == [1]


@pytest.mark.parametrize(
    ("label", "presses"), [("It happened", 1), ("Send again", 2), ("Skip it", 1)]
)
async def test_a_tap_settles_a_parked_step(world, phone, label, presses):
    await park(world)
    await phone.tap(label, times=2)
    assert len(world.received) == presses
    assert await world.status() == "completed"
    assert (phone.screen, repairs(world), notifications(world)) == ({}, [], [])


@pytest.mark.parametrize(
    ("plan", "sent"),
    [
        ([delay(5), on("cover.garage")], [OPEN]),
        (for_a_while("cover.garage"), [OPEN, CLOSE]),
    ],
)
async def test_a_late_door_moves_with_one_tap(clocked, phone, plan, sent):
    await clocked.run(*plan)
    await clocked.crash(minutes=60)
    assert (clocked.received, len(phone.got)) == (sent[:-1], 1)
    await phone.tap("Send now", times=2)
    assert clocked.received == sent


async def withhold(world):
    await world.run(*for_a_while("cover.garage"))
    await world.call("cancel", run_id=world.last)
    await world.crash()
    assert len(notifications(world)) == 1
    return world.entry.runtime_data.notices.withheld


async def test_a_withheld_command_outlives_a_crash_and_is_sent_once(world, phone):
    await withhold(world)
    world.deaf.add("cover.garage")
    assert (world.received, len(phone.got)) == ([OPEN], 1)
    await phone.tap("Send now", times=2)
    await world.crash()
    await phone.tap("Send now")
    assert world.received == [OPEN, CLOSE]
    assert (phone.screen, notifications(world)) == ({}, [])


@pytest.mark.parametrize("end", ["dismissed", "expired", "closed by hand"])
async def test_a_withheld_command_that_is_over_cannot_be_sent(clocked, phone, end):
    await withhold(clocked)
    if end == "dismissed":
        await phone.tap("Dismiss")
    elif end == "expired":
        await clocked.crash(minutes=25 * 60)
    else:
        await clocked.report("cover.garage", "closed")
    await phone.tap("Send now")
    assert clocked.received == [OPEN]
    assert (phone.screen, notifications(clocked)) == ({}, [])


async def test_only_its_people_send_a_withheld_command(world, hass_read_only_user):
    withheld = await withhold(world)
    (offer,) = withheld.pending(SYSTEM)
    assert not withheld.pending(Caller(hass_read_only_user.id, False))
    for user_id in (None, hass_read_only_user.id):
        for decide in (withheld.send, withheld.dismiss):
            with pytest.raises(Refused):
                await decide(offer["withheld_id"], Context(user_id))
    await asyncio.gather(
        *(withheld.send(offer["withheld_id"], Context(world.admin.id)) for _ in "12")
    )
    await world.settle()
    assert world.received == [OPEN, CLOSE]


async def test_a_withheld_command_is_sent_with_its_data_unchanged(world, phone):
    await world.report("lock.door", "unlocked")
    unlock = act("lock.unlock", "lock.door", code="0123")
    await world.run(act("lock.lock", "lock.door"), delay(5), unlock)
    await world.call("cancel", run_id=world.last)
    await world.crash()
    calls = async_capture_events(world.hass, "call_service")
    await phone.tap("Send now")
    (sent,) = [e.data["service_data"] for e in calls if e.data["service"] == "unlock"]
    assert sent["code"] == "0123"
    newest = await world.get((await world.runs())[0]["run_id"])
    assert newest["steps"][0]["data"]["code"] == "**REDACTED**"
