"""The file: backups, damage, a failing disk, other versions, pruning."""

from contextlib import closing
from datetime import timedelta
from pathlib import Path
import shutil
import sqlite3

from homeassistant.config_entries import ConfigEntryState
import pytest
from pytest_homeassistant_custom_component.common import async_fire_time_changed

from custom_components.agent_ledger import backup
from custom_components.agent_ledger.model.errors import Refused, StorageError
from custom_components.agent_ledger.store import salvage
from tests.world import FEED, NOTIFY, act, delay, for_a_while, note, off, on

OPEN, CLOSE = "open_valve valve.lawn", "close_valve valve.lawn"


@pytest.fixture
def folder(hass):
    return Path(hass.config.path("agent_ledger"))


def query(folder, sql):
    with closing(sqlite3.connect(folder / "ledger.db")) as db, db:
        return db.execute(sql).fetchall()


async def pragma(world, setting):
    return await world.engine.db.read(
        lambda db: db.execute(f"PRAGMA {setting}").fetchone()
    )


def count_commits(world):
    commits = []
    trace = lambda sql: sql == "COMMIT" and commits.append(sql)  # noqa: E731
    world.engine.db.read(lambda db: db.conn.set_trace_callback(trace))
    return commits


async def test_the_file_is_private_and_fully_synced(world, folder):
    await world.run(FEED)
    assert {path.stat().st_mode & 0o077 for path in [folder, *folder.iterdir()]} == {0}
    assert await pragma(world, "journal_mode") == ("wal",)
    assert await pragma(world, "synchronous") == (2,)


async def test_a_command_costs_one_commit(world):
    commits = count_commits(world)
    await world.call(
        "run", steps=[on("light.hall"), off("light.hall")] * 100, wait=True
    )
    assert len(commits) == 201


async def test_runs_share_commits(world):
    commits = count_commits(world)
    for _ in range(50):
        await world.run(
            {"wait_template": "{{ is_state('light.hall', 'on') }}"}, note(1)
        )
    commits.clear()
    await world.report("light.hall", "on")
    assert len(world.notes) == 50
    assert len(commits) < 25


async def test_an_idle_hub_writes_nothing(clocked, folder):
    await clocked.run(*for_a_while("valve.lawn", 3000))
    before = (folder / "ledger.db-wal").read_bytes()
    await clocked.advance(25 * 60)
    assert (folder / "ledger.db-wal").read_bytes() == before


async def take_backup(world, folder, to):
    await backup.async_pre_backup(world.hass)
    shutil.copy2(folder / "ledger.db", copied := to.with_name("first.db"))
    # Runs go on while the files are copied, one after the other.
    await world.call("run", steps=[note(0)] * 600, wait=True)
    shutil.copytree(folder, to, ignore=shutil.ignore_patterns("*-shm"))
    assert copied.read_bytes() == (to / "ledger.db").read_bytes()
    await backup.async_post_backup(world.hass)


async def restore(world, folder, copy):
    await world.stop()
    shutil.rmtree(folder)
    shutil.copytree(copy, folder)
    world.received.clear()
    await world.boot()


async def test_nothing_is_replayed_from_a_backup(clocked, folder, tmp_path):
    plan = [
        off("switch.router"),
        *for_a_while("valve.lawn", 5),
        on("switch.router"),
        FEED,
    ]
    watering = await clocked.run(*plan, finally_=[NOTIFY])
    asking = await clocked.run(act("agent_ledger.ask", message="?"), FEED)
    approval_id = (await clocked.get())["approval_id"]
    await take_backup(clocked, folder, tmp_path / "copy")
    await clocked.advance(6)
    assert await clocked.status(watering) == "completed"

    await restore(clocked, folder, tmp_path / "copy")
    await clocked.crash(minutes=1)
    for run_id in (watering, asking):
        assert (await clocked.get(run_id))["reason_code"] == "restored"
    with pytest.raises(Refused):
        await clocked.call("approve", clocked.admin, approval_id=approval_id)
    await clocked.resolve("retry", run_id=watering)
    assert (clocked.received, await clocked.status(watering)) == ([CLOSE], "cancelled")

    # A person who knows that the run went no further may let it go on.
    run = await clocked.resolve("retry", run_id=asking)
    assert run["approval_id"] not in (None, approval_id)


