"""A disk that keeps, through a power cut, only what was really fsynced.

The ledger's files are rebuilt from the system calls that the shim saw. A kill keeps
unsynced writes in the page cache, where a later power cut can still take them.
"""

import ctypes
from dataclasses import dataclass, field
import errno
import os
from pathlib import Path
import time

from .machine import SHIM

_WRITE, _TRUNCATE, _SYNC, _UNLINK = range(4)
_HOOK = ctypes.CFUNCTYPE(
    *(ctypes.c_int, ctypes.c_int, ctypes.c_int),
    *(ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64),
)
FAULTS = {
    "full": {_WRITE: errno.ENOSPC},
    "unwritable": {_WRITE: errno.EIO},
    "unsyncable": {_SYNC: errno.EIO},
    "read-only": dict.fromkeys((_WRITE, _TRUNCATE, _UNLINK), errno.EROFS),
}


@dataclass
class File:
    synced: bytearray = field(default_factory=bytearray)
    # Offsets and data. No data is a truncation.
    cached: list = field(default_factory=list)

    def apply(self, content):
        for offset, data in self.cached:
            content.extend(bytes(max(0, offset - len(content))))
            if data is None:
                del content[offset:]
            else:
                content[offset : offset + len(data)] = data
        return content

    def sync(self):
        self.apply(self.synced)
        self.cached.clear()


class Disk:
    """Each boot gets a folder of its own, so a dead hub can touch nothing."""

    def __init__(self, root, installed, moment):
        self._root, self._moment, self._boots = root, moment, 0
        self.fault = None
        # The faults that the ledger has met since then, and when it first met each.
        self.met = {}
        self._ledger_folder = None
        # The ledger's folder as programs see it, and as of its last fsync.
        self._files = {
            name.removeprefix("agent_ledger/"): File(bytearray(data))
            for name, data in installed.items()
            if name.startswith("agent_ledger/")
        }
        self._synced_files = dict(self._files)
        # Home Assistant replaces its own files whole: each version that may survive.
        self._versions = {
            name: [data] for name, data in installed.items() if ".storage/" in name
        }
        self._synced_data = set()
        self._hook = _HOOK(self._called)
        pointer = ctypes.cast(self._hook, ctypes.c_void_p).value
        ctypes.c_void_p.in_dll(SHIM, "chaos_hook").value = pointer

    def mount(self):
        """Lay out what there is, and return the configuration folder."""
        self._boots += 1
        self._folder = folder = self._root / str(self._boots)
        (folder / ".storage").mkdir(parents=True)
        (ledger := folder / "agent_ledger").mkdir(0o700)
        for name, file in self._files.items():
            (ledger / name).write_bytes(file.apply(bytearray(file.synced)))
        for name, versions in self._versions.items():
            (folder / name).write_bytes(versions[-1])
        self._ledger_folder = str(ledger)
        return folder

    def unmount(self):
        """From this instant, nothing more is written."""
        self._note_new_files()
        self._ledger_folder = None
        for path in sorted((self._folder / ".storage").iterdir()):
            versions = self._versions.setdefault(f".storage/{path.name}", [b""])
            if (data := path.read_bytes()) in self._synced_data:
                versions[:] = [data]
            elif data != versions[-1]:
                versions.append(data)
        self._versions = {k: v for k, v in self._versions.items() if v[-1]}

    def lose_power(self, random, *, torn):
        """Lose all that was not fsynced, or if `torn` a random part of it."""
        self._files = dict(self._synced_files)
        for file in self._files.values():
            file.cached = [w for w in file.cached if torn and random.random() < 0.7]
            file.sync()
        self._versions = {
            name: [data]
            for name, versions in self._versions.items()
            if (data := random.choice(versions) if torn else versions[0])
        }

    def _note_new_files(self):
        for path in sorted(Path(self._ledger_folder).iterdir()):
            if path.name not in self._files and not path.name.endswith("-shm"):
                self._files[path.name] = File()

    def _error(self, op):
        return FAULTS.get(self.fault, {}).get(op)

    def _called(self, op, fd, data, size, offset):
        if self._ledger_folder is None:
            return 0
        if op == _UNLINK:
            path = ctypes.string_at(data).decode()
        else:
            path = os.readlink(f"/proc/self/fd/{fd}")  # noqa: PTH115
        folder, _, name = path.rpartition("/")
        if op == _SYNC and path == self._ledger_folder:
            if error := self._error(op):
                return error
            self._note_new_files()
            self._synced_files = dict(self._files)
        elif op == _SYNC and folder.endswith("/.storage"):
            self._synced_data.add(Path(path).read_bytes())
        elif folder == self._ledger_folder and not name.endswith("-shm"):
            return self._change(op, name, data and ctypes.string_at(data, size), offset)
        return 0

    def _change(self, op, name, data, offset):
        self._moment("sync" if op == _SYNC else "write")
        if self._ledger_folder is None:
            return 0
        if error := self._error(op):
            self.met.setdefault(self.fault, time.monotonic())
            return error
        if op == _UNLINK:
            self._files.pop(name, None)
            return 0
        if (file := self._files.get(name)) is None:
            file = self._files[name] = File()
        if op == _SYNC:
            file.sync()
            if name.startswith("ledger"):
                self.met = {}
            self._moment("sync")
        else:
            file.cached.append((offset, data))
        return 0
