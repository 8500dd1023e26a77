"""Checks the scope of a stop for typos, and finds what a resume would lift."""

import difflib
from typing import NamedTuple

from stream_shield.kafka.connection import Connection
from stream_shield.kafka.control_log import limits_in_force
from stream_shield.limits.resolved import Limits
from stream_shield.operations.projection import read_projections
from stream_shield.operations.scope import Scope, Scopes
from stream_shield.operations.status_rows import StopRow, stop_rows


def find_typo(connection: Connection, scopes: Scopes) -> str | None:
    """Why the scope looks mistyped, if it does. A list of symbols may name some that have no book."""
    _, limits = limits_in_force(connection)
    scope = Scope(scopes.account, None, scopes.policy_id) if scopes.is_list else scopes.each()[0]
    if limits is None or scope.is_in(limits):
        return None
    if any(scope.is_held_in(projection.ledger) for projection in read_projections(connection, scope.account)):
        return None
    return f"{scope} matches nothing in the limits{_hint(scope, limits)}"


def symbols_without_books(connection: Connection, scopes: Scopes) -> dict[str, str | None]:
    """Each with the limits' spelling of it, if one differs only in case."""
    _, limits = limits_in_force(connection)
    accounts = {} if limits is None else limits.books
    known = {symbol for name, books in accounts.items() if scopes.account in (None, name) for symbol in books}
    folded = {symbol.casefold(): symbol for symbol in sorted(known - set(scopes.symbols))}
    return {symbol: folded.get(symbol.casefold()) for symbol in scopes.symbols if symbol not in known}


def _hint(scope: Scope, limits: Limits) -> str:
    symbols = {symbol for books in limits.books.values() for symbol in books}
    policies = {policy for account in limits.accounts.values() for policy in account.policies}
    for name, known in zip(scope, (set(limits.accounts), symbols, policies), strict=True):
        if name is not None and name not in known:
            folded = {each.casefold(): each for each in sorted(known)}
            for nearest in difflib.get_close_matches(name.casefold(), folded, n=1):
                return f" (the nearest name is {folded[nearest]})"
    return ""


class StopsAround(NamedTuple):
    own: list[StopRow]
    """The stops of exactly these scopes."""
    others: list[StopRow]
    """Those that cover some of them."""
    stopped_parents: list[str]
    """Those that a resume of these scopes would let go on."""


def stops_around(connection: Connection, scopes: Scopes) -> StopsAround:
    """Pending commands count as applied."""
    rows: dict[object, StopRow] = {}
    named, parents = set(scopes.each()), []
    for projection in read_projections(connection, scopes.account):
        rows |= stop_rows(projection.ledger.stops().values())
        for name, account in projection.ledger.accounts().items():
            if Scope(name) in named:
                stopped = (each for each in account.parents() if each.is_stopped and each.state != "ENDED")
                parents += [each.terms.parent_id for each in stopped]
    others = [row for row in rows.values() if row.scope not in named and scopes.overlaps(row.scope)]
    return StopsAround([row for row in rows.values() if row.scope in named], others, parents)
