"""Imposing and lifting halts and reduce-only stops. Only a resume of the same scope lifts one."""

from collections.abc import Callable
from typing import Final

from stream_shield.engine.controls.portfolio import has_lost_the_day
from stream_shield.engine.events import StopImposed, StopLifted
from stream_shield.engine.handlers.cancels import cancel_what_must_go
from stream_shield.engine.ledger.account import Account
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.engine.records import Cause, Stop, StopKey, StopKind
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.messages import SHIELD, Alert

LOSS_STOPS: Final = frozenset({AlertKind.DRAWDOWN.value, AlertKind.DAILY_LOSS.value})
"""The shield's causes that only a resume with a second name lifts."""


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


def stop_remedy(account: Account, kind: StopKind) -> str:
    state = "halted" if kind == "HALT" else "reduce-only"
    return f"The account is {state}: check it with the OMS, then `stream-shield resume --account {account.name}`."


def has_loss_stop(ledger: Ledger, account: Account, alert_kind: str) -> bool:
    return ledger.stops.has_cause(("REDUCE_ONLY", account.name, None, None), str(alert_kind))


def turn_day(ledger: Ledger, account: Account, agreed: int, now: int) -> None:
    """The day's profit starts again from here, and the stop for yesterday's loss is lifted."""
    if agreed >= account.portfolio.day_ends_at:
        account.portfolio.turn_day(account.limits.day_ends_after(agreed))
        _lift(ledger, ("REDUCE_ONLY", account.name, None, None), lambda cause: cause.alert_kind == "DAILY_LOSS", now)


def lift(
    ledger: Ledger, scope: tuple[str | None, str | None, str | None], by: str, is_approved: bool, now: int
) -> None:
    """`scope` is an account, a symbol and a policy."""
    name, symbol, policy_id = scope
    account = None if name is None or symbol is not None or policy_id is not None else ledger.accounts.get(name)
    kept: frozenset[str] = frozenset() if is_approved else LOSS_STOPS
    if account is not None:
        if is_approved and has_lost_the_day(account, account.portfolio.profit):
            kept = frozenset({AlertKind.DAILY_LOSS.value})
        if any(has_loss_stop(ledger, account, kind) for kind in kept):
            why = "the day's loss is still past max_daily_loss" if is_approved else "it has no second name"
            message = f"The resume from {by} does not lift the loss stop, since {why}. Any other stop is lifted."
            ledger.alert(Alert(AlertKind.COMMAND_REFUSED, message, now, account.name, by=by))
        if is_approved and has_loss_stop(ledger, account, AlertKind.DRAWDOWN):
            account.portfolio.restart_peak()
    for kind in "HALT", "REDUCE_ONLY":
        _lift(ledger, (kind, name, symbol, policy_id), lambda cause: cause.alert_kind not in kept, now)


def _lift(ledger: Ledger, key: StopKey, lifts: Callable[[Cause], bool], now: int) -> None:
    lifted = ledger.stops.lift(key, lifts)
    if lifted is not None:
        ledger.events.append(StopLifted(now, lifted))
        for book in ledger.books(lifted.account, lifted.symbol):
            book.set_stops(ledger.stops.covering(book.account.name, book.symbol))
