"""What built-in Assist does with our sentences, and that it keeps all of its own."""

import asyncio
import random
import threading
from unittest.mock import patch

from hassil import (
    Alternative,
    Intents,
    ListReference,
    RuleReference,
    TextChunk,
    parse_sentence,
)
from hassil.expression import Permutation
from home_assistant_intents import get_intents
from homeassistant.components import conversation
from homeassistant.components.conversation.agent_manager import get_agent_manager
from homeassistant.components.homeassistant.exposed_entities import async_expose_entity
from homeassistant.components.intent import async_register_timer_handler
from homeassistant.core import Context
from homeassistant.helpers import (
    area_registry as ar,
    device_registry as dr,
    entity_registry as er,
)
from homeassistant.setup import async_setup_component
import pytest

from custom_components.agent_ledger.agents.sentences.grammar import (
    Grammar,
    load_languages,
)
from custom_components.agent_ledger.agents.sentences.matching import names_in
from tests.world import note

AWKWARD = {
    "light.a": ("Light for Reading", "Study"),
    "light.b": ("Walk in Closet", "Study"),
    "light.c": ("Lamp", "Study"),
    "light.d": ("Lamp", "Kitchen"),
    "light.e": ("Bob's {desk} (left|right); <b>", None),
    "light.f": ("Mood for ten minutes", None),
    "light.g": ("Mood", None),
    "light.h": ("Spots", "Kitchen"),
}


def triggers(hass):
    return get_agent_manager(hass).trigger_sentences


class Assist:
    def __init__(self, home):
        self.home, self.hass = home, home.hass
        self.timers = []

    async def set_up(self, **config):
        hass, areas = self.hass, ar.async_get(self.hass)
        for entity_id, (name, area) in AWKWARD.items():
            entry = er.async_get(hass).async_get_or_create(
                "light", "test", entity_id[-1], suggested_object_id=entity_id[-1]
            )
            er.async_get(hass).async_update_entity(
                entry.entity_id,
                name=name,
                area_id=area and areas.async_get_or_create(area).id,
                aliases=[er.COMPUTED_NAME, *(["Downlights"] * (name == "Spots"))],
            )
            hass.states.async_set(entity_id, "off", {"friendly_name": name})
        satellite = dr.async_get(hass).async_get_or_create(
            config_entry_id=self.home.entry.entry_id, identifiers={("test", "sat")}
        )
        self.satellite = satellite.id
        dr.async_get(hass).async_update_device(satellite.id, area_id="kitchen")
        assert await async_setup_component(hass, "conversation", config)
        async_register_timer_handler(
            hass, satellite.id, lambda event, timer: self.timers.append(event)
        )
        await self.armed()

    async def armed(self):
        while not triggers(self.hass):
            await self.home.settle()
        await self.home.advance(seconds=2)

    async def __call__(self, text, user=None, device=None, chat=None):
        context = Context(user_id=user and user.id)
        result = await conversation.async_converse(
            self.hass, text, chat, context, "en", device_id=device
        )
        await self.home.settle()
        return result.response.speech["plain"]["speech"]

    async def takes(self, text):
        heard = conversation.ConversationInput(
            text, Context(), None, None, None, "en", conversation.HOME_ASSISTANT_AGENT
        )
        agent = conversation.async_get_agent(self.hass)
        return await agent.async_recognize_sentence_trigger(heard) is not None


@pytest.fixture
async def say(home):
    assist = Assist(home)
    custom = {"intents": {"HassGetCurrentDate": ["turn on the pump for 7 days"]}}
    await assist.set_up(conversation=custom)
    return assist


async def test_fan_goes_off_after_a_kill(home, say):
    answer = await say("Turn on the fan for ten minutes.")
    assert answer == "Done. I will turn off fan in 10 minutes."
    await home.crash(minutes=4)
    await say.armed()
    assert await say("What's pending?") == "I will turn off fan in 6 minutes."
    assert await say("what happened during the restart") == (
        "Home Assistant came back 2 seconds ago, after stopping unexpectedly. "
        "Plans picked up again: 1."
    )
    await home.advance(6)
    assert home.received == ["turn_on switch.fan", "turn_off switch.fan"]


async def test_a_restart_is_told_of_while_its_recovery_goes_on(home, say):
    await say("Turn on the fan in a minute.")
    await home.crash(minutes=2, switch_fan="unavailable")
    await say.armed()
    assert await say("what happened during the restart") == (
        "Home Assistant came back 2 seconds ago, after stopping unexpectedly. "
        "Plans picked up again: 1. I am still catching up."
    )


