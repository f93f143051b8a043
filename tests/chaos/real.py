"""SIGKILL a real Home Assistant at random moments, under automations and agent turns.

The seed fixes the plans and the choices. The machine's timing is its own.
"""

import asyncio
from contextlib import closing, suppress
from pathlib import Path
from random import Random
import re
import shutil
import sqlite3
from tempfile import TemporaryDirectory
import time

from custom_components.agent_ledger.model.records import STEP_BITS
from demo.devices import Devices, Fault
from demo.hub import Hub, HubError, until
from tests.crash.ollama import Ollama, calls
from tests.world import act

from . import plans
from .oracle import ERRORS, Arrival, Firing, Oracle
from .people import People
from .pieces import HELPERS, KINDS, MOTION, REPORTING, Piece, Plan

KILLS = 20
_UNIT = 0.3
_STATES = {
    "close": "closed",
    "lock": "locked",
    "unlock": "unlocked",
    "press": "pressed",
}
# A speaker whose turn was cut off asks again, unless this long has passed.
_REPEAT_WITHIN = 600
_RELAY = {
    "triggers": [{"trigger": "event", "event_type": "mark"}],
    "actions": [act("rest_command.mark", message="{{ trigger.event.data.message }}")],
    "mode": "parallel",
}


class RealHub(Hub):
    async def fire(self, event, tag):
        await self.rest("POST", f"/api/events/{event}", {"tag": tag})

    def in_flight(self, scratch):
        """Read a copy of the dead hub's ledger, so that recovery finds it untouched."""
        shutil.copytree(self.files.path / "agent_ledger", scratch)
        with closing(sqlite3.connect(scratch / "ledger.db")) as db:
            found = db.execute(
                f"SELECT run_id, step_id FROM steps JOIN runs"
                f" ON runs.id = steps.id >> {STEP_BITS}"
                " WHERE attempts AND steps.status = 'started'"
            ).fetchall()
        shutil.rmtree(scratch)
        return found


def _turn(generator):
    """Return a plan whose steps are a model's tool calls."""
    body = Piece()
    for _ in range(generator.random.randint(1, 3)):
        piece = generator.command(name := generator.device("valve", "outlet", "button"))
        call = calls("intent__HassTurnOn", name=name)
        if generator.kinds[name] != "button" and generator.random.random() < 0.5:
            generator.paired.add(name)
            piece += generator.command(name, back=True)
            on, off = ({"name": name, "action": way} for way in ("on", "off"))
            call = calls("agent_ledger__plan", steps=[on, {"wait_minutes": 0.02}, off])
        body += piece.within(call)
    return Plan({}, body.optional())


