"""Recording, on a full disk, that something was sent which the ledger does not show.

An empty file lies beside the ledger while that holds all that was sent. Deleting it
needs no space.
"""

from contextlib import suppress
import os
from pathlib import Path

_NAME = "ledger.seal"


def is_intact(folder: Path) -> bool:
    """Tell whether the ledger holds all that was sent."""
    return (folder / _NAME).exists()


def put(folder: Path, intact: bool) -> None:
    """Make or break the seal, if the disk allows even that."""
    if is_intact(folder) is intact:
        return
    with suppress(OSError):
        if intact:
            (folder / _NAME).touch(0o600)
        else:
            (folder / _NAME).unlink()
        directory = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)
