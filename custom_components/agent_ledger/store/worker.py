"""A thread that does work for the event loop, in order.

An executor would do, but for the locks and the second future that it puts on the path
of every command.
"""

import asyncio
from collections.abc import Callable
from queue import SimpleQueue
from threading import Thread
from typing import Any

from ..model.errors import StorageError

type _Job = tuple[Callable[[], Any], asyncio.Future[Any]]


class Worker:
    """Starts with its first job."""

    def __init__(self, name: str) -> None:
        self._loop = asyncio.get_running_loop()
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._thread = Thread(target=self._work, name=name, daemon=True)
        self._stopped = False

    def run[T](self, work: Callable[[], T]) -> asyncio.Future[T]:
        """Have `work` done. It is done even if the future is cancelled."""
        if self._stopped:
            raise StorageError("not_loaded")
        if self._thread.ident is None:
            self._thread.start()
        self._jobs.put((work, future := self._loop.create_future()))
        return future

    async def stop(self) -> None:
        """Finish what was asked for, and end the thread."""
        self._stopped = True
        self._jobs.put(None)
        await self._loop.run_in_executor(None, self._thread.join)

    def _work(self) -> None:
        outcome: tuple[Any, Exception | None]
        while job := self._jobs.get():
            try:
                outcome = (job[0](), None)
            except Exception as err:  # noqa: BLE001 - raised by the future.
                outcome = (None, err)
            self._loop.call_soon_threadsafe(_settle, job[1], *outcome)
            del job, outcome


def _settle(future: asyncio.Future[Any], result: Any, error: Exception | None) -> None:
    if future.cancelled():
        return
    if error is None:
        future.set_result(result)
    else:
        future.set_exception(error)
