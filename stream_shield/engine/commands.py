"""Risk's commands: new limits, stops and resumes."""

from stream_shield.engine.book import Account
from stream_shield.engine.codes import AlertKind
from stream_shield.engine.ledger import Ledger
from stream_shield.engine.records import Stop
from stream_shield.engine.review import review
from stream_shield.engine.stops import impose, lift
from stream_shield.errors import RLSafetyError
from stream_shield.limits.file import parse_limits
from stream_shield.limits.resolved import AccountLimits, Limits
from stream_shield.model.messages import MAX_NAME, Command


def obey(ledger: Ledger, command: Command, now: int) -> None:
    account, symbol, policy_id = _name(command.account), _name(command.symbol), _name(command.policy_id)
    if command.kind == "RESUME":
        lift(ledger, account, symbol, policy_id)
    elif command.kind != "SET_LIMITS":
        impose(ledger, Stop(command.kind, account, symbol, policy_id, command.by, command.reason, now), now)
    else:
        try:
            limits = limits_of(command, ledger.limits_version)
        except RLSafetyError as error:
            if ledger.partition == 0:
                message = f"The limits from {command.by[:200]} are not in force, and the old ones stay, for {error}"
                ledger.alert(now, AlertKind.LIMITS_REFUSED, None, None, message)
        else:
            set_limits(ledger, limits, ledger.limits_version + 1, now)


def _name(name: str | None) -> str | None:
    """Some languages send "" for a field left out, and a halt of "" would cover nothing. Nor does a name too long."""
    return name[: 3 * MAX_NAME] if name else None


def limits_of(command: Command, version: int) -> Limits:
    """The limits that follow `version`. Every reader of the control topic judges a command the same way."""
    if command.based_on not in (None, version):
        raise RLSafetyError(f"they were written against version {command.based_on}, and {version} came first")
    return parse_limits(command.limits or "")


def set_limits(ledger: Ledger, limits: Limits, version: int, now: int) -> None:
    """Every budget, position and counter is kept. So is a book that the file drops."""
    install(ledger, limits, version)
    ledger.changes.limits = True
    for book in ledger.books():
        review(ledger, book, now)
    ledger.changes.accounts.update(ledger.accounts.values())


def install(ledger: Ledger, limits: Limits, version: int) -> None:
    ledger.limits, ledger.limits_version = limits, version
    for book in ledger.books():
        book.listed = False
    for known in ledger.accounts.values():
        known.listed = False
    for name, account_limits in limits.accounts.items():
        if ledger.owns(name):
            account = ledger.accounts.get(name)
            if account is None:
                account = ledger.accounts[name] = Account(name, account_limits)
            else:
                _change_account(account, account_limits)
            account.listed = True
            for symbol, book_limits in limits.books[name].items():
                book = ledger.open_book(account, symbol)
                book.limits, book.listed = book_limits, True


def _change_account(account: Account, limits: AccountLimits) -> None:
    distrusted = account.limits.trusts_proposals and not limits.trusts_proposals
    account.limits = limits
    if distrusted:
        account.flat_unless_reported = False
    for book in account.books.values():
        if distrusted:
            book.known = False
        if not limits.has_portfolio:
            # Marks are not kept up without portfolio limits, and an old one would later show as profit or loss.
            book.mark, book.mark_is_firm = None, False
