"""Checks the scope of a stop without holding the stop up, and finds what a resume would lift."""

import atexit
import difflib
import os
import sys
import threading
from concurrent.futures import Future

from stream_shield.engine.records import Stop
from stream_shield.kafka.connection import Connection
from stream_shield.kafka.control_log import limits_in_force
from stream_shield.limits.resolved import Limits
from stream_shield.operations.projection import read_projections
from stream_shield.operations.scope import Scope


class ScopeCheck:
    """Looks for the scope in the limits, on a thread of its own: the topics may be slow, or closed to this login."""

    def __init__(self, connection: Connection, scope: Scope) -> None:
        self._fault: Future[str] = Future()
        self._thread = threading.Thread(target=self._check, args=(connection, scope), daemon=True)
        self._thread.start()
        atexit.register(self._abandon)

    def _abandon(self) -> None:
        """An interpreter that shuts down around a thread in librdkafka aborts. An unchecked scope exits with 1."""
        if not self._fault.done():
            sys.stdout.flush()
            os._exit(1)
        self._thread.join()

    def _check(self, connection: Connection, scope: Scope) -> None:
        try:
            _, limits = limits_in_force(connection)
            if limits is None or scope.is_in(limits):
                self._fault.set_result("")
            else:
                held = any(
                    scope.is_held_in(projection.ledger) for projection in read_projections(connection, scope.account)
                )
                self._fault.set_result("" if held else f"{scope} matches nothing in the limits{_hint(scope, limits)}")
        except Exception as error:
            self._fault.set_exception(error)

    def fault(self, seconds: float) -> str | None:
        """Why the scope looks like a typo; "" if it does not; None if that cannot be told in time."""
        self._thread.join(seconds)
        return self._fault.result() if self._fault.done() and not self._fault.exception() else None


def _hint(scope: Scope, limits: Limits) -> str:
    symbols = {symbol for books in limits.books.values() for symbol in books}
    policies = {policy for account in limits.accounts.values() for policy in account.policies}
    for name, known in zip(scope, (set(limits.accounts), symbols, policies), strict=True):
        if name is not None and name not in known:
            folded = {each.casefold(): each for each in sorted(known)}
            for nearest in difflib.get_close_matches(name.casefold(), folded, n=1):
                return f" (the nearest name is {folded[nearest]})"
    return ""


def stops_around(connection: Connection, scope: Scope) -> tuple[list[Stop], list[Stop]]:
    """The stops of exactly this scope, and the others that cover some of it. Pending commands count as applied."""
    stops = {
        key: stop for each in read_projections(connection, scope.account) for key, stop in each.ledger.stops().items()
    }
    near = [stop for stop in stops.values() if scope.overlaps(Scope.of(stop))]
    return [stop for stop in near if Scope.of(stop) == scope], [stop for stop in near if Scope.of(stop) != scope]
