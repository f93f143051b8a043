"""Facts, conversation turns and documents, and finding them again."""

from .issues import clear_issues
from .memory import Memory

__all__ = ["Memory", "clear_issues"]
