"""Keep a kill from undoing finished steps on helpers and created scenes.

Home Assistant saves its helpers every 15 minutes, and created scenes never. So the
ledger holds a record of each one that a run changed. A record always equals the
helper: after any change, by anyone, it is either rewritten or dropped.
"""

from collections.abc import Callable
from datetime import timedelta
import logging
from typing import Any

from homeassistant.core import (
    CALLBACK_TYPE,
    CoreState,
    Event,
    EventStateChangedData,
    HomeAssistant,
    State,
    callback,
)
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.event import async_track_state_change_event
from homeassistant.util import dt as dt_util
from homeassistant.util.hass_dict import HassKey
from homeassistant.util.ulid import ulid_now
import probatio

from .. import rules
from ..model.commands import Command
from . import internals
from .reports import OWN_TRUTH

_LOGGER = logging.getLogger(__name__)

type Record = dict[str, Any]

_BOOT: HassKey[str] = HassKey("agent_ledger.boot")
_KEPT = tuple(f"{domain}." for domain in OWN_TRUTH - {"input_button"})
# By then Home Assistant has saved the value itself, and the disk has it.
_FOLLOW_SECONDS = (internals.DUMP_INTERVAL + timedelta(minutes=1)).total_seconds()
_SCENE_SECONDS = timedelta(days=30).total_seconds()
# These hold a camera's or player's access token, and no scene needs them.
_SECRET_ATTRIBUTES = ("access_token", "entity_picture", "entity_picture_local")


def _value(state: State | None) -> dict[str, Any] | None:
    """Return all that is needed to put a helper back."""
    if not rules.has_value(state):
        return None
    value = {"state": state.state}
    if state.domain == "timer" and state.state != "idle":
        end = "finishes_at" if state.state == "active" else "remaining"
        value |= {name: state.attributes[name] for name in ("duration", end)}
    return value


