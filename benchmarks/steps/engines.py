"""Each engine in a process and on a database of its own, behind one interface."""

import asyncio
from contextlib import suppress
import json
import os
from pathlib import Path
import struct
import subprocess
from typing import Any, Self

from demo.hub import Hub

HERE = Path(__file__).resolve().parent


class Disk:
    """Counts and slows one engine's fsyncs, through `fsync.c`."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        library, self._shared = folder / "fsync.so", folder / "fsync"
        compile_shim = [
            "cc",
            "-O2",
            "-shared",
            "-fPIC",
            "-o",
            library,
            HERE / "fsync.c",
        ]
        subprocess.run(compile_shim, check=True)
        self._shared.write_bytes(bytes(16))
        self.env = {"LD_PRELOAD": str(library), "FSYNC_SHIM": str(self._shared)}

    def reset(self, delay: float = 0) -> None:
        """Count from zero, and add `delay` seconds to each fsync."""
        with self._shared.open("r+b") as shared:
            shared.write(struct.pack("qq", 0, round(delay * 1e9)))

    @property
    def fsyncs(self) -> int:
        return struct.unpack("qq", self._shared.read_bytes())[0]


class Peer:
    """One of the engines in `peers/worker.py`."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self.disk = Disk(folder)
        self._database = folder / "peer.db"

    async def __aenter__(self) -> Self:
        await self._spawn()
        await self.request("open")
        return self

    async def __aexit__(self, *_: object) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()
        await self._process.wait()

    async def _spawn(self) -> None:
        self._process = await asyncio.create_subprocess_exec(
            *(HERE / "peers/.venv/bin/python", "-I", HERE / "peers/worker.py"),
            *(self.name, self._database),
            env=os.environ | self.disk.env | {"LANGSMITH_TRACING": "false"},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
        )

    async def request(self, *request: Any) -> float:
        self._process.stdin.write(f"{json.dumps(request)}\n".encode())
        if not (answer := await self._process.stdout.readline()):
            raise RuntimeError(f"{self.name} failed in {request[0]}")
        return float(answer)

    async def kill_and_recover(self, ids: list[str]) -> float:
        await self.__aexit__()
        await self._spawn()
        return await self.request("recover", ids)


class Ledger:
    """Agent Ledger in a real Home Assistant, with the `bench` integration."""

    def __init__(self, name: str, folder: Path, *, lights: int) -> None:
        self.name = name
        self.disk = Disk(folder)
        self._hub = Hub(folder)
        self._hub.env |= self.disk.env
        self._hub.files.link(HERE / "bench")
        self._hub.config["bench"] = {"entities": bool(lights), "lights": lights}

    async def __aenter__(self) -> Self:
        await self._hub.__aenter__()
        await self._hub.install()
        await self._hub.boot()
        return self

    async def __aexit__(self, error_type: type | None, *_: object) -> None:
        await self._hub.__aexit__()
        if error_type:
            print(self._hub.log[-4000:])

    async def request(self, *request: Any) -> float:
        answer = await self._hub.call("bench.request", response=True, request=request)
        return answer["seconds"]

    async def kill_and_recover(self, ids: list[str]) -> float:
        await self._hub.kill()
        self._hub.files.set_entry("agent_ledger", disabled_by="user")
        await self._hub.boot()
        seconds = await self.request("recover", ids)
        await self.request("verify", ids)
        return seconds


class Scripts(Ledger):
    """The same plans as Home Assistant's own scripts, which are not durable."""

    async def request(self, _run: str, *arguments: Any) -> float:
        return await super().request("run_as_scripts", *arguments)
