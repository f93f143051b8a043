"""A clean-up that does not arrive is owed."""

from homeassistant.core import callback
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers.dispatcher import async_dispatcher_connect

from custom_components.agent_ledger.engine import signals
from tests.world import FEED, delay, for_a_while, off, on

OPEN, CLOSE = "open_valve valve.lawn", "close_valve valve.lawn"


async def owe(world):
    """Restart with the valve open and its controller away."""
    await world.run(*for_a_while("valve.lawn"))
    await world.crash(minutes=30, valve_lawn="unavailable")
    await world.advance(3)
    assert await world.status() == "completed"
    assert (await world.steps())[-1] == ("valve.close_valve", "owed")


async def test_the_valve_closes_when_its_controller_returns(clocked):
    await owe(clocked)
    await clocked.crash(minutes=1)
    assert clocked.state("binary_sensor.agent_ledger_problem") == "off"
    await clocked.advance(7)
    assert clocked.state("binary_sensor.agent_ledger_problem") == "on"
    await clocked.report("valve.lawn", "open")
    assert clocked.received == [OPEN, CLOSE]
    last = (await clocked.get())["steps"][-1]
    assert (last["status"], last["confirmed"]) == ("done", True)
    assert clocked.state("binary_sensor.agent_ledger_problem") == "off"


async def test_a_controller_that_returns_closed_gets_no_command(clocked):
    await owe(clocked)
    await clocked.report("valve.lawn", "closed")
    assert (clocked.received, clocked.engine.delivery.debts) == ([OPEN], [])


async def test_a_contrary_command_ends_the_debt(clocked):
    await owe(clocked)
    await clocked.hass.services.async_call(
        "valve", "open_valve", {"entity_id": "valve.lawn"}
    )
    await clocked.crash()
    await clocked.report("valve.lawn", "open")
    await clocked.advance(30)
    assert clocked.received == [OPEN]
    assert (await clocked.get())["steps"][-1]["reason_code"] == "overridden"


async def test_cancel_without_cleaning_up_ends_the_debt(clocked):
    await owe(clocked)
    await clocked.call("cancel", run_id=clocked.last, clean_up=False)
    await clocked.report("valve.lawn", "open")
    assert clocked.received == [OPEN]


async def test_a_lost_command_is_repeated_with_back_off(clocked):
    await clocked.run(*for_a_while("valve.lawn", 1), FEED)
    clocked.deaf.add("valve.lawn")
    await clocked.advance(1.1)
    assert await clocked.status() == "completed"
    await clocked.advance(4)
    assert clocked.received.count(CLOSE) == 6
    clocked.deaf.clear()
    await clocked.advance(30)
    assert (clocked.state("valve.lawn"), clocked.received.count(CLOSE)) == ("closed", 7)


async def test_a_crash_before_the_confirmation_loses_no_cleanup(clocked):
    await clocked.report("valve.lawn", "open")
    clocked.deaf.add("valve.lawn")
    await clocked.run(off("valve.lawn"))
    clocked.deaf.clear()
    await clocked.crash()
    assert clocked.state("valve.lawn") == "closed"


async def test_the_wall_switch_wins(clocked):
    await clocked.report("light.hall", "on", brightness=50)
    clocked.deaf.add("light.hall")
    await clocked.run(off("light.hall"))
    await clocked.advance(seconds=20)
    await clocked.report("light.hall", "on", brightness=200)
    await clocked.advance(30)
    assert clocked.received == ["turn_off light.hall"] * 2


async def test_a_slow_report_confirms_in_the_background(clocked):
    clocked.deaf.add("light.hall")
    await clocked.run(on("light.hall"))
    assert (await clocked.get())["steps"][0]["confirmed"] is False
    await clocked.report("light.hall", "on")
    assert (await clocked.get())["steps"][0]["confirmed"] is True


async def test_a_late_report_of_on_does_not_hide_a_lost_off(clocked):
    clocked.deaf.add("valve.lawn")
    await clocked.run(on("valve.lawn"), off("valve.lawn"))
    clocked.deaf.clear()
    await clocked.report("valve.lawn", "open")
    await clocked.advance(1)
    assert clocked.state("valve.lawn") == "closed"


