"""A wait for triggers, across outages."""

from datetime import timedelta

from homeassistant.const import EVENT_HOMEASSISTANT_STARTED
from homeassistant.core import Context
from homeassistant.helpers import (
    config_validation as cv,
    device_registry as dr,
    entity_registry as er,
    trigger as trigger_helper,
)
from homeassistant.helpers.sun import get_astral_event_next
from homeassistant.util import dt as dt_util
import pytest
from pytest_homeassistant_custom_component.common import (
    MockConfigEntry,
    async_fire_time_changed,
)

from custom_components.agent_ledger.home.triggers import TriggerWatch
from custom_components.agent_ledger.model import codec

A, B, GONE = "sensor.a", "sensor.b", "unavailable"
HOUR = 3600


class Hub:
    """One wait, of which only what was saved outlives a crash."""

    def __init__(self, hass, freezer):
        self.hass, self.freezer = hass, freezer
        self.fired, self.saves, self.restored, self.watch = [], 0, set(), None

    def live(self, entity_id):
        state = self.hass.states.get(entity_id)
        if not state or state.state in (GONE, "unknown") or entity_id in self.restored:
            return None
        return None if state.attributes.get("assumed_state") else state

    def build(self, memo):
        def save():
            self.saves += 1
            self.disk = codec.dumps(memo)

        self.watch = TriggerWatch(
            self.hass,
            self.triggers,
            {"limit": 50, "no": False, "alarm": "12:30"},
            memo,
            name="test",
            live=self.live,
            save=save,
            fire=lambda variables, at: self.fired.append((variables, at)),
        )
        return self.watch

    async def validate(self, *triggers):
        self.triggers = await trigger_helper.async_validate_trigger_config(
            self.hass, cv.TRIGGER_SCHEMA([dict(each) for each in triggers])
        )

    async def wait(self, *triggers):
        await self.validate(*triggers)
        return await self.build({}).arm()

    async def set(self, entity_id, *values, context=None, **attributes):
        for value in values:
            self.freezer.tick(0.001)
            self.hass.states.async_set(entity_id, value, attributes, context=context)
            await self.hass.async_block_till_done()

    async def tick(self, seconds):
        self.freezer.tick(seconds)
        async_fire_time_changed(self.hass)
        await self.hass.async_block_till_done()

    async def outage(self, seconds=HOUR, back=None):
        self.watch.disarm()
        self.down = dt_util.utcnow().timestamp()
        self.freezer.tick(seconds)
        for entity_id in self.hass.states.async_entity_ids():
            await self.set(entity_id, (back or {}).get(entity_id, GONE))
        await self.build(codec.loads(self.disk)).arm_early()
        await self.watch.resume(self.down)

    @property
    def times(self):
        return [at for _, at in self.fired]

    @property
    def trigger(self):
        return self.fired[0][0]["trigger"]


@pytest.fixture
async def hub(hass, freezer):
    await hass.config.async_set_time_zone("UTC")
    freezer.move_to("2027-01-04 12:00:00+00:00")  # A Monday.
    hub = Hub(hass, freezer)
    yield hub
    hub.watch.disarm()


def state(**fields):
    fields = {key.rstrip("_"): value for key, value in fields.items()}
    return {"trigger": "state", "entity_id": A} | fields


def numeric(**fields):
    return state(**fields) | {"trigger": "numeric_state"}


def template(text):
    return {"trigger": "template", "value_template": "{{ " + text + " }}"}


