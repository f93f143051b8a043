"""Telling a page that it is out of date: briefly, and seldom, however much changes."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers.dispatcher import async_dispatcher_connect

from ..engine import signals, views
from ..engine.run import Run
from ..engine.views import View
from ..model.caller import Caller
from ..model.errors import Refused
from ..runtime import get_runtime
from . import open_runs

PAUSE_SECONDS = 0.5


class Feed:
    """One page's subscription. It hears nothing of other users' runs."""

    def __init__(
        self,
        hass: HomeAssistant,
        caller: Callable[[], Caller],
        send: Callable[[View], None],
    ) -> None:
        self._hass, self._caller, self._send = hass, caller, send
        self._timer: asyncio.TimerHandle | None = None
        self._quiet_until = 0.0
        self._stops = [
            async_dispatcher_connect(hass, signals.RUN_CHANGED, self._run_changed),
            async_dispatcher_connect(hass, signals.WITHHELD, self._run_changed),
            async_dispatcher_connect(hass, signals.WITHHELD_ENDED, self.changed),
            async_dispatcher_connect(hass, signals.HEALTH_CHANGED, self.changed),
            async_dispatcher_connect(hass, signals.RECOVERY_CHANGED, self.changed),
        ]

    @callback
    def stop(self) -> None:
        """End the subscription."""
        while self._stops:
            self._stops.pop()()
        if self._timer:
            self._timer.cancel()

    @callback
    def _run_changed(self, run: Run, _detail: object) -> None:
        if self._timer is None and self._caller().may_see(run.record.user_id):
            self.changed()

    @callback
    def changed(self) -> None:
        """Send an update once the last one is old enough."""
        if self._timer is None:
            self._timer = self._hass.loop.call_at(self._quiet_until, self._update)

    def _update(self) -> None:
        self._timer = None
        self._quiet_until = self._hass.loop.time() + PAUSE_SECONDS
        # The recovery that ends a reload brings the next update.
        with suppress(Refused):
            runtime = get_runtime(self._hass)
            engine = runtime.engine
            self._send(
                {
                    "time": views.timestamp(engine.clock.now()),
                    "counts": open_runs.counts(runtime, self._caller()),
                    "problem": engine.journal.error and str(engine.journal.error),
                }
            )
