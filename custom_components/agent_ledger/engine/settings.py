"""The options that the engine follows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Final, Self

from ..const import CONF_ENTITY_WAIT, CONF_GRACE, CONF_GUARDED, CONF_KEEP_DAYS

DEFAULTS: Final = {CONF_GRACE: 15, CONF_ENTITY_WAIT: 120, CONF_KEEP_DAYS: 30}


@dataclass(frozen=True, slots=True)
class Settings:
    """Durations are in seconds."""

    grace: float
    entity_wait: float
    keep: float
    guarded: list[str]

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        """Read a config entry's options."""
        options = {**DEFAULTS, **options}
        return cls(
            grace=options[CONF_GRACE] * 60,
            entity_wait=options[CONF_ENTITY_WAIT],
            keep=options[CONF_KEEP_DAYS] * 86400,
            guarded=options.get(CONF_GUARDED, []),
        )
