"""Stops an account whose fills or rejections come faster than a sound policy and OMS would make them."""

from stream_shield.engine.handlers.stops import stop_account, stop_remedy
from stream_shield.engine.ledger.account import Account
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.engine.ledger.rate_window import RateWindow
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.messages import Alert, Execution


def count_fill(ledger: Ledger, account: Account, report: Execution, now: int) -> None:
    count, limit, kind = (
        _count(account.fill_rate, report, now),
        account.limits.max_fills_per_min,
        AlertKind.EXECUTION_THROTTLE,
    )
    if count > limit and stop_account(ledger, account, "HALT", kind, now):
        message = f"{count} fills in a minute passed max_fills_per_min. {stop_remedy(account, 'HALT')}"
        ledger.alert(Alert(kind, message, now, account.name, limit=float(limit), seen=float(count)))


def count_rejection(ledger: Ledger, account: Account, report: Execution, now: int) -> None:
    count, limit, kind = (
        _count(account.reject_rate, report, now),
        account.limits.max_rejects_per_min,
        AlertKind.REJECT_THROTTLE,
    )
    if count > limit and stop_account(ledger, account, "REDUCE_ONLY", kind, now):
        message = f"{count} rejections in a minute passed max_rejects_per_min. {stop_remedy(account, 'REDUCE_ONLY')}"
        ledger.alert(Alert(kind, message, now, account.name, limit=float(limit), seen=float(count)))


def _count(window: RateWindow, report: Execution, now: int) -> int:
    """Reports count by their own dates, so that reading a backlog is not taken for a burst."""
    moment = min(now, max(report.sent_at, window.newest))
    window.add(moment)
    return window.count(moment)
