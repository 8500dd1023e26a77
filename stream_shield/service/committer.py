"""Takes a partition's sealed batches to Kafka, in order and off the loop's thread."""

import traceback
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from stream_shield.kafka.connection import Connection, UnreachableError
from stream_shield.service.batch import AfterCommit, Batch
from stream_shield.service.runtime import Clock, Executor
from stream_shield.service.transactor import Transactor

T = TypeVar("T")


class Committer:
    """The only way from a session to the output topics: `take_over` once, then `submit` each batch.

    A batch is final bytes, and every step between sealing it and telling its observers is in `submit`. Each batch
    builds on those before it, so once a job has failed, all later ones fail without running.
    """

    def __init__(
        self,
        connection: Connection,
        partition: int,
        group_metadata: Callable[[], Any],
        clock: Clock,
        executor: Executor,
        on_done: Callable[[], None],
    ) -> None:
        """`on_done` is called on the executor after each job, to wake the loop."""
        self._transactor = Transactor(connection, partition, self._generation, clock)
        self._group_metadata = group_metadata
        self._executor = executor
        self._on_done = on_done
        self._failure: Exception | None = None
        self._is_closed = False
        self._in_flight: deque[tuple[Future[None], list[AfterCommit]]] = deque()

    @property
    def in_flight(self) -> int:
        """How many batches were submitted and are not yet known to have committed."""
        return len(self._in_flight)

    def take_over(self, restore: Callable[[], T]) -> Future[T]:
        """Fence the partition's last owner, and then call `restore`, whose state can no longer change."""
        self._start(self._transactor.fence)
        return self._start(restore)

    def submit(self, batch: Batch) -> None:
        committed = self._start(partial(self._transactor.commit, batch))
        self._in_flight.append((committed, batch.after_commit))

    def collect(self) -> None:
        """Tell the observers of the batches that have committed, and raise the error of one that has failed."""
        while self._in_flight and self._in_flight[0][0].done():
            committed, callbacks = self._in_flight.popleft()
            committed.result()
            for callback in callbacks:
                callback()

    def finish(self, seconds: float) -> None:
        """Wait that long at most for the batches in flight."""
        self._executor.wait([committed for committed, _ in self._in_flight], seconds)
        self.collect()

    def close(self) -> None:
        """Drop the batches that have not started. The one under way may still commit."""
        self._is_closed = True
        self._executor.execute(self._transactor.close)
        self._executor.shut_down()

    def _generation(self) -> Any:
        """Fencing: after a rebalance, a partition that we gave up must not commit under the new group generation."""
        metadata = self._group_metadata()
        self._require_open()
        return metadata

    def _require_open(self) -> None:
        if self._is_closed:
            raise UnreachableError("the partition was given up")

    def _start(self, job: Callable[[], T]) -> Future[T]:
        result: Future[T] = Future()
        self._executor.execute(partial(self._run, job, result))
        return result

    def _run(self, job: Callable[[], T], result: Future[T]) -> None:
        try:
            if self._failure is not None:
                raise self._failure
            self._require_open()
            result.set_result(job())
        except Exception as failure:
            # The frames would keep a producer alive, and with it a thread and a socket for each broker.
            traceback.clear_frames(failure.__traceback__)
            self._failure = failure
            result.set_exception(failure)
        self._on_done()
