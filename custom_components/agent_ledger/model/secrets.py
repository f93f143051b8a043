"""Secrets are found by the name of their field, and hidden by value everywhere."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
import re
from typing import Any

from homeassistant.helpers.redact import REDACTED

_SECRET_NAME = re.compile(
    r"(^|_)(codes?|(user|pass|pin)code|pins?|password|passwd|passphrase|pwd|tokens?"
    r"|secrets?|credentials?|credential_data|(api|access|private|secret)_?key"
    r"|authorization)$"
)
_HARMLESS_NAME = re.compile(
    r"(status|return|exit|error|http|country|area|zip|postal|post|language|currency"
    r"|colou?r|weather|condition|event|key)_code$|(max|input|output|total)_tokens$"
)
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[-\s.]")
# Shorter values would match inside too much else. They are hidden in their field only.
_SHORTEST = 3


@lru_cache(maxsize=1024)
def _is_secret(name: object) -> bool:
    words = _WORD_BREAK.sub("_", str(name)).lower()
    return bool(_SECRET_NAME.search(words)) and not _HARMLESS_NAME.search(words)


def find(value: Any, *, secret: bool = False) -> set[str]:
    """Return the codes, passwords and tokens in `value`."""
    found: set[str] = set()
    if isinstance(value, dict):
        for name, item in value.items():
            inside = secret or _is_secret(name)
            if inside or not isinstance(item, (str, int, float)):
                found |= find(item, secret=inside)
    elif isinstance(value, (list, tuple)):
        for item in value:
            found |= find(item, secret=secret)
    elif secret and isinstance(value, (str, int)) and not isinstance(value, bool):
        text = str(value).strip().removeprefix("Bearer ")
        if len(text) >= _SHORTEST and "{{" not in text:
            found.add(text)
    return found


class Redactor:
    """Hides a run's secrets in plain JSON data."""

    def __init__(self, secrets: Iterable[str]) -> None:
        longest_first = sorted(secrets, key=len, reverse=True)
        self._pattern = (
            re.compile("|".join(map(re.escape, longest_first)))
            if longest_first
            else None
        )

    def text(self, text: str) -> str:
        """Return `text` without the secrets."""
        return self._pattern.sub(REDACTED, text) if self._pattern else text

    def __call__(self, value: Any) -> Any:
        """Return a copy of `value` without the secrets."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self(item) for item in value]
        if isinstance(value, (dict, Mapping)):
            return {
                self(name): REDACTED if item and _is_secret(name) else self(item)
                for name, item in value.items()
            }
        if self._pattern and self._pattern.fullmatch(str(value)):
            return REDACTED
        return value
