"""The sentence trigger, kept in step with the home. Everything else comes before it.

A user's own trigger for the same words wins, and so does any other meaning that Assist
has for them, but for its delayed command, which a restart would lose.
"""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
import logging
from typing import Any

from hassil import RecognizeResult
from homeassistant.components import conversation
from homeassistant.components.homeassistant.exposed_entities import (
    async_listen_entity_updates,
)
from homeassistant.const import EVENT_STATE_CHANGED
from homeassistant.core import Context, EventStateChangedData, callback
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import (
    area_registry as ar,
    chat_session,
    device_registry as dr,
    entity_registry as er,
    floor_registry as fr,
    llm,
)
from homeassistant.helpers.dispatcher import async_dispatcher_connect
from homeassistant.helpers.script import ScriptRunResult
from homeassistant.helpers.trigger import async_initialize_triggers

from ...const import DOMAIN
from ...engine import signals
from ...engine.engine import Engine
from ...engine.run import Run
from ...home import internals
from .. import planning
from ..speakers import Speaker
from . import matching
from .answers import Answers
from .grammar import Grammar, Language, Names, Reading, load_languages

_LOGGER = logging.getLogger(__name__)

# Entities arrive in bursts.
_PAUSE_SECONDS = 1
_REGISTRIES: tuple[Any, ...] = (
    ar.EVENT_AREA_REGISTRY_UPDATED,
    dr.EVENT_DEVICE_REGISTRY_UPDATED,
    er.EVENT_ENTITY_REGISTRY_UPDATED,
    fr.EVENT_FLOOR_REGISTRY_UPDATED,
)


def _is_delayed_command(result: RecognizeResult) -> bool:
    return "conversation_command" in result.entities


