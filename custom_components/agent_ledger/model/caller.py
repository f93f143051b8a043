"""Who is asking."""

from typing import NamedTuple


class Caller(NamedTuple):
    """A user, or Home Assistant itself (an automation), which has no user."""

    user_id: str | None
    is_admin: bool

    def may_see(self, owner: str | None) -> bool:
        """Users see and control their own runs; admins see all."""
        return self.is_admin or (owner is not None and owner == self.user_id)


SYSTEM = Caller(None, is_admin=True)