async def test_times_are_understood_as_people_say_them(home, say):
    for words, seconds in {
        "half an hour": 1800,
        "a half hour": 1800,
        "an hour and a half": 5400,
        "one and a half hours": 5400,
        "2 and a half minutes": 150,
        "1.5 hours": 5400,
        "0.3 hours": 1080,
        "ninety seconds": 90,
        "forty-five minutes": 2700,
        "twenty five minutes": 1500,
        "a quarter of an hour": 900,
        "three quarters of an hour": 2700,
        "one hundred and twenty minutes": 7200,
        "120 minutes": 7200,
        "a couple of minutes": 120,
        "1 hour 5 minutes and 3 seconds": 3903,
        "two days": 172800,
    }.items():
        await say(f"turn off the router in {words}")
        run = [*home.engine.runs.values()][-1]
        assert run.record.due - home.engine.clock.now() == pytest.approx(seconds), words
        await say("cancel that")
    assert home.received == []


async def test_names_aliases_and_areas_are_matched(home, say):
    for sentence, expected in {
        "turn on the light for reading for 1 minute": "a",
        "switch the walk in closet on for 1 minute": "b",
        "please turn on the lamp in the study for 1 minute": "c",
        "turn on the kitchen lamp for 1 minute": "d",
        "turn on Bob's desk left right b for 1 minute": "e",
        "turn on mood for ten minutes for 1 minute": "f",
        "turn on the downlights for 1 minute": "h",
        "turn on the lights in the study for 1 minute": "abc",
        "turn the lights on in the study for 1 minute": "abc",
        "turn on all the lights in here for 1 minute": "dh",
        "kitchen lights on for 1 minute": "dh",
        "turn on the lights for 1 minute": "dh",
        "turn on the lamp for 1 minute": "d",
    }.items():
        await say(sentence, device=say.satellite)
        assert sorted(home.received) == [f"turn_on light.{x}" for x in expected], (
            sentence
        )
        await home.advance(1, 1)
        home.received.clear()


@pytest.mark.parametrize(
    ("sentence", "answer"),
    [
        ("turn on the lamp for 5 minutes", "Which one?"),
        ("turn on the lights for 5 minutes", "Which one?"),
        ("turn on the spots in the study for 5 minutes", "could not find"),
        ("turn on the fan for 0 minutes", "no time"),
    ],
)
async def test_unclear_request_does_nothing(home, say, sentence, answer):
    assert answer in await say(sentence)
    assert home.received == await home.runs() == []


async def test_later_and_for_a_while_combine(home, say):
    assert await say("in 5 minutes open the lawn for half an hour") == (
        "OK. I will open lawn in 5 minutes, then close lawn in 35 minutes."
    )
    await home.advance(34)
    assert home.state("valve.lawn") == "open"
    await home.advance(2)
    assert home.state("valve.lawn") == "closed"


async def test_device_out_of_reach_is_not_called_done(home, say):
    await home.advance(3)
    await home.report("switch.fan", "unavailable")
    assert (await say("turn on the fan for 5 minutes")).startswith("I could not reach")


async def test_only_what_is_exposed_is_reached(home, say):
    assert not await say.takes("turn on the heater for 5 minutes")
    async_expose_entity(home.hass, "conversation", "switch.heater", True)
    async_expose_entity(home.hass, "conversation", "switch.pump", False)
    await say("turn on the pump for 5 minutes")
    await home.advance(seconds=2)
    await say("turn on the heater for 5 minutes")
    assert home.received == ["turn_on switch.heater"]


@pytest.mark.parametrize(
    "sentence", ["unlock the door in 1 minute", "open the garage door for 5 minutes"]
)
async def test_guarded_command_waits_for_approval(home, say, sentence):
    assert "needs approval" in await say(sentence)
    await home.advance(2)
    assert home.received == []
    (run,) = await home.runs()
    await home.call("approve", home.admin, approval_id=run["approval_id"])
    await home.advance(1, 1)
    assert len(home.received) == 1


async def test_speakers_hear_of_and_cancel_only_their_own(home, say):
    assert not await say.takes("cancel that")
    await say("turn on the fan for an hour", home.admin)
    for sentence in ("what is pending", "cancel that"):
        assert await say(sentence, device=say.satellite) == "You have nothing pending."
    assert await say("cancel that", home.admin) == "Cancelled the plan for fan."
    assert home.state("switch.fan") == "off"
    assert not await say.takes("cancel that")


async def test_cancel_that_after_a_kitchen_timer_leaves_the_plan(home, say):
    where = {"device": say.satellite, "chat": "chat"}
    await say("turn on the fan for an hour", **where)
    await say("set a timer for ten minutes", **where)
    assert "say: cancel my last plan" in await say("cancel that", **where)
    await say("cancel the timer", **where)
    assert say.timers == ["started", "cancelled"]
    assert home.state("switch.fan") == "on"
    await say("cancel my last plan", **where)
    assert home.state("switch.fan") == "off"


