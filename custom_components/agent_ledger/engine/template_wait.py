"""Following a `wait_template`, without taking a missing value for an answer.

While an entity that it reads is *silent*, the template's being true proves nothing,
unless the clock or another entity made it so.
"""

from contextlib import suppress
from typing import Any

from homeassistant.core import Event, EventStateChangedData, callback
from homeassistant.exceptions import ConditionError
from homeassistant.helpers import condition
from homeassistant.helpers.event import (
    TrackTemplate,
    TrackTemplateResult,
    async_track_template_result,
)
from homeassistant.helpers.template import result_as_boolean

from ..model.records import Step
from . import entity_wait
from .spot import Spot


class TemplateWait:
    """One wait. `at` dates its end if that came during an outage."""

    def __init__(self, spot: Spot) -> None:
        self._spot, self._engine = spot, spot.run.engine
        self._template = spot.node.config["wait_template"]
        self._variables = spot.variables()
        self._read = entity_wait.reads(spot)
        self._scripts = [one for one in self._read if one.startswith("script.")]
        self._silent: set[str] = set()
        # What the entities reported before the outage. None for a wait begun since.
        self._before: dict[str, str] | None = None
        self._came_true = False
        self.at: float | None = None
        if spot.step:
            self._before = spot.step.facts["live"]
            self._silent = {*spot.step.facts["live"]}
        elif self._engine.warming(spot.run):
            self._silent = {*entity_wait.without_value(spot.strand, self._read)}

    def reports(self) -> dict[str, str]:
        """Return what must report again, after an outage, to count as evidence."""
        states = filter(None, map(self._engine.home.live, self._read))
        return {state.entity_id: state.state for state in states}

    def is_true_at_once(self) -> bool:
        """Evaluate as Home Assistant does when the step begins. Errors are raised."""
        return not self._silent and self._evaluate()

    def _evaluate(self) -> bool:
        # A script's entity does not show the script's durable runs.
        lanes, spot = self._engine.lanes, self._spot
        if any(lanes.is_busy(one, but=spot.run) for one in self._scripts):
            return False
        return condition.async_template(
            spot.hass, self._template, self._variables, False
        )

    def _is_true(self) -> bool:
        with suppress(ConditionError):
            return self._evaluate()
        return False

    @property
    def reads_time(self) -> bool:
        """Whether the clock has a say in the template's result."""
        info = self._template.async_render_to_info(self._variables, log_fn=_unlogged)
        return bool(info.has_time)

    def _others_moved(self) -> bool:
        """Tell whether more than the silent entities changed over the outage."""
        before = self._before or {}
        return self.reads_time or any(
            state != before.get(one) for one, state in self.reports().items()
        )

    def _is_over(self) -> bool:
        if self._came_true:
            return True
        if not self._silent:
            self.at = self._spot.strand.script_ended if self._scripts else None
            return bool(self._scripts) and self._is_true()
        engine, strand = self._engine, self._spot.strand
        waited_out = not engine.warming(self._spot.run)
        if self._before is None:
            absent = (
                [] if waited_out else entity_wait.without_value(strand, self._silent)
            )
        else:
            absent = [one for one in self._silent if not engine.home.live(one)]
        self._silent = {*absent}
        if (not absent or (waited_out and self._others_moved())) and self._is_true():
            self._came_true = True
            if self._before is not None:
                self.at = engine.recovery.report.down_since
        return self._came_true

    @callback
    def _changed(
        self,
        event: Event[EventStateChangedData] | None,
        updates: list[TrackTemplateResult],
    ) -> None:
        if not (self._scripts or (event and event.data["entity_id"] in self._silent)):
            self._came_true |= result_as_boolean(updates[-1].result)
        self._spot.strand.wake()

    async def wait(self, step: Step) -> bool:
        """Return whether the template came true, even for a moment, in time."""
        spot, engine = self._spot, self._engine
        if self._before is not None and not self._silent and self._is_true():
            self.at = engine.recovery.report.down_since
            return True
        track = TrackTemplate(self._template, self._variables)
        tracker = async_track_template_result(
            spot.hass, [track], self._changed, log_fn=_unlogged
        )

        def due() -> float | None:
            deadline: float | None = step.facts.get("due")
            return deadline

        try:
            with engine.lanes.watching(self._scripts, spot.strand):
                # The end of the entity wait is a moment to look again.
                while self._silent and (warm := engine.warm_until(spot.run)):
                    if (due() or warm) < warm or await spot.strand.wait(
                        lambda: self._is_over() or (due() or warm) < warm,
                        due=warm,
                        entities={*self._silent},
                    ):
                        break
                return await spot.strand.wait(
                    self._is_over, due=due, entities={*self._silent}
                )
        finally:
            tracker.async_remove()


def _unlogged(*_: Any) -> None:
    """Drop an error: the template is just not true yet, and may quote a secret."""