async def test_a_crash_during_a_backup_is_no_restore(clocked):
    await clocked.run(delay(5), FEED)
    await backup.async_pre_backup(clocked.hass)
    await clocked.crash(minutes=6)
    assert await clocked.status() == "completed"


async def test_a_damaged_file_is_kept_and_salvaged(clocked, folder):
    watering = await clocked.run(*for_a_while("valve.lawn"), FEED)
    for n in range(40):
        await clocked.run(note(f"marker {n:03} " * 200))
    await clocked.stop()
    data = bytearray((folder / "ledger.db").read_bytes())
    (root,) = query(folder, "SELECT rootpage FROM sqlite_schema WHERE name = 'steps'")[
        0
    ]
    page = data.index(b'["test.note",{"value":"marker 020') // 4096
    assert page + 1 != root
    data[page * 4096 : (page + 1) * 4096] = b"\xff" * 4096
    (folder / "ledger.db").write_bytes(data)
    clocked.received.clear()

    await clocked.boot()
    (aside,) = folder.glob("ledger.damaged-*.db")
    assert aside.read_bytes() == data
    assert query(folder, "PRAGMA integrity_check") == [("ok",)]
    assert len(await clocked.runs()) == 41
    assert await clocked.steps() == [("test.note", "done")]
    await clocked.advance(21)
    assert (clocked.received, await clocked.status(watering)) == (
        [CLOSE],
        "needs_review",
    )


async def test_a_file_that_is_no_database_is_moved_aside(world, folder):
    await world.stop()
    (folder / "ledger.db").write_bytes(b"garbage " * 1000)
    await world.boot()
    await world.run(FEED)
    assert await world.status() == "completed"
    assert next(folder.glob("ledger.damaged-*.db")).read_bytes().startswith(b"garbage")


async def test_damage_met_while_running_is_salvaged(world, folder):
    await world.run(FEED)
    await pragma(world, "wal_checkpoint(TRUNCATE)")
    (root,) = query(folder, "SELECT rootpage FROM sqlite_schema WHERE name = 'steps'")[
        0
    ]
    with (folder / "ledger.db").open("r+b") as file:
        file.seek((root - 1) * 4096)
        file.write(b"\xff" * 4096)
    await pragma(world, "shrink_memory")
    with pytest.raises(StorageError):
        await world.get()
    await world.hass.async_block_till_done()
    assert await world.status() == "completed"
    assert len([*folder.glob("ledger.damaged-*.db")]) == 1


async def test_a_newer_file_is_refused_untouched(world, folder):
    await world.stop()
    query(
        folder,
        "INSERT INTO _sqlite_migrations (migration_set, name, applied_at)"
        " VALUES ('ledger', 'from_the_future', '')",
    )
    before = (folder / "ledger.db").read_bytes()
    assert not await world.hass.config_entries.async_setup(world.entry.entry_id)
    assert world.entry.state is ConfigEntryState.SETUP_ERROR
    assert world.entry.error_reason_translation_key == "newer_format"
    assert (folder / "ledger.db").read_bytes() == before


@pytest.fixture(params=["full", "read-only"])
def break_disk(request, world, monkeypatch):
    """Return a function that breaks the disk; `monkeypatch.undo` mends it."""
    code = {"full": sqlite3.SQLITE_FULL, "read-only": sqlite3.SQLITE_READONLY}

    def fail(db):
        error = sqlite3.OperationalError(f"disk is {request.param}")
        error.sqlite_errorcode = code[request.param]
        raise error

    def break_disk():
        write = world.engine.db.write
        monkeypatch.setattr(
            world.engine.db,
            "write",
            lambda work: write(lambda db: [work(db), fail(db)]),
        )

    return break_disk


