"""What a reader of the history is told."""

from collections.abc import Iterable

from stream_shield.engine.events import AccountValued
from stream_shield.engine.records import Cause, Stop
from stream_shield.limits.resolved import Limits
from stream_shield.model.messages import Command, Decision, Execution, Parent
from stream_shield.review.history.books import RecordedBook


class Listener:
    """Override the calls that you need. It is told only of the window, and of each partition in its own order.

    Every partition obeys each command, so one command may be told once for each. A book goes on changing after a call.
    """

    def window_opened(self, books: Iterable[RecordedBook], stops: Iterable[Stop]) -> None:
        """One partition's books, and the stops in force on it, at the window's start."""

    def decided(self, decision: Decision, book: RecordedBook | None, valued: AccountValued | None) -> None:
        """`book` and `valued` include the decision's order. Each is None where the record has none."""

    def book_changed(self, at: int, book: RecordedBook) -> None:
        """Something other than a decision may have changed the book."""

    def reported(self, report: Execution) -> None:
        """The OMS's report has come, whether or not the shield could book it."""

    def parent_ended(self, terms: Parent) -> None:
        """It is cancelled or out of time. Some of its orders may still be working."""

    def commanded(self, at: int, command: Command) -> None:
        """An operator's command has come. The calls below say what came of it."""

    def limits_set(self, at: int, command: Command | None, version: int, old: Limits | None, new: Limits) -> None:
        """`command` is None if temporary limits lapsed."""

    def stop_imposed(self, at: int, stop: Stop) -> None:
        """By an operator or by the shield. `stop` holds the one cause that is new."""

    def stop_lifted(self, at: int, stop: Stop, command: Command | None, remaining: list[Cause]) -> None:
        """`command` is None if the shield lifted it. `remaining` still stop the same account, symbol and policy."""