async def test_only_cleanups_are_repeated(clocked):
    clocked.deaf.add("light.hall")
    await clocked.run(on("light.hall"))
    await clocked.advance(30)
    assert clocked.received == ["turn_on light.hall"]


async def test_an_entity_that_cannot_confirm_gets_one_send(clocked):
    await clocked.report("light.hall", "on", assumed_state=True)
    clocked.deaf.add("light.hall")
    await clocked.run(off("light.hall"))
    await clocked.advance(30)
    assert clocked.received == ["turn_off light.hall"]


async def test_other_calls_to_an_unavailable_entity_are_skipped(clocked):
    for entity_id in ("light.hall", "button.feeder"):
        await clocked.report(entity_id, "unavailable")
    await clocked.run(off("light.hall"), FEED)
    assert [status for _, status in await clocked.steps()] == ["skipped"] * 2
    await clocked.report("light.hall", "on")
    assert clocked.received == []


async def test_turn_off_later_is_owed_to_what_was_on_before_the_outage(clocked):
    await clocked.report("switch.heater", "on")
    await clocked.run(delay(60), off("switch.heater"))
    clocked.kill()
    await clocked.stop()
    clocked.hass.data["agent_ledger.last_known"].clear()
    await clocked.crash(minutes=90, switch_heater="unavailable")
    await clocked.advance(10)
    await clocked.report("switch.heater", "on")
    assert clocked.state("switch.heater") == "off"


async def test_the_next_zone_waits_for_a_close_that_is_on_its_way(clocked):
    await clocked.run(*for_a_while("valve.lawn", 1), on("valve.beds"))
    await clocked.crash(minutes=2, valve_lawn="unavailable")
    await clocked.advance(1)
    assert clocked.received == [OPEN]
    await clocked.report("valve.lawn", "open")
    assert sorted(clocked.received[1:]) == [CLOSE, "open_valve valve.beds"]


async def test_a_cleanup_that_raises_is_owed(clocked):
    async def refuse(call):
        raise HomeAssistantError("No route")

    await clocked.run(*for_a_while("valve.lawn", 1))
    clocked.hass.services.async_register("valve", "close_valve", refuse)
    await clocked.advance(2)
    assert await clocked.status() == "failed"
    clocked.hass.services.async_register("valve", "close_valve", clocked._command)
    await clocked.advance(2)
    assert clocked.received == [OPEN, CLOSE]


async def test_a_cleanup_whose_integration_is_not_back_is_owed(clocked):
    await clocked.run(*for_a_while("valve.lawn", 1))
    clocked.hass.services.async_remove("valve", "close_valve")
    await clocked.crash(minutes=2, valve_lawn="unavailable")
    assert await clocked.status() == "completed"
    clocked.hass.services.async_register("valve", "close_valve", clocked._command)
    await clocked.report("valve.lawn", "open")
    assert clocked.received == [OPEN, CLOSE]


async def test_an_owed_off_is_still_followed_by_its_on(clocked):
    router = "switch.router"
    await clocked.run(delay(1), off(router), delay(5), on(router))
    await clocked.report(router, "unavailable")
    await clocked.advance(2)
    await clocked.crash(minutes=60)
    await clocked.advance(3)
    await clocked.report(router, "on")
    await clocked.advance(10)
    assert clocked.state(router) == "on"


async def test_a_debt_ends_with_the_intent_that_countermands_it(clocked):
    router = "switch.router"
    clocked.deaf.add(router)  # As slow to report as a radio is.
    clocked.kill_at("turn_on switch.router")
    await clocked.run(off(router), on(router))
    clocked.deaf.clear()
    await clocked.crash()
    await clocked.advance(1)
    assert clocked.received.count("turn_off switch.router") == 1


async def test_a_debt_is_announced_as_it_begins_and_ends(clocked):
    await clocked.run(*for_a_while("valve.lawn", 1))
    clocked.deaf.add("valve.lawn")
    await clocked.advance(1.1)
    owed = []

    @callback
    def heard():
        owed.append(sum(debt.owed for debt in clocked.engine.delivery.debts))

    async_dispatcher_connect(clocked.hass, signals.HEALTH_CHANGED, heard)
    await clocked.advance(seconds=15)
    await clocked.report("valve.lawn", "closed")
    assert owed == [1, 0]