class Listener:
    """Hears our sentences, and answers them."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._hass = engine, engine.hass
        self._stale = asyncio.Event()
        self._arming = asyncio.Lock()
        self._languages: list[Language] = []
        self._grammars: list[Grammar] = []
        self._names: Names = {}
        # The open runs of agents, which "cancel that" may mean.
        self._plans: set[str] = set()
        # For each speaker, the conversation and turn in which we last spoke of a plan.
        self._topics: dict[str, tuple[str | None, int]] = {}
        # What the trigger listens for, and whether no automation's has come after it.
        self._armed: list[str] = []
        self._is_last = True
        self._disarm: Callable[[], None] | None = None
        self._closed = False

    async def run(self) -> None:
        """Listen until cancelled."""
        hass, bus = self._hass, self._hass.bus
        self._languages = await hass.async_add_executor_job(
            load_languages, hass.config.language
        )
        with ExitStack() as stack:
            stack.callback(self._close)
            for undo in (
                *(bus.async_listen(event, self._changed) for event in _REGISTRIES),
                bus.async_listen(EVENT_STATE_CHANGED, self._changed, self._matters),
                async_listen_entity_updates(hass, conversation.DOMAIN, self._changed),
                async_dispatcher_connect(hass, signals.RUN_CHANGED, self._run_changed),
            ):
                stack.callback(undo)
            for run in self._engine.runs.values():
                self._run_changed(run, None)
            while True:
                self._stale.clear()
                await self._refresh()
                await self._stale.wait()
                await asyncio.sleep(_PAUSE_SECONDS)

    def _close(self) -> None:
        self._closed = True
        self._swap(None)

    def _swap(self, disarm: Callable[[], None] | None) -> None:
        if self._disarm:
            self._disarm()
        self._disarm = disarm

    @callback
    def _changed(self, *_: object) -> None:
        self._stale.set()

    @callback
    def _matters(self, data: EventStateChangedData) -> bool:
        old, new = data["old_state"], data["new_state"]
        if new and new.domain == "automation" and (not old or old.state != new.state):
            # Assist stops at the first trigger that matches in two ways, as ours can.
            self._is_last = False
            return True
        return not old or not new or old.name != new.name

    @callback
    def _run_changed(self, run: Run, _: object) -> None:
        before, record = bool(self._plans), run.record
        if record.speaker and run.plan.steps and not record.outcome:
            self._plans.add(record.run_id)
        else:
            self._plans.discard(record.run_id)
        if bool(self._plans) != before:
            self._stale.set()

    async def _refresh(self) -> None:
        async with self._arming:
            if (names := matching.names_in(self._hass)) != self._names:
                self._grammars = [
                    await self._hass.async_add_executor_job(Grammar, language, names)
                    for language in self._languages
                ]
                self._names = names
            without = () if self._plans else ("cancel_that",)
            sentences = [s for one in self._grammars for s in one.triggers(without)]
            if self._closed or (sentences == self._armed and self._is_last):
                return
            self._armed, self._is_last = sentences, True
            self._swap(None)
            trigger = {"platform": conversation.DOMAIN, "command": sentences}
            self._swap(
                await async_initialize_triggers(
                    self._hass, [trigger], self._heard, DOMAIN, "sentences", _LOGGER.log
                )
            )
            if self._closed:
                self._swap(None)
            else:
                await internals.compile_sentence_triggers(self._hass)

    async def _heard(
        self, variables: dict[str, Any], _context: Context | None = None
    ) -> ScriptRunResult:
        trigger, session = variables["trigger"], chat_session.current_session.get()
        given = trigger["user_input"]
        heard = conversation.ConversationInput(
            **given | {"context": Context(**given["context"])}
        )
        if await internals.sentence_triggers_matching(self._hass, heard) > 1:
            return ScriptRunResult(None, None, {})
        assert session
        with conversation.async_get_chat_log(self._hass, session) as log:
            stock = await conversation.async_handle_intents(
                self._hass, heard, log, intent_filter=_is_delayed_command
            )
            earlier = sum(one.role == "user" for one in log.content) - 1
        if stock:
            speech = stock.speech.get("plain", {}).get("speech", "")
        else:
            heard.device_id = trigger["device_id"]
            heard.conversation_id = session.conversation_id
            speech = await self._answer(heard, earlier)
            # "Cancel that" may be the very next sentence.
            await self._refresh()
        return ScriptRunResult(speech, None, {})

    async def _read(self, text: str) -> tuple[Language, list[Reading]]:
        for grammar in self._grammars:
            if readings := await self._hass.async_add_executor_job(grammar.read, text):
                return grammar.language, readings
        return self._languages[0], []

    async def _answer(self, heard: conversation.ConversationInput, earlier: int) -> str:
        language, readings = await self._read(heard.text)
        speaker = Speaker(heard.context, heard.device_id)
        answers = Answers(self._engine, speaker, language)
        turn = (heard.conversation_id, earlier + 1)
        try:
            match readings and readings[0].intent:
                case "switch":
                    context = heard.as_llm_context(DOMAIN)
                    near = llm.async_get_match_preferences(self._hass, context)
                    chosen = matching.choose(self._hass, readings, near)
                    before = planning.open_runs(self._engine, speaker)
                    speech = await answers.switch(*chosen)
                    if planning.open_runs(self._engine, speaker)[:1] != before[:1]:
                        self._topics[speaker.id] = turn
                    return speech
                case "pending":
                    self._topics[speaker.id] = turn
                    return await answers.pending()
                case "restart":
                    return answers.restart()
                case "cancel":
                    return await answers.cancel(sure=True)
                case "cancel_that":
                    # After any other sentence, "that" may be a kitchen timer.
                    topic = self._topics.get(speaker.id)
                    sure = not earlier or topic == (heard.conversation_id, earlier)
                    return await answers.cancel(sure=sure)
        except matching.NoTarget as err:
            return answers.say(err.args[0])
        except HomeAssistantError as err:
            return answers.say("failed", reason=err)
        return answers.say("not_understood")
