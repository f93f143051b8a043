"""A `wait_for_trigger` that survives an outage, and fires at most once.

Home Assistant's own triggers do the live firing. Beside them, probes keep a
baseline in the memo. After an outage each probe is judged against its baseline at
its first live report, and what Home Assistant makes of that report is ignored.

A change that sets a trigger off never replaces the baseline. So a firing that was
not committed, or a `for` that was still counting, is found again after a crash.
"""

from collections.abc import Callable, Container, Iterable
from functools import partial
import logging
from typing import Any

from homeassistant.const import STATE_UNKNOWN
from homeassistant.core import CALLBACK_TYPE, Context, HomeAssistant, State, callback
from homeassistant.exceptions import TemplateError
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.event import (
    async_call_later,
    async_track_state_change_event,
    async_track_state_report_event,
)
from homeassistant.helpers.template import render_complex
from homeassistant.helpers.trigger import async_initialize_triggers
from homeassistant.helpers.typing import ConfigType
from homeassistant.util import dt as dt_util
import probatio

from ..const import DOMAIN
from ..rules import has_value
from .trigger_kinds import MOMENTARY, async_probes
from .trigger_probes import Baseline, Live, NumericProbe, Probe

_LOGGER = logging.getLogger(__name__)

# Stands in for a trigger that is armed at another time, so the rest keep their idx.
_LEFT_OUT: ConfigType = {"enabled": False}


def is_early(config: ConfigType) -> bool:
    """Return whether a trigger can be armed before Home Assistant has started."""
    return config["platform"] in ("event", "homeassistant")


def _is_commanded(state: State | None) -> bool:
    """Return whether a person or an automation brought `state` about."""
    return bool(state and (state.context.user_id or state.context.parent_id))


def _is_change(before: State | None, after: State | None) -> bool:
    """Return whether this is more than an entity coming or going."""
    if before and before.entity_id.startswith(MOMENTARY):
        return (has_value(before) or before.state == STATE_UNKNOWN) and has_value(after)
    return has_value(before) and has_value(after)


