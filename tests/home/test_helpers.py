from contextlib import asynccontextmanager
from copy import deepcopy
from datetime import timedelta
from unittest.mock import patch

from homeassistant.core import Context, CoreState
from homeassistant.helpers import restore_state
from homeassistant.util import dt as dt_util
import pytest
from pytest_homeassistant_custom_component.common import (
    async_capture_events,
    async_test_home_assistant,
)

from custom_components.agent_ledger.home import Home, internals
from custom_components.agent_ledger.home.helpers import HelperKeeper
from custom_components.agent_ledger.model import codec
from custom_components.agent_ledger.model.commands import Call
from tests.home.kit import HELPERS, send, set_up

COUNTER = {"entity_id": "counter.c"}


class Hub:
    """One Home Assistant after another, over the same disk."""

    def __init__(self, storage, freezer):
        self.storage, self.freezer = storage, freezer
        self.ledger, self.writes, self.crashed = {}, 0, False

    def save(self, entity_id, record):
        self.writes += 1
        self.ledger.pop(entity_id, None)
        if record is not None:
            self.ledger[entity_id] = codec.loads(codec.dumps(record))

    def load(self):
        self.keeper = HelperKeeper(
            self.hass, deepcopy(self.ledger), self.save, crashed=self.crashed
        )

    @asynccontextmanager
    async def boot(self, put_back=True, clean=False, **config):
        async with async_test_home_assistant() as self.hass:
            # The test registry is not saved, so its ids mean nothing after a boot.
            for item in self.storage.get(restore_state.STORAGE_KEY, {}).get("data", ()):
                item.pop("entity_registry_id", None)
            with patch.object(restore_state.RestoreStateData, "async_setup_dump"):
                await restore_state.async_load(self.hass)
            await set_up(self.hass, deepcopy(HELPERS) | {"scene": []} | config)
            self.finished = async_capture_events(self.hass, "timer.finished")
            self.hass.set_state(CoreState.not_running)
            self.load()
            self.hass.set_state(CoreState.running)
            await self.dump()
            if put_back:
                await self.keeper.put_back()
                await self.hass.async_block_till_done()
            try:
                yield self.hass
            finally:
                self.keeper.stop()
                self.crashed = not clean
                if clean:
                    await self.dump()
                disk = deepcopy(self.storage)
                await self.hass.async_stop(force=True)
                self.storage.update(disk)
                self.freezer.tick(1)

    async def dump(self):
        self.freezer.tick(1)
        await restore_state.async_get(self.hass).async_dump_states()
        self.freezer.tick(1)

    async def step(self, action, data):
        command = Home(self.hass, []).describe(Call(action, data))
        self.keeper.note(command)
        await self.hass.services.async_call(*action.split("."), data, blocking=True)
        self.keeper.note(command)
        await self.hass.async_block_till_done()

    def state(self, entity_id):
        return self.hass.states.get(entity_id).state


@pytest.fixture
def expected_lingering_timers():
    """A killed hub cancels no timers."""
    return True


@pytest.fixture
def hub(hass_storage, freezer):
    return Hub(hass_storage, freezer)


async def test_a_kill_undoes_no_finished_step(hub):
    steps = [
        ("counter.c", "increment", {}),
        ("input_boolean.b", "toggle", {}),
        ("input_number.n", "set_value", {"value": 0.4}),
        ("input_select.s", "select_next", {}),
        ("input_text.t", "set_value", {"value": "Hi"}),
        ("input_datetime.both", "set_datetime", {"datetime": "2030-01-02 03:04:05"}),
        ("automation.a", "turn_off", {}),
    ]
    async with hub.boot():
        for entity_id, service, data in steps:
            action = f"{entity_id.split('.')[0]}.{service}"
            await hub.step(action, {"entity_id": entity_id, **data})
        done = {entity_id: hub.state(entity_id) for entity_id, *_ in steps}
    # Killed again, after Home Assistant has saved the rolled-back values.
    async with hub.boot(put_back=False):
        assert all(hub.state(entity_id) != done[entity_id] for entity_id in done)
    for _ in range(2):
        async with hub.boot():
            assert {entity_id: hub.state(entity_id) for entity_id in done} == done


