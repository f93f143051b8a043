"""Searching history, and a run's timeline."""

import pytest

from custom_components.agent_ledger.model.records import STEP_BITS, RunRecord, Step
from custom_components.agent_ledger.model.status import RunStatus
from custom_components.agent_ledger.panel import history, timeline
from custom_components.agent_ledger.store import search
from custom_components.agent_ledger.store.batch import Batch
from tests.world import FEED, NOTIFY, act, delay, for_a_while, note


async def store(world, runs, steps=0, last_action="test.note"):
    """Write finished runs, each named by its number, straight to the ledger."""
    batch = Batch()
    for _ in range(runs):
        id_ = world.engine.next_id()
        status = RunStatus.COMPLETED if id_ % 2 else RunStatus.FAILED
        record = RunRecord(id=id_, run_id=f"r{id_}", name=f"<{id_}>", created=0)
        record.status, record.step_count = status, steps
        batch.runs[id_] = record.as_row()
        for index in range(steps):
            action = last_action if index == steps - 1 else "delay"
            step = Step(id_ << STEP_BITS | index, str(index), action, 0)
            batch.steps[step.id] = step.as_row()
    await world.engine.db.write(batch.write)


async def every(page, **fields):
    names, cursor = [], {}
    while True:
        answer = await page("history", **fields, **cursor)
        assert len(answer["items"]) <= answer["page_size"]
        names += [run["name"] for run in answer["items"]]
        if answer["next_cursor"] is None:
            return names
        cursor = {"cursor": answer["next_cursor"]}


async def test_a_run_is_found_by_name_device_action_error_or_id(world, admin):
    await world.report("valve.lawn", "closed", friendly_name="Gießanlage")
    await world.run(*for_a_while("valve.lawn"), name="Café 100%", run_id="morning-1")
    await world.run(NOTIFY, act("test.fail", message="Out of paper"), name="Report")

    for query, names in {
        "CAFE": ["Café 100%"],
        "giessanlage": ["Café 100%"],
        "valve.lawn": ["Café 100%"],
        "open valve café": ["Café 100%"],
        "morning-1": ["Café 100%"],
        "%": ["Café 100%"],
        "paper notify": ["Report"],
        "paper café": [],
        "' OR 1=1 --": [],
        "": ["Report", "Café 100%"],
    }.items():
        assert await admin.names("history", query=query) == names, query


async def test_a_secret_is_not_found_whole_or_in_part(world, admin):
    await world.run(
        act("lock.unlock", "lock.door", code="zq8x!w"),
        act("test.fail", message="Code zq8x!w is wrong"),
        name="Door zq8x!w",
        run_id="door",
    )

    assert await admin.names("history", query="door wrong") == ["Door **REDACTED**"]
    for guess in ("zq8x!w", "zq", "8x", "!w", "door z"):
        assert await admin.names("history", query=guess) == []


async def test_paging_gives_each_run_once_across_stretches(world, admin, monkeypatch):
    monkeypatch.setattr(search, "RUNS_AT_ONCE", 10)
    monkeypatch.setattr(search, "STEPS_AT_ONCE", 7)
    monkeypatch.setattr(history, "_STRETCHES_PER_ANSWER", 4)
    await store(world, 120, steps=3)
    names = [f"<{number}>" for number in range(120, 0, -1)]

    assert await every(admin) == names
    assert await every(admin, query="test.note") == names
    assert await every(admin, status="failed") == names[::2]
    assert await every(admin, query="<1>") == ["<1>"]


async def test_no_read_of_a_search_grows_with_history(world, admin, monkeypatch):
    """Work is counted in SQLite's own instructions, which no other load disturbs."""
    db, costs = world.engine.db, []
    read = db.read

    def counted(work):
        def run(connection):
            ticks = []
            connection.conn.set_progress_handler(lambda: ticks.append(1), 100)
            try:
                return work(connection)
            finally:
                connection.conn.set_progress_handler(None, 0)
                costs.append(len(ticks))

        return read(run)

    async def dearest_read():
        costs.clear()
        with monkeypatch.context() as patch:
            patch.setattr(db, "read", counted)
            assert await every(admin, query="needle") == ["<1>"]
            assert await every(admin, status="missed") == []
        return max(costs)

    await store(world, 1, steps=20_000, last_action="test.needle")
    await store(world, 300, steps=10)
    small = await dearest_read()
    await store(world, 3000, steps=10)
    await store(world, 1, steps=30_000)

    assert await dearest_read() < 1.5 * small


def outline(page):
    return [item.get("outage") or item["action"] for item in page["items"]]


async def test_an_outage_lies_where_it_struck_and_only_in_runs_that_it_struck(
    world, admin
):
    before = await world.run(FEED)
    struck = await world.run(*for_a_while("valve.lawn"))
    await world.crash()
    await world.call("reschedule", run_id=struck, by=-3600)
    after = await world.run(FEED)
    await world.configure()

    assert outline(await admin("run", run_id=struck)) == [
        "valve.open_valve",
        "delay",
        "crash",
        "valve.close_valve",
    ]
    for run_id in (before, after):
        assert outline(await admin("run", run_id=run_id)) == ["button.press"]


async def test_an_outage_between_two_pages_shows_once(world, admin, monkeypatch):
    monkeypatch.setattr(timeline, "STEPS_PER_PAGE", 2)
    await world.run(note(1), delay(5), note(2), delay(5))
    await world.configure()
    await world.call("reschedule", run_id=world.last, by=-3600)
    await world.crash()

    pages = [await admin("run", run_id=world.last, offset=n) for n in (0, 2)]

    assert [outline(page) for page in pages] == [
        ["test.note", "delay", "clean"],
        ["test.note", "delay", "crash"],
    ]


@pytest.mark.parametrize(
    "fields", [{"query": "x" * 201}, {"cursor": -1}, {"status": "asleep"}]
)
async def test_a_bad_search_is_refused(admin, fields):
    with pytest.raises(admin.Refusal, match="invalid_format"):
        await admin("history", **fields)
