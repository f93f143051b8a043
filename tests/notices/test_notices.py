"""People are told what needs them, and nothing else."""

from contextlib import closing
import json
import sqlite3
from unittest.mock import patch

from homeassistant.components import persistent_notification
from homeassistant.const import MATCH_ALL
from homeassistant.core import Context
import pytest
from pytest_homeassistant_custom_component.common import async_capture_events

from custom_components.agent_ledger import diagnostics, logbook
from custom_components.agent_ledger.model.errors import Refused
from custom_components.agent_ledger.notices.wording import markdown
from custom_components.agent_ledger.store.batch import Batch
from tests.notices.kit import ask, notifications, park, repairs
from tests.world import NOTIFY, act, delay, for_a_while, note, on


def log_lines(world, events):
    known = {}
    logbook.async_describe_events(world.hass, lambda _, t, f: known.update({t: f}))
    lines = [known[e.event_type](e) for e in events if e.event_type in known]
    return [f"{line['name']} {line['message']}" for line in lines]


async def diagnose(world):
    get = diagnostics.async_get_config_entry_diagnostics
    return json.dumps(await get(world.hass, world.entry))


async def test_a_healthy_hub_shows_nothing(clocked, phone):
    await clocked.run(*for_a_while("valve.lawn"))
    await clocked.crash(minutes=2)
    await clocked.advance(30)
    assert (repairs(clocked), notifications(clocked), phone.got) == ([], [], [])


async def test_a_parked_run_says_what_the_device_shows_until_it_ends(world):
    world.kill_at("turn_on switch.relay", "before")
    await world.run(on("switch.relay"))
    for _ in range(2):
        await world.crash()
        ((kind, text),) = repairs(world)
        assert kind == "parked"
        for part in ("(relay)", "shows “off”", "Send again", "/agent-ledger/needs-you"):
            assert part in text
        assert len(notifications(world)) == 1
    await world.report("switch.relay", "unavailable")
    assert "shows no state" in repairs(world)[0][1]
    await world.call("cancel", run_id=world.last)
    await world.settle()
    assert (repairs(world), notifications(world)) == ([], [])


async def test_a_missed_run_is_told_until_someone_dismisses_it(clocked):
    for name in ("Lawn", "Beds"):
        await clocked.run(delay(5), note(1), name=name)
    await clocked.crash(minutes=60)
    await clocked.crash()
    (text,) = notifications(clocked)
    assert text.count("was missed") == 2
    persistent_notification.async_dismiss_all(clocked.hass)
    await clocked.crash()
    assert not notifications(clocked)


async def test_a_run_that_is_missed_long_after_the_recovery_is_told(clocked):
    await clocked.run(delay(5), delay(30), note(1))
    await clocked.crash(minutes=60)
    await clocked.advance(31)
    assert "was missed" in notifications(clocked)[0]


async def test_an_uncertain_message_is_told(world):
    world.kill_at("notify.phone")
    await world.run(NOTIFY)
    await world.crash()
    assert "may not have happened" in notifications(world)[0]
    assert not repairs(world)


@pytest.mark.parametrize("gone", [True, False])
async def test_a_long_owed_clean_up_has_an_issue(clocked, gone):
    await clocked.run(*for_a_while("valve.lawn", 1))
    await clocked.report("valve.lawn", "unavailable")
    await clocked.advance(10)
    assert not repairs(clocked)
    await clocked.advance(2)
    await clocked.crash()
    assert [kind for kind, _ in repairs(clocked)] == ["owed"]
    stop_trying = clocked.entry.runtime_data.notices.stop_trying
    with pytest.raises(Refused):
        await stop_trying("valve.lawn", Context())
    if gone:
        await stop_trying("valve.lawn", Context(clocked.admin.id))
    await clocked.report("valve.lawn", "open")
    assert clocked.state("valve.lawn") == ("open" if gone else "closed")
    assert not repairs(clocked)


async def test_a_failing_disk_has_one_issue_that_clears_itself(clocked, phone):
    await clocked.run(delay(1), note(1))
    with patch.object(Batch, "write", side_effect=OSError("No space left")):
        await clocked.advance(1.1)
        ((kind, text),) = repairs(clocked)
        assert (kind, "No space left" in text) == ("disk", True)
    await clocked.advance(seconds=10)
    assert (repairs(clocked), notifications(clocked), phone.got) == ([], [], [])


