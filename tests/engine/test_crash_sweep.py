"""Generated plans, cut at every commit and at every effect, then recovered."""

from collections import Counter
from contextlib import suppress
from itertools import count
from random import Random

from homeassistant.exceptions import HomeAssistantError
import pytest

from custom_components.agent_ledger.engine import sending
from custom_components.agent_ledger.model.errors import StorageError
from tests.world import FAIL, act, note, off, on

MARK = "{{ operation_id }}"
SCRIPTS = {"feed": {"sequence": [note(MARK), {"delay": 0.001}], "mode": "queued"}}


class Generator:
    """Every setting has an outlet of its own, so that branches do not race."""

    def __init__(self, seed):
        self.random = Random(seed)
        self.outlets = []
        self.paired = set()

    def outlet(self):
        self.outlets.append(f"switch.outlet_{len(self.outlets)}")
        return self.outlets[-1]

    def block(self, depth):
        steps = [self.steps(depth) for _ in range(self.random.randint(1, 2))]
        return [step for some in steps for step in some]

    def pair(self, depth):
        self.paired.add(outlet := self.outlet())
        return [on(outlet), *self.block(depth), off(outlet)]

    def steps(self, depth):
        leaves = [
            lambda: [note(MARK)],
            lambda: [act("notify.phone", value=MARK)],
            lambda: [act("switch.toggle", self.outlet())],
            lambda: [act("switch.turn_on", [self.outlet(), self.outlet()])],
            lambda: [{"delay": 0.001}],
            lambda: [{"variables": {"n": "{{ n + 1 }}"}}],
            lambda: [act("script.feed")],
            lambda: [act("script.turn_on", "script.feed")],
            lambda: [FAIL | {"continue_on_error": self.random.random() < 0.7}],
        ]
        block = lambda: self.block(depth - 1)  # noqa: E731
        nests = [
            lambda: self.pair(depth - 1),
            lambda: [{"repeat": {"count": 2, "sequence": block()}}],
            lambda: [{"if": "{{ n > 0 }}", "then": block(), "else": block()}],
            lambda: [{"parallel": [block(), block()]}],
        ]
        deeper = depth and self.random.random() < 0.7
        return self.random.choice(nests if deeper else leaves)()

    def fields(self):
        return {
            "steps": self.block(2) + self.pair(1),
            "finally": [note(MARK)] * self.random.randint(0, 1),
            "variables": {"n": self.random.randint(0, 1)},
        }


class Sweep:
    def __init__(self, world, monkeypatch, seed):
        self.world, self.monkeypatch = world, monkeypatch
        self.plan = Generator(seed)
        self.fields = self.plan.fields()
        self.ids = (f"{seed}-{n}" for n in count())
        self.crossing = world.crossing

    def arm(self, cut):
        """Kill at the given one of all the moments around commits and effects."""
        world, moments = self.world, count()
        write = world.engine.db.write

        def passing(*_):
            if next(moments) == cut and not world.dead:
                world.kill()

        def cut_write(work):
            passing()
            if world.dead:
                lost = world.hass.loop.create_future()
                lost.set_exception(StorageError("not_loaded"))
                return lost
            (written := write(work)).add_done_callback(passing)
            return written

        async def cut_effect(what, when):
            passing()
            await self.crossing(what, when)

        self.monkeypatch.setattr(world.engine.db, "write", cut_write)
        self.monkeypatch.setattr(world, "crossing", cut_effect)

    async def quiet(self):
        """Wait until every run is closed or parked, or the engine is killed."""
        world = self.world
        for _ in range(1000):
            await world.settle()
            runs = world.engine.runs.values()
            if world.dead or all(run.parked and not run.winder for run in runs):
                return
        pytest.fail(f"Stuck: {[run.cursor for run in runs]}")

    async def play(self, cut):
        """Run the plan, and return whether it was cut, and how it ended."""
        world, run_id = self.world, next(self.ids)
        world.reset_devices()
        for outlet in self.plan.outlets:
            world.hass.states.async_set(outlet, "off", {"device_class": "outlet"})
        self.arm(cut)
        accepted = False
        with suppress(HomeAssistantError):
            await world.call("run", run_id=run_id, **self.fields)
            accepted = True
        await self.quiet()
        was_cut = world.dead
        self.monkeypatch.undo()
        if was_cut:
            await world.crash()
            await self.quiet()
        if await world.engine.find(run_id) is None:
            assert not accepted, "An accepted run was lost"
            assert not world.received, "A run that is not in the ledger acted"
            return was_cut, None
        await self.review()
        return was_cut, await world.status(run_id)

    async def review(self):
        """Answer as a person would who went and looked."""
        world = self.world
        while parked := await world.runs(status="needs_review"):
            run = await world.get(parked[0]["run_id"])
            assert run["reason"]
            step = next(step for step in run["steps"] if step.get("parked"))
            assert step["action"].startswith("test."), "Evidence would have settled it"
            happened = step["data"].get("value") in world.notes
            outcome = "done" if happened else "retry"
            await world.resolve(outcome, run_id=run["run_id"], step_id=step["step_id"])
            await self.quiet()

    def commands(self):
        """Count by device: a toggle may come again as a plain `turn_on`."""
        return Counter(what.split()[-1] for what in self.world.received)

    def outlets(self):
        return {outlet: self.world.state(outlet) for outlet in self.plan.outlets}

    async def sweep(self):
        world = self.world
        _, whole_status = await self.play(cut=None)
        whole, whole_outlets = self.commands(), self.outlets()
        for cut in count():
            was_cut, status = await self.play(cut)
            if not was_cut:
                break
            received = self.commands()
            assert len(world.notes) == len({*world.notes}), "An effect was repeated"
            assert received <= whole, "An effect was repeated"
            assert all(world.state(one) == "off" for one in self.plan.paired)
            assert not world.engine.runs
            # A run ends early only if its wind-down began before a person came.
            assert status in (None, whole_status, "cancelled")
            if status == whole_status == "completed":
                assert self.outlets() == whole_outlets
        return cut


@pytest.mark.parametrize("seed", range(20))
async def test_no_cut_repeats_an_effect_or_loses_a_run(world, seed):
    await world.scripts(**SCRIPTS)
    with pytest.MonkeyPatch.context() as monkeypatch:
        cuts = await Sweep(world, monkeypatch, seed).sweep()
    assert cuts >= 10


async def test_the_sweep_fails_without_the_intent_write(world, monkeypatch):
    async def no_intent(*_):
        pass

    await world.scripts(**SCRIPTS)
    monkeypatch.setattr(sending, "_write_ahead", no_intent)
    with pytest.MonkeyPatch.context() as cuts:
        sweep = Sweep(world, cuts, seed=0)
        # The pause lets the run itself be stored, so that only the intent is missing.
        sweep.fields = {"steps": [{"delay": 0.05}, note(MARK)]}
        with pytest.raises(AssertionError, match="An effect was repeated"):
            await sweep.sweep()
