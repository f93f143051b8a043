"""Guarded commands that a wind-down left out. A person may send each one, once.

An offer is stored in the commit that skips its step. It ends when it is sent or
dismissed, when its device gets there anyway, or when it expires.
"""

from dataclasses import asdict, dataclass, field
from functools import partial
from secrets import compare_digest, token_urlsafe
from typing import Any

from homeassistant.components import persistent_notification
from homeassistant.core import (
    CALLBACK_TYPE,
    Context,
    Event,
    EventStateChangedData,
    callback,
)
from homeassistant.helpers.dispatcher import async_dispatcher_send
from homeassistant.helpers.event import async_track_state_change_event
from homeassistant.util.ulid import ulid_now

from .. import rules
from ..engine import authority, signals, views
from ..engine.engine import Engine
from ..engine.requests import Request
from ..engine.run import Run
from ..model.caller import Caller
from ..model.commands import Effect, Verdict
from ..model.errors import Refused
from ..model.records import Step
from . import wording
from .phones import Phones, Question, tag_of
from .wording import markdown, say

NOTE = "withheld"
SEND, DISMISS = "send", "dismiss"
_OFFER_SECONDS = 24 * 3600


@dataclass(slots=True, kw_only=True)
class Offer:
    """One command, as it is stored."""

    id: str
    token: str = field(repr=False)
    run_id: str
    name: str
    user_id: str | None
    stored_effect: dict[str, Any] = field(repr=False)
    expires: float

    @property
    def effect(self) -> Effect:
        """What sending it does."""
        return Effect.from_stored(self.stored_effect)


class Withheld:
    """The open offers."""

    def __init__(self, engine: Engine, phones: Phones) -> None:
        self._engine, self._hass, self._phones = engine, engine.hass, phones
        self._offers: dict[str, Offer] = {}
        self._stops: dict[str, list[CALLBACK_TYPE]] = {}

    def load(self, notes: dict[str, Any]) -> None:
        """Take up stored offers. One from a backup may have been used since."""
        engine = self._engine
        for name, note in notes.items():
            if engine.recovery.report.behind or note["expires"] <= engine.clock.now():
                engine.journal.put_note(NOTE, name, None)
            else:
                self._show(Offer(**note))

    def stop(self) -> None:
        """Stop showing the offers. They stay stored."""
        for offer in [*self._offers.values()]:
            self._hide(offer)

    @callback
    def add(self, run: Run, step: Step) -> None:
        """Offer a command, unless a person is being asked about it already."""
        assert step.command
        (effect,), record = step.command.effects, run.record
        asked = [e for s in run.parked if s.command for e in s.command.effects]
        if any(other.call == effect.call for other in asked):
            return
        for old in [*self._offers.values()]:
            if old.user_id == record.user_id and old.effect.call == effect.call:
                self._end(old)
        offer = Offer(
            id=ulid_now(),
            token=token_urlsafe(),
            run_id=record.run_id,
            name=wording.name_of(record),
            user_id=record.user_id,
            stored_effect=effect.as_stored(),
            expires=self._engine.clock.now() + _OFFER_SECONDS,
        )
        self._engine.journal.put_note(NOTE, offer.id, asdict(offer))
        self._show(offer)

    def pending(self, caller: Caller) -> list[views.View]:
        """Return the offers that a caller may see, oldest first."""
        return [
            {
                "withheld_id": offer.id,
                "run_id": offer.run_id,
                "name": offer.name,
                "action": offer.effect.call.action,
                "entity_id": offer.effect.entity_id,
                "intent": self._intent(offer, str),
                "evidence": wording.shows(self._engine, offer.effect.entity_id, str),
                "expires_at": views.timestamp(offer.expires),
            }
            for offer in self._offers.values()
            if caller.may_see(offer.user_id)
        ]

    async def send(self, withheld_id: str, context: Context) -> str:
        """Send a command at a person's word. Return the ID of the run that does."""
        return await self._send(await self._chosen(withheld_id, context), context)

    async def dismiss(self, withheld_id: str, context: Context) -> None:
        """Drop a command at a person's word."""
        self._end(await self._chosen(withheld_id, context))
        await self._engine.journal.commit()

    async def tapped(self, answer: str, token: str, context: Context) -> None:
        """Follow a phone's button. The caller has seen to the person."""
        for offer in [*self._offers.values()]:
            if compare_digest(offer.token, token):
                if answer == SEND:
                    await self._send(offer, context)
                else:
                    self._end(offer)

    async def _chosen(self, withheld_id: str, context: Context) -> Offer:
        await authority.require_person(self._hass, context)
        caller = await authority.identify(self._hass, context.user_id)
        offer = self._offers.get(withheld_id)
        if offer is None or not caller.may_see(offer.user_id):
            raise Refused("unknown_withheld")
        return offer

    async def _send(self, offer: Offer, context: Context) -> str:
        if offer.expires <= self._engine.clock.now():
            self._end(offer)
            raise Refused("unknown_withheld")
        action, data = offer.effect.call
        # The fixed ID makes it once, whatever taps race or crashes intervene. The data
        # goes in a variable, so that it is not rendered a second time.
        request = Request(
            context=context,
            steps=[{"action": action, "data": "{{ data }}"}],
            variables={"data": data},
            name=offer.name,
            run_id=f"withheld-{offer.id}",
        )
        record, _ = await self._engine.start(request)
        self._end(offer)
        return record.run_id

    def _intent(self, offer: Offer, quote: wording.Quote) -> str:
        effect = offer.effect
        return wording.intent(self._hass, effect.call.action, [effect.entity_id], quote)

    def _show(self, offer: Offer) -> None:
        hass, left = self._hass, offer.expires - self._engine.clock.now()
        self._offers[offer.id] = offer
        self._stops[offer.id] = [
            hass.loop.call_later(left, self._end, offer).cancel,
            async_track_state_change_event(
                hass, offer.effect.entity_id, partial(self._changed, offer)
            ),
        ]

        def text(quote: wording.Quote) -> str:
            what = self._intent(offer, quote)
            return say(hass, "withheld", name=quote(offer.name), intent=what)

        title = say(hass, "withheld_title")
        link = say(hass, "link", url=wording.PANEL)
        persistent_notification.async_create(
            hass, f"{text(markdown)}\n\n{link}", title, tag_of(offer.token)
        )
        buttons = {key: say(hass, f"button_{key}") for key in (SEND, DISMISS)}
        self._phones.ask(
            Question(offer.token, title, text(str), buttons, offer.user_id)
        )

    @callback
    def _changed(self, offer: Offer, event: Event[EventStateChangedData]) -> None:
        # A gate that has yet to report that it opens was "closed" all along.
        effect, old = offer.effect, event.data["old_state"]
        live = self._engine.home.live(effect.entity_id)
        moved = live and (old is None or old.state != live.state)
        if moved and rules.judge(effect, live) is Verdict.REACHED:
            self._end(offer)

    def _hide(self, offer: Offer) -> None:
        del self._offers[offer.id]
        for stop in self._stops.pop(offer.id):
            stop()
        persistent_notification.async_dismiss(self._hass, tag_of(offer.token))

    def _end(self, offer: Offer) -> None:
        if offer.id in self._offers:
            self._hide(offer)
            self._engine.journal.put_note(NOTE, offer.id, None)
            self._phones.withdraw(offer.token)
            async_dispatcher_send(self._hass, signals.WITHHELD_ENDED)
