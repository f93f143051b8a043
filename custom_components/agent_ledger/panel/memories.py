"""A user's own memories and the household's. An admin sees no more than that."""

from dataclasses import asdict

from ..engine.views import View
from ..memory import Memory
from ..memory.records import MAX_RESULTS, Kind
from ..model.caller import Caller
from . import paging


async def page(
    memory: Memory, caller: Caller, query: str, kind: Kind | None, offset: int
) -> View:
    """Return a page: the best matches for a query, or else the newest."""
    owner = caller.user_id
    if query:
        found = await memory.recall(owner, query, limit=MAX_RESULTS)
        items, place = paging.cut([i for i in found if kind in (None, i.kind)], offset)
    else:
        listed = await memory.browse(owner, kind=kind, limit=paging.PAGE, offset=offset)
        if offset > (last := paging.last_offset(listed.total)):
            return await page(memory, caller, query, kind, last)
        items, place = listed.items, paging.place(offset, listed.total)
    return place | {"items": [asdict(item) for item in items]}
