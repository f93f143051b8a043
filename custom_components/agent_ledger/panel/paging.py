"""No answer holds more than a page, however much there is."""

from collections.abc import Sequence
from typing import Any

PAGE = 25


def cut[T](items: Sequence[T], offset: int) -> tuple[Sequence[T], dict[str, Any]]:
    """Return a page, and where it lies. Past the end, that is the last page."""
    offset = min(offset, last_offset(len(items)))
    return items[offset : offset + PAGE], place(offset, len(items))


def last_offset(total: int) -> int:
    """Return where the last page begins."""
    return max(total - 1, 0) // PAGE * PAGE


def place(offset: int, total: int, size: int = PAGE) -> dict[str, Any]:
    """Say where a page lies."""
    return {"offset": offset, "total": total, "page_size": size}
