import asyncio

from homeassistant.components.intent import async_register_timer_handler
from homeassistant.exceptions import HomeAssistantError, ServiceValidationError
from homeassistant.helpers import (
    area_registry as ar,
    entity_registry as er,
    intent,
    llm,
)
from homeassistant.setup import async_setup_component
import pytest

from custom_components.agent_ledger.model.errors import StorageError
from tests.agents.agent import statuses, tool, turn_off, turn_on

FAN_FOR_TEN = tool("turn_for_a_while", name="fan", turn="on", minutes=10)


async def killed_during(agent, what, when, turn):
    home = agent.world
    home.kill_at(what, when)
    task = asyncio.create_task(turn)
    while not home.dead:
        assert not task.done(), task.result()
        await asyncio.sleep(0)
    task.cancel()
    await home.crash()


async def test_turn_is_one_run_with_a_step_for_each_call(agent, home):
    await agent.say("Hello")
    assert await home.runs() == []
    await agent.say("Water my secret garden", turn_on("lawn"), turn_on("pump"))
    (run,) = await home.runs()
    assert run["status"] == "completed"
    assert "secret" not in str(await home.get(run["run_id"]))
    assert await home.steps(run["run_id"]) == [
        ("valve.open_valve", "done"),
        ("switch.turn_on", "done"),
    ]


async def test_results_say_only_what_is_known(agent, home):
    async def fail(call):
        for _ in range(50):
            await asyncio.sleep(0)
        raise HomeAssistantError("Jammed")

    home.deaf.add("valve.beds")
    home.hass.services.async_register("light", "turn_on", fail)
    await home.report("valve.hedge", "unavailable")
    reply = await agent.say("Go", *map(turn_on, ("lawn", "beds", "hedge", "hall")))
    assert [(statuses(result), result.error) for result in reply.results] == [
        (["confirmed"], False),
        (["sent"], False),
        (["failed"], True),
        (["failed"], True),
    ]
    assert reply.results[3].data["results"][0]["reason"] == "Jammed"


async def test_intent_slots_become_the_calls_data(agent, home):
    assert await async_setup_component(home.hass, "light", {})
    await home.settle()
    home.hass.services.async_register("light", "turn_on", home._opaque)
    await agent.call(tool("light__HassLightSet", name="hall", brightness="40", area=""))
    assert home.notes == [{"entity_id": ["light.hall"], "brightness_pct": 40}]


async def test_area_reaches_exposed_entities_and_holds_guarded_ones(
    agent, home, expose
):
    hass, registry = home.hass, er.async_get(home.hass)
    area = ar.async_get(hass).async_create("Shed")
    for name in ("switch.a", "switch.b", "lock.c", "sensor.d"):
        domain, key = name.split(".")
        registry.async_get_or_create(domain, "test", key, suggested_object_id=key)
        registry.async_update_entity(name, area_id=area.id)
        hass.states.async_set(name, "locked" if domain == "lock" else "on")
        expose(name, key != "b")
    result = await agent.call(tool("intent__HassTurnOff", area="Shed"))
    assert home.received == ["turn_off switch.a"]
    assert (result.data["status"], statuses(result)) == (
        "awaiting_approval",
        ["confirmed"],
    )


@pytest.mark.parametrize("when", ["before", "after"])
async def test_setting_in_flight_is_settled_and_its_repeat_is_not_sent(
    agent, home, when
):
    ask = agent.say("Open the lawn", turn_on("lawn"))
    await killed_during(agent, "open_valve valve.lawn", when, ask)
    assert home.received == ["open_valve valve.lawn"]
    assert "interrupted" not in (await agent.say("Hi", device="hall")).prompt
    reply = await agent.say("Open the lawn", turn_on("lawn"))
    assert '"action":"valve.open_valve","status":"confirmed"' in reply.prompt
    assert "repeat" in reply.results[0].data
    assert home.received == ["open_valve valve.lawn"]
    assert (await home.runs())[0]["reason_code"] == "interrupted"


