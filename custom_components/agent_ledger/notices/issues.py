"""Repair issues. Every user can read them, so they hold no call data.

None is fixable: a model can finish a fix flow, and these decisions are a person's.
"""

from collections.abc import Collection
from pathlib import Path

from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers import issue_registry as ir

from ..const import DOMAIN
from ..engine.engine import Engine
from ..engine.run import Run
from ..home import targets
from ..model.errors import NewerFormat, StorageError
from ..model.records import Step
from . import wording
from .wording import markdown, say

_PARKED, _OWED, _DAMAGED = "parked", "owed", "damaged"
_DISK, _NEWER = "disk", "newer_format"
_MOST_STEPS = 5


def _raise(hass: HomeAssistant, kind: str, which: str, /, **placeholders: str) -> None:
    ir.async_create_issue(
        hass,
        DOMAIN,
        f"{kind}_{which}",
        is_fixable=False,
        # The others are worked out again at each start.
        is_persistent=kind == _DAMAGED,
        severity=ir.IssueSeverity.WARNING
        if kind in (_PARKED, _DAMAGED)
        else ir.IssueSeverity.ERROR,
        translation_key=kind,
        translation_placeholders=placeholders | {"url": wording.PANEL},
    )


def _standing(hass: HomeAssistant, kind: str) -> list[str]:
    return [
        issue_id.removeprefix(f"{kind}_")
        for domain, issue_id in ir.async_get(hass).issues
        if domain == DOMAIN and issue_id.startswith(f"{kind}_")
    ]


def _drop(hass: HomeAssistant, kind: str, keep: Collection[str] = ()) -> None:
    for which in _standing(hass, kind):
        if which not in keep:
            ir.async_delete_issue(hass, DOMAIN, f"{kind}_{which}")


def clear(hass: HomeAssistant, *, for_good: bool = False) -> None:
    """Delete the issues that only a loaded ledger can keep true, or all of them."""
    for kind in (_PARKED, _OWED, _DISK, _NEWER, *([_DAMAGED] if for_good else [])):
        _drop(hass, kind)


def parked(run: Run, steps: list[Step]) -> None:
    """Show a run's parked steps, or that it has none."""
    engine, record, hass = run.engine, run.record, run.engine.hass
    if not steps:
        ir.async_delete_issue(hass, DOMAIN, f"{_PARKED}_{record.id}")
        return
    parts = []
    for step in steps[:_MOST_STEPS]:
        told = wording.describe(engine, record, step, markdown)
        choices = [
            f"- {say(hass, 'choice', label=label, outcome=answer.value)}"
            for answer, label in told.choices.items()
        ]
        parts += [wording.paragraph(hass, told), say(hass, "choices")]
        parts.append("\n".join(choices))
    if len(steps) > _MOST_STEPS:
        parts.append(say(hass, "more", count=len(steps) - _MOST_STEPS))
    parts.append(say(hass, "wound" if "wound" in run.cursor else "goes_on"))
    name = wording.name_of(record)
    # A title is plain text, and a description is Markdown.
    _raise(hass, _PARKED, str(record.id), name=name, steps="\n\n".join(parts))


def cannot_use(hass: HomeAssistant, error: StorageError) -> None:
    """Show why the ledger cannot be opened or written."""
    kind, other = (_NEWER, _DISK) if isinstance(error, NewerFormat) else (_DISK, _NEWER)
    given = error.translation_placeholders or {}
    _drop(hass, other)
    _raise(hass, kind, "ledger", error=markdown(given.get("error", "")))


@callback
def health(engine: Engine) -> None:
    """Show the state of the disk, and the clean-ups that are long owed."""
    hass = engine.hass
    if engine.journal.error:
        cannot_use(hass, engine.journal.error)
    else:
        _drop(hass, _DISK)
    overdue = {d.effect.entity_id: d for d in engine.delivery.debts if d.overdue}
    _drop(hass, _OWED, keep=overdue)
    for entity_id in overdue.keys() - _standing(hass, _OWED):
        debt = overdue[entity_id]
        _raise(
            hass,
            _OWED,
            entity_id,
            name=wording.clip(targets.name_of(hass, entity_id)),
            intent=wording.intent(hass, debt.effect.call.action, [entity_id], markdown),
            since=wording.when(debt.since),
        )


async def damage(hass: HomeAssistant, folder: Path, moved_to: Path | None) -> None:
    """Tell of a damaged file for as long as it lies where it was moved to."""
    if moved_to:
        _raise(hass, _DAMAGED, moved_to.name, file=markdown(moved_to.name))
    for name in _standing(hass, _DAMAGED):
        if not await hass.async_add_executor_job((folder / name).exists):
            ir.async_delete_issue(hass, DOMAIN, f"{_DAMAGED}_{name}")
