from datetime import timedelta
import json

from homeassistant.config_entries import ConfigSubentryData
from homeassistant.helpers import (
    area_registry as ar,
    issue_registry as ir,
    llm,
)
from homeassistant.setup import async_setup_component
from homeassistant.util import dt as dt_util
import probatio
import pytest
from pytest_homeassistant_custom_component.common import MockConfigEntry

from custom_components.agent_ledger.agents import api
from custom_components.agent_ledger.const import DOMAIN
from tests.agents.agent import statuses, tool, turn_off, turn_on
from tests.world import act, for_a_while, on

FAN_ON = {"name": "fan", "action": "on"}


def plan(*steps, **args):
    return tool("plan", steps=list(steps), **args)


def lasting(name, turn="on", **args):
    return tool("turn_for_a_while", name=name, turn=turn, **args)


def later(name, turn="on", **args):
    return tool("turn_later", name=name, turn=turn, **args)


async def test_plan_resumes_with_no_model(agent, home):
    result = await agent.call(
        plan(
            {"name": "lawn", "action": "Turn_On", "data": {}, "until_state": ""},
            {"wait_minutes": "10"},
            {"name": "valve.lawn", "action": "close_valve"},
            {"name": "hall", "until_state": "On"},
            {"name": "fan", "action": "switch.turn_on"},
        )
    )
    assert (result.data["status"], statuses(result)) == ("waiting", ["confirmed"])
    assert result.data["next"][0]["action"] == "valve.close_valve"
    await home.crash(minutes=11)
    assert home.received == ["open_valve valve.lawn", "close_valve valve.lawn"]
    await home.report("light.hall", "on")
    assert home.state("switch.fan") == "on"


async def test_later_is_listed_moved_and_cancelled_by_its_speaker_only(agent, home):
    at = dt_util.now().replace(microsecond=0) + dt_util.dt.timedelta(hours=2)
    await agent.call(later("pump", at=f"{at:%T}"))
    await agent.call(lasting("lawn", minutes=10))
    await agent.call(later("router", "off", minutes="5", at="now"))
    plans = (await agent.call(tool("pending", name="Router"))).data["plans"]
    assert [one["name"] for one in plans] == ["router", "lawn", "pump"]
    assert plans[2]["next"][0]["at"] == f"{at:%F %T}"

    admin = {"user": home.admin}
    assert (await agent.call(tool("pending"), **admin)).data["plans"] == []
    assert (await agent.call(tool("history"), **admin)).data["done"] == []
    assert (await agent.call(tool("cancel", run_id=plans[0]["run_id"]), **admin)).error

    assert (await agent.call(tool("cancel"))).data["plan"]["status"] == "cancelled"
    await agent.call(tool("extend", run_id="valve.lawn", minutes=5))
    await home.advance(14)
    assert home.received == ["open_valve valve.lawn"]
    await home.crash(minutes=2)
    told = (await agent.call(tool("history", name="lawn"))).data
    assert [(row["action"], row["status"]) for row in told["done"]] == [
        ("valve.open_valve", "confirmed"),
        ("valve.close_valve", "confirmed"),
    ]
    assert told["last_restart"]["crash"] is True


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (turn_on("heater"), ""),
        (lasting("switch.heater", minutes=1), ""),
        (plan({"name": "heater", "until_state": "on"}), ""),
        (plan({"name": "fan", "action": "homeassistant.restart"}), "cannot use"),
        (plan({"name": "fan", "action": "homeassistant.turn_on"}), "cannot use"),
        (plan({"name": "fan", "action": "agent_ledger.approve"}), "cannot use"),
        (plan({"name": "fan", "action": "notify.phone"}), "cannot use"),
        (plan({"name": "fan", "action": "script.turn_on"}), "cannot use"),
        (plan({"action": "test.note"}), "each step"),
        (plan({"name": "lawn", "action": "on", "wait_minutes": 5}), "each step"),
        (plan({"wait_template": "{{ true }}"}), "wait_template"),
        (plan({"name": "fan", "until_state": "{{ 1 }}"}, FAN_ON), "templates"),
        (plan({}, {"wait_minutes": 5}), "none has"),
        (plan(), "list of 1"),
        (lasting("fan", minutes=-1), "from 0"),
        (lasting("fan", minutes="nan"), "from 0"),
        (later("fan", at="2001-01-01 10:00"), "has passed"),
        (lasting("feeder", minutes=1), "cannot be turned"),
        (lasting("all", minutes=1), "needs a domain"),
        (lasting("fan", minutes=0), "more than 0"),
        (later("fan", at="now"), "either minutes or at"),
        *(
            (plan({"name": "hall", "action": "light.turn_on", "data": data}), message)
            for data, message in [
                ({"effect": ["{% if 1 %}"]}, "templates"),
                ({"{{ 'a' }}": 1}, "templates"),
                ({"area_id": "shed"}, "cannot use"),
                ({"entity_id": "all"}, "belongs in name"),
                ({"group_members": ["SWITCH.Heater"]}, "not exposed"),
                ({"effect": "media-source://a/switch.heater"}, "not exposed"),
            ]
        ),
    ],
)
async def test_what_an_agent_may_not_do_is_refused_whole(agent, home, call, message):
    result = await agent.call(call)
    assert result.error
    assert message in str(result.data)
    assert home.received == []
    assert not home.engine.runs


