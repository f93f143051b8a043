"""Seeing that settings arrive, without slowing the run that sent them.

A clean-up that must arrive is stored until it is confirmed. If it is not, it is owed,
and is sent again until it is confirmed, countermanded, or overtaken at the device.
"""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
import logging
from typing import TYPE_CHECKING, Any

from homeassistant.const import EVENT_CALL_SERVICE
from homeassistant.core import (
    CALLBACK_TYPE,
    Context,
    Event,
    EventStateChangedData,
    State,
    callback,
)
from homeassistant.helpers.event import async_track_state_change_event

from .. import rules
from ..model.commands import Call, Effect, Kind, Verdict
from ..model.records import Step
from ..model.status import Delivery, Reason, StepStatus
from . import authority, sending

if TYPE_CHECKING:
    from .engine import Engine
    from .run import Run

_LOGGER = logging.getLogger(__name__)

NOTE = "debt"
_CONFIRM_SECONDS = 15
_LONGEST_BACK_OFF = 600
_OVERDUE_SECONDS = 600


def status_of(step: Step, reason: Reason | None) -> tuple[StepStatus, Reason | None]:
    """Return what the deliveries of a step that was sent make of it."""
    outcomes = {*step.facts.get("delivery", {}).values()}
    if Delivery.OWED in outcomes:
        return StepStatus.OWED, Reason.UNCONFIRMED
    if outcomes == {Delivery.UNAVAILABLE}:
        return StepStatus.SKIPPED, Reason.UNAVAILABLE
    if outcomes == {Delivery.OVERRIDDEN}:
        return StepStatus.SKIPPED, Reason.OVERRIDDEN
    return StepStatus.DONE, reason


def _contradicts(new: Effect, old: Effect) -> bool:
    if new.subject != old.subject or new.kind in (Kind.READ, Kind.MESSAGE):
        return False
    if new.call == old.call or (new.rest and old.rest):
        return False
    return not (new.want and old.want) or not new.want.keys().isdisjoint(old.want)


def _settings(state: State | None) -> Any:
    """Return what a person at the device could change, unless it is on the move."""
    if state is None or rules.transitional(state):
        return None
    return rules.settings_of(state)


@dataclass(slots=True, eq=False)
class Watch:
    """One setting that has yet to show."""

    effect: Effect
    step: Step
    run_id: str
    user_id: str | None
    since: float
    # It must arrive. Only these are stored.
    binding: bool
    owed: bool = False
    overdue: bool = False
    tries: int = 0
    shown: Any = None
    stops: list[CALLBACK_TYPE] = field(default_factory=list)
    timer: asyncio.TimerHandle | None = None

    @property
    def name(self) -> str:
        """Tell it from other watches."""
        return self.effect.name


