"""Errors carry a translation key and placeholders; Home Assistant words them."""

from collections.abc import Iterable
from typing import Self

from homeassistant.exceptions import HomeAssistantError, ServiceValidationError

from ..const import DOMAIN
from .secrets import Redactor


class LedgerError(HomeAssistantError):
    """Something went wrong. `key` names a message under `exceptions`."""

    def __init__(self, key: str, /, **placeholders: object) -> None:
        super().__init__(
            translation_domain=DOMAIN,
            translation_key=key,
            translation_placeholders={k: str(v) for k, v in placeholders.items()},
        )

    def redacted(self, secrets: Iterable[str]) -> Self:
        """Return the same error without the given secrets."""
        hide = Redactor(secrets)
        given = self.translation_placeholders or {}
        return type(self)(
            self.translation_key or "", **{k: hide.text(v) for k, v in given.items()}
        )


class Refused(LedgerError, ServiceValidationError):
    """The caller asked for something that cannot be done. Nothing was changed."""


class StorageError(LedgerError):
    """A database file cannot be read or written."""


class NewerFormat(StorageError):
    """A database file comes from a later release."""
