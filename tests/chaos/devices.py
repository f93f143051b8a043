"""Simulated devices. They outlive the hub, and some are slow, away or untruthful."""

import asyncio
from dataclasses import dataclass

from homeassistant.core import SupportsResponse, callback
from homeassistant.exceptions import HomeAssistantError

from custom_components.agent_ledger.engine.authority import current_run

from .oracle import Arrival
from .pieces import KINDS, MOTION

# A slow device answers once it has acted; a queued one answers first.
_TEMPERS = {
    "sound": 10,
    "slow": 2,
    "queued": 2,
    "dropping": 2,
    "away": 2,
    "optimistic": 1,
}


@dataclass
class Device:
    entity_id: str
    kind: str
    temper: str
    state: str
    online: bool = True
    busy_until: float = 0
    # What an optimistic entity shows. After a boot that may be anything.
    assumed: str | None = None


class Devices:
    """`moment` is told of each instant at which a crash may strike."""

    def __init__(self, time, random, oracle, moment):
        self._time, self._random, self._oracle = time, random, oracle
        self._moment = moment
        self.all = {}
        self.hass = None
        self.healed = False
        self._motion = False
        self._flip_motion()

    def discover(self):
        """Add the devices of new plans."""
        generator = self._oracle.generator
        for entity_id, kind in generator.kinds.items():
            if entity_id in self.all:
                continue
            (temper,) = self._random.choices([*_TEMPERS], [*_TEMPERS.values()])
            if entity_id in generator.punctual:
                temper = "sound"
            device = Device(entity_id, kind, temper, KINDS[kind][3][1])
            self.all[entity_id] = device
            if temper == "optimistic":
                self._oracle.optimistic.add(entity_id)
                device.assumed = device.state
            elif temper == "away":
                self._oracle.absent.add(entity_id)
                self._come_and_go(device, online=True)
            self._show(device)

    def connect(self, hass, block_returned):
        """Appear in a hub that is booting. Some devices take a while."""
        self.hass = hass
        register = hass.services.async_register
        for domain, _, *moves in KINDS.values():
            for verb, state in [*moves, ("toggle", None)]:
                if verb:
                    register(domain, verb, self._handler(hass, state))

        async def mark(call):
            await self._crossing(hass)
            self._note_mark(call.data["message"])
            await self._crossing(hass)
            await asyncio.sleep(self._random.choice([0, 0.05, 0.3]))
            return {"status": 200}

        async def fail(_call):
            raise HomeAssistantError("It broke")

        @callback
        def accepted(call):
            if self.hass is hass:
                block_returned(call.data["message"])

        @callback
        def heard(event):
            if self.hass is hass:
                self._note_mark(event.data["message"])

        register("rest_command", "mark", mark, None, SupportsResponse.OPTIONAL)
        register("rest_command", "fail", fail)
        register("rest_command", "accepted", accepted)
        register("notify", "send_message", mark)
        hass.bus.async_listen("mark", heard)
        hass.states.async_set("notify.phone", "unknown")
        hass.states.async_set(MOTION, "on" if self._motion else "off")
        slow_network = self._random.random() < 0.3
        for device in self.all.values():
            # A router that is shown as off has no earlier state to be put back to.
            if device.assumed and device.kind != "router":
                device.assumed = self._random.choice(KINDS[device.kind][2:])[1]
            if device.temper != "away":
                device.online = not slow_network
                if slow_network:
                    wait = self._random.uniform(1, 40)
                    hass.loop.call_later(wait, self._set_online, device, True)
            self._show(device)

    def _note_mark(self, text):
        self._oracle.arrivals.append(Arrival.of_mark(text, self._time.now))

    def _flip_motion(self):
        self._motion = not self._motion
        if self.hass:
            self.hass.states.async_set(MOTION, "on" if self._motion else "off")
        if not self.healed:
            self._time.after(self._random.uniform(5, 400), self._flip_motion)

    def _come_and_go(self, device, online):
        self._set_online(device, online or self.healed)
        if not self.healed:
            stay = self._random.uniform(5, 900 if online else 300)
            self._time.after(stay, self._come_and_go, device, not online)

    def _set_online(self, device, online):
        device.online = online
        self._show(device)

    def _show(self, device):
        if self.hass is None:
            return
        device_class = KINDS[device.kind][1]
        attributes = {"device_class": device_class} if device_class else {}
        if device.assumed:
            attributes["assumed_state"] = True
        state = (device.assumed or device.state) if device.online else "unavailable"
        self.hass.states.async_set(device.entity_id, state, attributes)

    async def _crossing(self, hass):
        self._moment("device")
        if self.hass is not hass:
            await asyncio.Future()

    def _handler(self, hass, state):
        async def handle(call):
            targets = call.data["entity_id"]
            for entity_id in [targets] if isinstance(targets, str) else targets:
                await self._crossing(hass)
                device = self.all[entity_id]
                # Home Assistant reports success for an entity that is unavailable.
                if device.online:
                    await self._command(hass, device, state, call.context)

        return handle

    async def _command(self, hass, device, state, context):
        random, time = self._random, self._time
        shown = device.assumed or device.state
        state = state or ("off" if shown == "on" else "on")
        drops = device.temper in ("dropping", "optimistic") and not self.healed
        tags = {context.id, context.parent_id} & self._oracle.firings.keys()
        arrival = Arrival(
            (device.entity_id, state),
            time.now,
            applied=not (drops and random.random() < 0.3),
            tag=next(iter(tags), None),
            run_id=current_run.get(),
        )
        self._oracle.arrivals.append(arrival)
        takes = random.uniform(0.5, 8) if device.temper in ("slow", "queued") else 0.02
        device.busy_until = max(device.busy_until, time.now) + takes
        time.after(wait := device.busy_until - time.now, self._act, device, arrival)
        await self._crossing(hass)
        if device.assumed:
            device.assumed = state
            self._show(device)
        elif device.temper != "queued":
            await asyncio.sleep(wait + 0.001)
            await self._crossing(hass)

    def _act(self, device, arrival):
        if arrival.applied and device.kind not in ("relay", "button"):
            arrival.changed = device.state != arrival.effect[1]
            device.state = arrival.effect[1]
            self._show(device)
