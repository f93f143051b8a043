"""One row of the command table.

Its functions get the call's data, unvalidated, and what the entity shows. They may
raise on either, which makes the effect opaque.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..model.commands import Kind
from .states import Shown

type Data = Mapping[str, Any]
type Reads[T] = Callable[[Data, Shown], T]
# Another action of the same domain, with its data.
type Instead = tuple[str, Data]

ANY_DOMAIN = "*"


@dataclass(frozen=True, slots=True)
class Rule:
    """How to settle one action."""

    kind: Kind
    want: Reads[Any] | None = None
    rest: bool | Reads[bool] = False
    guarded: bool = False
    pulse: bool | Reads[bool] = False
    facet: Callable[[Data], str] | None = None
    # The absolute call that this one comes to, or the rule for this use of it.
    becomes: Reads[Instead | Rule | None] | None = None
    # The domain of the entities that it acts on; None if it takes no target.
    domain: str | None = None
    # The field that names them.
    field: str = "entity_id"


setting = partial(Rule, Kind.SETTING)
rest = partial(Rule, Kind.SETTING, rest=True)
relative = partial(Rule, Kind.RELATIVE)
lookup = partial(Rule, Kind.LOOKUP)

READ = Rule(Kind.READ)
MESSAGE = Rule(Kind.MESSAGE)
OPAQUE = Rule(Kind.OPAQUE)


def each(rule: Rule, services: str) -> dict[str, Rule]:
    """Give one rule to several services, named with spaces between."""
    return dict.fromkeys(services.split(), rule)
