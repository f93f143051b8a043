"""Who is talking to an agent. Each speaker sees and steers only their own runs."""

from dataclasses import dataclass

from homeassistant.core import Context

# Automations and other callers with neither a user nor a device.
ANONYMOUS = "anonymous"


@dataclass(frozen=True, slots=True)
class Speaker:
    """A user, or else a satellite. `assistant` decides what is exposed."""

    context: Context
    device_id: str | None = None
    assistant: str = "conversation"

    @property
    def owner(self) -> str | None:
        """Whose memories the speaker's are."""
        return self.context.user_id or self.device_id

    @property
    def id(self) -> str:
        """What the speaker's runs and turns are filed under."""
        return self.owner or ANONYMOUS
