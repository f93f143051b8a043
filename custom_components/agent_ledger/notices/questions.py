"""Approvals and parked steps are shown for exactly as long as they can be answered."""

from functools import partial

from homeassistant.components import persistent_notification
from homeassistant.core import CALLBACK_TYPE, Event, EventStateChangedData, callback
from homeassistant.helpers.event import async_track_state_change_event

from ..engine import controls
from ..engine.engine import Engine
from ..engine.run import Run
from ..model.records import Step
from ..model.secrets import Redactor
from ..model.status import Reason, Resolution
from . import issues, wording
from .phones import Phones, Question, tag_of
from .summary import Summary
from .wording import say

_VERDICTS = {"approve": True, "deny": False}
# A push message holds 4 KB in all.
_LONGEST_MESSAGE = 600


@callback
def _reported(run: Run, _event: Event[EventStateChangedData]) -> None:
    issues.parked(run, _parked(run))


def _parked(run: Run) -> list[Step]:
    return [step for step in run.parked if step.reason is not Reason.STORAGE]


class Questions:
    """Follows the runs that need a person."""

    def __init__(self, engine: Engine, phones: Phones, summary: Summary) -> None:
        self._engine, self._hass = engine, engine.hass
        self._phones, self._summary = phones, summary
        # By record ID: the tokens on show, and how to stop following the devices.
        self._shown: dict[int, set[str]] = {}
        self._following: dict[int, CALLBACK_TYPE] = {}

    def stop(self) -> None:
        """Stop showing the questions. Phones keep theirs: the tokens stay good."""
        while self._following:
            self._following.popitem()[1]()
        for tokens in self._shown.values():
            for token in tokens:
                persistent_notification.async_dismiss(self._hass, tag_of(token))

    def update(self, run: Run) -> None:
        """Show a run's questions as they now stand."""
        id_, parked, now = run.record.id, _parked(run), self._engine.clock.now()
        asked = {s.facts["token"]: s for s in run.asking if s.facts["due"] > now}
        steps = asked | {step.facts["parked"]: step for step in parked}
        before = self._shown.pop(id_, set())
        if not (steps or before):
            return
        if steps:
            self._shown[id_] = {*steps}
        for token in before - steps.keys():
            persistent_notification.async_dismiss(self._hass, tag_of(token))
            self._phones.withdraw(token)
        for token in steps.keys() - before:
            put = self._approval if token in asked else self._review
            self._phones.ask(put(run, steps[token], token))

        issues.parked(run, parked)
        self._summary.parked(run.record, bool(parked))
        if stop := self._following.pop(id_, None):
            stop()
        if entities := {e for step in parked for e in wording.entities_of(step)}:
            self._following[id_] = async_track_state_change_event(
                self._hass, entities, partial(_reported, run)
            )

    def _approval(self, run: Run, step: Step, token: str) -> Question:
        hass, record, facts = self._hass, run.record, step.facts
        name, title = wording.name_of(record), say(hass, "approval_title")
        # Every user can read this, so the question itself is left to the panel.
        text = say(
            hass,
            "approval",
            name=wording.markdown(name),
            until=wording.when(facts["due"]),
            approval_id=facts["approval_id"],
        )
        link = say(hass, "link", url=wording.PANEL)
        persistent_notification.async_create(
            hass, f"{text}\n\n{link}", title, tag_of(token)
        )
        message = Redactor(record.secrets).text(facts["message"])
        return Question(
            token,
            name,
            say(hass, "ask", message=wording.clip(message, _LONGEST_MESSAGE)),
            {answer: say(hass, f"button_{answer}") for answer in _VERDICTS},
            record.user_id,
            facts.get("notify"),
        )

    def _review(self, run: Run, step: Step, token: str) -> Question:
        hass, record = self._hass, run.record
        told = wording.describe(self._engine, record, step)
        return Question(
            token,
            say(hass, "review_title", name=wording.name_of(record)),
            wording.clip(wording.paragraph(hass, told), _LONGEST_MESSAGE),
            {answer.value: label for answer, label in told.choices.items()},
            record.user_id,
        )

    async def tapped(self, answer: str, token: str, user_id: str | None) -> None:
        """Follow a phone's button. The caller has seen to the person."""
        if (found := controls.by_token(self._engine, token)) is None:
            return
        run, step = found
        if step.parked and answer in Resolution:
            await controls.answer(run, step, Resolution(answer), user_id)
        elif not step.parked and answer in _VERDICTS:
            await controls.answer(run, step, _VERDICTS[answer], user_id)