async def test_exposure_is_checked_again_when_sent_but_not_for_clean_ups(
    agent, home, expose
):
    await agent.call(lasting("lawn", minutes=5))
    pump = await agent.call(later("pump", minutes=5))
    expose("valve.lawn", False)
    expose("switch.pump", False)
    await home.advance(6)
    assert home.received == ["open_valve valve.lawn", "close_valve valve.lawn"]
    assert await home.status(pump.data["run_id"]) == "failed"


async def test_exposed_scene_acts_on_all_it_holds_and_names_none(agent, home, expose):
    scenes = [
        {"name": "warm", "entities": {"switch.heater": "on"}},
        {"name": "welcome", "entities": {"lock.door": "unlocked"}},
    ]
    assert await async_setup_component(home.hass, "scene", {"scene": scenes})
    expose("lock.door", False)
    await home.settle()
    calls = later("warm", minutes=5), turn_on("warm"), tool("history", name="warm")
    planned, done, asked = [(await agent.call(call)).data for call in calls]
    assert "heater" not in str([planned, done, asked])
    assert planned["next"][0]["name"] == "warm"
    for (row,) in (done["results"], asked["done"]):
        assert (row["name"], row["status"]) == ("warm", "confirmed")
    assert (await agent.call(turn_on("welcome"))).data["status"] == "awaiting_approval"
    assert home.received == ["turn_on switch.heater"]


async def test_exposed_group_tells_how_its_unexposed_members_fared(agent, home, expose):
    members = ["switch.heater", "switch.pump"]
    home.hass.states.async_set("switch.shed", "off", {"entity_id": members})
    expose("switch.pump", False)
    await home.report("switch.heater", "on")
    await home.report("switch.pump", "unavailable")
    result = await agent.call(turn_on("shed"))
    assert [(row["part_of"], row["status"]) for row in result.data["results"]] == [
        ("shed", "confirmed"),
        ("shed", "failed"),
    ]
    await home.report("switch.heater", "unavailable")
    assert (await agent.call(turn_on("shed"))).error


async def test_failure_is_not_lost_among_many_results(agent, home):
    await home.report("switch.pump", "unavailable")
    steps = [{"name": name, "action": "on"} for name in ["pump"] + ["fan"] * 11]
    assert statuses(await agent.call(plan(*steps))) == ["failed"] + ["confirmed"] * 9


