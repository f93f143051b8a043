"""A home for in-process tests: devices that count, and an engine that can be killed."""

import asyncio
from datetime import timedelta
import time
from unittest.mock import patch

from homeassistant.core import Context, SupportsResponse
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import device_registry as dr
from homeassistant.setup import async_setup_component
from pytest_homeassistant_custom_component.common import (
    MockConfigEntry,
    async_fire_time_changed_exact,
)

from custom_components.agent_ledger.const import DOMAIN
from custom_components.agent_ledger.engine.turnstile import Turnstile

DEVICES = {
    "valve.lawn": ("closed", {}),
    "valve.beds": ("closed", {}),
    "valve.hedge": ("closed", {}),
    "switch.pump": ("off", {"device_class": "outlet"}),
    "switch.heater": ("off", {"device_class": "outlet"}),
    "switch.fan": ("off", {"device_class": "outlet"}),
    "switch.router": ("on", {"device_class": "outlet"}),
    "switch.relay": ("off", {}),
    "light.hall": ("off", {}),
    "cover.garage": ("closed", {"device_class": "garage"}),
    "lock.door": ("locked", {}),
    "button.feeder": ("unknown", {}),
}
ON_OFF = {"turn_on": "on", "turn_off": "off", "toggle": None}
ACTIONS = {
    "valve": {"open_valve": "open", "close_valve": "closed"},
    "switch": ON_OFF,
    "light": ON_OFF,
    "cover": {"open_cover": "open", "close_cover": "closed"},
    "lock": {"lock": "locked", "unlock": "unlocked"},
    "button": {"press": "pressed"},
}


def act(action, entity_id=None, **data):
    step = {"action": action}
    if entity_id:
        step["target"] = {"entity_id": entity_id}
    return step | ({"data": data} if data else {})


def on(entity_id):
    domain = entity_id.partition(".")[0]
    verb = {"valve": "open_valve", "cover": "open_cover"}.get(domain, "turn_on")
    return act(f"{domain}.{verb}", entity_id)


def off(entity_id):
    domain = entity_id.partition(".")[0]
    verb = {"valve": "close_valve", "cover": "close_cover"}.get(domain, "turn_off")
    return act(f"{domain}.{verb}", entity_id)


def delay(minutes):
    return {"delay": {"minutes": minutes}}


def for_a_while(entity_id, minutes=20):
    return [on(entity_id), delay(minutes), off(entity_id)]


def note(value):
    """An opaque call."""
    return act("test.note", value=value)


FEED = act("button.press", "button.feeder")
NOTIFY = act("notify.phone", message="hello")
FAIL = act("test.fail")


