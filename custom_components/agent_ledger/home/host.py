"""What the kernel knows of the machine's clock, which Home Assistant does not tell."""

from contextlib import suppress
import ctypes
from pathlib import Path
from secrets import token_hex

# Only Linux has it. Given zeros, it changes nothing.
_ADJTIMEX = getattr(ctypes.CDLL(None), "adjtimex", None)
# Room for a `struct timex`. Its fourth word is how wrong the clock may be, in
# microseconds, and stands at the ceiling until a time server has answered.
_Timex = ctypes.c_long * 64
_MAX_ERROR = 3
_CEILING = 16_000_000


def boot_id() -> str:
    """Return what differs after each boot of the machine. This reads a file."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    return token_hex(4)


def clock_is_set() -> bool:
    """Tell whether a time server has vouched for the clock in the last few hours."""
    timex = _Timex()
    return bool(_ADJTIMEX and _ADJTIMEX(timex) >= 0 and timex[_MAX_ERROR] < _CEILING)
