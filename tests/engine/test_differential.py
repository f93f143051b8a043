"""A plan means here what it means to Home Assistant's own `Script`."""

import asyncio
from copy import deepcopy

from homeassistant.core import Context, callback
from homeassistant.helpers import (
    config_validation as cv,
    device_registry as dr,
    entity_registry as er,
    trace,
)
from homeassistant.helpers.script import Script, async_validate_actions_config
from homeassistant.setup import async_setup_component
from hypothesis import given, settings, strategies as st
import pytest

from custom_components.agent_ledger.engine import controls, requests
from tests.world import FAIL, act, note, on

VARIABLES = {"a": 1, "b": [1, 2], "word": "x"}
YES, NO, BROKEN = "{{ a > 0 }}", "{{ a < 0 }}", "{{ 1 / 0 }}"
GO_ON = {"continue_on_error": True}
SOON = {"timeout": {"milliseconds": 5}}
# Ends a plan by showing its variables.
SHOW = note("{{ [a, b, c | default('unset'), repeat is defined] }}")
SHOW_WAIT = note("{{ [wait.completed, wait.remaining is none, wait.remaining == 0] }}")

SCRIPTS = {
    "double": {
        "variables": {"n": 5, "twice": "{{ n * 2 }}"},
        "sequence": [
            note("{{ [twice, a is defined, this.entity_id] }}"),
            {"variables": {"out": {"twice": "{{ twice }}"}, "a": 99}},
            {"set_conversation_response": "mine"},
            {"stop": "ok", "response_variable": "out"},
        ],
        "mode": "parallel",
        "max": 100,
    },
    "gives_up": {"sequence": [{"stop": "no", "error": True}], "mode": "queued"},
    "fails": {"sequence": [note("in"), FAIL, note("never")], "mode": "parallel"},
    "nested": {"sequence": [act("script.double", n="{{ m + 1 }}"), note("back")]},
    "again": {"sequence": [note("again"), act("script.again")], "mode": "queued"},
    "countdown": {
        "mode": "parallel",
        "sequence": [
            note("{{ n }}"),
            {"if": "{{ n > 0 }}", "then": act("script.countdown", n="{{ n - 1 }}")},
        ],
    },
    "slow": {"sequence": [note("in"), {"delay": 0.02}, note("out")]},
    "slow_queued": {
        "mode": "queued",
        "sequence": [note("in"), {"delay": 0.01}, note("out")],
    },
}


def loop(sequence, **how):
    return {"repeat": how | {"sequence": sequence}}


def holds(template):
    return {"condition": "template", "value_template": template}


def in_a_moment(step):
    return [{"delay": 0.02}, step]


