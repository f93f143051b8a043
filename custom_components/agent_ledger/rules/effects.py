"""Apply a rule to one entity. Data that makes no sense gives an opaque effect."""

from dataclasses import replace

import probatio

from ..model.commands import Call, Effect, Kind
from .rule import Data, Rule
from .states import Shown, snapshot
from .table import TABLE

# What reading unvalidated data, or a state that lacks something, can raise.
BAD_DATA = (
    probatio.Invalid,
    ArithmeticError,
    AttributeError,
    LookupError,
    OSError,  # A timestamp that is out of range.
    TypeError,
    ValueError,
)


def _absolute(
    action: str, rule: Rule, data: Data, shown: Shown
) -> tuple[str, Rule, Data]:
    while rule.becomes and (instead := rule.becomes(data, shown)):
        if isinstance(instead, Rule):
            return action, instead, data
        action, data = f"{rule.domain}.{instead[0]}", instead[1]
        rule = TABLE[action]
    return action, rule, data


def effect_of(
    action: str, rule: Rule, entity_id: str, data: Data, shown: Shown
) -> Effect:
    """Return what an action does to one entity. `data` holds no target.

    Whether the entity itself is guarded is for the caller to add.
    """
    before = snapshot(entity_id.partition(".")[0], shown)
    try:
        action, rule, data = _absolute(action, rule, data, shown)
        if rule.kind is Kind.RELATIVE and before is None:
            rule = replace(rule, want=None)
        return Effect(
            entity_id,
            rule.kind,
            Call(action, {**data, rule.field: entity_id}),
            rule.want(data, shown) if rule.want else None,
            before,
            rule.rest(data, shown) if callable(rule.rest) else rule.rest,
            rule.guarded,
            rule.pulse(data, shown) if callable(rule.pulse) else rule.pulse,
            rule.facet(data) if rule.facet else "",
        )
    except BAD_DATA:
        call = Call(action, {**data, rule.field: entity_id})
        return Effect(entity_id, Kind.OPAQUE, call, None, before, guarded=rule.guarded)
