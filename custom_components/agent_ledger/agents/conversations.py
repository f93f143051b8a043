"""Following the conversations that use the API, to know where turns begin and end.

Home Assistant tells an API of neither, so the chat log is read: whenever it announces
a change, and by the clock while a turn is open, because 2026.10 announces no answer.
"""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import Self

from homeassistant.components import conversation
from homeassistant.core import Context, callback
from homeassistant.helpers import llm

from ..const import DOMAIN
from ..engine.engine import Engine
from ..home import internals
from ..memory import Memory
from ..store import queries
from .speakers import Speaker
from .transcript import Transcript
from .turns import UNANSWERED, Turn

_LOOK_SECONDS = 0.1
# A turn that raises an error on 2026.10 leaves no trace in its log.
_LONGEST_TURN_SECONDS = 900


def speaker_of(llm_context: llm.LLMContext) -> Speaker:
    """Return who a request is from."""
    context = llm_context.context or Context()
    return Speaker(context, llm_context.device_id, llm_context.assistant)


def chat_log_of(llm_context: llm.LLMContext) -> conversation.ChatLog | None:
    """Return the conversation that a request is part of. An AI task is none."""
    spoken = llm_context.assistant == conversation.DOMAIN
    log = internals.chat_log() if spoken else None
    return log if log and _last_question(log) else None


def _last_question(log: conversation.ChatLog) -> int:
    """Return the position of the last thing said. The prompt is at 0."""
    return max((i for i, c in enumerate(log.content) if c.role == "user"), default=0)


@dataclass(slots=True)
class Talk:
    """A conversation's latest turn."""

    log: conversation.ChatLog
    question: conversation.UserContent
    turn: Turn
    transcript: Transcript
    began: float
    over: bool = False
    timer: asyncio.TimerHandle | None = None


class Conversations:
    """The conversations that are alive, by ID."""

    def __init__(
        self, engine: Engine, memory: Memory, unanswered: dict[str, list[str]]
    ) -> None:
        self._engine, self._memory = engine, memory
        self._unanswered = unanswered
        self._talks: dict[str, Talk] = {}
        self._unsubscribe = internals.follow_chat_logs(engine.hass, self._changed)

    @classmethod
    async def set_up(cls, engine: Engine, memory: Memory) -> Self:
        """Begin, with the turns that the last stop left unanswered."""
        notes = await engine.db.read(partial(queries.notes, kinds=[UNANSWERED]))
        return cls(engine, memory, notes[UNANSWERED])

    @callback
    def stop(self) -> None:
        """Stop following. A turn that is open stays unanswered."""
        self._unsubscribe()
        for talk in self._talks.values():
            if talk.timer:
                talk.timer.cancel()
        self._talks.clear()

    def talk(self, log: conversation.ChatLog, llm_context: llm.LLMContext) -> Talk:
        """Return the turn that a log is in, and begin it if that is news."""
        question = log.content[_last_question(log)]
        assert isinstance(question, conversation.UserContent)
        last = self._talks.get(log.conversation_id)
        if last and last.question is question:
            if last.over:
                # What looked like the answer was only the words before a tool call.
                last.over = False
                last.turn.go_on()
                self._look_soon(last)
            return last
        for other in [*self._talks.values()]:
            self._finish_if_answered(other)
        if last:
            self._finish(last, None)
        speaker = speaker_of(llm_context)
        turn = Turn(self._engine, speaker, self._unanswered)
        transcript = Transcript(
            self._engine, self._memory, speaker, log.conversation_id
        )
        # The log holds this conversation, so the recap stays that of the ones before.
        same = last and last.turn.speaker.id == speaker.id
        transcript.begin(
            question.content, last.transcript.recap if last and same else None
        )
        talk = Talk(log, question, turn, transcript, self._engine.clock.now())
        self._talks[log.conversation_id] = talk
        self._look_soon(talk)
        return talk

    @callback
    def _changed(self, conversation_id: str, *, deleted: bool) -> None:
        if talk := self._talks.get(conversation_id):
            self._look(talk)
            if deleted:
                self._drop(self._talks[conversation_id])

    def _look_soon(self, talk: Talk) -> None:
        if talk.timer:
            talk.timer.cancel()
        wait = _LOOK_SECONDS
        if not talk.over:
            wait = max(wait, (self._engine.clock.now() - talk.began) / 20)
        talk.timer = self._engine.hass.loop.call_later(wait, self._look, talk)

    def _look(self, talk: Talk) -> None:
        log = talk.log
        self._finish_if_answered(talk)
        asked = _last_question(log)
        if log.content[asked] is not talk.question:
            # The API is built once for a conversation, and is not told of this turn.
            api = log.llm_api
            if log.llm_input_provided_index <= asked:
                if asked == len(log.content) - 1:
                    self._look_soon(talk)
            elif api and any(tool.integration == DOMAIN for tool in api.tools):
                self._finish_if_answered(self.talk(log, api.llm_context))
        elif not talk.over:
            if self._engine.clock.now() - talk.began > _LONGEST_TURN_SECONDS:
                self._drop(talk)
            else:
                self._look_soon(talk)

    def _finish_if_answered(self, talk: Talk) -> None:
        last = talk.log.content[-1]
        if (
            isinstance(last, conversation.AssistantContent)
            and last.content is not None
            and not last.tool_calls
            and talk.log.content[_last_question(talk.log)] is talk.question
        ):
            self._finish(talk, internals.answer_in(last.content))

    def _finish(self, talk: Talk, answer: str | None) -> None:
        if talk.timer:
            talk.timer.cancel()
        if not talk.over:
            talk.over = True
            talk.turn.finish(answered=answer is not None)
            talk.transcript.add("assistant", answer or "")

    def _drop(self, talk: Talk) -> None:
        self._finish(talk, None)
        del self._talks[talk.log.conversation_id]
