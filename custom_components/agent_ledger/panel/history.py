"""Searching history. Only what the panel would show is searched, never a secret."""

from functools import cache, partial
import unicodedata

from ..engine import views
from ..engine.engine import Engine
from ..engine.views import View
from ..model.caller import Caller
from ..model.secrets import Redactor
from ..store import search
from ..store.search import Entry
from .paging import PAGE

# One answer looks no further than this. The page asks again, unless its user has
# typed something else by then.
_STRETCHES_PER_ANSWER = 20


def _fold(text: str) -> str:
    """Drop case and accents, and make `water_lawn` read like `water lawn`."""
    if not text.isascii():
        parts = unicodedata.normalize("NFKD", text)
        text = "".join(part for part in parts if not unicodedata.combining(part))
    return text.casefold().replace("_", " ")


class _Search:
    """Finds the runs in which each of some words occurs."""

    def __init__(self, engine: Engine, query: str) -> None:
        self._engine = engine
        self._words = {*_fold(query).split()}
        self._entity_text = cache(self._name_entity)

    def _name_entity(self, entity_id: str) -> str:
        state = self._engine.hass.states.get(entity_id)
        return _fold(f"{entity_id} {state.name if state else ''}")

    def _missing(self, entry: Entry) -> set[str]:
        hide = Redactor(entry.secrets).text
        own = filter(None, [entry.name, entry.detail, *entry.labels])
        text = " ".join(
            [_fold(" ".join(map(hide, own))), *map(self._entity_text, entry.entities)]
        )
        return {word for word in self._words if word not in text}

    async def among(self, entries: list[Entry]) -> list[int]:
        """Return the IDs of the runs that match, in the order given."""
        missing = {entry.id: self._missing(entry) for entry in entries}
        after: int | None = -1
        while after is not None and (runs := [r for r in missing if missing[r]]):
            found, after = await self._engine.db.read(
                partial(search.actions, runs=runs, after=after)
            )
            for run, actions in found.items():
                text = _fold(actions)
                missing[run] = {word for word in missing[run] if word not in text}
        return [run for run, words in missing.items() if not words]


async def page(
    engine: Engine, caller: Caller, query: str, status: str | None, cursor: int | None
) -> View:
    """Return up to a page of runs, newest first. A short page may have a next one."""
    await engine.journal.flush()
    user_id = None if caller.is_admin else caller.user_id
    wanted = _Search(engine, query)
    found: list[int] = []
    for _ in range(_STRETCHES_PER_ANSWER):
        entries = await engine.db.read(
            partial(search.entries, before=cursor, user_id=user_id, status=status)
        )
        found += await wanted.among([e for e in entries if status in (None, e.status)])
        cursor = entries[-1].id if len(entries) == search.RUNS_AT_ONCE else None
        if len(found) > PAGE:
            del found[PAGE:]
            cursor = found[-1]
        if cursor is None or len(found) == PAGE:
            break
    records = await engine.db.read(partial(search.records, ids=found))
    runs = [views.summary(engine.hass, record) for record in records]
    items = [brief(run) for run in runs]
    return {"items": items, "next_cursor": cursor, "page_size": PAGE}


def brief(run: View) -> View:
    """Leave out what may be large, and is shown only on a run's own page."""
    return {name: value for name, value in run.items() if "response" not in name}