async def test_a_ledger_that_cannot_be_opened_has_an_issue(world):
    path, entries = world.engine.db.path, world.hass.config_entries
    await world.stop()
    with patch("pathlib.Path.mkdir", side_effect=OSError("Read-only")):
        await entries.async_setup(world.entry.entry_id)
    assert [kind for kind, _ in repairs(world)] == ["disk"]
    await entries.async_reload(world.entry.entry_id)
    assert not repairs(world)

    await world.stop()
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE _sqlite_migrations SET name = name || '_future'")
    await entries.async_setup(world.entry.entry_id)
    assert [kind for kind, _ in repairs(world)] == ["newer_format"]
    assert "setup_error" in await diagnose(world)


async def test_a_damaged_file_is_told_of_until_it_is_deleted(world):
    path = world.engine.db.path
    await world.stop()
    path.write_bytes(b"rubbish" * 1000)
    await world.boot()
    moved = world.engine.db.moved_to
    await world.crash()
    assert moved.name in repairs(world)[0][1]
    moved.unlink()
    await world.crash()
    assert not repairs(world)


async def test_the_logbook_has_runs_and_credits_a_resumed_one(clocked):
    events = async_capture_events(clocked.hass, MATCH_ALL)
    await clocked.run(*for_a_while("valve.lawn"), name="Lawn")
    await clocked.crash(minutes=5)
    await clocked.advance(16)
    assert log_lines(clocked, events) == [
        "Lawn started a durable run",
        "Lawn resumed after a restart",
        "Agent Ledger recovered its runs"
        " (resumed: 1, need review: 0, missed: 0, uncertain: 0)",
        "Lawn completed its durable run",
    ]
    close = next(e for e in events if e.data.get("service") == "close_valve")
    assert log_lines(clocked, [close.context.origin_event]) == [
        "Lawn resumed after a restart"
    ]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("[x](javascript:go)", r"\[x\](javascript:go)"),
        ("<img src=x>\n# big", r"\<img src=x\> # big"),
        ("http://a.example www.a.example", r"http\://a.example www\.a.example"),
        ("_a_ valve.open_valve", r"\_a\_ valve.open_valve"),
    ],
)
def test_markup_is_escaped(text, shown):
    assert markdown(text) == shown


async def test_names_stay_text(world, phone):
    name = "[x](javascript:go) {braces} {0}"
    await world.report("button.feeder", "unknown", friendly_name=name)
    await park(world, name=name)
    await world.run(ask(name), name=name)
    texts = [repairs(world)[0][1], *notifications(world)]
    assert len(texts) == 3
    assert all(rf"\[x\]{name[3:]}" in text for text in texts)
    assert all(name in sent["message"] for sent in phone.got)


async def test_secrets_and_tokens_show_nowhere(world, phone, caplog):
    secret, hass = "s3same-8841", world.hass
    events = async_capture_events(hass, MATCH_ALL)
    fields = {"name": f"Guest {secret}", "variables": {"code": secret}}
    world.kill_at("unlock lock.door")
    await world.run(act("lock.unlock", "lock.door", code=secret), **fields)
    await world.crash(lock_door="locked")
    await world.run(ask(f"Use {secret}?"), **fields)
    await world.run(act("test.fail", message=f"Bad {secret}"), **fields)
    await world.run(*for_a_while("cover.garage"), **fields)
    await world.call("cancel", run_id=world.last)
    await world.settle()
    assert len(phone.got) == 3
    public = repr(
        [
            [await world.get(run["run_id"]) for run in await world.runs()],
            # Home Assistant's own event repeats the data of every call.
            [e.data for e in events if e.event_type != "call_service"],
            [state.as_dict() for state in hass.states.async_all()],
            [r.getMessage() for r in caplog.records if "agent_ledger" in r.name],
            [notifications(world), repairs(world), log_lines(world, events)],
            await diagnose(world),
        ]
    )
    assert "Guest **REDACTED**" in public
    assert secret not in public + repr(phone.got)
    for sent in phone.got:
        assert sent["data"]["actions"][0]["action"][-43:] not in public


async def test_diagnostics_and_the_summary_are_bounded(clocked):
    for _ in range(30):
        await clocked.call("run", steps=[delay(1), note("x" * 9999)], name="n" * 255)
    await clocked.crash(minutes=60)
    (text,) = notifications(clocked)
    assert "and 20 more" in text
    assert len(text) < 3000
    found = await diagnose(clocked)
    assert len(json.loads(found)["ended_runs"]) == 20
    assert len(found) < 20_000
