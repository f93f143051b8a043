"""The command table: evidence in, verdict out. Nothing here does I/O."""

from .effects import BAD_DATA, effect_of
from .evidence import judge, observable, restores
from .lookups import count_matches, search_of
from .rule import ANY_DOMAIN, Rule
from .scenes import scene_effect
from .states import (
    NO_REPORT,
    Shown,
    at_rest,
    has_value,
    is_away,
    settings_of,
    shown_by,
    transitional,
)
from .table import ends_process, rule_for

__all__ = [
    "ANY_DOMAIN",
    "BAD_DATA",
    "NO_REPORT",
    "Rule",
    "Shown",
    "at_rest",
    "count_matches",
    "effect_of",
    "ends_process",
    "has_value",
    "is_away",
    "judge",
    "observable",
    "restores",
    "rule_for",
    "scene_effect",
    "search_of",
    "settings_of",
    "shown_by",
    "transitional",
]
