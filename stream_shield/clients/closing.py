"""Closes a client exactly once: by `close`, at the end of a `with` block, or else when the program exits."""

import atexit
import threading
from abc import ABC, abstractmethod
from typing import Self


class Client(ABC):
    def __init__(self) -> None:
        """Call it last, once there is something to close."""
        self._is_closed = False
        self._reading_thread = threading.current_thread()
        # Left to the interpreter's teardown, queued records would be lost and a group's consumer would hang.
        atexit.register(self._close_at_exit)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._close(is_clean=error is None)

    def close(self) -> None:
        """Send what is queued, and disconnect. It raises if Kafka does not confirm everything in time."""
        self._close(is_clean=True)

    def _close(self, is_clean: bool) -> None:
        if not self._is_closed:
            self._is_closed = True
            atexit.unregister(self._close_at_exit)
            try:
                self._finish_writing()
            finally:
                self._stop_reading(is_clean)

    def _close_at_exit(self) -> None:
        if self._reading_thread is threading.current_thread() or not self._reading_thread.is_alive():
            self._close(is_clean=False)
        else:
            self._finish_writing()  # A daemon thread is still polling, and closing a consumer under it would hang.

    @abstractmethod
    def _finish_writing(self) -> None: ...

    @abstractmethod
    def _stop_reading(self, is_clean: bool) -> None:
        """`is_clean` is false after an exception, and in a program that exits without closing the client."""