@pytest.mark.parametrize("first", [FEED, off("switch.router"), {"variables": {}}])
async def test_a_failing_disk_refuses_new_work_and_clears(
    clocked, break_disk, monkeypatch, first
):
    break_disk()
    for _ in range(2):
        with pytest.raises(StorageError, match="disk is"):
            await clocked.run(first, run_id="x", finally_=NOTIFY)
    await clocked.advance(1)
    assert clocked.state("binary_sensor.agent_ledger_problem") == "on"
    monkeypatch.undo()
    await clocked.advance(seconds=6)
    assert clocked.state("binary_sensor.agent_ledger_problem") == "off"
    assert (clocked.received, await clocked.runs()) == ([], [])
    await clocked.run(first, run_id="x")
    assert await clocked.status() == "completed"


async def test_a_failing_disk_holds_commands_but_not_cleanups(
    clocked, break_disk, monkeypatch
):
    held = await clocked.run(delay(1), FEED)
    wound = await clocked.run(
        on("valve.lawn"), delay(1), NOTIFY, delay(2), off("valve.lawn")
    )
    plain = await clocked.run(*for_a_while("valve.beds", 2))
    break_disk()
    await clocked.advance(4)
    assert clocked.received[2:] == ["close_valve valve.beds", CLOSE]
    assert (await clocked.get(held))["reason_code"] == "storage"
    monkeypatch.undo()
    await clocked.advance(seconds=6)
    await clocked.crash()
    assert clocked.received[4:] == ["press button.feeder"]
    statuses = [await clocked.status(run_id) for run_id in (held, wound, plain)]
    assert statuses == ["completed", "cancelled", "completed"]


async def test_old_runs_are_pruned_and_chosen_ids_stay_taken(clocked, folder):
    await clocked.run(FEED, run_id="once")
    await clocked.run(
        {"repeat": {"count": 2100, "sequence": {"condition": "{{ 1 == 1 }}"}}}
    )
    waiting = await clocked.run(delay(60 * 24 * 90))
    await clocked.crash(minutes=29 * 24 * 60)
    assert len(await clocked.runs()) == 3
    clocked.freezer.tick(timedelta(days=2))
    async_fire_time_changed(clocked.hass)
    await clocked.settle()
    assert [run["run_id"] for run in await clocked.runs()] == [waiting]
    for table in ("steps", "routines", "taken"):
        assert query(folder, f"SELECT count(*) FROM {table}") == [(1,)]
    again = await clocked.call("run", steps=[FEED], run_id="once")
    assert (again["status"], len(clocked.received)) == ("completed", 1)


async def test_a_salvage_that_was_cut_short_is_begun_again(world, folder):
    await world.run(delay(5))
    await world.stop()
    salvage.move_aside(folder / "ledger.db")
    (folder / "ledger.db").touch()
    await world.boot()
    assert (await world.get())["reason_code"] == "restored"
    assert not salvage.is_pending(folder / "ledger.db")


async def test_finally_waits_for_the_disk(clocked, break_disk, monkeypatch):
    await clocked.run(on("valve.lawn"), delay(1), finally_=[NOTIFY, off("valve.lawn")])
    break_disk()
    await clocked.advance(2)
    monkeypatch.undo()
    await clocked.advance(1)
    assert "notify.phone" in clocked.received


async def test_a_router_is_not_cycled_unrecorded(clocked, break_disk, monkeypatch):
    router = "switch.router"
    await clocked.run(delay(1), off(router), delay(1), on(router))
    break_disk()
    await clocked.advance(3)
    clocked.kill()
    monkeypatch.undo()
    await clocked.crash()
    await clocked.advance(3)
    assert clocked.received.count("turn_off switch.router") <= 1


async def test_a_child_that_cannot_be_stored_holds_its_parent(
    clocked, break_disk, monkeypatch
):
    await clocked.scripts(feed={"sequence": [FEED]})
    await clocked.run(delay(1), act("script.turn_on", "script.feed"), NOTIFY)
    write = clocked.engine.db.write

    def last_good_write(work):
        if clocked.engine.in_flight:
            monkeypatch.undo()
            break_disk()
        return write(work)

    monkeypatch.setattr(clocked.engine.db, "write", last_good_write)
    await clocked.advance(2)
    monkeypatch.undo()
    await clocked.advance(1)
    assert await clocked.status() == "completed"
    assert clocked.received.count("press button.feeder") == 1
