"""Contracts with the internals of Home Assistant's conversations."""

import asyncio
from contextlib import contextmanager, suppress
from datetime import timedelta
from inspect import signature
from unittest.mock import patch

from homeassistant.components import conversation
from homeassistant.core import Context
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import chat_session
from homeassistant.helpers.trigger import async_initialize_triggers
from homeassistant.util import dt as dt_util
import pytest
from pytest_homeassistant_custom_component.common import async_fire_time_changed

from custom_components.agent_ledger.home import internals
from tests.home.kit import set_up


@pytest.fixture(autouse=True)
async def assist(hass):
    await set_up(hass, {"homeassistant": {}, "conversation": {}})


@contextmanager
def turn(hass):
    start = chat_session.async_get_chat_session
    owner = {"context": Context()} if "context" in signature(start).parameters else {}
    with (
        start(hass, **owner) as session,
        conversation.async_get_chat_log(hass, session) as log,
    ):
        log.async_add_user_content(conversation.UserContent("Hello"))
        yield log


def reply(log, words):
    content = conversation.AssistantContent("test", words)
    log.async_add_assistant_content_without_tools(content)


async def listen(hass, sentence):
    trigger = {"platform": "conversation", "command": [sentence]}
    return await async_initialize_triggers(hass, [trigger], print, "test", "t", print)


def matching(hass, text):
    heard = conversation.ConversationInput(
        text, Context(), None, None, None, "en", conversation.HOME_ASSISTANT_AGENT
    )
    return internals.sentence_triggers_matching(hass, heard)


async def test_chat_log_is_known_within_its_turn_only(hass):
    with turn(hass) as log:
        assert internals.chat_log() is log
    assert internals.chat_log() is None


async def test_chat_logs_tell_of_a_turn_and_of_their_expiry(hass):
    told = []
    stop = internals.follow_chat_logs(
        hass, lambda id_, *, deleted: told.append((id_, deleted))
    )
    with turn(hass) as log:
        reply(log, "Hi")
    assert {*told} == {(log.conversation_id, False)}
    async_fire_time_changed(hass, dt_util.utcnow() + timedelta(minutes=11))
    assert told[-1] == (log.conversation_id, True)
    stop()


@pytest.mark.parametrize("error", [None, HomeAssistantError("Down"), RuntimeError()])
async def test_turn_that_ends_without_words_has_no_answer(hass, error):
    with suppress(HomeAssistantError, RuntimeError), turn(hass) as log:
        if error:
            raise error
    last = log.content[-1]
    assert last.role == "user" or internals.answer_in(last.content) is None
    assert internals.answer_in("Done") == "Done"


async def test_triggers_that_match_a_sentence_are_counted(hass):
    for sentence in ("feed the cat", "feed the {pet}"):
        await listen(hass, sentence)
    said = ("feed the cat", "feed the dog", "hello")
    assert [await matching(hass, text) for text in said] == [2, 1, 0]


async def test_compiled_triggers_are_what_assist_then_uses(hass):
    await listen(hass, "feed the {pet}")
    await internals.compile_sentence_triggers(hass)
    with patch("hassil.intents.parse_sentence", side_effect=AssertionError):
        assert await matching(hass, "feed the cat") == 1


async def test_trigger_that_arrives_while_others_compile_is_heard(hass):
    await listen(hass, "feed the cat")
    done = hass.loop.create_future()
    with patch.object(hass, "async_add_executor_job", return_value=done) as job:
        task = asyncio.create_task(internals.compile_sentence_triggers(hass))
        await asyncio.sleep(0)
    await listen(hass, "walk the dog")
    done.set_result(job.call_args.args[0]())
    await task
    assert await matching(hass, "walk the dog") == 1
