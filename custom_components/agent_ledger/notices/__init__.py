"""Telling people things. On a healthy hub nothing shows, and no run waits for this."""

from functools import partial
import logging
from typing import Any, Self

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import Context, Event, callback
from homeassistant.helpers.dispatcher import async_dispatcher_connect

from ..engine import authority, signals
from ..engine.engine import Engine
from ..engine.run import Run
from ..model.errors import LedgerError, Refused
from ..model.status import RunStatus
from ..store import queries
from . import history, issues, phones, summary, withheld
from .questions import Questions

_LOGGER = logging.getLogger(__name__)

_ASKING = (RunStatus.NEEDS_REVIEW, RunStatus.AWAITING_APPROVAL)
_NOTES = (phones.NOTE, summary.NOTE, withheld.NOTE)


class Notices:
    """Listens to one engine, from before its `begin` until its entry unloads."""

    def __init__(
        self, engine: Engine, entry: ConfigEntry, notes: dict[str, dict[str, Any]]
    ) -> None:
        self._engine, self._entry = engine, entry
        self._phones = phones.Phones(engine, entry, notes[phones.NOTE])
        self._summary = summary.Summary(engine, notes[summary.NOTE])
        self._questions = Questions(engine, self._phones, self._summary)
        self.withheld = withheld.Withheld(engine, self._phones)

    @classmethod
    async def set_up(cls, engine: Engine, entry: ConfigEntry) -> Self:
        """Show what an opened ledger holds, and follow it from here on."""
        hass, db = engine.hass, engine.db
        await issues.damage(hass, db.path.parent, db.moved_to)
        notes = await db.read(partial(queries.notes, kinds=_NOTES))
        self = cls(engine, entry, notes)
        health = partial(issues.health, engine)
        issues.clear(hass)
        for stop in (
            partial(issues.clear, hass),
            self._summary.stop,
            self._questions.stop,
            self.withheld.stop,
            async_dispatcher_connect(hass, signals.RUN_CHANGED, self._run_changed),
            async_dispatcher_connect(hass, signals.WITHHELD, self.withheld.add),
            async_dispatcher_connect(hass, signals.HEALTH_CHANGED, health),
            async_dispatcher_connect(hass, signals.RECOVERY_CHANGED, self._recovering),
            hass.bus.async_listen(phones.TAP_EVENT, self._tapped),
        ):
            entry.async_on_unload(stop)
        health()
        self.withheld.load(notes[withheld.NOTE])
        for run in [*engine.runs.values()]:
            history.of_run(run, history.RESUMED)
            self._questions.update(run)
            if engine.turnstile.spent():
                await engine.turnstile.wait()
        return self

    async def stop_trying(self, entity_id: str, context: Context) -> None:
        """Give up the clean-ups owed to an entity. That may leave it on."""
        engine = self._engine
        await authority.require_person(engine.hass, context)
        caller = await authority.identify(engine.hass, context.user_id)
        debts = [d for d in engine.delivery.debts if d.effect.entity_id == entity_id]
        if not debts or not all(caller.may_see(debt.user_id) for debt in debts):
            raise Refused("nothing_owed", entity_id=entity_id)
        engine.delivery.release(debts.__contains__)
        await engine.journal.commit()

    @callback
    def _run_changed(self, run: Run, earlier: RunStatus | None) -> None:
        status = run.announced_status
        for event in history.events_in(run, earlier):
            history.of_run(run, event)
            if event == RunStatus.MISSED:
                self._summary.add("missed", run.record)
        if status in _ASKING or earlier in _ASKING:
            self._questions.update(run)

    @callback
    def _recovering(self) -> None:
        engine = self._engine
        self._phones.catch_up()
        self._summary.redraw()
        if engine.recovery.report.complete:
            history.of_recovery(engine)
            self._entry.async_create_task(engine.hass, self._tell_uncertain())

    async def _tell_uncertain(self) -> None:
        engine = self._engine
        for run_id in engine.recovery.report.uncertain:
            if not engine.stopping and (record := await engine.find(run_id)):
                self._summary.add("uncertain", record)

    async def _tapped(self, event: Event) -> None:
        """Follow a button. This task inherits the firer, so a script shows."""
        if not (button := phones.BUTTON.fullmatch(str(event.data.get("action")))):
            return
        (answer, token), context = button.groups(), event.context
        try:
            await authority.require_person(self._engine.hass, context)
            if answer in (withheld.SEND, withheld.DISMISS):
                await self.withheld.tapped(answer, token, context)
            else:
                await self._questions.tapped(answer, token, context.user_id)
        except LedgerError as err:
            _LOGGER.warning("A notification's button was not followed: %s", err)
