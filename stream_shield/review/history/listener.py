"""What a reader of the history is told."""

from collections.abc import Iterable
from typing import Protocol

from stream_shield.engine.records import Stop
from stream_shield.limits.resolved import Limits
from stream_shield.model.messages import Command, Decision
from stream_shield.review.history.books import RecordedBook


class Listener(Protocol):
    """It is told only of the window, and of each partition in that partition's own order.

    Every partition obeys each command, so one command may be told once for each. A book changes after the call.
    """

    def window_opened(self, books: Iterable[RecordedBook], stops: Iterable[Stop]) -> None:
        """One partition's books, and the stops in force on it, at the window's start."""

    def decided(self, decision: Decision, book: RecordedBook | None) -> None:
        """`book` includes the decision's order. It is None if the partition has no such book."""

    def book_changed(self, at: int, book: RecordedBook) -> None:
        """Something other than a decision may have changed the book."""

    def limits_set(self, at: int, command: Command, version: int, old: Limits | None, new: Limits) -> None: ...

    def stop_commanded(self, at: int, command: Command) -> None:
        """An operator's halt, reduce-only or resume."""
