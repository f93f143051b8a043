"""Start Home Assistant so that it talks to this machine only.

`demo.hub` runs this file with the demo environment's Python. Each line on standard
input sets the wall clock's offset in seconds. The process ends with that input, so
it never outlives its harness.
"""

import os
import socket
import sys
import threading
import time

import aiohttp
from homeassistant import __main__ as home_assistant, bootstrap
from homeassistant.components.network import util as network
from homeassistant.helpers import aiohttp_client
import time_machine


class LoopbackResolver(aiohttp.ThreadedResolver):
    """Stands in for Home Assistant's resolver, which joins mDNS's multicast group."""

    async def resolve(self, host, port=0, family=socket.AF_INET):
        if host != "localhost":
            raise OSError(f"{host} is not on this machine")
        return await super().resolve(host, port, family)

    async def real_close(self):
        await self.close()


class WallClock:
    """Runs `offset` seconds off the true time. The monotonic clock is left alone."""

    def __init__(self) -> None:
        self._epoch = time.time() - time.monotonic()
        self._travel: time_machine.Traveller | None = None

    def set(self, offset: float) -> None:
        now = self._epoch + time.monotonic() + offset
        if self._travel:
            self._travel.move_to(now)
        elif offset:
            self._travel = time_machine.travel(now).start()


def follow_harness(clock: WallClock) -> None:
    # Unbuffered: Python aborts at exit if a thread holds the lock of a buffer.
    for line in sys.stdin.buffer.raw:
        clock.set(float(line))
    os._exit(1)


if __name__ == "__main__":
    wall_clock = WallClock()
    wall_clock.set(float(os.environ["HUB_CLOCK_OFFSET"]))
    threading.Thread(target=follow_harness, args=[wall_clock], daemon=True).start()
    network.async_get_source_ip = lambda _target: "127.0.0.1"
    aiohttp_client._async_make_resolver = lambda _hass: LoopbackResolver()  # noqa: SLF001
    # These two contact outside hosts. Leaving out the rest only shortens the boot.
    bootstrap.DEFAULT_INTEGRATIONS -= {"analytics", "marketplace"}
    if not os.environ["HUB_FULL"]:
        bootstrap.DEFAULT_INTEGRATIONS &= {"frontend", "automation", "script", "scene"}
    sys.exit(home_assistant.main())
