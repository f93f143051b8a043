"""The part of the command table for door codes. A slot is a subject of its own."""

from collections.abc import Callable

from .rule import READ, Data, Rule, each, rest, setting


def _slot(*fields: str, prefix: str = "") -> Callable[[Data], str]:
    """Name a code's slot, so that 3, 3.0 and "03" are the same one."""

    def part(value: object) -> str:
        text = str(value).strip().casefold()
        return str(int(float(text))) if text.removesuffix(".0").isdecimal() else text

    return lambda data: prefix + " ".join(part(data.get(f, "new")) for f in fields)


def _codes(grant: str, revoke: str, facet: Callable[[Data], str]) -> dict[str, Rule]:
    """Granting is guarded, so no restart creates a permission or extends one."""
    return {
        **each(setting(guarded=True, facet=facet), grant),
        **each(rest(facet=facet), revoke),
    }


# Actions of other integrations on their locks. No state shows a code.
LOCK_ACTIONS: dict[str, dict[str, Rule]] = {
    "matter": {
        **_codes(
            "set_lock_credential",
            "clear_lock_credential",
            _slot("credential_type", "credential_index"),
        ),
        **_codes(
            "set_lock_user", "clear_lock_user", _slot("user_index", prefix="user ")
        ),
        **each(READ, "get_lock_info get_lock_users get_lock_credential_status"),
    },
    "schlage": {**_codes("add_code", "delete_code", _slot("name")), "get_codes": READ},
    "zha": _codes(
        "set_lock_user_code enable_lock_user_code",
        "clear_lock_user_code disable_lock_user_code",
        _slot("code_slot"),
    ),
    "zwave_js": {
        **_codes("set_lock_usercode", "clear_lock_usercode", _slot("code_slot")),
        # A user's credentials share its slot: the lock may choose their own.
        **_codes(
            "set_user set_credential",
            "delete_user delete_credential delete_all_credentials",
            _slot("user_id", prefix="user "),
        ),
        **each(READ, "get_lock_usercode get_users get_credential_capabilities"),
    },
}