async def test_press_in_flight_stays_uncertain_until_asked_for_deliberately(
    agent, home
):
    ask = agent.say("Feed", turn_on("feeder"))
    await killed_during(agent, "press button.feeder", "after", ask)
    reply = await agent.say("Feed", turn_on("feeder"), turn_on("feeder"))
    assert '"status":"uncertain"' in reply.prompt
    assert [*map(statuses, reply.results)] == [["uncertain"]] * 2
    assert len(home.received) == 1
    assert len(await home.runs(status="needs_review")) == 1
    assert "interrupted" not in (await agent.say("Feed", turn_on("feeder"))).prompt
    assert len(home.received) == 2


async def test_repeat_does_only_what_is_left_over_several_interruptions(agent, home):
    calls = [turn_on("feeder"), FAN_FOR_TEN, turn_on("feeder"), turn_on("lawn")]
    for done in (1, 2, 3):
        await agent.say("All of it", *calls[:done], answer=None)
        await home.crash()
    await agent.say("All of it", *calls)
    assert home.received == [
        "press button.feeder",
        "turn_on switch.fan",
        "press button.feeder",
        "open_valve valve.lawn",
    ]


async def test_repeat_is_sent_if_the_state_has_changed_or_grace_is_over(agent, home):
    await agent.say("Go", turn_on("lawn"), turn_on("feeder"), answer=None)
    await home.crash(valve_lawn="closed")
    await agent.say("Go", turn_on("lawn"), turn_on("feeder"), answer=None)
    assert home.received[2:] == ["open_valve valve.lawn"]
    await home.crash(minutes=16)
    await agent.call(turn_on("feeder"))
    assert home.received[3:] == ["press button.feeder"]


async def test_repeat_after_an_answer_is_deliberate_even_across_a_kill(agent, home):
    first = await agent.say("Feed", turn_on("feeder"))
    await agent.say("Feed", turn_on("feeder"), conversation_id=first.conversation_id)
    await home.crash()
    await agent.call(turn_on("feeder"))
    assert len(home.received) == 3
    assert {run["status"] for run in await home.runs()} == {"completed"}


async def test_turn_that_breaks_off_without_a_restart_counts_as_interrupted(
    agent, home
):
    await agent.say("Feed", turn_on("feeder"), answer="Error: The model is down")
    await agent.say("Feed", turn_on("feeder"), turn_on("lawn"), answer=None)
    assert home.received == ["press button.feeder", "open_valve valve.lawn"]
    await home.advance(16)
    assert not home.engine.runs


async def test_words_between_calls_are_not_the_answer(agent, home):
    turn = ("Go", "One moment", turn_on("feeder"), "And now", turn_on("lawn"))
    await agent.say(*turn, answer=None)
    await home.crash()
    await agent.say(*turn)
    assert home.received == ["press button.feeder", "open_valve valve.lawn"]
    await agent.call(turn_on("feeder"))
    assert len(home.received) == 3


async def test_added_item_is_looked_up_after_a_crash(agent, home, expose):
    items = []

    async def add(call):
        items.append({"summary": call.data["item"], "status": "needs_action"})
        await home.crossing("add", "after")

    async def get(call):
        return {"todo.shop": {"items": items}}

    assert await async_setup_component(home.hass, "todo", {})
    await home.settle()
    home.hass.services.async_register("todo", "add_item", add)
    home.hass.services.async_register("todo", "get_items", get, None, "only")
    await home.report("todo.shop", "0")
    expose("todo.shop")
    milk = tool("todo__HassListAddItem", name="shop", item=" milk")
    await killed_during(agent, "add", "after", agent.say("Add milk", milk))
    assert statuses(await agent.call(milk)) == ["confirmed"]
    assert [item["summary"] for item in items] == ["Milk"]