CASES = {
    "call": [on("light.hall"), act("test.note", "light.hall", value="{{ a + 1 }}")],
    "legacy_call": [
        {"service": "test.note", "data_template": {"value": "{{ b }}"}},
        {"service_template": "test.{{ 'note' }}", "entity_id": "light.hall"},
    ],
    "whole_templates": [
        {
            "action": "{{ 'test.note' }}",
            "target": "{{ {'entity_id': 'light.hall'} }}",
            "data": "{{ {'n': a} }}",
        },
        {"action": "test.note", "data": {"{{ word }}": 1}},
    ],
    "toggle": [act("light.toggle", "light.hall")] * 3,
    "generic_turn_on": [act("homeassistant.turn_on", ["light.hall", "switch.pump"])],
    "missing_entity": [on("light.nowhere"), note(1)],
    "scene": [{"scene": "scene.bright"}],
    "event": [
        {"event": "ping", "event_data": {"n": "{{ a }}"}},
        {"event": "ping", "event_data_template": {"n": BROKEN}},
    ],
    "response": [act("test.echo", n=2) | {"response_variable": "c"}, SHOW],
    "response_unsupported": [note(1) | {"response_variable": "c"}],
    "variables": [{"variables": {"a": "{{ a + 1 }}", "c": "{{ a * 10 }}"}}, SHOW],
    "variables_error": [{"variables": {"a": BROKEN}} | GO_ON, SHOW],
    "variables_leave_blocks": [
        {"sequence": [{"if": YES, "then": {"variables": {"c": 3, "a": 4}}}]},
        SHOW,
    ],
    "context": [note("{{ context.id }}")],
    "delay": [{"delay": "{{ a / 1000 }}"}, {"delay": 0}, {"delay": "00:00:00"}, SHOW],
    "bad_delay": [{"delay": "{{ word }}"} | GO_ON, SHOW],
    "condition": [{"condition": YES}, note(1), {"condition": NO}, note(2)],
    "condition_ends_its_block": [{"sequence": [{"condition": NO}, note(1)]}, note(2)],
    "condition_error": [{"condition": BROKEN}, note(1)],
    "condition_shorthand": [{"or": [NO, {"not": [NO]}]}, note(1), {"and": [NO]}, SHOW],
    "state_condition": [
        {"condition": "state", "entity_id": "light.hall", "state": "off"},
        note(1),
    ],
    "if": [
        {"if": YES, "then": note(1), "else": note(2)},
        {"if": NO, "then": note(3), "else": note(4)},
        {"if": BROKEN, "then": note(5), "else": note(6)},
        {"if": [holds(NO) | {"enabled": False}], "then": note(7)},
        {"if": NO, "then": note(8)},
    ],
    "choose": [
        {
            "choose": [
                {"conditions": BROKEN, "sequence": note(1)},
                {"conditions": [YES, NO], "sequence": note(2)},
                {"conditions": YES, "sequence": note(3)},
                {"conditions": YES, "sequence": note(4)},
            ]
        },
        {"choose": [{"conditions": NO, "sequence": note(5)}], "default": note(6)},
        {"choose": [], "default": note(7)},
        {"choose": []},
    ],
    "count": [loop(note("{{ repeat }}"), count="{{ a + 2 }}"), SHOW],
    "count_none": [loop(note(1), count=0), loop(note(1), count=-1), SHOW],
    "bad_count": [loop(note(1), count="{{ word }}"), SHOW],
    "for_each": [loop(note("{{ repeat }}"), for_each=["{{ a }}", None, {"k": 1}])],
    "bad_for_each": [loop(note(1), for_each="{{ word }}"), SHOW],
    "while": [loop(note("{{ repeat }}"), **{"while": "{{ repeat.index < 3 }}"})],
    "until": [loop(note("{{ repeat }}"), until="{{ repeat.index == 3 }}")],
    "loop_errors": [loop(note(1), until=BROKEN), loop(note(2), **{"while": BROKEN})],
    "nested_loops": [
        loop([loop(note("{{ repeat.index }}"), count=2), note("{{ repeat }}")], count=2)
    ],
    "condition_ends_a_round": [
        loop([{"condition": "{{ repeat.first }}"}, note("{{ repeat }}")], count=3)
    ],
    "assigning_repeat": [
        loop([{"variables": {"repeat": 7}}, note("{{ repeat }}")], count=2),
        SHOW,
    ],
    "endless_while": [loop({"variables": {"a": 2}}, **{"while": YES}), SHOW],
    "parallel": [
        {
            "parallel": [
                in_a_moment(note(1)),
                {"sequence": note(2)},
                [{"condition": NO}],
            ]
        },
        {"parallel": [{"sequence": note(3), "enabled": False}]},
        SHOW,
    ],
    "parallel_variables": [
        {"parallel": [{"variables": {"c": 1}}, in_a_moment(note("{{ c }}"))]},
        SHOW,
    ],
    "parallel_wait_is_private": [
        {"parallel": [[{"wait_template": YES}, SHOW_WAIT]]},
        note("{{ wait is defined }}"),
    ],
    "parallel_finishes_before_an_error": [
        {"parallel": [FAIL, in_a_moment(note(1))]},
        SHOW,
    ],
    "parallel_stop": [
        {"parallel": [{"stop": "", "response_variable": "b"}, in_a_moment(note(1))]},
        SHOW,
    ],
    "stop": [{"if": YES, "then": {"stop": "done", "response_variable": "b"}}, SHOW],
    "stop_error": [{"sequence": {"stop": "bad", "error": True}} | GO_ON, SHOW],
    "stop_undefined": [{"stop": None, "response_variable": "nothing"}],
    "error": [note(1), FAIL, note(2)],
    "continue_on_error": [
        FAIL | GO_ON,
        act("test.fail", unexpected=True) | GO_ON,
        {"sequence": [FAIL, note(1)]} | GO_ON,
        note(BROKEN) | GO_ON,
        SHOW,
    ],
    "unexpected_error_in_a_block": [
        {"sequence": act("test.fail", unexpected=True)} | GO_ON,
        SHOW,
    ],
    "unknown_action": [act("test.nothing") | GO_ON, SHOW],
    "enabled": [
        note(1) | {"enabled": False},
        note(2) | {"enabled": "{{ 1 > 2 }}"},
        note(3) | {"enabled": "{{ 2 > 1 }}"},
        holds(NO) | {"enabled": False},
        SHOW,
    ],
    "wait_template_true": [{"wait_template": YES} | SOON, note("{{ wait }}")],
    "wait_template": [
        {
            "parallel": [
                [{"wait_template": "{{ is_state('light.hall', 'on') }}"}, SHOW_WAIT],
                in_a_moment(on("light.hall")),
            ]
        }
    ],
    "wait_template_timeout": [{"wait_template": NO} | SOON, note("{{ wait }}")],
    "wait_template_no_time": [{"wait_template": NO, "timeout": 0}, note("{{ wait }}")],
    "wait_template_abort": [
        {"wait_template": NO, "continue_on_timeout": False} | SOON,
        SHOW,
    ],
    "wait_template_error": [{"wait_template": BROKEN} | GO_ON, SHOW],
    "wait_for_trigger": [
        {
            "parallel": [
                [
                    {
                        "wait_for_trigger": [
                            {"trigger": "event", "event_type": "other"},
                            {"trigger": "state", "entity_id": "light.hall", "id": "up"},
                        ],
                        "timeout": 5,
                    },
                    note("{{ [wait.trigger.id, wait.trigger.to_state.state] }}"),
                    SHOW_WAIT,
                ],
                in_a_moment(on("light.hall")),
            ]
        }
    ],
    "wait_for_trigger_timeout": [
        {"wait_for_trigger": {"trigger": "event", "event_type": "other"}} | SOON,
        note("{{ wait }}"),
    ],
    "conversation_response": [{"set_conversation_response": "{{ a }} it is"}],
    "script": [act("script.double", n=4) | {"response_variable": "c"}, SHOW],
    "script_defaults": [act("script.{{ 'double' }}"), SHOW],
    "script_gives_up": [act("script.gives_up") | {"response_variable": "c"}, SHOW],
    "script_fails": [act("script.fails") | GO_ON, act("script.fails"), SHOW],
    "script_nested": [act("script.nested", m=1)],
    "script_recursion": [act("script.again"), act("script.countdown", n=3)],
    "script_single": [{"parallel": [act("script.slow")] * 2}],
    "script_queued": [{"parallel": [act("script.slow_queued")] * 3}],
    "script_turn_on": [
        act("script.turn_on", "script.slow"),
        {"wait_template": "{{ is_state('script.slow', 'off') }}"},
        note("after"),
    ],
    "script_turn_off": [
        act("script.turn_on", "script.slow"),
        {"delay": 0.005},
        act("script.turn_off", "script.slow"),
        {"delay": 0.04},
    ],
}


