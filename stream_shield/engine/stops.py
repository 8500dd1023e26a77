"""Halts and reduce-only stops. Only a resume of the same scope lifts one."""

from typing import Final

from stream_shield.engine.book import Account
from stream_shield.engine.cancels import cancel_what_must_go
from stream_shield.engine.ledger import Ledger
from stream_shield.engine.records import Stop
from stream_shield.model.messages import SHIELD

MAX_TEXT: Final = 1000


def impose(ledger: Ledger, stop: Stop, now: int) -> bool:
    """False if nothing is new. One resume lifts a scope, so a second cause is added to the reason for its reader."""
    if stop.account is not None and not ledger.owns(stop.account):
        return False
    scope = stop.kind, stop.account, stop.symbol, stop.policy_id
    stop.by, stop.reason = stop.by[:MAX_TEXT], stop.reason[:MAX_TEXT]
    first, addition = ledger.stops.get(scope), f"; also {stop.by}: {stop.reason}"
    if first is None:
        ledger.stops[scope] = stop
        for book in ledger.books(stop.account, stop.symbol):
            book.stops.append(stop)
            cancel_what_must_go(ledger, book, now)
    elif addition in first.reason or (first.by == stop.by and first.reason.partition("; also ")[0] == stop.reason):
        return False
    else:
        first.reason = first.reason[: 4 * MAX_TEXT] + addition
    ledger.changes.stops.add(scope)
    return True


def halt_account(ledger: Ledger, account: Account, cause: str, now: int) -> bool:
    return impose(ledger, Stop("HALT", account.name, None, None, SHIELD, str(cause), now), now)


def halted_remedy(account: Account) -> str:
    return f"The account is halted: check it with the OMS, then `stream-shield resume --account {account.name}`."


def lift(ledger: Ledger, account: str | None, symbol: str | None, policy_id: str | None) -> None:
    for kind in "HALT", "REDUCE_ONLY":
        scope = kind, account, symbol, policy_id
        stop = ledger.stops.pop(scope, None)
        if stop is not None:
            ledger.changes.stops.add(scope)
            for book in ledger.books(account, symbol):
                book.stops.remove(stop)
                # A slice that the stop held back may be due.
                ledger.touched.add(book)
    owner = ledger.accounts.get(account) if account is not None and symbol is None and policy_id is None else None
    if owner is not None and owner.drawn_down:
        owner.drawn_down, owner.peak_profit = False, owner.profit
        ledger.changes.accounts.add(owner)