FULL = template("states('sensor.a') | float(0) > limit")
EMPTY = template("states('sensor.a') | float(0) < limit")
DOUBLED = numeric(above=50, value_template="{{ state.state | float * 2 }}")


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize(
    ("trigger", "before", "after", "fires"),
    [
        (state(to="on"), ["off"], "on", True),
        (state(to="on"), ["on"], "on", False),
        (state(to="on"), ["on", GONE], "on", False),
        (state(to="on"), ["on", "off"], "on", True),
        (state(to="on"), [GONE], "on", True),
        (state(to="on", enabled="{{ no }}"), ["off"], "on", False),
        (state(from_="off", to="on"), ["off"], "on", True),
        (state(from_="off", to="on"), ["off", "idle"], "on", False),
        (state(from_=GONE), ["on"], "on", False),
        (state(from_=GONE), ["on", GONE], "on", True),
        (state(to=["x", "y"]), ["x"], "y", True),
        (state(not_to=["x"]), ["y"], "x", False),
        (state(not_from="x", to="z"), ["x", "y"], "z", True),
        (state(to=None), ["x"], "x", False),
        (state(to=None), ["x"], "y", True),
        (state(), ["x"], "x", False),
        (numeric(above=50), [10], 90, True),
        (numeric(above=50), [10], 20, False),
        (numeric(above=50), [80], 90, False),
        (numeric(above=50), [80, GONE], 90, False),
        (numeric(above=50), [80, 10], 90, True),
        (DOUBLED, [10], 30, True),
        (FULL, [10], 90, True),
        (FULL, [80], 90, False),
        (FULL, [80, GONE], 90, False),
        (FULL, [80, GONE, 10], 90, True),
        (EMPTY, [80], 90, False),
        (EMPTY, [80], 10, True),
    ],
)
async def test_only_a_change_in_the_outage_fires(
    hub, trigger, before, after, fires, late
):
    await hub.set(A, before[0])
    await hub.wait(trigger, {"trigger": "event", "event_type": "never"})
    await hub.set(A, *before[1:])
    await hub.outage(back={} if late else {A: after})
    if late:
        await hub.tick(HOUR)
        assert not hub.fired
        await hub.set(A, "unknown", after)
    assert hub.times == ([hub.down] if fires else [])


@pytest.mark.parametrize("trigger", [state(to="90"), numeric(above=50), FULL])
async def test_triggers_are_live_again_after_the_first_report(hub, trigger):
    await hub.set(A, 90)
    await hub.wait(trigger)
    await hub.outage()
    await hub.set(A, 90, 10, 90, 10, 90)
    assert hub.times == [None]


@pytest.mark.parametrize("trigger", [state(to="90"), numeric(above=50)])
async def test_an_outage_firing_looks_like_a_live_one(hub, trigger):
    trigger = trigger | {"id": "x", "alias": "y", "variables": {"v": "{{ 1 + 1 }}"}}
    await hub.set(A, 10)
    await hub.wait({"trigger": "event", "event_type": "never"}, trigger)
    await hub.set(A, 90)
    await hub.outage(back={A: 90})
    (live, _), (found, at) = hub.fired
    for variables in (live, found):
        for end in ("from_state", "to_state"):
            variables["trigger"][end] = variables["trigger"][end].state
    assert (found, at) == (live, hub.down)


@pytest.mark.parametrize(
    "trigger", [state(to="90"), numeric(above=50), FULL, state(to=None, for_=60)]
)
async def test_a_wobbling_sensor_causes_no_writes(hub, trigger):
    await hub.set(A, 10)
    await hub.wait(trigger)
    await hub.set(A, 11, 10)
    saves = hub.saves
    await hub.set(A, 11, 12, GONE, 10, 11, 10)
    assert (hub.saves, hub.fired) == (saves, [])


@pytest.mark.parametrize("before", [[], [90]])
@pytest.mark.parametrize(
    "trigger", [state(to="90"), state(from_="10"), numeric(above=50), FULL]
)
async def test_for_counts_again_from_the_first_report(hub, trigger, before):
    await hub.set(A, 10)
    await hub.wait(trigger | {"for": {"seconds": "{{ limit }}"}})
    await hub.set(A, *before)
    await hub.outage()
    await hub.tick(HOUR)
    await hub.set(A, 90)
    await hub.tick(45)
    assert not hub.fired
    await hub.tick(10)
    assert hub.times == [None]
    assert hub.trigger["for"] == timedelta(seconds=50)


@pytest.mark.parametrize(("before", "after"), [(90, [90]), (10, [90, 10])])
@pytest.mark.parametrize("trigger", [state(to="90"), numeric(above=50), FULL])
async def test_for_needs_a_change_that_lasts(hub, trigger, before, after):
    await hub.set(A, before)
    await hub.wait(trigger | {"for": 50})
    await hub.outage()
    await hub.set(A, *after)
    await hub.tick(60)
    assert not hub.fired


