"""Names that every layer shares."""

from typing import Final

DOMAIN: Final = "agent_ledger"
NAME: Final = "Agent Ledger"

CONF_ENTITY_WAIT: Final = "entity_wait"
CONF_GRACE: Final = "grace"
CONF_GUARDED: Final = "guarded"
CONF_KEEP_DAYS: Final = "keep_days"
CONF_NOTIFY: Final = "notify"
