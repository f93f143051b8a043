"""Work that is spread over turns of the event loop ends as it would in one."""

import asyncio
from itertools import product
from random import Random

from homeassistant.helpers import config_validation as cv
import probatio
import pytest
from sqlite_utils import Database

from custom_components.agent_ledger.engine import turnstile
from custom_components.agent_ledger.engine.nodes import copy_tree
from custom_components.agent_ledger.engine.validation import validate
from custom_components.agent_ledger.model.records import RunRecord
from custom_components.agent_ledger.store import queries
from custom_components.agent_ledger.store.batch import Batch
from custom_components.agent_ledger.store.schema import MIGRATIONS
from tests.store.test_full_disk import full_disk
from tests.world import delay, for_a_while, note, on

CROWD = 120
LEAF, BAD = on("light.hall"), {"delay": "soon"}


async def start_crowd(world, steps, **fields):
    for n in range(CROWD):
        await world.call("run", steps=steps, key="k", variables={"n": n}, **fields)
    await world.settle()


async def test_a_crowd_of_delays_ends_whole_and_in_order(clocked):
    await start_crowd(clocked, [delay(10), note("{{ n }}")], mode="parallel")
    await clocked.advance(9)
    assert not clocked.notes
    await clocked.advance(2)
    assert clocked.notes == [*range(CROWD)]


async def test_a_full_disk_holds_back_none_of_a_crowds_clean_ups(clocked, monkeypatch):
    monkeypatch.setattr(turnstile, "_STEPS_PER_COMMIT", 5)
    await start_crowd(clocked, for_a_while("light.hall"), mode="parallel")
    with full_disk():
        await clocked.advance(seconds=20 * 60 + 1)
    assert clocked.received.count("turn_off light.hall") == CROWD


async def test_a_long_queue_is_cancelled_even_if_its_canceller_is(world):
    await start_crowd(world, [note("{{ n }}"), delay(10)], mode="queued")
    cancelling = asyncio.create_task(world.call("cancel", key="k"))
    while not any(run.record.outcome for run in world.engine.runs.values()):
        await asyncio.sleep(0)
    assert cancelling.cancel()
    await world.settle()
    assert not world.engine.runs
    assert world.notes == [0]


def nestings(step):
    return [
        {"sequence": [LEAF, step]},
        {"if": "{{ a }}", "then": [step], "else": [LEAF, step]},
        {"choose": [{"conditions": [], "sequence": [step]}], "default": [LEAF]},
        {"choose": {"conditions": [], "sequence": step}, "default": [step]},
        {"repeat": {"count": 2, "sequence": [LEAF, step]}},
        {"parallel": [LEAF, step, {"sequence": [], "enabled": False}]},
        {"parallel": [[LEAF, step], LEAF]},
    ]


def piecewise(step):
    pieces = validate(copy_tree(step))
    try:
        while True:
            next(pieces)
    except StopIteration as stop:
        return stop.value


async def test_a_step_validated_in_pieces_is_what_home_assistant_makes_of_it(hass):
    for inner in nestings(LEAF):
        for step in nestings(inner):
            assert piecewise(step) == cv.script_action(copy_tree(step))


async def test_an_error_in_a_nested_step_names_its_place(hass):
    step = {"repeat": {"count": 2, "sequence": [LEAF, nestings(BAD)[2]]}}
    with pytest.raises(probatio.Invalid) as caught:
        piecewise(step)
    assert caught.value.path == [
        *("repeat", "sequence", 1, "choose", 0, "sequence", 0, "delay")
    ]


def test_every_mix_of_filters_lists_the_newest_runs_that_match():
    random, batch, db = Random(1), Batch(), Database(memory=True)
    MIGRATIONS.apply(db)
    records = [
        RunRecord(
            id=n,
            run_id=str(n),
            name="",
            created=n,
            key=random.choice("aab"),
            speaker=random.choice(["x", None]),
        )
        for n in range(200, 0, -2)
    ]
    batch.runs = {record.id: record.as_row() for record in records}
    batch.touches = {("light.hall", r.id) for r in records if random.random() < 0.3}
    batch.write(db)
    choices = {
        "statuses": [(), ("running", "failed"), ("failed",)],
        "key": [None, "b"],
        "speaker": [None, "x"],
        "entity_id": [None, "light.hall"],
        "since": [None, 120, 500],
        "before": [None, 150],
    }
    for values in product(*choices.values()):
        which = queries.RunFilter(limit=7, **dict(zip(choices, values, strict=True)))
        expected = [
            r.id
            for r in records
            if r.status in (which.statuses or [r.status])
            if which.key in (None, r.key) and which.speaker in (None, r.speaker)
            if not which.entity_id or (which.entity_id, r.id) in batch.touches
            if (which.since or 0) <= r.id < (which.before or 999)
        ]
        assert [r.id for r in queries.list_runs(db, which)] == expected[:7], which
    db.close()
