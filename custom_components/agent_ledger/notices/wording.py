"""Plain words for steps. They hold no call data, and a run's secrets are hidden.

Users' text is substituted once, so it is never read as a format string, and with
`markdown` it is escaped, so it is never read as markup.
"""

from collections.abc import Callable, Iterable
import re
from typing import NamedTuple

from homeassistant.core import HomeAssistant
from homeassistant.helpers import translation
from homeassistant.util import dt as dt_util

from .. import rules
from ..engine import outside, views
from ..engine.engine import Engine
from ..home import targets
from ..model.records import RunRecord, Step
from ..model.secrets import Redactor
from ..model.status import Reason, Resolution

PANEL = "/agent-ledger/needs-you"

type Quote = Callable[[str], str]

_LONGEST_NAME = 100
_MOST_ENTITIES = 5
# Inline markup, and what makes a link of a bare address.
_MARKUP = re.compile(
    r"[\\`*\[\]<>&~|@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE
)
# Their state is whatever was typed into them, which may be a code.
_FREE_TEXT = ("text", "input_text")


def markdown(text: str) -> str:
    """Return one line that Markdown shows as it is."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def say(hass: HomeAssistant, key: str, /, **values: object) -> str:
    """Return a notice's words in the hub's language."""
    return views.words(hass, f"notice_{key}").format(**values)


def clip(text: str, length: int = _LONGEST_NAME) -> str:
    """Shorten a text. Hide secrets first: half of one is no longer recognised."""
    text = text[: length + 1].encode(errors="replace").decode()
    return text if len(text) <= length else f"{text[: length - 1]}…"


def name_of(record: RunRecord) -> str:
    """Return a run's name, fit for anyone to read."""
    return clip(Redactor(record.secrets).text(record.name))


def when(moment: float) -> str:
    """Write a time in the hub's time zone."""
    return f"{dt_util.as_local(dt_util.utc_from_timestamp(moment)):%Y-%m-%d %H:%M}"


def intent(
    hass: HomeAssistant, action: str, entity_ids: Iterable[str], quote: Quote
) -> str:
    """Say what an action is to do, and to what."""
    domain, _, service = action.partition(".")
    known = translation.async_get_cached_translations(
        hass, hass.config.language, "services", domain
    )
    verb = quote(known.get(f"component.{domain}.services.{service}.name", action))
    if not (ids := [*dict.fromkeys(entity_ids)]):
        return verb
    names = [
        quote(targets.name_of(hass, entity_id)) for entity_id in ids[:_MOST_ENTITIES]
    ]
    if len(ids) > _MOST_ENTITIES:
        names.append(say(hass, "more", count=len(ids) - _MOST_ENTITIES))
    return say(hass, "intent", action=verb, devices=", ".join(names))


def shows(engine: Engine, entity_id: str, quote: Quote) -> str:
    """Say what an entity shows now, and whether that proves anything."""
    hass, name = engine.hass, quote(targets.name_of(engine.hass, entity_id))
    state = hass.states.get(entity_id)
    if not rules.has_value(state):
        return say(hass, "shows_nothing", device=name)
    if state.domain in _FREE_TEXT:
        return say(hass, "shows_text", device=name)
    kind = state.attributes.get("device_class")
    value = translation.async_translate_state(
        hass, state.state, state.domain, None, None, kind
    )
    key = "shows" if engine.home.live(entity_id) else "shows_stale"
    return say(hass, key, device=name, state=quote(value))


def entities_of(step: Step) -> list[str]:
    """Return the entities that a description tells of, those in doubt first."""
    doubts = set(step.facts.get("doubts", ()))
    effects = step.command.effects if step.command else []
    ordered = sorted(effects, key=lambda effect: effect.subject not in doubts)
    return [*dict.fromkeys(effect.entity_id for effect in ordered)][:_MOST_ENTITIES]


class Description(NamedTuple):
    """A step in sentences. A part that does not apply is empty."""

    intent: str
    reason: str
    evidence: str
    # What a person may answer if the step is parked, with the label of each answer.
    choices: dict[Resolution, str]


def _choices(step: Step) -> dict[Resolution, str]:
    if not step.parked or step.reason is Reason.STORAGE:
        return {}
    if step.reason is Reason.RESTORED:
        return {Resolution.RETRY: "go_on", Resolution.SKIP: "end"}
    if step.reason in (Reason.LATE, Reason.GUARDED_LATE):
        return {Resolution.RETRY: "send", Resolution.SKIP: "skip"}
    retry = "try_again" if step.action == outside.PROGRAM else "retry"
    return {Resolution.DONE: "done", Resolution.RETRY: retry, Resolution.SKIP: "skip"}


def describe(
    engine: Engine, record: RunRecord, step: Step, escape: Quote = str
) -> Description:
    """Set what a step was to do beside what its devices show now."""
    hass, hide = engine.hass, Redactor(record.secrets)

    def quote(text: str) -> str:
        return escape(clip(hide.text(text)))

    aimed_at = [e.entity_id for e in step.command.effects] if step.command else []
    return Description(
        say(hass, "restored")
        if step.reason is Reason.RESTORED
        else quote(step.step_id)
        if step.action == outside.PROGRAM
        else intent(hass, step.action, aimed_at, quote),
        views.words(hass, f"reason_{step.reason}") if step.reason else "",
        " ".join(shows(engine, entity_id, quote) for entity_id in entities_of(step)),
        {answer: say(hass, f"button_{key}") for answer, key in _choices(step).items()},
    )


def paragraph(hass: HomeAssistant, description: Description) -> str:
    """Join a description's sentences."""
    what, reason, evidence, _ = description
    return f"{say(hass, 'step', intent=what)} {reason} {evidence}".strip()
