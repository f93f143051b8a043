"""Facts, conversation turns and documents, and finding them again."""

from .memory import Memory

__all__ = ["Memory"]
