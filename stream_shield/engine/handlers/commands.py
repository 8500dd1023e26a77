"""Risk's commands: new limits, stops and resumes."""

from typing import Final

from stream_shield.engine.events import LimitsSet
from stream_shield.engine.handlers.cancels import cancel, recheck
from stream_shield.engine.handlers.reassess import reassess, record_position
from stream_shield.engine.handlers.stops import impose, lift
from stream_shield.engine.ledger.account import Account
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.engine.records import Cause, Stop
from stream_shield.errors import RLSafetyError
from stream_shield.limits.resolved import AccountLimits
from stream_shield.limits.versions import LimitsVersion, next_version
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.approvals import is_second_person
from stream_shield.model.messages import MAX_NAME, Alert, Command

MAX_TEXT: Final = 1000


def obey(ledger: Ledger, command: Command, now: int) -> None:
    kind, by = command.kind, command.by[:MAX_TEXT]
    scope = _name(command.account), _name(command.symbol), _name(command.policy_id)
    if kind == "SET_LIMITS":
        _change_limits(ledger, command, now)
    elif kind == "RESUME":
        lift(ledger, scope, by, is_second_person(command.by, command.approved_by), now)
    elif kind == "CANCEL_ORDER":
        _cancel_order(ledger, (command.order_id or "")[:MAX_TEXT], by, now)
    else:
        impose(ledger, Stop(kind, scope[0], scope[1], scope[2], [Cause(by, command.reason[:MAX_TEXT], now)]), now)


def _cancel_order(ledger: Ledger, order_id: str, by: str, now: int) -> None:
    name = order_id.rpartition("-")[0]
    account = ledger.accounts.get(name)
    order = None if account is None else account.orders.own.get(order_id)
    if account is not None and order is not None and order.state != "ENDED":
        cancel(ledger, account.books[order.symbol], order, now)
    elif ledger.owns(name):
        message = f"{by} asked to cancel {order_id}, which is no working order."
        ledger.alert(Alert(AlertKind.COMMAND_REFUSED, message, now, name, order_id=order_id, by=by))


def _name(name: str | None) -> str | None:
    """Some languages send "" for a field that is left out, which means all.

    A name too long to be in the limits is cut, to bound the state. It is still too long, so it still covers nothing.
    """
    return name[: 3 * MAX_NAME] if name else None


def _change_limits(ledger: Ledger, command: Command, now: int) -> None:
    try:
        version = next_version(ledger.in_force, command)
    except RLSafetyError as error:
        # Every partition refuses alike, and one alert is enough.
        if ledger.partition == 0:
            by = command.by[:200]
            message = f"The limits from {by} are not in force, and the old ones stay, for {error}"
            ledger.alert(Alert(AlertKind.LIMITS_REFUSED, message, now, by=by))
    else:
        set_limits(ledger, version, now)


def set_limits(ledger: Ledger, version: LimitsVersion, now: int) -> None:
    """Every budget, position and counter is kept. So is a book that the new limits drop."""
    ledger.put_in_force(version)
    ledger.events.append(LimitsSet(now, ledger.limits_record()))
    for book in ledger.books():
        book.delist()
    for known in ledger.accounts.values():
        known.delist()
    for name, limits in version.limits.accounts.items():
        if ledger.owns(name):
            account = ledger.open_account(name, limits)
            _list_account(ledger, account, limits, now)
            for symbol, book_limits in version.limits.books[name].items():
                is_new = symbol not in account.books
                book = ledger.open_book(account, symbol)
                book.list_with(book_limits)
                if is_new and book.position.is_known:
                    record_position(ledger, book, now)
    for book in ledger.books():
        reassess(ledger, book, now)
    for name in sorted(ledger.accounts):
        recheck(ledger, ledger.books(name), now)


def _list_account(ledger: Ledger, account: Account, limits: AccountLimits, now: int) -> None:
    stops_trusting_proposals = account.limits.trusts_proposals and not limits.trusts_proposals
    account.list_with(limits)
    if stops_trusting_proposals:
        account.assume_unreported_flat(False)
        for book in ledger.books(account.name):
            # What the policy said that it held is not known to be its episode's.
            book.position.restart_baseline(book.position.qty)
            book.position.await_report(is_lost=False)
            record_position(ledger, book, now)