class Deliveries:
    """The watches, by entity."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._hass = engine.hass
        self._watches: dict[str, list[Watch]] = {}
        self._unlisten: CALLBACK_TYPE | None = None
        self._telling = False

    @property
    def debts(self) -> list[Watch]:
        """The clean-ups that must arrive and have not been seen to."""
        return [w for each in self._watches.values() for w in each if w.binding]

    def load(self, notes: Collection[dict[str, Any]], steps: list[Step]) -> None:
        """Take up stored debts. They are judged at `resume`."""
        by_id = {step.id: step for step in steps}
        for note in notes:
            effect = Effect.from_stored(note["effect"])
            step = by_id.get(note["step"]) or Step(
                note["step"], "", effect.call.action, 0
            )
            run_id, user_id = note["run"]
            watch = Watch(effect, step, run_id, user_id, note["since"], True, owed=True)
            watch.shown = note["shown"]
            self._add(watch)

    def resume(self) -> None:
        """Judge the stored debts, now that Home Assistant has started."""
        for watch in self.debts:
            if watch.timer is None:
                self._look(watch)

    def stop(self) -> None:
        """Stop watching. Debts stay stored."""
        for watch in [w for each in self._watches.values() for w in each]:
            self._remove(watch)

    def follow(
        self,
        run: Run,
        step: Step,
        effects: list[Effect],
        unreachable: set[str],
        binding: set[str],
    ) -> None:
        """Record what became of each effect of a call that has returned."""
        home = self._engine.home
        for effect in effects:
            entity_id, binds = effect.entity_id, effect.subject in binding
            # A report that is still on its way could pass for this one's.
            behind = entity_id in self._watches and self._overtake(effect)
            if entity_id in unreachable:
                if binds:
                    self.owe(run, step, [effect])
                else:
                    self._note(step, effect, Delivery.UNAVAILABLE)
            elif not behind and self._has_arrived(effect):
                self._note(step, effect, Delivery.CONFIRMED)
            else:
                self._note(step, effect, Delivery.SENT)
                if effect.kind is Kind.SETTING and home.can_confirm(effect):
                    self._begin(run, step, effect, binds)

    def yield_to(self, effects: list[Effect]) -> list[Watch]:
        """Drop the debts that a command contradicts, in the commit of its intent."""
        dropped = []
        for effect in effects:
            for watch in [*self._watches.get(effect.entity_id, ())]:
                if watch.binding and _contradicts(effect, watch.effect):
                    dropped.append(watch)
                    if watch.owed:
                        self._end(watch, Delivery.OVERRIDDEN)
                    else:
                        watch.binding = False
                        self._engine.journal.put_note(NOTE, watch.name, None)
        return dropped

    def take_back(self, dropped: list[Watch]) -> None:
        """Undo `yield_to`, for a command that never left."""
        for watch in dropped:
            watch.binding = True
            if not watch.stops:
                self._add(watch)
                self._look_in(watch, _CONFIRM_SECONDS)
            self._store(watch)
            if watch.owed:
                if watch.step.reason is Reason.OVERRIDDEN:
                    watch.step.status = StepStatus.OWED
                self._mark_owed(watch)

    def owe(self, run: Run, step: Step, effects: list[Effect]) -> None:
        """Take on clean-ups that did not get through."""
        for effect in effects:
            self._mark_owed(self._begin(run, step, effect, binding=True))

    def release(self, which: Callable[[Watch], object]) -> None:
        """Give up some of the debts."""
        for watch in filter(which, self.debts):
            self._end(watch, Delivery.OVERRIDDEN)

    def _has_arrived(self, effect: Effect) -> bool:
        live = self._engine.home.live(effect.entity_id)
        return rules.judge(effect, live) is Verdict.REACHED

    @staticmethod
    def _note(step: Step, effect: Effect, outcome: Delivery) -> None:
        step.facts.setdefault("delivery", {})[effect.entity_id] = outcome.value

    def _overtake(self, effect: Effect) -> bool:
        """End the watches that a newer command contradicts. Return whether any did."""
        watches = self._watches.get(effect.entity_id, ())
        overtaken = [w for w in watches if _contradicts(effect, w.effect)]
        for watch in overtaken:
            self._end(watch, Delivery.OVERRIDDEN if watch.owed else Delivery.SENT)
        return bool(overtaken)

    def _begin(self, run: Run, step: Step, effect: Effect, binding: bool) -> Watch:
        record, now = run.record, self._engine.clock.now()
        watch = Watch(effect, step, record.run_id, record.user_id, now, binding)
        for same in [*self._watches.get(effect.entity_id, ())]:
            if same.name == watch.name:
                if same.binding:
                    watch.binding, watch.since = True, same.since
                self._end(same, Delivery.SENT)
        self._add(watch)
        if watch.binding:
            self._store(watch)
        transition = effect.call.data.get("transition")
        fading = transition if isinstance(transition, int | float) else 0
        self._look_in(watch, _CONFIRM_SECONDS + fading)
        return watch

    def _store(self, watch: Watch) -> None:
        note = {
            "effect": watch.effect.as_stored(),
            "step": watch.step.id,
            "run": [watch.run_id, watch.user_id],
            "since": watch.since,
            "shown": watch.shown,
        }
        self._engine.journal.put_note(NOTE, watch.name, note)

    def _add(self, watch: Watch) -> None:
        @callback
        def changed(event: Event[EventStateChangedData]) -> None:
            if watch.stops:
                self._changed(watch, event.data["old_state"])

        entity_id = watch.effect.entity_id
        watch.stops.append(
            async_track_state_change_event(self._hass, entity_id, changed)
        )
        self._watches.setdefault(entity_id, []).append(watch)
        if watch.binding and self._unlisten is None:
            self._unlisten = self._hass.bus.async_listen(
                EVENT_CALL_SERVICE, self._called
            )

    def _remove(self, watch: Watch) -> None:
        while watch.stops:
            watch.stops.pop()()
        if watch.timer:
            watch.timer.cancel()
        (watches := self._watches[watch.effect.entity_id]).remove(watch)
        if not watches:
            del self._watches[watch.effect.entity_id]
        if self._unlisten and not self._watches:
            self._unlisten()
            self._unlisten = None

    def _end(self, watch: Watch, outcome: Delivery) -> None:
        self._remove(watch)
        if watch.binding:
            self._engine.journal.put_note(NOTE, watch.name, None, lazy=not watch.owed)
        self._record(watch, outcome)
        if watch.owed:
            self._tell()

    def _record(self, watch: Watch, outcome: Delivery) -> None:
        step = watch.step
        self._note(step, watch.effect, outcome)
        if step.status in (StepStatus.DONE, StepStatus.OWED):
            reason = None if step.status is StepStatus.OWED else step.reason
            step.status, step.reason = status_of(step, reason)
        # A step that a salvage lost has no ID of its own to be written under.
        if step.step_id:
            self._engine.journal.put_step(step, lazy=not watch.owed)

    def _mark_owed(self, watch: Watch) -> None:
        watch.owed = True
        watch.shown = _settings(self._engine.home.live(watch.effect.entity_id))
        self._store(watch)
        self._record(watch, Delivery.OWED)
        self._tell()

    def _tell(self) -> None:
        """Announce a change to what is owed, once for all in this turn."""

        def announce() -> None:
            self._telling = False
            if not self._engine.stopping:
                self._engine.health_changed()

        if not self._telling:
            self._telling = True
            self._hass.loop.call_soon(announce)

    def _changed(self, watch: Watch, old: State | None) -> None:
        live = self._engine.home.live(watch.effect.entity_id)
        if self._has_arrived(watch.effect):
            self._end(watch, Delivery.CONFIRMED)
        elif watch.owed and self._engine.ready:
            shown = _settings(live)
            if shown and watch.shown and shown != watch.shown:
                # Never fight the wall switch.
                self._end(watch, Delivery.OVERRIDDEN)
            elif not rules.has_value(old) or (shown and not watch.shown):
                watch.shown, watch.tries = watch.shown or shown, 0
                self._look(watch)

    def _look_in(self, watch: Watch, seconds: float) -> None:
        if watch.timer:
            watch.timer.cancel()
        watch.timer = self._hass.loop.call_later(seconds, self._look, watch)

    def _look(self, watch: Watch) -> None:
        """See whether a setting has shown, and if it must, send it again."""
        if self._has_arrived(watch.effect):
            self._end(watch, Delivery.CONFIRMED)
            return
        if not watch.binding:
            self._end(watch, Delivery.SENT)
            return
        if not watch.owed or watch.step.status is StepStatus.DONE:
            self._mark_owed(watch)
        wait = min(_CONFIRM_SECONDS * 2 ** min(watch.tries, 10), _LONGEST_BACK_OFF)
        left = watch.since + _OVERDUE_SECONDS - self._engine.clock.now()
        if left <= 0 and not watch.overdue:
            watch.overdue = True
            self._tell()
        self._look_in(watch, wait if watch.overdue else min(wait, left))
        watch.tries += 1
        if not rules.is_away(self._hass.states.get(watch.effect.entity_id)):
            self._engine.spawn(self._retry(watch))

    async def _retry(self, watch: Watch) -> None:
        try:
            context = await authority.for_cleanup(self._hass, Context(watch.user_id))
            async with asyncio.timeout(sending.PATIENCE_SECONDS):
                await sending.call(self._hass, watch.effect.call, context)
        except Exception as err:  # noqa: BLE001 - whatever it is, the debt stands.
            _LOGGER.debug("%s is still owed: %s", watch.name, type(err).__name__)
            return
        if watch.stops and self._has_arrived(watch.effect):
            self._end(watch, Delivery.CONFIRMED)
        elif watch.stops and not self._engine.home.can_confirm(watch.effect):
            self._end(watch, Delivery.SENT)

    async def _called(self, event: Event[dict[str, Any]]) -> None:
        """End a debt when anyone commands its entity otherwise."""
        data = event.data
        call = Call(f"{data['domain']}.{data['service']}", data["service_data"])
        for effect in self._engine.home.describe(call).effects:
            for watch in [*self._watches.get(effect.entity_id, ())]:
                if (
                    watch.binding
                    and _contradicts(effect, watch.effect)
                    and await authority.may_control(
                        self._hass, event.context, effect.entity_id
                    )
                    and watch.stops
                ):
                    self._end(
                        watch, Delivery.OVERRIDDEN if watch.owed else Delivery.SENT
                    )