@pytest.fixture
async def both(world):
    """Run a plan both ways, and return what could be seen of each."""
    hass, context = world.hass, Context()
    await world.scripts(**SCRIPTS)
    scene = {"name": "bright", "entities": {"switch.pump": "on"}}
    assert await async_setup_component(hass, "scene", {"scene": scene})
    hass.bus.async_listen("ping", callback(lambda e: world.notes.append(dict(e.data))))

    async def natively(plan):
        steps = await async_validate_actions_config(
            hass, cv.SCRIPT_SCHEMA(deepcopy(plan))
        )
        script = Script(hass, steps, "plan", "test")
        trace.trace_clear()
        try:
            result = await script.async_run(VARIABLES, context)
        except Exception as err:  # noqa: BLE001
            return {"error": str(err)}
        finally:
            await script.async_unload()
        said = result.conversation_response
        # Home Assistant also calls a plan aborted when its own condition ends it.
        reached = [int(p) for p in trace.trace_get(clear=False) if p.isdigit()]
        by_condition = "condition" in steps[max(reached)]
        if trace.script_execution_get() == "aborted" and not by_condition:
            return {"error": AnyText()}
        return {
            "response": result.service_response,
            "said": said if isinstance(said, str) else None,
        }

    async def durably(plan):
        request = requests.Request(context=context, steps=plan, variables=VARIABLES)
        record, _ = await world.engine.start(request)
        await controls.outcome(world.engine, record)
        run = await world.get(record.run_id)
        if run["status"] != "completed":
            return {"error": run["reason"]}
        return {"response": run["response"], "said": run["conversation_response"]}

    async def both(plan):
        seen = []
        for way in (natively, durably):
            world.reset_devices()
            result = await asyncio.create_task(way(plan))
            await world.settle()
            seen.append(result | {"calls": [*world.received], "data": [*world.notes]})
        return seen

    return both