class HelperKeeper:
    """Records helpers and created scenes in the ledger, and puts them back."""

    def __init__(
        self,
        hass: HomeAssistant,
        saved: dict[str, Any],
        save: Callable[[str, Any | None], None],
        *,
        crashed: bool,
    ) -> None:
        # Saves that were made while this integration was not loaded count for more.
        self._crashed = crashed and hass.state is not CoreState.running
        self._hass = hass
        self._save = save
        self._boot = hass.data.setdefault(_BOOT, ulid_now())
        self._records: dict[str, Record] = dict(saved)
        self._follow_until: dict[str, float] = {}
        self._unlisten: dict[str, CALLBACK_TYPE] = {}
        for entity_id, record in saved.items():
            if record["boot"] == self._boot:
                # Only this integration was reloaded. Catch up on what it missed.
                self._keep(entity_id)
            elif not record.get("due") and self._was_lost(entity_id, record):
                # Home Assistant saves the rolled-back value as it starts. After a
                # second kill, that would look newer than this record.
                self._records[entity_id] = record | {"due": True}
                save(entity_id, self._records[entity_id])

    @callback
    def note(self, command: Command) -> None:
        """Record the helpers that a command touches, or the scene that it created."""
        for effect in command.effects:
            if effect.entity_id.startswith(_KEPT):
                self._keep(effect.entity_id)
        if command.call.action == "scene.create":
            self._keep(f"scene.{command.call.data.get('scene_id')}")

    async def put_back(self) -> None:
        """Undo what the last stop did to the recorded helpers and scenes."""
        # An automation arms as it is turned on, and must not see the others change.
        for entity_id in sorted(
            self._records, key=lambda e: e.startswith("automation.")
        ):
            record = self._records.get(entity_id)
            if record is None or record["boot"] == self._boot:
                continue
            if not record.get("due") or not self._is_as_loaded(entity_id):
                self._drop(entity_id)
                continue
            try:
                await self._apply(entity_id, record["value"])
            except (HomeAssistantError, probatio.Invalid, ValueError) as error:
                # Its range or options have changed. The message may quote a password.
                _LOGGER.warning(
                    "Could not put %s back after the restart (%s)",
                    entity_id,
                    type(error).__name__,
                )
                self._drop(entity_id)
            else:
                self._keep(entity_id, record["at"] if _is_scene(entity_id) else None)

    @callback
    def stop(self) -> None:
        """Stop following changes."""
        while self._unlisten:
            self._unlisten.popitem()[1]()

    def _present(self, entity_id: str) -> dict[str, Any] | None:
        if not _is_scene(entity_id):
            return _value(self._hass.states.get(entity_id))
        goals = internals.scene_states(self._hass, entity_id, created=True)
        return {
            goal.entity_id: {
                **{
                    k: v
                    for k, v in goal.attributes.items()
                    if k not in _SECRET_ATTRIBUTES
                },
                "state": goal.state,
            }
            for goal in goals or ()
        } or None

    def _keep(self, entity_id: str, at: float | None = None) -> None:
        if (value := self._present(entity_id)) is None:
            self._drop(entity_id)
            return
        self._write(entity_id, value, at)
        self._follow_until[entity_id] = self._hass.loop.time() + _FOLLOW_SECONDS
        if entity_id not in self._unlisten:
            self._unlisten[entity_id] = async_track_state_change_event(
                self._hass, entity_id, self._changed
            )

    def _write(self, entity_id: str, value: Any, at: float | None = None) -> None:
        old = self._records.get(entity_id)
        if old is None or old["value"] != value or old["boot"] != self._boot:
            at = at or self._now(entity_id, old)
            record = {"value": value, "at": at, "boot": self._boot}
            self._records[entity_id] = record
            self._save(entity_id, record)

    def _now(self, entity_id: str, old: Record | None) -> float:
        """Date a record no earlier than an old save, which a power cut may revive."""
        dates = [dt_util.utcnow().timestamp()]
        if not _is_scene(entity_id):
            if stored := internals.stored_state(self._hass, entity_id):
                dates.append(stored.last_seen.timestamp())
            if old:
                dates.append(old["at"])
        return max(dates)

    def _drop(self, entity_id: str) -> None:
        if self._records.pop(entity_id, None) is not None:
            self._save(entity_id, None)
        self._follow_until.pop(entity_id, None)
        if unlisten := self._unlisten.pop(entity_id, None):
            unlisten()

    @callback
    def _changed(self, event: Event[EventStateChangedData]) -> None:
        # Events arrive a moment late, so go by what is there now.
        entity_id = event.data["entity_id"]
        value = self._present(entity_id)
        if value == self._records[entity_id]["value"]:
            return
        if _is_scene(entity_id):
            self._drop(entity_id)
        elif value is None:
            # It is being reloaded. If it stays away, the next boot drops the record.
            return
        elif self._hass.loop.time() < self._follow_until[entity_id]:
            self._write(entity_id, value)
        else:
            self._drop(entity_id)

    def _was_lost(self, entity_id: str, record: Record) -> bool:
        """Tell whether the record knows better than what Home Assistant restores."""
        if _is_scene(entity_id):
            return bool(dt_util.utcnow().timestamp() - record["at"] < _SCENE_SECONDS)
        stored = internals.stored_state(self._hass, entity_id)
        # The clock may have jumped, so after a crash no time is trusted. A record that
        # agrees is kept too: Home Assistant's file may never have reached the disk.
        return (
            self._crashed
            or stored is None
            or _value(stored.state) == record["value"]
            or stored.last_seen.timestamp() <= record["at"]
        )

    def _is_as_loaded(self, entity_id: str) -> bool:
        """Tell whether the helper is there, and nobody has chosen another value."""
        state = self._hass.states.get(entity_id)
        if _is_scene(entity_id):
            return state is None
        if (
            state is None
            or rules.is_away(state)
            or state.context.user_id
            or state.context.parent_id
            or internals.resets_at_start(self._hass, entity_id)
        ):
            return False
        stored = internals.stored_state(self._hass, entity_id)
        idle = state.domain == "timer" and state.state == "idle"
        return stored is None or idle or stored.state.state == state.state

    async def _apply(self, entity_id: str, value: dict[str, Any]) -> None:
        domain, _, name = entity_id.partition(".")
        if value == self._present(entity_id):
            return
        if domain == "scene":
            await self._call("scene.create", {"scene_id": name, "entities": value})
        elif domain == "counter":
            internals.set_counter(self._hass, entity_id, int(value["state"]))
        elif domain == "timer" and value["state"] != "idle":
            if running := value["state"] == "active":
                now = dt_util.utcnow().replace(microsecond=0)
                left = cv.datetime(value["finishes_at"]) - now
            else:
                left = cv.time_period(value["remaining"])
            duration = cv.time_period(value["duration"])
            internals.set_timer(self._hass, entity_id, duration, left, running)
        elif effect := rules.scene_effect(State(entity_id, value["state"]), {}, {}):
            action, data = effect.call
            if action == "automation.turn_off":
                data["stop_actions"] = False
            await self._call(action, data)

    async def _call(self, action: str, data: dict[str, Any]) -> None:
        domain, _, service = action.partition(".")
        await self._hass.services.async_call(domain, service, data, blocking=True)


def _is_scene(entity_id: str) -> bool:
    return entity_id.startswith("scene.")
