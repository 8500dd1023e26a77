"""Checks the scope of a stop for typos, and finds what a resume would lift."""

import difflib

from stream_shield.kafka.connection import Connection
from stream_shield.kafka.control_log import limits_in_force
from stream_shield.limits.resolved import Limits
from stream_shield.operations.projection import read_projections
from stream_shield.operations.scope import Scope
from stream_shield.operations.status_rows import StopRow, stop_rows


def find_typo(connection: Connection, scope: Scope) -> str | None:
    """Why the scope looks mistyped, if it does."""
    _, limits = limits_in_force(connection)
    if limits is None or scope.is_in(limits):
        return None
    if any(scope.is_held_in(projection.ledger) for projection in read_projections(connection, scope.account)):
        return None
    return f"{scope} matches nothing in the limits{_hint(scope, limits)}"


def _hint(scope: Scope, limits: Limits) -> str:
    symbols = {symbol for books in limits.books.values() for symbol in books}
    policies = {policy for account in limits.accounts.values() for policy in account.policies}
    for name, known in zip(scope, (set(limits.accounts), symbols, policies), strict=True):
        if name is not None and name not in known:
            folded = {each.casefold(): each for each in sorted(known)}
            for nearest in difflib.get_close_matches(name.casefold(), folded, n=1):
                return f" (the nearest name is {folded[nearest]})"
    return ""


def stops_around(connection: Connection, scope: Scope) -> tuple[list[StopRow], list[StopRow]]:
    """The stops of exactly this scope, and the others that cover some of it. Pending commands count as applied."""
    rows: dict[object, StopRow] = {}
    for projection in read_projections(connection, scope.account):
        rows |= stop_rows(projection.ledger.stops().values())
    near = [row for row in rows.values() if scope.overlaps(row.scope)]
    return [row for row in near if row.scope == scope], [row for row in near if row.scope != scope]