@pytest.mark.parametrize("minutes", [1, 17])
async def test_a_persons_later_change_is_never_overwritten(hub, minutes):
    async with hub.boot() as hass:
        await hub.step("counter.increment", COUNTER)
        hub.freezer.tick(timedelta(minutes=minutes))
        await send(hass, "counter.reset", COUNTER)
    async with hub.boot():
        assert hub.state("counter.c") == "1"


async def test_a_change_during_start_up_is_not_overwritten(hub):
    async with hub.boot():
        await hub.step("counter.increment", COUNTER)
    async with hub.boot(put_back=False) as hass:
        await hass.services.async_call(
            "counter", "set_value", COUNTER | {"value": 6}, True, Context()
        )
        await hub.keeper.put_back()
        assert hub.state("counter.c") == "6"


async def test_a_clean_stop_leaves_it_to_home_assistant(hub):
    async with hub.boot(clean=True) as hass:
        await hub.step("counter.increment", COUNTER)
        hub.keeper.stop()
        await send(hass, "counter.increment", COUNTER)
    async with hub.boot():
        assert hub.state("counter.c") == "5"
        assert hub.ledger == {}


async def test_a_reload_puts_nothing_back_and_keeps_protecting(hub):
    async with hub.boot() as hass:
        await hub.step("counter.increment", COUNTER)
        hub.keeper.stop()
        await send(hass, "counter.increment", COUNTER)
        hub.load()
        await hub.keeper.put_back()
        assert hub.state("counter.c") == "5"
    async with hub.boot():
        assert hub.state("counter.c") == "5"


async def test_only_changes_soon_after_a_step_are_written(hub):
    async with hub.boot() as hass:
        await hub.step("homeassistant.turn_on", {"entity_id": "light.x"})
        assert hub.writes == 0
        for _ in range(3):
            await hub.step("input_boolean.turn_on", {"entity_id": "input_boolean.b"})
        assert hub.writes == 2
        hub.freezer.tick(timedelta(minutes=17))
        for _ in range(5):
            await send(hass, "input_boolean.toggle", {"entity_id": "input_boolean.b"})
        assert (hub.writes, hub.ledger) == (3, {})


@pytest.mark.parametrize(
    ("action", "config"),
    [
        ("input_boolean.turn_on", {"x": {"initial": False}}),
        ("counter.increment", {"x": {"restore": False}}),
        ("input_number.increment", {"x": {"min": 0, "max": 9, "initial": 1}}),
        (
            "automation.turn_off",
            HELPERS["automation"] | {"alias": "x", "initial_state": True},
        ),
    ],
)
async def test_a_value_configured_for_every_start_wins(hub, action, config):
    domain = action.split(".")[0]
    async with hub.boot(**{domain: config}):
        initial = hub.state(f"{domain}.x")
        await hub.step(action, {"entity_id": f"{domain}.x"})
        assert hub.state(f"{domain}.x") != initial
    async with hub.boot(**{domain: config}):
        assert hub.state(f"{domain}.x") == initial


async def test_a_helper_that_changed_or_went_does_not_stop_the_others(hub):
    async with hub.boot():
        await hub.step("input_select.select_next", {"entity_id": "input_select.s"})
        await hub.step("input_boolean.turn_on", {"entity_id": "input_boolean.b"})
        await hub.step("counter.increment", COUNTER)
    async with hub.boot(input_select={"s": {"options": ["a"]}}, input_boolean={}):
        assert hub.state("counter.c") == "3"
        assert list(hub.ledger) == ["counter.c"]


@pytest.mark.parametrize("saved_since", [False, True])
@pytest.mark.parametrize("service", ["start", "pause", "cancel"])
@pytest.mark.parametrize("entity_id", ["timer.t", "timer.plain"])
async def test_a_timer_keeps_its_time(hub, entity_id, service, saved_since):
    def shown():
        state = hub.hass.states.get(entity_id)
        end = "finishes_at" if state.state == "active" else "remaining"
        return state.state, state.attributes["duration"], state.attributes.get(end)

    async with hub.boot(clean=saved_since) as hass:
        await send(hass, "timer.start", {"entity_id": entity_id, "duration": 900})
        await hub.dump()
        await hub.step(f"timer.{service}", {"entity_id": entity_id})
        before = shown()
    hub.freezer.tick(100)
    async with hub.boot():
        assert shown() == before


