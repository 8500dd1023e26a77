"""Does a partition's blocking work on a thread of its own, so that the loop goes on meanwhile."""

import queue
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class Committer:
    """Runs jobs in order. Once one has failed, or after `cancel`, the rest fail unrun: they built on it."""

    def __init__(self, name: str, on_done: Callable[[], None]) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any] | None]] = queue.SimpleQueue()
        self._on_done = on_done
        self._failure: BaseException | None = None
        # A call to a dead broker must not keep the process from exiting, which a ThreadPoolExecutor would.
        threading.Thread(target=self._run, name=name, daemon=True).start()

    def submit(self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put((job, future))
        return future

    def cancel(self, clean_up: Callable[[], None]) -> None:
        self._failure = self._failure or RuntimeError("the partition was given up")
        self._jobs.put((clean_up, None))

    def _run(self) -> None:
        while self._run_next():
            self._on_done()

    def _run_next(self) -> bool:
        job, future = self._jobs.get()
        if future is None:
            job()
            return False
        try:
            if self._failure is not None:
                raise self._failure
            future.set_result(job())
        except Exception as failure:
            # The frames would keep a producer alive, and with it a thread and a socket for each broker.
            traceback.clear_frames(failure.__traceback__)
            self._failure = failure
            future.set_exception(failure)
        return True