class AnyText:
    """Home Assistant does not tell its caller why a script aborted."""

    def __eq__(self, other):
        return isinstance(other, str)

    __hash__ = None


@pytest.mark.parametrize("name", CASES)
async def test_a_construct_means_what_it_does_in_home_assistant(both, name):
    native, durable = await both(CASES[name])
    assert durable == native


async def test_a_device_action_makes_the_same_call(world, both):
    hass = world.hass
    device = dr.async_get(hass).async_get_or_create(
        config_entry_id=world.entry.entry_id, identifiers={("test", "lamp")}
    )
    hass.states.async_remove("light.hall")
    entry = er.async_get(hass).async_get_or_create(
        "light", "test", "1", device_id=device.id, suggested_object_id="hall"
    )
    step = {"device_id": device.id, "domain": "light", "entity_id": entry.id}
    native, durable = await both([step | {"type": "toggle"}])
    assert durable == native
    assert durable["calls"] == ["toggle light.hall"]


def with_extras(step, extras):
    return step if "condition" in step and extras == GO_ON else step | extras


def plans(shared):
    """Steps. Inside parallel branches they write no variable, which would be a race."""
    tests = st.sampled_from([YES, NO, BROKEN, "{{ a is odd }}", "{{ c is defined }}"])
    leaves = [
        st.just(SHOW),
        st.just(note("{{ repeat | default(none) }}")),
        st.sampled_from([FAIL, act("test.fail", unexpected=True), note(BROKEN)]),
        st.sampled_from([act("script.double", n="{{ a }}"), act("script.fails")]),
        st.just({"event": "ping", "event_data": {"a": "{{ a }}"}}),
        st.builds(holds, tests),
        st.sampled_from(
            [{"stop": "", "response_variable": "b"}, {"stop": "no", "error": True}]
        ),
        st.just({"wait_template": YES}),
    ]
    if not shared:
        leaves += [
            st.just({"variables": {"a": "{{ a + 1 }}"}}),
            st.just({"variables": {"c": "{{ [a, repeat is defined] }}"}}),
            st.just(act("test.echo", n="{{ a }}") | {"response_variable": "c"}),
        ]
    extras = st.sampled_from([{}, {}, {}, GO_ON, GO_ON, {"enabled": False}])

    def nest(step):
        block = st.lists(st.builds(with_extras, step, extras), min_size=1, max_size=3)
        rounds = st.sampled_from(
            [
                {"count": 2},
                {"for_each": "{{ b }}"},
                {"while": "{{ repeat.index <= 2 }}"},
                {"until": "{{ repeat.index >= 2 or a > 2 }}"},
            ]
        )
        option = st.fixed_dictionaries({"conditions": tests, "sequence": block})
        branches = block if shared else st.deferred(lambda: SHARED_BLOCK)
        return st.one_of(
            st.fixed_dictionaries({"sequence": block}),
            st.fixed_dictionaries(
                {"if": tests, "then": block}, optional={"else": block}
            ),
            st.fixed_dictionaries(
                {"choose": st.lists(option, max_size=2)}, optional={"default": block}
            ),
            st.builds(lambda steps, how: loop(steps, **how), block, rounds),
            st.fixed_dictionaries({"parallel": st.lists(branches, max_size=3)}),
        )

    step = st.recursive(st.one_of(leaves), nest, max_leaves=8)
    return st.lists(st.builds(with_extras, step, extras), min_size=1, max_size=4)


SHARED_BLOCK = plans(shared=True)


@settings(max_examples=300)
@given(plan=plans(shared=False))
async def test_a_nested_plan_means_what_it_does_in_home_assistant(both, plan):
    native, durable = await both([*plan, SHOW])
    if "parallel" in str(plan):
        for seen in (native, durable):
            seen["calls"].sort()
            seen["data"].sort(key=str)
    assert durable == native