async def test_an_attribute_is_judged_like_a_state(hub):
    await hub.set(A, "on", level=1)
    await hub.set(B, "on", level=1)
    await hub.wait(state(attribute="level", entity_id=[A, B]))
    await hub.outage()
    await hub.set(A, "off", level=1)
    await hub.set(B, "on", level=2)
    assert (hub.times, hub.trigger["entity_id"]) == ([hub.down], B)


async def test_a_silent_entity_holds_up_no_other(hub):
    await hub.set(A, "off")
    await hub.set(B, "off")
    await hub.wait(state(to="on", entity_id=[A, B]))
    await hub.outage(back={B: "on"})
    assert hub.times == [hub.down]


@pytest.mark.parametrize(("before", "fires"), [(10, True), (80, False)])
async def test_a_threshold_entity_is_waited_for(hub, before, fires):
    await hub.set(A, before)
    await hub.set(B, 50)
    await hub.wait(numeric(above=B))
    await hub.outage(back={A: 90})
    assert not hub.fired
    await hub.set(B, 50)
    await hub.set(A, 91)
    assert hub.times == ([hub.down] if fires else [])


async def test_a_restored_value_counts_once_it_is_reported(hub):
    await hub.set(A, "off")
    await hub.wait(state(to="on"))
    hub.restored.add(A)
    await hub.outage(back={A: "on"})
    assert not hub.fired
    hub.restored.clear()
    await hub.set(A, "on")
    assert hub.times == [hub.down]


async def test_a_command_after_the_outage_is_a_live_firing(hub):
    await hub.set(A, "off")
    await hub.wait(state(to="on"))
    hub.restored.add(A)
    await hub.outage(back={A: "off"})
    hub.restored.clear()
    await hub.set(A, "on", context=Context(user_id="someone"))
    assert hub.times == [None]


@pytest.mark.parametrize(
    ("entity_id", "attributes"), [(A, {"assumed_state": True}), ("event.bell", {})]
)
async def test_entities_without_evidence_still_fire_live(hub, entity_id, attributes):
    await hub.set(entity_id, "1", **attributes)
    await hub.wait(state(entity_id=entity_id))
    await hub.outage()
    await hub.set(entity_id, "2", **attributes)
    assert not hub.fired
    await hub.set(entity_id, "3", **attributes)
    assert hub.times == [None]


async def test_a_template_may_compare_the_clock_with_a_helper(hub):
    await hub.set("input_number.hour", 13)
    await hub.wait(template("now().hour >= states('input_number.hour') | int(0)"))
    hub.restored.add("input_number.hour")
    await hub.outage()
    assert not hub.fired
    await hub.set("input_number.hour", 13)
    assert hub.times == [hub.down]


async def test_a_second_outage_keeps_the_date_of_the_first(hub):
    await hub.set(A, "off")
    await hub.wait(state(to="on"))
    await hub.outage()
    first = hub.down
    await hub.outage(back={A: "on"})
    assert hub.times == [first]


@pytest.mark.parametrize(
    ("fields", "hours", "due"),
    [
        ({"at": ["12:45", "12:30"]}, 1, "2027-01-04 12:30"),
        ({"at": "{{ alarm }}"}, 1, "2027-01-04 12:30"),
        ({"at": "13:30"}, 1, None),
        ({"at": "11:30"}, 1, None),
        ({"at": "12:30", "weekday": "wed"}, 30, None),
        ({"at": "12:30", "weekday": ["wed"]}, 99, "2027-01-06 12:30"),
        ({"at": "input_datetime.daily"}, 1, "2027-01-04 12:20"),
        ({"at": "input_datetime.day"}, 20, "2027-01-05 00:00"),
        ({"at": {"entity_id": A, "offset": "-00:10"}}, 1, "2027-01-04 12:30"),
    ],
)
async def test_a_time_in_the_outage_fires_with_its_own_date(hub, fields, hours, due):
    await hub.set("input_datetime.daily", "12:20:00", **clock(hour=12, minute=20))
    await hub.set(
        "input_datetime.day", "2027-01-05", **clock(year=2027, month=1, day=5)
    )
    await hub.set(A, "2027-01-04T12:40:00+00:00", device_class="timestamp")
    await hub.wait({"trigger": "time"} | fields)
    await hub.outage(hours * HOUR)
    await hub.set(A, "2027-02-01T12:40:00+00:00", device_class="timestamp")
    assert hub.times == ([dt_util.as_timestamp(f"{due}Z")] if due else [])