class TriggerWatch:
    """The triggers of one wait.

    The memo holds `since`, when the wait began; `seen`, the baselines; and `away`,
    the start of the outage for each probe that has not been judged since.
    """

    def __init__(
        self,
        hass: HomeAssistant,
        triggers: list[ConfigType],
        variables: dict[str, Any],
        memo: dict[str, Any],
        *,
        name: str,
        live: Live,
        save: Callable[[], None],
        fire: Callable[[dict[str, Any], float | None], None],
    ) -> None:
        self._hass = hass
        self._triggers = triggers
        self._variables = variables
        self._memo = memo
        self._name = name
        self._live = live
        self._save = save
        self._fire = fire
        self._over = False
        self._resumed = False
        self._stops: dict[object, CALLBACK_TYPE] = {}
        # Probes yet to be judged, each with the start of its outage.
        self._pending: dict[Probe, float] = {}
        # By trigger and entity: the report that was judged, or None until then.
        self._judged: dict[tuple[int, str], State | None] = {}
        # Probes whose `for` we count ourselves, each with the report that began it.
        self._counting: dict[Probe, State | None] = {}
        # In range before the outage and ever since, whatever HA saw while booting.
        self._still_true: set[str] = set()

    async def arm(self) -> bool:
        """Begin a fresh wait. Return whether any trigger could be attached."""
        self._memo.update(since=dt_util.utcnow().timestamp(), seen={})
        self._follow(await async_probes(self._hass, self._triggers, self._variables))
        if not self._over:
            self._save()
        attached = await self._attach(range(len(self._triggers)))
        if not attached:
            self.disarm()
        return attached

    async def arm_early(self) -> None:
        """Listen for events, which leave no trace, while Home Assistant starts."""
        await self._attach({i for i, c in enumerate(self._triggers) if is_early(c)})

    async def resume(self, outage_start: float) -> None:
        """Arm the other triggers, and fire if one came true during the outage."""
        probes = await async_probes(self._hass, self._triggers, self._variables)
        if self._over:
            return
        self._resumed = True
        since = max(outage_start, self._memo.get("since", outage_start))
        seen, away = self._memo.setdefault("seen", {}), self._memo.get("away", {})
        for probe in probes:
            if probe.key in seen or not probe.inputs():
                self._pending[probe] = away.get(probe.key, since)
        if self._follow(probes):
            self._save()
        await self._attach({i for i, c in enumerate(self._triggers) if not is_early(c)})
        self._judge(self._pending)

    @callback
    def disarm(self) -> None:
        """Stop listening, for good."""
        self._over = True
        self._pending.clear()
        while self._stops:
            self._stops.popitem()[1]()

    def _keep(self, key: object, stop: CALLBACK_TYPE) -> None:
        if self._over:
            stop()
        else:
            self._stops[key] = stop

    def _stop(self, key: object) -> None:
        if stop := self._stops.pop(key, None):
            stop()

    def _log(self, level: int, message: str, **kwargs: Any) -> None:
        level = logging.DEBUG if level == logging.INFO else level
        _LOGGER.log(level, "%s: %s", self._name, message, **kwargs)

    async def _attach(self, chosen: Container[int]) -> bool:
        if self._over:
            return False
        stop = await async_initialize_triggers(
            self._hass,
            [c if i in chosen else _LEFT_OUT for i, c in enumerate(self._triggers)],
            self._triggered,
            DOMAIN,
            self._name,
            self._log,
            variables=self._variables,
        )
        if stop:
            self._keep(stop, stop)
        return stop is not None

    def _finish(self, run_variables: dict[str, Any], at: float | None) -> None:
        if self._over:
            return
        # HA's triggers still get the state change being handed out, even once
        # removed, and may start a timer for it. Remove them after that.
        while self._stops:
            self._hass.loop.call_soon(self._stops.popitem()[1])
        self.disarm()
        self._fire(run_variables, at)

    # Baselines

    def _baseline(self, probe: Probe) -> Baseline:
        return Baseline(*self._memo["seen"].get(probe.key, (None, None)))

    def _follow(self, probes: list[Probe]) -> bool:
        """Keep the baselines current. Return whether any had to be made."""
        seen = self._memo["seen"]
        known = len(seen)
        for probe in probes:
            if not probe.entity_id and "value_template" not in probe.config:
                continue  # The clock needs no baseline.
            if probe.key not in seen:
                state = probe.state()
                seen[probe.key] = [probe.side(state), state]
            self._keep(probe, probe.listen(partial(self._changed, probe)))
        return len(seen) > known

    def _changed(self, probe: Probe, before: State | None) -> None:
        if self._over:
            return
        if probe in self._pending:
            self._judge([probe])
            return
        baseline, state = self._baseline(probe), probe.state()
        if probe in self._counting and not probe.holds(baseline, self._counting[probe]):
            del self._counting[probe]
            self._stop((probe, "for"))
        if probe.key in self._still_true and not probe.side(state):
            self._still_true.remove(probe.key)
        if self._note(probe, before):
            self._save()

    def _note(self, probe: Probe, before: State | None) -> bool:
        """Move the baseline if the side changed. Return whether it did."""
        baseline, state = self._baseline(probe), probe.state()
        self._stop((probe, "inputs"))
        if not probe.readable(baseline):
            # The probe's own listener misses a return that leaves the result as is.
            others = set(probe.inputs()) - {probe.entity_id}
            self._await(probe, others, async_track_state_change_event)
            return False
        if probe.came_true(baseline, state):
            return False
        new = probe.counting(before, state) if probe.period and before else None
        new = new or Baseline(probe.side(state), state)
        if new.side == baseline.side:
            return False
        self._memo["seen"][probe.key] = list(new)
        return True

    def _await(
        self, probe: Probe, entities: Iterable[str], *trackers: Callable[..., Any]
    ) -> None:
        heard = callback(lambda _event: self._changed(probe, None))
        stops = [track(self._hass, list(entities), heard) for track in trackers]

        def stop() -> None:
            for each in stops:
                each()

        self._keep((probe, "inputs"), stop)

    # After an outage

    def _judge(self, probes: Iterable[Probe]) -> None:
        """Judge those of `probes` that have reported, and fire the earliest."""
        found: list[tuple[float, Probe]] = []
        dirty = False
        away = self._memo.get("away", {})
        for probe in list(probes):
            baseline, since = self._baseline(probe), self._pending[probe]
            self._stop((probe, "inputs"))
            if awaited := probe.awaited(baseline, self._live):
                # A live report of the restored value is no state change.
                trackers = (
                    async_track_state_change_event,
                    async_track_state_report_event,
                )
                self._await(probe, awaited, *trackers)
                self._judged |= {(probe.idx, e): None for e in probe.inputs()}
                dirty |= probe.key not in away
                away[probe.key] = since
                continue
            del self._pending[probe]
            dirty |= away.pop(probe.key, None) is not None
            for each in probe.inputs():
                self._judged[probe.idx, each] = self._hass.states.get(each)
            if (at := probe.moment(baseline, since)) is None:
                dirty |= probe.key in self._memo["seen"] and self._note(probe, None)
                if isinstance(probe, NumericProbe) and self._baseline(probe).side:
                    self._still_true.add(probe.key)
            elif probe.period:
                self._count(probe, at)
            else:
                found.append((at, probe))
        if found:
            at, probe = min(found, key=lambda hit: hit[0])
            fields = probe.describe(self._baseline(probe), at)
            # Nobody gave a command through the hub while it was down.
            commanded = _is_commanded(fields.get("to_state"))
            self._report(probe, fields, None if commanded else at)
        elif dirty:
            self._memo["away"] = away
            self._save()

    def _count(self, probe: Probe, at: float) -> None:
        fields = probe.describe(self._baseline(probe), at)
        trigger = fields | {"platform": probe.config["platform"]}
        try:
            fields["for"] = cv.positive_time_period(
                render_complex(probe.period, self._variables | {"trigger": trigger})
            )
        except (TemplateError, probatio.Invalid) as err:
            self._log(logging.ERROR, f"Error rendering 'for' template: {err}")
            return
        self._counting[probe] = probe.state()
        held = callback(lambda _now: self._report(probe, fields, None))
        self._keep((probe, "for"), async_call_later(self._hass, fields["for"], held))

    def _report(self, probe: Probe, fields: dict[str, Any], at: float | None) -> None:
        config = self._triggers[probe.idx]
        trigger = {
            "id": config.get("id", str(probe.idx)),
            "idx": str(probe.idx),
            "alias": config.get("alias"),
            "platform": config["platform"],
        }
        run_variables = {"trigger": trigger | fields}
        if own := config.get("variables"):
            try:
                run_variables |= own.async_render(self._hass, run_variables)
            except TemplateError as err:
                self._log(logging.ERROR, f"Error rendering trigger variables: {err}")
        self._finish(run_variables, at)

    @callback
    def _triggered(
        self, run_variables: dict[str, Any], _context: Context | None = None
    ) -> None:
        if self._resumed:
            self._judge(self._pending)
            if self._is_echo(run_variables["trigger"]):
                return
        self._finish(run_variables, None)

    def _is_echo(self, trigger: dict[str, Any]) -> bool:
        """Return whether HA fired only because an entity came back from the outage."""
        before, after = trigger.get("from_state"), trigger.get("to_state")
        if (state := after or before) is None:
            return False
        idx = int(trigger["idx"])
        if f"{idx} {state.entity_id}" in self._still_true:
            return True
        change = _is_change(before, after)
        first = self._judged.get((idx, state.entity_id))
        if state is first:
            return not (change and _is_commanded(after))
        # An assumed state is never judged, yet its changes are as real as ever.
        early = first is None or state.last_updated < first.last_updated
        return early and not change