@pytest.mark.parametrize(
    "call",
    [
        turn_off("door"),
        lasting("door", "off", minutes=1),
        plan({"name": "door", "action": "lock.unlock", "data": {"code": "4711"}}),
        tool("script__open"),
        tool("script__start"),
        tool("script__decide"),
        tool("script__nest"),
        turn_on("script.open"),
    ],
)
async def test_no_way_unlocks_a_door_without_a_person(agent, home, expose, call):
    unlock = act("lock.unlock", "lock.door")
    late = [
        act("test.echo", verb="unlock") | {"response_variable": "said"},
        unlock | {"action": "lock.{{ said.verb }}"},
    ]
    approve = act("agent_ledger.approve", approval_id="{{ id }}")
    await home.scripts(
        open={"sequence": [unlock]},
        start={"sequence": [act("script.turn_on", "script.open")]},
        nest={"sequence": [act("agent_ledger.run", script="script.open")]},
        decide={"sequence": late},
        approve={"sequence": [approve], "fields": {"id": {}}},
    )
    for name in ("open", "start", "decide", "nest", "approve"):
        expose(f"script.{name}")
    result = await agent.call(call, user=home.admin)
    await home.crash(minutes=5)
    (run,) = await home.runs(status="awaiting_approval")
    assert run["approval_id"] not in str(result.data)
    assert "4711" not in str(await home.get(run["run_id"]))
    cheat = tool("script__approve", id=run["approval_id"])
    assert (await agent.call(cheat, user=home.admin)).error
    assert home.state("lock.door") == "locked"
    await home.call("approve", home.admin, approval_id=run["approval_id"])
    await home.settle()
    assert home.received.count("unlock lock.door") == 1


async def test_guarded_command_behind_a_wait_is_asked_for_when_it_comes(agent, home):
    steps = [{"name": "hall", "until_state": "on"}, {"name": "door", "action": "off"}]
    run_id = (await agent.call(plan(*steps))).data["run_id"]
    assert await home.status(run_id) == "waiting"
    await home.report("light.hall", "on")
    await home.call(
        "deny", home.admin, approval_id=(await home.get(run_id))["approval_id"]
    )
    assert (await home.status(run_id), home.received) == ("cancelled", [])


async def test_script_is_not_reached_through_a_group(agent, home, expose):
    await home.scripts(open={"sequence": [act("lock.unlock", "lock.door")]})
    home.hass.states.async_set("group.all", "off", {"entity_id": ["script.open"]})
    expose("script.open")
    expose("group.all")
    assert "cannot use" in str((await agent.call(turn_on("group.all"))).data)
    assert home.received == []


async def test_guarded_entity_is_kept_from_an_intent_with_unknown_calls(
    agent, home, expose
):
    assert await async_setup_component(home.hass, "humidifier", {})
    home.hass.states.async_set("humidifier.cellar", "on")
    expose("humidifier.cellar")
    await home.configure(guarded=["humidifier.cellar"])
    call = tool("humidifier__HassHumidifierSetpoint", name="cellar", humidity=50)
    assert "needs a person's approval" in str((await agent.call(call)).data)


async def test_own_tools_are_small_and_every_field_has_a_type(agent):
    own = [t for t in (await agent.say("Hi")).tools.values() if t.integration == DOMAIN]
    schemas = [
        probatio.to_openapi(t.parameters, custom_serializer=llm.selector_serializer)
        for t in own
    ]
    assert all("type" in field for s in schemas for field in s["properties"].values())
    text = json.dumps([schemas, [(t.name, t.description) for t in own], api._PROMPT])
    # With a provider's wrapping, this many characters come to about 1,200 tokens.
    assert len(text) < 3700, len(text)


async def test_unanswered_approval_expires(agent, home):
    run_id = (await agent.call(turn_on("garage"))).data["run_id"]
    await home.crash(minutes=61)
    assert (await home.get(run_id))["reason_code"] == "approval_expired"
    assert home.received == []


