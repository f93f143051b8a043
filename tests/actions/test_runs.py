"""What the actions answer, and what they refuse."""

from contextlib import suppress
from datetime import timedelta
import json
from unittest.mock import patch

from homeassistant.core import callback
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers.event import async_track_state_change_event
from homeassistant.util import dt as dt_util
import probatio
import pytest

from custom_components.agent_ledger.model.errors import Refused
from tests.world import FAIL, FEED, act, delay, note, on


def nested(depth):
    steps = FEED
    for _ in range(depth - 1):
        steps = {"sequence": [steps]}
    return [steps]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"delay": "soon"}, r"steps\[1\]\.delay"),
        ({"nonsense": 1}, r"steps\[1\]: Unable to determine action"),
        ("text", r"steps\[1\]: expected dictionary"),
        ({"if": "{{ x }}", "then": [FEED, {"action": "x"}]}, r"steps\[1\]\.then\[1\]"),
        (note("{{ unclosed"), r"steps\[1\]\.data"),
        (
            {"sequence": [{"wait_for_trigger": {"trigger": "nothing"}}]},
            r"steps\[1\]\.sequence\[0\]: Invalid trigger",
        ),
        ({"condition": "nothing"}, r"steps\[1\]"),
        ({"device_id": "x", "domain": "light", "type": "turn_on"}, "Unknown device"),
        (act("agent_ledger.ask"), r"steps\[1\]\.data\.message"),
        (
            {"action": "agent_ledger.step", "data": FEED | {"if_late": "never"}},
            "if_late",
        ),
        (act("agent_ledger.ask", message="?", notify="script.x"), "a notify action"),
        (note("x" * 2**20), "1 MiB"),
        (nested(33)[0], "32 levels"),
        (nested(5000)[0], "32 levels"),
    ],
    ids=range(14),
)
async def test_a_bad_plan_is_refused_whole(world, step, message):
    with pytest.raises(Refused, match=message):
        await world.run(FEED, step)
    assert (world.received, await world.runs()) == ([], [])


async def test_a_plan_at_the_nesting_limit_runs(world):
    await world.run(*nested(32))
    assert await world.status() == "completed"


@pytest.mark.parametrize(
    "step",
    [
        {"wait_template": "{{ is_state('light.hall', 'on') }}"},
        {"wait_template": "{{ undefined_here }}"},
        {"if": "{{ 1 > 0 }}", "then": FEED},
        {"condition": "template", "value_template": "{{ 1 > 2 }}"},
        {"repeat": {"until": ["{{ 1 > 2 }}"], "sequence": FEED}},
        {"action": "agent_ledger.step", "data": FEED | {"expect": "{{ 1 > 2 }}"}},
    ],
)
async def test_steps_that_were_rendered_on_the_way_are_refused(world, step):
    await world.scripts(s={"sequence": act("agent_ledger.run", steps=[step])})
    with pytest.raises(Refused, match=r"steps\[0\].*Start a durable run"):
        await world.hass.services.async_call("script", "s", blocking=True)


async def test_other_refusals_name_their_cause(world):
    await world.run(FEED)
    for name, data, message in [
        ("run", {"script": "script.none"}, "script.none does not exist"),
        ("run", {"steps": FEED, "variables": {"x": "x" * 2**20}}, "1 MiB"),
        ("run", {"steps": FEED, "start_at": "noonish"}, "date and time"),
        ("run", {"steps": "text"}, "list of actions"),
        ("get_run", {"run_id": "none"}, "no run none"),
        ("ask", {"message": "?"}, "only inside a durable run"),
        ("resolve", {"run_id": world.last, "outcome": "done"}, "already ended"),
    ]:
        with pytest.raises(Exception, match=message):
            await world.call(name, world.admin, **data)
    await world.stop()
    with pytest.raises(Refused, match="not set up"):
        await world.runs()


async def test_the_limit_on_open_runs_is_named(world):
    with patch("custom_components.agent_ledger.engine.admission.MAX_OPEN_RUNS", 1):
        await world.run(delay(1))
        with pytest.raises(Refused, match="limit of 1 open runs"):
            await world.run(delay(1))


