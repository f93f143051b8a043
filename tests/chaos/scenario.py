"""One seed's home: ten crashes, then quiet days in which all must come right."""

import asyncio
from functools import partial
from itertools import count
import logging
from random import Random

from homeassistant.exceptions import HomeAssistantError

from custom_components.agent_ledger.engine import lookahead, turnstile
from custom_components.agent_ledger.home import host
from custom_components.agent_ledger.store import database

from . import plans
from .devices import Devices
from .disk import FAULTS, Disk
from .hub import Hub
from .machine import Loop, Time, Worker
from .oracle import ERRORS, Oracle
from .people import People

CRASHES = 10
_UNIT = 30
_QUIET_SECONDS = 1800
# The kinds of moment at which a crash strikes, and the most that pass before it does.
_MOMENTS = {"sync": 30, "write": 200, "device": 16, "turn": 250}
_OUTAGES = [10, 15, 20, 30, 45, 60, 90, 300, 1200, 7200]


def install(folder):
    """Return the files of a hub that has Agent Ledger, and the ID of its device."""
    time, database.Worker = Time(), Worker

    async def work():
        return await Hub(folder, {}).install()

    device_id = Loop(time, float, bool).run_until_complete(work())
    time.release()
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(p.relative_to(folder)): p.read_bytes() for p in files}, device_id