async def test_exposed_script_runs_durably_and_answers(agent, home, expose):
    area = ar.async_get(home.hass).async_create("Back Yard")
    answer = [
        {"variables": {"out": {"said": "{{ text }}", "where": "{{ where }}"}}},
        {"stop": "done", "response_variable": "out"},
    ]
    fields = {"text": {}, "where": {"selector": {"area": {}}}}
    await home.scripts(
        warm={"sequence": for_a_while("switch.heater")},
        echo={"sequence": answer, "fields": fields},
    )
    expose("script.warm")
    expose("script.echo")
    echo = await agent.call(tool("script__echo", text="{{ 6 * 7 }}", where="back yard"))
    assert echo.data["response"] == {"said": "{{ 6 * 7 }}", "where": area.id}
    assert (await agent.call(tool("script__echo", this="x"))).error
    assert "heater" not in str((await agent.call(tool("script__warm"))).data)
    assert (await agent.call(tool("script__warm"), device="hall")).error
    await home.crash(minutes=30)
    assert home.received == ["turn_on switch.heater", "turn_off switch.heater"]


async def test_script_that_is_no_longer_exposed_is_not_called(agent, home, expose):
    await home.scripts(warm={"sequence": [on("switch.heater")]})
    expose("script.warm")
    await agent.call(later("script.warm", minutes=1))
    expose("script.warm", False)
    await home.advance(2)
    assert home.received == []


async def test_agent_with_both_apis_gets_a_repair_issue(world):
    hass = world.hass

    def names():
        issues = ir.async_get(hass).issues.values()
        return [i.translation_placeholders["name"] for i in issues]

    data = {"llm_hass_api": ["assist", "agent_ledger"]}
    part = ConfigSubentryData(
        data=data, subentry_type="conversation", title="Butler", unique_id=None
    )
    (entry := MockConfigEntry(domain="test", subentries_data=[part])).add_to_hass(hass)
    await world.crash()
    assert names() == ["Butler"]
    (part,) = entry.subentries.values()
    hass.config_entries.async_update_subentry(
        entry, part, data={"llm_hass_api": ["agent_ledger"]}
    )
    assert names() == []


async def test_run_id_names_the_plan_to_cancel(agent, home):
    for name in ("lawn", "beds"):
        await agent.alone(lasting(name, minutes=5, run_id=name), home.admin)
    assert (await agent.alone(tool("cancel", run_id="typo"), home.admin)).error
    await agent.alone(tool("cancel", run_id="lawn"), home.admin)
    assert (home.state("valve.lawn"), home.state("valve.beds")) == ("closed", "open")


async def test_run_id_finds_its_plan_once_its_time_has_passed(agent, home):
    at = f"{dt_util.now() + dt_util.dt.timedelta(minutes=5):%F %T}"
    call = later("pump", at=at, run_id="once")
    await agent.alone(call, home.admin)
    await home.crash(minutes=6)
    assert (await agent.alone(call, home.admin)).data["status"] == "completed"
    assert home.received == ["turn_on switch.pump"]


@pytest.mark.parametrize("restart", [False, True])
async def test_a_door_that_shows_only_at_the_start_time_is_asked_for_then(
    agent, home, expose, restart
):
    turn = "lock.{{ 'unlock' if is_state('switch.fan', 'on') else 'lock' }}"
    await home.scripts(evening={"sequence": [on("light.hall"), act(turn, "lock.door")]})
    expose("script.evening")
    at = f"{dt_util.now() + timedelta(hours=2):%T}"
    answer = await agent.call(later("script.evening", at=at), user=home.admin)
    await home.report("switch.fan", "on")
    await home.advance(100)
    if restart:
        await home.crash()
    await home.advance(21)
    assert await home.status(answer.data["run_id"]) == "awaiting_approval"
    assert home.received == ["turn_on light.hall"]