async def test_plan_whose_first_command_was_in_flight_is_not_started_twice(agent, home):
    ask = agent.say("Fan", FAN_FOR_TEN)
    await killed_during(agent, "turn_on switch.fan", "after", ask)
    assert (await agent.call(FAN_FOR_TEN)).data["status"] == "waiting"
    await home.advance(11)
    assert home.received == ["turn_on switch.fan", "turn_off switch.fan"]


async def test_unknown_tool_is_recorded_before_it_is_called(agent, home):
    scripts = {"Ring": {"action": [{"action": "test.note", "data": {"value": 1}}]}}
    assert await async_setup_component(
        home.hass, "intent_script", {"intent_script": scripts}
    )
    ring = tool("intent_script__Ring")
    await agent.say("Ring", ring, answer=None)
    await home.crash()
    result = await agent.call(ring)
    assert (statuses(result), home.notes) == (["sent"], [1])
    assert result.data["response"]["response_type"] == "action_done"


async def test_timers_cannot_carry_a_command_that_a_restart_would_lose(agent, home):
    timers = []
    async_register_timer_handler(home.hass, "kitchen", lambda *e: timers.append(e))
    name = f"intent__{intent.INTENT_START_TIMER}"
    reply = await agent.say(
        "Later",
        tool(name, minutes=5, conversation_command="turn on the fan"),
        tool(name, minutes=5),
        tool("intent__HassCancelAllTimers"),
    )
    assert "conversation_command" not in reply.tools[name].parameters.schema
    assert [result.error for result in reply.results] == [True, False, False]
    assert [event for event, _ in timers] == ["started", "cancelled"]


async def test_call_outside_a_conversation_acts_once_for_its_run_id(agent, home):
    press = turn_on("feeder", run_id="meal-1")
    await asyncio.gather(*(agent.alone(press, home.admin) for _ in range(3)))
    await home.crash()
    again = await agent.alone(press, home.admin)
    assert (again.data["status"], statuses(again)) == ("completed", ["sent"])
    with pytest.raises(ServiceValidationError, match="different plan"):
        await agent.alone(turn_off("router", run_id="meal-1"), home.admin)
    assert len(home.received) == 1
    for _ in range(2):
        await agent.alone(turn_on("feeder"), home.admin)
    assert len(home.received) == 3


async def test_set_point_is_a_setting_of_the_one_thermostat(agent, home, expose):
    assert await async_setup_component(home.hass, "climate", {})
    await home.settle()
    home.hass.services.async_register("climate", "set_temperature", home._opaque)
    await home.report("climate.den", "heat", supported_features=1, temperature=19)
    expose("climate.den")
    await agent.call(tool("climate__HassClimateSetTemperature", temperature="21"))
    assert home.notes == [{"entity_id": ["climate.den"], "temperature": 21.0}]


async def test_call_that_hangs_is_told_as_uncertain_and_still_recorded(agent, home):
    home.gates["press button.feeder"] = gate = asyncio.Event()
    api = await llm.async_get_api(home.hass, "agent_ledger", agent.context())
    call = asyncio.create_task(api.async_call_tool(turn_on("feeder")))
    await home.advance(seconds=11)
    told = await call
    assert statuses(told) == ["uncertain"]
    gate.set()
    await home.settle()
    assert await home.steps(told.data["run_id"]) == [("button.press", "done")]
    assert await home.status(told.data["run_id"]) == "completed"


async def test_full_disk_stops_a_tool_call_before_it_acts(agent, home, monkeypatch):
    def full(work):
        (future := home.hass.loop.create_future()).set_exception(
            StorageError("storage_failed", file="ledger.db", error="full")
        )
        return future

    with monkeypatch.context() as patch:
        patch.setattr(home.engine.db, "write", full)
        assert "ledger.db" in str((await agent.call(turn_on("lawn"))).data)
    await home.advance(1)
    assert (home.received, home.engine.runs) == ([], {})