class Scenario(logging.Handler):
    """`without` names kinds of trouble to leave out, to narrow a failure down."""

    def __init__(self, seed, folder, installed, without=(), say=None):
        super().__init__(logging.ERROR)
        self.random = random = Random(seed)
        self.without, self._say = without, say
        self.time = Time()
        self.time.pass_(3600)
        # Every outage is a boot. A time server vouches for a right clock.
        host.boot_id = partial(next, map(str, count()))
        host.clock_is_set = lambda: not self.time.skew
        files, device_id = installed
        self.disk = Disk(folder, files, self._moment)
        self.generator = generator = plans.Generator(random, _UNIT, device_id)
        self.oracle = Oracle(generator)
        self.devices = Devices(self.time, random, self.oracle, self._moment)
        self.people = People(self.oracle, random, lambda: self.time.now)
        for _ in range(2):
            generator.script()
        self.families = [generator.family(), generator.family()]
        automation = plans.automation(self.families[0], "automated", device_id)
        self.config = {"script": generator.scripts, "automation": [automation]}
        self.config["scene"] = generator.scenes
        self.devices.discover()
        self._commit_seconds = random.choice([0.001, 0.005, 0.05])
        if random.random() < 0.3:
            # A hub so busy that runs must take turns.
            turnstile.SLICE_SECONDS = -1
        if random.random() < 0.4:
            # As if every plan were long.
            lookahead._AT_ONCE = 0
        self._strike, self._lurking, self._dead = None, False, True
        # Dead hubs are kept, so that none of their `finally` blocks ever runs.
        self._remains = []

    def say(self, *what):
        if self._say:
            self._say(self.time.now, *what)

    def emit(self, record):
        """Note what Home Assistant or the engine logs with a traceback."""
        if self._dead:
            return
        self.say("log", self.format(record))
        error = record.exc_info and record.exc_info[1]
        if error and not isinstance(error, HomeAssistantError):
            self.oracle.fault(ERRORS, self.format(record))

    def _chance(self, trouble, chance):
        return self.random.random() < chance and trouble not in self.without

    def play(self):
        logging.getLogger().addHandler(self)
        while self.oracle.tally["crashes"] < CRASHES:
            self._live(self._troubled_life)
            self._outage()
        self.devices.healed, self.disk.fault = True, None
        self._live(self._quiet_life)
        self.time.release()

    # One life of the hub

    def _live(self, life):
        self._loop = loop = Loop(
            self.time,
            lambda: self.random.uniform(0.2, 1) * self._commit_seconds,
            lambda: self._moment("turn"),
        )
        self._dead, self._strike, self._clean, self.hub = False, None, False, None
        task = loop.create_task(life())
        task.add_done_callback(lambda _: loop.stop())
        loop.run_forever()
        self._remains += [loop, asyncio.all_tasks(loop), self.hub]
        if not self._dead:
            task.result()

    async def _boot(self, on_set_up=bool):
        self.people.hub = self.hub = hub = Hub(self.disk.mount(), self.config)
        self.say("boot, clock off by", self.time.skew)
        self.devices.connect(hub.hass, self.people.block_returned)
        await hub.set_up()
        if engine := hub.engine:
            self.oracle.interrupted |= {
                (run_id, step.step_id)
                for run_id, run in engine.runs.items()
                for step in run.steps.values()
                if step.attempts and step.command
            }
        on_set_up()
        await hub.hass.async_start()

    def _is_winding_down(self):
        engine = self.hub.engine
        return bool(engine) and any(run.winder for run in engine.runs.values())

    def _moment(self, kind):
        if self._lurking and kind != "turn" and self._is_winding_down():
            self._lurking = False
            self._arm(0.2)
        if self._strike and self._strike[0] == kind and not self._dead:
            self._strike[1] -= 1
            if self._strike[1] <= 0:
                self._crash()

    def _arm(self, share=1.0):
        kind = self.random.choice([*_MOMENTS])
        self._strike = [kind, self.random.uniform(0, _MOMENTS[kind] * share)]

    def _crash(self):
        """From this instant nothing reaches the disk, a device or a caller."""
        if self._dead:
            return
        self._dead, self.devices.hass = True, None
        self.disk.unmount()
        self._loop.stop()
        for handle in self._loop._ready:
            self._remains.append((handle._callback, handle._args))
            handle.cancel()
        tally, engine = self.oracle.tally, self.hub.engine
        self.say("stop" if self._clean else f"crash {self._strike}")
        if self._clean:
            tally["clean stops"] += 1
            return
        runs = [*engine.runs.values()] if engine else []
        tally["crashes"] += 1
        tally["crashes in recovery"] += not (engine and engine.recovery.report.complete)
        tally["crashes in a wind-down"] += self._is_winding_down()
        tally["crashes with several runs open"] += len(runs) > 1
        tally["crashes with a failing disk"] += bool(self.disk.fault)

    def _outage(self):
        # With these faults the hub can leave no trace at all, not even a deleted file.
        random, time, barred = self.random, self.time, ["read-only"]
        if not self._clean and self._chance("power", 0.5):
            self.say("power loss", torn := random.random() < 0.3)
            self.disk.lose_power(random, torn=torn)
            self.oracle.tally["crashes by power loss"] += 1
            barred.append("unsyncable")
        for fault in self.disk.met.keys() & barred:
            self.oracle.note_unrecordable(self.disk.met[fault])
        down = random.choice(_OUTAGES)
        time.pass_(down)
        if self._chance("clock", 0.15):
            # No battery: a day long past, or where it stopped. Or simply wrong.
            self._jump(random.choice([-20 * 86400, time.skew - down, 900]))
        elif random.random() < 0.7:
            time.set_skew(0)
        if random.random() < 0.8:
            self.disk.fault = None

    def _jump(self, skew):
        self.say("clock off by", skew)
        self.oracle.tally["clock jumps"] += skew != self.time.skew
        self.time.set_skew(skew)

    def _set_disk(self, fault):
        self.say("disk", fault)
        self.oracle.tally["disk faults"] += bool(fault)
        self.disk.fault = fault

    async def _troubled_life(self):
        random, loop = self.random, self._loop
        early, self._lurking = random.random(), random.random() < 0.4
        if early < 0.05:
            self._arm(0.1)
        if self.disk.fault:
            loop.call_later(random.uniform(5, 60), self._set_disk, None)
        await self._boot(lambda: 0.05 <= early < 0.3 and self._arm(0.3))
        span = random.choice([0.5, 5, 30, 200])
        if early >= 0.3:
            loop.call_later(random.uniform(0, span) * random.randint(0, 1), self._arm)
        for work in self._doings():
            wait = random.uniform(0, span)
            self._remains.append(loop.create_task(self._later(wait, work)))
        if self.time.skew and random.random() < 0.7:
            loop.call_later(random.uniform(0, span), self._jump, 0)
        if self._chance("clock", 0.1):
            skew = random.choice([-3600, -90, 90, 3600])
            loop.call_later(random.uniform(0, span), self._jump, skew)
        if self._chance("disk", 0.15):
            begins = random.uniform(0, span)
            loop.call_later(begins, self._set_disk, random.choice([*FAULTS]))
            loop.call_later(begins + random.choice([1, 20, 400]), self._set_disk, None)
        if random.random() < 0.05:
            await asyncio.sleep(random.uniform(0, span))
            await self.hub.hass.async_stop()
            self._clean = True
        else:
            await asyncio.sleep(span + random.uniform(0, random.choice([30, 600])))
        self._crash()

    def _doings(self):
        random, people = self.random, self.people
        yield from [self._request] * random.randint(1, 3)
        for work, chance in (
            (self._request_again, 0.3),
            (people.answer, 0.5),
            (people.cancel, 0.15),
            (people.postpone, 0.1),
        ):
            if random.random() < chance:
                yield work

    async def _later(self, seconds, work):
        await asyncio.sleep(seconds)
        self.say(work.__name__)
        try:
            await work()
        except HomeAssistantError as err:
            self.say("refused:", err)
        except Exception:
            logging.getLogger(__name__).exception("A request failed")

    async def _request(self):
        generator, random = self.generator, self.random
        makers = [
            generator.single,
            generator.door,
            lambda: random.choice(self.families),
        ]
        firing = self.people.firing(random.choices(makers, [3, 1, 3])[0]())
        self.devices.discover()
        self.say(firing.tag, firing.plan.automation, firing.plan.fields)
        await self.people.request(firing)

    async def _request_again(self):
        firings = [*self.oracle.firings.values()]
        if some := [f for f in firings if not f.accepted] or firings:
            firing = self.random.choice(some)
            self.say(firing.tag, "again")
            await self.people.request(firing)

    async def _wait_out(self):
        """Let every deadline pass, and then the longest back-off."""
        for _ in range(48):
            runs = (await self.people.listed()).values()
            await asyncio.sleep(_QUIET_SECONDS)
            if not any(
                r["due_at"] or r["status"] in ("running", "waiting") for r in runs
            ):
                return

    async def _quiet_life(self):
        self._lurking = False
        await self._boot()
        await asyncio.sleep(60)
        self._jump(0)
        for _ in range(30):
            await self._wait_out()
            self.oracle.check_left_on(lambda one: self.devices.all[one].state)
            self.say("answer")
            if not await self.people.answer():
                break
        self.runs = await self.people.runs()
        self.oracle.check(self.runs, await self.people.helpers())
