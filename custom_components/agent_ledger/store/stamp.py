"""Telling a restored backup from a crash during a backup.

An empty file lies beside the ledger while a backup is taken, and the ledger records
the file's identity on the disk. A copy of the file cannot have the same identity.
"""

from contextlib import suppress
from pathlib import Path

_NAME = "backup.stamp"


def identity(folder: Path) -> list[int] | None:
    """Return what tells the stamp from a copy of it, or None if there is no stamp."""
    try:
        stat = (folder / _NAME).stat()
    except FileNotFoundError:
        return None
    return [stat.st_ino, stat.st_ctime_ns]


def place(folder: Path) -> list[int] | None:
    """Put the stamp down, and return its identity."""
    # On a disk that takes no file, the backup must go ahead all the same.
    with suppress(OSError):
        folder.mkdir(0o700, exist_ok=True)
        (folder / _NAME).touch(0o600)
    return identity(folder)


def remove(folder: Path) -> None:
    """Take the stamp away."""
    with suppress(OSError):
        (folder / _NAME).unlink()
