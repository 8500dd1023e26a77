"""A read of the topics that a command can give up on: they may be slow, or closed to this login."""

import atexit
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from confluent_kafka import KafkaException

from stream_shield.errors import ShieldError

Result = TypeVar("Result")


class TimedRead(Generic[Result]):
    """`read` starts at once, on a thread of its own. A command that gives up on it must exit with 1."""

    def __init__(self, read: Callable[[], Result]) -> None:
        self._outcome: Future[Result] = Future()
        self._thread = threading.Thread(target=self._run, args=(read,), daemon=True)
        self._thread.start()

    def _run(self, read: Callable[[], Result]) -> None:
        try:
            self._outcome.set_result(read())
        except Exception as error:
            self._outcome.set_exception(error)

    def result(self, seconds: float) -> Result:
        """Raises `ShieldError` if the read has failed, or has not finished in that time."""
        self._thread.join(seconds)
        if not self._outcome.done():
            raise ShieldError(f"Kafka gave no answer in {seconds:.0f} s")
        try:
            return self._outcome.result()
        except KafkaException as error:
            raise ShieldError(str(error)) from None

    def __enter__(self) -> "TimedRead[Result]":
        return self

    def __exit__(self, *_: object) -> None:
        if self._thread.is_alive():
            atexit.register(self._exit_if_unfinished)

    def _exit_if_unfinished(self) -> None:
        """Python aborts if it shuts down while a thread is inside librdkafka, so leave without shutting down."""
        if not self._outcome.done():
            sys.stdout.flush()
            os._exit(1)
        self._thread.join()