async def test_wait_answers_with_the_response(world):
    await world.scripts(
        s={"sequence": [{"delay": 0.01}, {"stop": "", "response_variable": "out"}]}
    )
    run = await world.call(
        "run", script="script.s", variables={"out": {"n": 1}}, wait=True
    )
    assert (run["status"], run["response"], run["due_at"]) == (
        "completed",
        {"n": 1},
        None,
    )
    assert [(s["step_id"], s["action"]) for s in run["steps"]] == [
        ("0", "delay"),
        ("1", "stop"),
    ]
    assert await world.get(run["run_id"]) | {"started": True} == run


async def test_long_runs_page_their_steps(world):
    await world.call(
        "run",
        run_id="r",
        wait=True,
        steps={"repeat": {"count": 501, "sequence": note(1)}},
    )
    first = await world.get("r")
    rest = await world.call("get_run", run_id="r", offset=first["next_offset"])
    assert (len(first["steps"]), first["step_count"]) == (500, 501)
    assert ([s["step_id"] for s in rest["steps"]], rest["next_offset"]) == (
        ["0.round501.0"],
        None,
    )


async def test_runs_are_filtered_and_paged(clocked):
    await clocked.run(on("light.hall"), run_id="a", key="k")
    await clocked.advance(60)
    await clocked.run(FAIL, run_id="b")
    await clocked.run(on("light.hall"), delay(1), run_id="c")

    async def ids(**filters):
        return "".join(run["run_id"] for run in await clocked.runs(**filters))

    assert await ids() == "cba"
    assert await ids(status=["completed", "waiting"]) == "ca"
    assert await ids(key="k") == "a"
    assert await ids(key="' OR 1 --") == ""
    assert await ids(entity_id="light.hall") == "ca"
    assert await ids(since=dt_util.now() - timedelta(minutes=5)) == "cb"
    page = await clocked.call("list_runs", limit=2)
    assert "steps" not in page["runs"][0]
    assert await ids(cursor=page["next_cursor"]) == "a"


async def test_the_event_entity_tells_of_starts_and_ends(world):
    seen = []
    async_track_state_change_event(
        world.hass,
        "event.agent_ledger_run",
        callback(lambda e: seen.append(e.data["new_state"].attributes["event_type"])),
    )
    await world.run(FEED)
    await world.run(delay(1))
    await world.crash()
    seen[:] = [each for each in seen if each]
    await world.call("cancel", run_id=world.last)
    await world.settle()
    assert seen[:3] == ["started", "completed", "started"]
    assert seen[-1] == "cancelled"


async def test_secrets_are_hidden_by_value(world, caplog):
    await world.run(
        act("lock.unlock", "lock.door", code="{{ 40000 + 711 }}"),
        act("test.echo", url="http://hub/?k={{ api_key }}", n=40711)
        | {"response_variable": "r"},
        act("test.fail", message="40711 or {{ api_key }} is wrong"),
        variables={"api_key": "sesame-open"},
        name="Let in 40711",
        key="guest-40711",
    )
    with pytest.raises(Refused) as refused:
        await world.run(act("lock.unlock", code="40711"), {"delay": "40711x"})
    run = await world.get()
    assert run["reason"] == "**REDACTED** or **REDACTED** is wrong"
    assert world.notes[0]["url"].endswith("sesame-open")
    own_log = [r.getMessage() for r in caplog.records if "agent_ledger" in r.name]
    event = world.hass.states.get("event.agent_ledger_run").attributes
    shown = json.dumps([run, await world.runs(), own_log, event, str(refused.value)])
    assert "40711" not in shown
    assert "sesame" not in shown


async def test_one_absurd_delay_does_not_break_list_runs(world):
    with suppress(HomeAssistantError, ValueError, OverflowError):
        await world.run({"delay": {"days": 9_999_999}})
    await world.runs()


async def test_absurd_reschedule_is_refused_clearly(world):
    await world.run(delay(5))
    with pytest.raises((HomeAssistantError, probatio.Invalid)):
        await world.call("reschedule", run_id=world.last, by={"days": 9_999_999})


async def test_secret_stays_hidden_in_a_script_that_the_run_starts(world):
    await world.scripts(tell={"sequence": [act("notify.phone", message="{{ text }}")]})
    tell = act("script.turn_on", "script.tell", variables={"text": "Use {{ code }}"})
    await world.run(tell, variables={"code": "884177"})
    for run in await world.runs():
        assert "884177" not in repr(await world.get(run["run_id"]))
