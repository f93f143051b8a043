"""Questions on phones. Each phone is told once, and told again when to forget.

Who was sent what is a note in the ledger, written before the send and after it. It
outlives its question, so a crash loses neither the notification nor its removal.
"""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field
from hashlib import blake2b
import logging
import re
from typing import Any

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import Context, HomeAssistant
from homeassistant.util import slugify

from ..const import CONF_NOTIFY, DOMAIN
from ..engine import sending
from ..engine.engine import Engine
from ..model.commands import Call
from .wording import PANEL

_LOGGER = logging.getLogger(__name__)

NOTE = "told"
TAP_EVENT = "mobile_app_notification_action"
BUTTON = re.compile(r"AGENT_LEDGER_([a-z]+)_([\w-]+)", re.ASCII)

_APP = "notify.mobile_app_"
# The pause before each try. After the last, the next start tries again.
_PAUSES = (0, 15, 60, 300, 1800)
_CALL_SECONDS = 30


def tag_of(token: str) -> str:
    """Name a question without giving its token away."""
    return f"{DOMAIN}_{blake2b(token.encode(), digest_size=12).hexdigest()}"


@dataclass(frozen=True, slots=True)
class Question:
    """What a phone shows. `buttons` has at most three, which is Android's limit."""

    token: str = field(repr=False)
    title: str
    message: str
    buttons: dict[str, str]
    user_id: str | None
    notify: list[str] | None = None

    def payload(self) -> dict[str, Any]:
        """Return the data of the notify action. iOS opens `url`, Android the other."""
        actions = [
            {
                "action": f"AGENT_LEDGER_{answer}_{self.token}",
                "title": label,
                "authenticationRequired": True,
            }
            for answer, label in self.buttons.items()
        ]
        data = {"tag": tag_of(self.token), "url": PANEL, "clickAction": PANEL}
        # Without these a sleeping Android phone may hold the message back.
        urgent = {"priority": "high", "ttl": 0}
        return {
            "title": self.title,
            "message": self.message,
            "data": data | urgent | {"actions": actions},
        }


async def _registered(hass: HomeAssistant, user_id: str | None) -> list[str]:
    """Return a user's phones, or failing that the admins'."""
    owners = defaultdict[str, set[str]](set)
    for entry in hass.config_entries.async_entries(
        "mobile_app", include_disabled=False
    ):
        if {"push_url", "push_websocket_channel"} & {*entry.data.get("app_data", ())}:
            name = slugify(f"mobile_app_{entry.data['device_name']}")
            owners[f"notify.{name}"].add(entry.data["user_id"])
    users = [user for user in await hass.auth.async_get_users() if user.is_active]
    own = {user.id for user in users if user.id == user_id}
    admins = {user.id for user in users if user.is_admin}
    # Phones with one name share one action, which may reach either owner.
    entitled = {action: ids for action, ids in owners.items() if ids <= own | admins}
    return [action for action, ids in entitled.items() if ids & own] or [*entitled]


class Phones:
    """Sends in the background: a phone that hangs or fails holds nothing up."""

    def __init__(
        self, engine: Engine, entry: ConfigEntry, told: dict[str, dict[str, bool]]
    ) -> None:
        self._engine, self._entry = engine, entry
        # By tag, the actions that were tried, and whether each succeeded.
        self._told = told
        self._open: dict[str, Question] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def ask(self, question: Question) -> None:
        """Put a question, unless it has been put."""
        if (tag := tag_of(question.token)) not in self._open:
            self._open[tag] = question
            self._begin(tag)

    def withdraw(self, token: str) -> None:
        """Take a question off the phones."""
        if self._open.pop(tag := tag_of(token), None):
            self._begin(tag)

    def catch_up(self) -> None:
        """Send what had to wait for Home Assistant to start."""
        for tag in (self._open.keys() | self._told.keys()) - self._tasks.keys():
            self._begin(tag)

    def _begin(self, tag: str) -> None:
        engine = self._engine
        if not engine.ready or engine.stopping:
            return
        if earlier := self._tasks.get(tag):
            earlier.cancel()
        self._tasks[tag] = self._entry.async_create_background_task(
            engine.hass, self._persist(tag), tag, eager_start=False
        )

    async def _persist(self, tag: str) -> None:
        question = self._open.get(tag)
        for pause in _PAUSES:
            await asyncio.sleep(pause)
            failed = await (self._tell(tag, question) if question else self._clear(tag))
            if self._engine.stopping:
                return
            if not failed:
                break
            if not pause:
                _LOGGER.warning("Cannot reach %s; trying again", ", ".join(failed))
        if not question:
            del self._tasks[tag]
            if self._told.pop(tag, None):
                self._engine.journal.put_note(NOTE, tag, None)

    async def _tell(self, tag: str, question: Question) -> list[str]:
        journal = self._engine.journal
        targets = (
            question.notify
            or self._entry.options.get(CONF_NOTIFY)
            or await _registered(self._engine.hass, question.user_id)
        )
        actions = {name if "." in name else f"notify.{name}" for name in targets}
        before = self._told.get(tag, {})
        if not (due := sorted(a for a in actions if not before.get(a))):
            return []
        told = self._told[tag] = before | dict.fromkeys(due, False)
        if told != before:
            journal.put_note(NOTE, tag, told)
        await journal.flush()

        async def tell(action: str) -> None:
            if await self._call(action, question.payload(), question.user_id):
                told[action] = True
                journal.put_note(NOTE, tag, told)

        await asyncio.gather(*map(tell, due))
        return [action for action in due if not told[action]]

    async def _clear(self, tag: str) -> list[str]:
        # Anything but the app would deliver the command as a message.
        apps = [action for action in self._told.get(tag, ()) if action.startswith(_APP)]
        data = {"message": "clear_notification", "data": {"tag": tag}}
        done = await asyncio.gather(*(self._call(app, data, None) for app in apps))
        return [app for app, cleared in zip(apps, done, strict=True) if not cleared]

    async def _call(self, action: str, data: dict[str, Any], user: str | None) -> bool:
        if self._engine.stopping:
            return False
        try:
            async with asyncio.timeout(_CALL_SECONDS):
                # A plan names the action, so it gets no more rights than the plan has.
                await sending.call(self._engine.hass, Call(action, data), Context(user))
        except Exception as err:  # noqa: BLE001 - its text may quote the token.
            _LOGGER.debug("%s failed: %s", action, type(err).__name__)
            return False
        return True