def clock(**parts):
    return {
        "has_date": "day" in parts,
        "has_time": "hour" in parts,
        "second": 0,
    } | parts


@pytest.mark.parametrize(
    "trigger",
    [
        {"trigger": "sun", "event": "sunset", "offset": "-01:00"},
        {"trigger": "sun.sunset", "options": {"offset": {"hours": 1}}},
    ],
)
async def test_the_earliest_trigger_in_the_outage_wins(hub, hass, trigger):
    due = get_astral_event_next(hass, "sunset", offset=timedelta(hours=-1))
    await hub.wait({"trigger": "time", "at": "11:00"}, trigger)
    await hub.outage(48 * HOUR)
    assert (hub.times, hub.trigger["idx"]) == ([due.timestamp()], "1")


@pytest.mark.parametrize(
    ("trigger", "event"),
    [
        ({"trigger": "event", "event_type": "ping"}, "ping"),
        ({"trigger": "homeassistant", "event": "start"}, EVENT_HOMEASSISTANT_STARTED),
    ],
)
async def test_events_are_heard_during_start_up(hub, hass, trigger, event):
    await hub.validate(state(to="on"), trigger)
    await hub.build({}).arm_early()
    hass.bus.async_fire(event)
    await hub.watch.resume(0)
    await hub.set(A, "off", "on")
    assert (hub.times, hub.trigger["idx"]) == ([None], "1")


@pytest.mark.parametrize("changed", [False, True])
@pytest.mark.parametrize(
    ("domain", "fields", "start", "end"),
    [
        ("switch", {"type": "turned_on"}, "off", "on"),
        ("binary_sensor", {"type": "not_opened"}, "on", "off"),
        ("sensor", {"type": "battery_level", "above": 50}, "10", "90"),
        ("cover", {"type": "opened"}, "closed", "open"),
        ("lock", {"type": "locked"}, "unlocked", "locked"),
        ("switch", {"trigger": "switch.turned_on"}, "off", "on"),
    ],
)
async def test_editor_built_triggers_fire_only_on_a_change(
    hub, hass, domain, fields, start, end, changed
):
    entry = MockConfigEntry()
    entry.add_to_hass(hass)
    device = dr.async_get(hass).async_get_or_create(
        config_entry_id=entry.entry_id, identifiers={("test", "1")}
    )
    entity = er.async_get(hass).async_get_or_create(
        domain, "test", "1", device_id=device.id
    )
    if "trigger" in fields:
        trigger = {"target": {"device_id": device.id}}
    else:
        trigger = {"trigger": "device", "domain": domain, "device_id": device.id}
        trigger["entity_id"] = entity.id
    trigger |= fields
    await hub.set(entity.entity_id, start if changed else end)
    await hub.wait(trigger)
    await hub.outage()
    await hub.set(entity.entity_id, end, start, end)
    assert hub.times == [hub.down if changed else None]
    assert hub.trigger["platform"] == trigger["trigger"]


async def test_a_wait_with_nothing_to_attach_says_so(hub):
    assert not await hub.wait(state(enabled=False))


@pytest.mark.parametrize("resuming", [False, True])
async def test_disarming_while_arming_leaves_no_listener(hub, hass, resuming):
    await hub.set(A, 10)
    await hub.wait(FULL, state(to="90"), {"trigger": "event", "event_type": "ping"})
    hub.watch.disarm()
    listeners = hass.bus.async_listeners()
    watch = hub.build(codec.loads(hub.disk))
    hass.loop.call_soon(watch.disarm)
    await (watch.resume(0) if resuming else watch.arm())
    await hass.async_block_till_done()
    await hub.set(A, 90)
    assert (hub.fired, hass.bus.async_listeners()) == ([], listeners)
