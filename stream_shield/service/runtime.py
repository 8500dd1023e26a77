"""The clock and the threads that the loop is given. A simulation passes its own, and so runs without either."""

import queue
import threading
import time
from collections.abc import Callable, Collection
from concurrent import futures
from dataclasses import dataclass
from typing import Protocol

from stream_shield.kafka import connection


@dataclass(frozen=True)
class Clock:
    now: Callable[[], int] = connection.now
    """The wall clock in microseconds, which dates the decisions."""
    monotonic: Callable[[], float] = time.monotonic
    """Seconds, for timeouts."""
    sleep: Callable[[float], None] = time.sleep


SYSTEM_CLOCK = Clock()


class Executor(Protocol):
    """Runs jobs one at a time, in the order given, while the loop goes on."""

    def execute(self, job: Callable[[], None]) -> None: ...

    def wait(self, results: Collection[futures.Future[None]], seconds: float) -> None:
        """Block until the jobs have set these results, or the time is up."""

    def shut_down(self) -> None:
        """End after the jobs given so far, without waiting for them."""


class ThreadExecutor:
    """A daemon thread. With a `ThreadPoolExecutor`, a call to a dead broker would keep the process from exiting."""

    def __init__(self, name: str) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        threading.Thread(target=self._run, name=name, daemon=True).start()

    def execute(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)

    def wait(self, results: Collection[futures.Future[None]], seconds: float) -> None:
        futures.wait(results, seconds)

    def shut_down(self) -> None:
        self._jobs.put(None)

    def _run(self) -> None:
        while (job := self._jobs.get()) is not None:
            job()
            # A job holds its batch, which should not stay in memory until the next job comes.
            del job