class Trial:
    def __init__(self, seed, folder, kills):
        self.random, self.folder, self.kills = Random(seed), folder, kills
        self.generator = generator = plans.Generator(self.random, _UNIT)
        self.oracle = Oracle(generator)
        self.people = People(self.oracle, self.random, self.now)
        for _ in range(2):
            generator.script()
        self.families = [generator.family() for _ in range(3)]
        makers = self.random.choices(
            [generator.single, generator.door], [3, 1], k=KILLS
        )
        self.singles = [make() for make in makers]
        known = set(generator.kinds)
        self.turns = [_turn(generator) for _ in range(KILLS)]
        self.exposed = sorted(generator.kinds.keys() - known)
        self._cut_off, self._boot_seconds = None, 3
        self._shown = {}
        self._commands_left, self._struck = 0, asyncio.Event()

    def now(self):
        return time.monotonic() + self.hub.clock_offset

    async def play(self):
        async with Devices() as self.devices:
            self._furnish()
            async with (
                RealHub(self.folder, self.devices) as self.hub,
                Ollama(self.hub) as self.model,
            ):
                self.people.hub = self.hub
                await self._install()
                for _ in range(self.kills):
                    await self._life()
                await self._quiet_life()

    def _furnish(self):
        random = self.random
        for name in ("mark", "accepted"):
            self.devices.add(f"rest_command.{name}", latency=0.1)
        for entity_id, kind in self.generator.kinds.items():
            _, device_class, _, (_, state) = KINDS[kind]
            device = self.devices.add(entity_id, state, device_class)
            device.falls_back = kind == "relay"
            device.latency = random.choice([0, 0.05, 0.4])
            if kind in REPORTING and random.random() < 0.1:
                device.faults.extend([Fault.NONE, Fault.DROP])
            self._shown[entity_id] = state
        self.devices.on_command = self._arrived

    async def _install(self):
        hub = self.hub
        hub.config |= HELPERS | {"scene": self.generator.scenes}
        for name, payload in (
            ("mark", "message"),
            ("accepted", "message"),
            ("fail", "1 / 0"),
        ):
            hub.config["rest_command"][name] = {
                "url": f"{self.devices.url}/rest_command.{name}/call",
                "method": "post",
                "payload": '{"message": "{{ ' + payload + ' }}"}',
            }
        await hub.boot()
        await hub.add_integration("agent_ledger")
        await hub.ws(
            "homeassistant/expose_entity",
            assistants=["conversation"],
            entity_ids=self.exposed,
            should_expose=True,
        )
        await hub.stop()
        device_id = hub.block([])["device_id"]
        blocks = [p for p in self.families + self.singles if "steps" in p.fields]
        hub.config["script"] = self.generator.scripts
        hub.config["automation"] = [_RELAY] + [
            plans.automation(plan, f"automation{n}", device_id)
            for n, plan in enumerate(blocks)
        ]

    def _arrived(self, device, command):
        entity_id, text = device.entity_id, command.data.get("message")
        if entity_id == "rest_command.accepted":
            self.people.block_returned(text)
        elif text:
            self.oracle.arrivals.append(Arrival.of_mark(text, self.now()))
        else:
            effect = (entity_id, _STATES.get(command.name, command.name))
            changed = self._shown[entity_id] != device.state
            self._shown[entity_id] = device.state
            self.oracle.arrivals.append(
                Arrival(effect, self.now(), command.applied, changed)
            )
        self._commands_left -= 1
        if self._commands_left == 0:
            self._struck.set()

    async def _life(self):
        """Boot, and kill at a random time or a random instant after some command."""
        random, hub, tally = self.random, self.hub, self.oracle.tally
        self._struck.clear()
        self._commands_left = random.randint(1, 16) if random.random() < 0.7 else 0
        life = asyncio.create_task(self._work())
        struck = asyncio.create_task(self._struck.wait())
        # Some kills come towards the end of the boot, where recovery begins.
        early = self._boot_seconds * random.uniform(0.8, 1.05)
        await asyncio.wait(
            [life, struck],
            timeout=early if random.random() < 0.15 else None,
            return_when=asyncio.FIRST_COMPLETED,
        )
        await asyncio.sleep(random.uniform(0, 0.05))
        assert hub.pid, hub.log
        tally["crashes"] += 1
        tally["crashes during a turn"] += bool(self._cut_off and self._speaking)
        tally["crashes while starting"] += not self._up
        if life.done():
            life.result()
        for task in (life, struck, *self._doings):
            task.cancel()
        await hub.kill()
        self.oracle.interrupted.update(hub.in_flight(self.folder / "copy"))
        hub.shift_clock(random.choice([0, 0, 0, 0, 45, 90, 1200]))

    async def _work(self):
        random, people = self.random, self.people
        self._up, self._speaking, self._doings = False, False, []
        began = time.monotonic()
        await self.hub.boot()
        self._up, self._boot_seconds = True, time.monotonic() - began
        doings = [self._speak, self._automate, self._automate_again, self._flip_motion]
        doings += [self._automate_again, people.answer, people.cancel][
            : random.randint(0, 3)
        ]
        self._doings = [
            asyncio.create_task(self._later(random.uniform(0, 0.4), work))
            for work in doings
        ]
        await asyncio.sleep(random.uniform(0, 3))

    async def _later(self, seconds, work):
        await asyncio.sleep(seconds)
        try:
            await work()
        except HubError as err:
            # The run that a person meant may have moved on.
            if work != self.people.answer:
                self.oracle.fault(ERRORS, repr(err))
        except Exception as err:  # noqa: BLE001 - reported with its seed.
            self.oracle.fault(ERRORS, repr(err))

    async def _automate(self):
        await self.people.request(self.people.firing(self.singles.pop()))

    async def _automate_again(self):
        await self.people.request(self.people.firing(self.random.choice(self.families)))

    async def _flip_motion(self):
        self.devices.set(MOTION, self.random.choice(["on", "off"]))

    async def _speak(self):
        # Once the model has had its last word, asking again would be a new request.
        unfinished = self._cut_off and self.model.replies
        if unfinished and self.now() - self._cut_off[1] < _REPEAT_WITHIN:
            self.oracle.tally["turns asked again"] += 1
        else:
            self._cut_off = (self.people.firing(self.turns.pop()), self.now())
        firing, self._speaking = self._cut_off[0], True
        self.oracle.tally["turns"] += 1
        await self.model.say(f"Do {firing.tag}", *firing.plan.body.steps, "Done")
        self._cut_off = None

    async def _quiet_life(self):
        oracle, people = self.oracle, self.people
        for device in self.devices.values():
            device.faults.clear()
        await self.hub.boot()

        def state_of(entity_id):
            return self.devices[entity_id].state

        async def at_rest():
            busy = await people.listed(status=["running", "waiting"])
            return not busy and not oracle.left_on(state_of)

        for _ in range(30):
            with suppress(TimeoutError):
                await until(at_rest, timeout=120, every=0.5)
            oracle.check_left_on(state_of)
            with suppress(HubError):
                if not await people.answer() and await at_rest():
                    break
        for run_id in re.findall(r"run_id\W+([\w-]{20,})", str(self.model.requests)):
            oracle.firings[run_id] = Firing(run_id, Plan({}, Piece()), accepted=True)
        oracle.check(await people.runs(), await people.helpers())
        for sign in ("Detected blocking call", "never retrieved", "Unexpected error"):
            for line in re.findall(f".*{sign}.*", self.hub.log):
                oracle.fault(ERRORS, line)


def play_all(options):
    """Yield each seed with its tally and faults."""

    async def play(seed, turns):
        async with turns:
            with TemporaryDirectory(prefix=f"chaos-{seed}-", delete=False) as folder:
                trial = Trial(seed, Path(folder), min(KILLS, options.crashes))
                await trial.play()
        if trial.oracle.faults or options.story:
            story = "\n".join(map(str, trial.oracle.arrivals))
            Path(folder, "arrivals.txt").write_text(story)
            return seed, trial.oracle.tally, trial.oracle.faults, f"Kept: {folder}"
        shutil.rmtree(folder)
        return seed, trial.oracle.tally, [], None

    with asyncio.Runner() as runner:
        turns, loop = asyncio.Semaphore(options.jobs), runner.get_loop()
        seeds = range(options.seed, options.seed - (-options.crashes // KILLS))
        for task in [loop.create_task(play(seed, turns)) for seed in seeds]:
            yield loop.run_until_complete(task)
