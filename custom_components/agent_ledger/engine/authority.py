"""Who may act. Home Assistant lets deleted and deactivated users through."""

from contextvars import ContextVar

from homeassistant.auth.permissions.const import POLICY_CONTROL
from homeassistant.core import Context, HomeAssistant

from ..home import internals
from ..model.caller import SYSTEM, Caller
from ..model.errors import Refused

# The ID of the run that this task works for, or was started by.
current_run: ContextVar[str | None] = ContextVar("agent_ledger_run", default=None)


async def identify(hass: HomeAssistant, user_id: str | None) -> Caller:
    """Look a user up, and refuse one that is no longer active."""
    if user_id is None:
        return SYSTEM
    user = await hass.auth.async_get_user(user_id)
    if user is None or not user.is_active:
        raise Refused("user_inactive")
    return Caller(user.id, user.is_admin)


async def require_person(hass: HomeAssistant, context: Context) -> None:
    """Refuse a call that does not come straight from a person."""
    user = await hass.auth.async_get_user(context.user_id) if context.user_id else None
    if (
        user is None
        or not user.is_active
        or user.system_generated
        or context.parent_id
        or current_run.get()
        or internals.inside_script()
        or internals.inside_model_turn()
    ):
        raise Refused("needs_a_person")


async def may_control(hass: HomeAssistant, context: Context, entity_id: str) -> bool:
    """Tell whether a call will pass the check that comes after its event."""
    if context.user_id is None:
        return True
    user = await hass.auth.async_get_user(context.user_id)
    return bool(user and user.permissions.check_entity(entity_id, POLICY_CONTROL))


async def for_cleanup(hass: HomeAssistant, context: Context) -> Context:
    """Return a context that a clean-up can be sent in, even if its user is deleted."""
    if context.user_id and await hass.auth.async_get_user(context.user_id) is None:
        return Context(parent_id=context.id)
    return context
