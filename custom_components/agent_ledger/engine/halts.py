"""The ways that a sequence stops short, as Home Assistant's scripts know them."""

from typing import Any

from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers.script import CONFIGURATION_ERRORS


class Stopped(BaseException):
    """The strand was told to stop: its run ended, or Home Assistant is stopping."""


class Dozing(BaseException):
    """The run gives up its task until it is woken, and then resumes from its cursor."""


class ConditionFalse(Exception):
    """A condition step ends its own block, and nothing more."""


class Halt(Exception):
    """Unwinds every block up to the script's top. Storable, for parallel branches."""

    def as_stored(self) -> list[Any]:
        """Return the stored form."""
        return [type(self).__name__, *self.args]

    @staticmethod
    def from_stored(stored: list[Any]) -> Halt:
        """Undo `as_stored`."""
        return _HALTS[stored[0]](*stored[1:])


class Finish(Halt):
    """A `stop` step. Arguments: its text, and the response."""


class Abort(Halt):
    """Ends a script as failed, though not the plan that called it. Argument: why."""


class Failure(Halt):
    """A step raised an error. Arguments: its text, and its class of error."""

    @classmethod
    def of(cls, err: BaseException) -> Failure:
        """Wrap an error."""
        if isinstance(err, CONFIGURATION_ERRORS):
            kind = "configuration"
        else:
            kind = "expected" if isinstance(err, HomeAssistantError) else "unexpected"
        return cls(str(err) or type(err).__name__, kind)

    def can_be_ignored(self, *, by_a_call: bool) -> bool:
        """Tell whether `continue_on_error` swallows it."""
        kind: str = self.args[1]
        return kind == "expected" or (by_a_call and kind == "unexpected")


_HALTS = {halt.__name__: halt for halt in (Finish, Abort, Failure)}
