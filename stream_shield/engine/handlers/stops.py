"""Imposing and lifting halts and reduce-only stops. Only a resume of the same scope lifts one."""

from stream_shield.engine.events import StopImposed, StopLifted
from stream_shield.engine.handlers.cancels import cancel_what_must_go
from stream_shield.engine.ledger.account import Account
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.engine.records import Cause, Stop, StopKind
from stream_shield.model.messages import SHIELD


def impose(ledger: Ledger, stop: Stop, now: int) -> bool:
    """`stop` has one cause. False if that was in force already, or the account is another partition's."""
    if (stop.account is not None and not ledger.owns(stop.account)) or not ledger.stops.impose(stop):
        return False
    ledger.events.append(StopImposed(now, stop))
    for book in ledger.books(stop.account, stop.symbol):
        book.set_stops(ledger.stops.covering(book.account.name, book.symbol))
        cancel_what_must_go(ledger, book, now)
    return True


def stop_account(ledger: Ledger, account: Account, kind: StopKind, alert_kind: str, now: int) -> bool:
    return impose(ledger, Stop(kind, account.name, None, None, [_own_cause(alert_kind, now)]), now)


def halt_firm(ledger: Ledger, alert_kind: str, now: int) -> None:
    impose(ledger, Stop("HALT", None, None, None, [_own_cause(alert_kind, now)]), now)


def _own_cause(alert_kind: str, now: int) -> Cause:
    return Cause(by=SHIELD, reason=str(alert_kind), since=now, alert_kind=str(alert_kind))


def halted_remedy(account: Account) -> str:
    return f"The account is halted: check it with the OMS, then `stream-shield resume --account {account.name}`."


def lift(ledger: Ledger, account: str | None, symbol: str | None, policy_id: str | None, now: int) -> None:
    for kind in "HALT", "REDUCE_ONLY":
        lifted = ledger.stops.lift((kind, account, symbol, policy_id))
        if lifted is None:
            continue
        ledger.events.append(StopLifted(now, lifted))
        for book in ledger.books(account, symbol):
            book.set_stops(ledger.stops.covering(book.account.name, book.symbol))
        if account is not None and any(cause.alert_kind == "DRAWDOWN" for cause in lifted.causes):
            ledger.accounts[account].portfolio.restart_peak()