async def test_cancel_that_means_the_plan_that_was_just_made(home, say):
    await say("turn on the pump for an hour", chat="chat")
    await say("turn on the fan for an hour", chat="chat")
    assert await say("cancel that", chat="chat") == "Cancelled the plan for fan."
    await say("turn on the lamp for an hour", chat="chat")
    assert "say: cancel my last plan" in await say("cancel that", chat="chat")
    assert home.state("switch.pump") == "on"


async def test_other_meanings_of_our_words_win(home, say):
    await say("turn on mood for ten minutes")
    assert home.received == ["turn_on light.f"]
    await say("turn on the pump for 7 days")
    own = {"trigger": "conversation", "command": "turn on the fan for {time}"}
    await home.automation(
        note("mine"), {"set_conversation_response": "Mine"}, triggers=[own]
    )
    await home.advance(seconds=2)
    assert await say("turn on the fan for ten minutes") == "Mine"
    assert home.notes == ["mine"]
    assert await home.runs() == []


def sample(expression, intents, rng):
    """Return one of the sentences that a template of Assist's stands for."""
    if isinstance(expression, TextChunk):
        return expression.original_text
    if isinstance(expression, RuleReference):
        rule = intents.expansion_rules[expression.rule_name]
        return sample(rule.expression, intents, rng)
    if isinstance(expression, ListReference):
        known = intents.slot_lists.get(expression.list_name)
        if values := getattr(known, "values", None):
            return sample(rng.choice(values).text_in, intents, rng)
        if hasattr(known, "start") or expression.is_inline_range:
            return rng.choice(["5", "ten"])
        return rng.choice(FILLERS.get(expression.list_name, FREE_TEXT))
    if isinstance(expression, Alternative):
        return sample(rng.choice(expression.items), intents, rng)
    parts = [sample(item, intents, rng) for item in expression.items]
    if isinstance(expression, Permutation):
        return " ".join(rng.sample(parts, len(parts)))
    return "".join(parts)


FILLERS = {
    "name": ["fan", "lawn", "door", "Light for Reading", "Walk in Closet", "Lamp"],
    "area": ["kitchen", "study"],
    "floor": ["upstairs"],
    "timer_command": ["pause the music", "set the lamp to 50%", "turn off the oven"],
}
FREE_TEXT = ["pizza", "fan", "that", "turn on the fan for ten minutes"]


async def test_none_of_assists_own_sentences_is_taken(home, say):
    await say("turn on the fan for an hour")
    stock = Intents.from_dict(await asyncio.to_thread(get_intents, "en"))
    rng = random.Random(1)
    sentences = {
        " ".join(sample(template.expression, stock, rng).split())
        for intent in stock.intents.values()
        for data in intent.data
        for template in data.sentences
        for _ in range(4)
    }
    assert len(sentences) > 2000
    sentences |= {
        "cancel that timer",
        "turn on the lights in the kitchen",
        "turn on the fan for me",
        "turn on the thing by the sofa for ten minutes",
        "schalte den fan in 10 minuten aus",
    }
    assert [one for one in sorted(sentences) if await say.takes(one)] == []


async def test_whatever_the_trigger_takes_can_be_read(home, say):
    (language,) = await asyncio.to_thread(load_languages, "en")
    grammar, rng = Grammar(language, names_in(home.hass)), random.Random(1)
    for trigger in map(parse_sentence, grammar.triggers(without=())):
        for _ in range(40):
            sentence = " ".join(sample(trigger.expression, None, rng).split())
            assert grammar.read(sentence), sentence


async def test_triggers_are_never_parsed_on_the_event_loop(home, say):
    threads = []

    def parse(*args, **kwargs):
        threads.append(threading.current_thread())
        return parse_sentence(*args, **kwargs)

    await say("turn on the fan")
    with patch("hassil.intents.parse_sentence", parse):
        await say("turn on the fan for ten minutes")
        assert await say("cancel that") == "Cancelled the plan for fan."
        assert not await say.takes("cancel that")
    assert threads
    assert threading.current_thread() not in threads


async def test_group_is_spoken_of_by_its_own_name(home, say):
    home.hass.states.async_set("switch.shed", "off", {"entity_id": ["switch.heater"]})
    await home.advance(seconds=2)
    answer = await say("turn on the shed for ten minutes")
    assert answer == "OK. I will turn off shed in 10 minutes."


async def test_unloading_gives_the_sentences_back(home, say):
    await home.stop()
    assert triggers(home.hass) == []
    await home.boot()
    await say.armed()
    assert await say("what's pending") == "You have nothing pending."


async def test_assist_is_not_needed(home):
    await home.run(note("ran"))
    assert home.notes == ["ran"]
    assert "conversation" not in home.hass.config.components