class World:
    def __init__(self, hass, admin):
        self.hass = hass
        self.admin = admin
        self.freezer = None
        # The ID of the run that was last started.
        self.last = None
        self.entry = MockConfigEntry(domain=DOMAIN, title="Agent Ledger")
        # What devices received, as "verb entity_id", and the data of opaque calls.
        self.received = []
        self.notes = []
        # Entities that drop commands, and gates that hold a call until they are set.
        self.deaf = set()
        self.gates = {}
        self.dead = False
        self._kill_at = None
        self._spy = patch.object(
            Turnstile, "wait", autospec=True, side_effect=Turnstile.wait
        )
        self._put_off = None

    @property
    def engine(self):
        return self.entry.runtime_data.engine

    async def set_up(self):
        hass = self.hass
        assert await async_setup_component(hass, "homeassistant", {})
        self.reset_devices()
        for domain, verbs in ACTIONS.items():
            for verb in verbs:
                hass.services.async_register(domain, verb, self._command)
        hass.services.async_register("notify", "phone", self._opaque)
        hass.services.async_register("test", "note", self._opaque)
        hass.services.async_register(
            "test", "echo", self._opaque, None, SupportsResponse.OPTIONAL
        )
        hass.services.async_register("test", "fail", self._fail)
        self.entry.add_to_hass(hass)
        await self.boot()
        self._put_off = self._spy.start()

    async def tear_down(self):
        for gate in self.gates.values():
            gate.set()
        self._spy.stop()
        await self.stop()

    def reset_devices(self):
        self.received.clear()
        self.notes.clear()
        for entity_id, (state, attributes) in DEVICES.items():
            self.hass.states.async_set(entity_id, state, attributes)

    # Devices

    def state(self, entity_id):
        return self.hass.states.get(entity_id).state

    async def report(self, entity_id, state, **attributes):
        own = DEVICES.get(entity_id, (None, {}))[1]
        self.hass.states.async_set(entity_id, state, own | attributes)
        await self.settle()

    async def _command(self, call):
        targets = call.data["entity_id"]
        for entity_id in [targets] if isinstance(targets, str) else targets:
            what = f"{call.service} {entity_id}"
            await self.crossing(what, "before")
            old = self.hass.states.get(entity_id)
            if old and old.state != "unavailable":
                self.received.append(what)
                new = ACTIONS[call.domain][call.service]
                new = new or ("off" if old.state == "on" else "on")
                if entity_id not in self.deaf:
                    self.hass.states.async_set(entity_id, new, old.attributes)
            await self.crossing(what, "after")

    async def _opaque(self, call):
        what = f"{call.domain}.{call.service}"
        await self.crossing(what, "before")
        self.received.append(what)
        self.notes.append(call.data.get("value", dict(call.data)))
        await self.crossing(what, "after")
        return dict(call.data) if call.return_response else None

    async def _fail(self, call):
        await self.crossing("test.fail", "before")
        error = RuntimeError if call.data.get("unexpected") else HomeAssistantError
        raise error(call.data.get("message", "It broke"))

    async def crossing(self, what, when):
        """The moment before or after an effect, at which a kill can strike."""
        if self._kill_at == (what, when):
            self._kill_at = None
            self.kill()
        if self.dead:
            await asyncio.Future()
        if when == "before" and what in self.gates:
            await self.gates[what].wait()

    # The process

    def kill_at(self, what, when="after"):
        self._kill_at = (what, when)

    def kill(self):
        """From this instant nothing reaches the disk or a device."""
        self.dead = True
        engine = self.engine
        engine.stopping = engine.journal._closed = True
        for task in engine._tasks:
            task.cancel()
        for run in engine.runs.values():
            run.stop()

    async def stop(self):
        await self.hass.config_entries.async_unload(self.entry.entry_id)
        await self.hass.async_block_till_done()

    async def boot(self):
        self.dead = False
        assert await self.hass.config_entries.async_setup(self.entry.entry_id)
        await self.settle()

    async def crash(self, minutes=0, **states):
        """Kill, unless that has happened, and boot after an outage."""
        if not self.dead:
            await self.settle()
            self.kill()
        await self.stop()
        if minutes:
            self.freezer.tick(timedelta(minutes=minutes))
        for name, state in states.items():
            await self.report(name.replace("_", ".", 1), state)
        await self.boot()

    async def configure(self, **options):
        self.hass.config_entries.async_update_entry(self.entry, options=options)
        await self.stop()
        await self.boot()

    async def settle(self):
        """Return once the engine has nothing left to do but wait."""
        quiet = 0
        while quiet < 8:
            await self.hass.async_block_till_done()
            engine = getattr(self.entry, "runtime_data", None) and self.engine
            quiet += 1
            if engine and not self.dead:
                turnstile = engine.turnstile
                if engine.journal._writing or turnstile._queue or turnstile._crowd:
                    quiet = 0
                # Work that takes turns is out of the queue on every other turn.
                if self._put_off and self._put_off.called:
                    self._put_off.reset_mock()
                    quiet = 0
                await engine.db.read(lambda db: None)

    async def advance(self, minutes=0, seconds=0):
        """Let time pass, stopping at each timer on the way."""
        loop = self.hass.loop
        end = loop.time() + minutes * 60 + seconds
        await self.settle()
        while (left := end - loop.time()) > 1e-3:
            timers = [
                timer.when() - loop.time()
                for timer in loop._scheduled
                if not timer.cancelled() and "_aim_again" not in repr(timer)
            ]
            self.freezer.tick(max(min([left, *timers]), 1e-3))
            async_fire_time_changed_exact(self.hass)
            await self.settle()

    # The integration

    async def call(self, name, user=None, /, **data):
        context = Context(user_id=user and user.id)
        return await self.hass.services.async_call(
            DOMAIN, name, data, blocking=True, context=context, return_response=True
        )

    async def run(self, *steps, user=None, **fields):
        """Start a run, and return its ID once it waits, ends or is killed."""
        fields = {k.rstrip("_"): v for k, v in fields.items()}
        if steps:
            fields["steps"] = list(steps)
        self.last = (await self.call("run", user, **fields))["run_id"]
        await self.settle()
        return self.last

    async def get(self, run_id=None):
        return await self.call("get_run", run_id=run_id or self.last)

    async def status(self, run_id=None):
        return (await self.get(run_id))["status"]

    async def steps(self, run_id=None):
        return [(s["action"], s["status"]) for s in (await self.get(run_id))["steps"]]

    async def resolve(self, outcome, **fields):
        fields.setdefault("run_id", self.last)
        answer = await self.call("resolve", self.admin, outcome=outcome, **fields)
        await self.settle()
        return answer

    async def scripts(self, **scripts):
        assert await async_setup_component(self.hass, "script", {"script": scripts})

    async def automation(self, *actions, **config):
        """Set up `automation.test`, which the event `go` triggers."""
        config = {
            "id": "test",
            "alias": "test",
            "triggers": [{"trigger": "event", "event_type": "go"}],
            "actions": list(actions),
        } | config
        assert await async_setup_component(
            self.hass, "automation", {"automation": config}
        )
        return config

    async def fire(self, event="go", **data):
        self.hass.bus.async_fire(event, data)
        await self.settle()

    async def runs(self, **filters):
        return (await self.call("list_runs", **filters))["runs"]

    def block(self, *steps, **fields):
        (device,) = dr.async_entries_for_config_entry(
            dr.async_get(self.hass), self.entry.entry_id
        )
        fields = {k.rstrip("_"): v for k, v in fields.items()}
        plan = {"steps": list(steps)} if steps else {}
        return {"device_id": device.id, "domain": DOMAIN, "type": "run"} | plan | fields


def wall_clock_off_by(seconds):
    real = time.time
    wall = "custom_components.agent_ledger.engine.clock.time"
    return patch(wall, time=lambda: real() + seconds)