async def test_a_timer_that_ran_out_finishes_once_and_says_when(hub):
    async with hub.boot() as hass:
        await hub.step("timer.start", {"entity_id": "timer.t"})
        due = hass.states.get("timer.t").attributes["finishes_at"]
    hub.freezer.tick(1000)
    async with hub.boot():
        assert hub.state("timer.t") == "idle"
        assert [event.data["finished_at"] for event in hub.finished] == [due]
    async with hub.boot():
        assert hub.finished == []


async def test_a_created_scene_lasts_until_it_is_deleted(hub):
    create = {"scene_id": "my_lights", "snapshot_entities": ["light.a"]}
    async with hub.boot(clean=True) as hass:
        for brightness in (1, 2):
            shown = {"brightness": brightness, "access_token": "secret"}
            hass.states.async_set("light.a", "on", shown)
            await hub.step("scene.create", create)
    async with hub.boot() as hass:
        (goal,) = internals.scene_states(hass, "scene.my_lights")
        assert (goal.state, goal.attributes) == ("on", {"brightness": 2})
        await send(hass, "scene.delete", {"entity_id": "scene.my_lights"})
    async with hub.boot() as hass:
        assert hass.states.get("scene.my_lights") is None


async def test_a_forgotten_scene_is_not_kept_for_ever(hub):
    async with hub.boot():
        await hub.step("scene.create", {"scene_id": "s", "entities": {"light.a": "on"}})
    for expected in (["scene.s"], []):
        hub.freezer.tick(timedelta(days=20))
        async with hub.boot() as hass:
            assert hass.states.async_entity_ids("scene") == expected == list(hub.ledger)


async def test_last_seen_alive_is_the_previous_boots_last_save(hub):
    async with hub.boot() as hass:
        assert internals.last_seen_alive(hass) is None
        await hub.dump()
        saved = dt_util.utcnow().timestamp() - 1
    hub.freezer.tick(500)
    async with hub.boot() as hass:
        await hass.data["entity_components"]["counter"].async_remove_entity("counter.c")
        assert internals.last_seen_alive(hass) == pytest.approx(saved, abs=0.01)


async def test_a_helper_is_put_back_after_the_clock_went_back(hub):
    async with hub.boot():
        hub.freezer.tick(timedelta(minutes=-2))
        await hub.step("counter.increment", COUNTER)
    async with hub.boot():
        assert hub.state("counter.c") == "3"


async def test_a_helper_outlives_a_saved_state_that_never_reached_the_disk(hub):
    async with hub.boot(clean=True):
        synced = deepcopy(hub.storage)
        await hub.step("counter.increment", COUNTER)
    async with hub.boot():
        pass
    hub.storage.update(synced)  # The power went.
    async with hub.boot():
        assert hub.state("counter.c") == "3"


async def test_a_step_under_a_slow_clock_outlives_a_save_that_was_lost(hub):
    async with hub.boot(clean=True):
        pass
    synced = deepcopy(hub.storage)
    hub.freezer.tick(timedelta(hours=-1))
    async with hub.boot(clean=True):
        await hub.step("counter.increment", COUNTER)
    hub.storage.update(synced)
    async with hub.boot():
        assert hub.state("counter.c") == "3"


async def test_a_step_outlives_an_old_save_from_a_fast_clock_that_comes_back(hub):
    hub.freezer.tick(timedelta(hours=1))
    async with hub.boot():
        await hub.step("counter.increment", COUNTER)
    on_disk = deepcopy(hub.storage)
    hub.freezer.tick(timedelta(hours=-1))
    async with hub.boot():
        pass
    async with hub.boot(clean=True):
        await hub.step("counter.increment", COUNTER)
        counted = hub.state("counter.c")
    hub.storage.update(on_disk)
    async with hub.boot():
        assert hub.state("counter.c") == counted


async def test_a_step_outlives_an_old_save_that_comes_back_under_a_slow_clock(hub):
    async with hub.boot(clean=True):
        pass
    synced = deepcopy(hub.storage)
    async with hub.boot():
        await hub.step("counter.increment", COUNTER)
    hub.freezer.tick(timedelta(days=-20))
    for _ in range(2):
        async with hub.boot(clean=True):
            pass
    hub.storage.update(synced)
    async with hub.boot():
        assert hub.state("counter.c") == "3"
