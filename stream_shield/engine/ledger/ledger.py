"""One partition's accounts, stops and limits, and the messages and events that have yet to leave it."""

from collections.abc import Callable
from typing import Final

from stream_shield.engine.events import AnyEvent, StopImposed
from stream_shield.engine.ledger.account import Account
from stream_shield.engine.ledger.alerted import AlertedConditions
from stream_shield.engine.ledger.book import NO_LIMITS, Book, empty_book
from stream_shield.engine.ledger.stops import Stops
from stream_shield.engine.ledger.storms import Storms
from stream_shield.engine.records import AccountRecord, LimitsRecord
from stream_shield.limits.resolved import AccountLimits
from stream_shield.limits.versions import LimitsVersion
from stream_shield.model.messages import Alert, Output

MAX_ALERT_TEXT: Final = 4000
ALERTS_AT_ONCE: Final = 10


class Ledger:
    def __init__(self, partition: int, owns: Callable[[str], bool]) -> None:
        """`owns` says whether an account belongs on this partition."""
        self.partition = partition
        self.owns = owns
        self.in_force: LimitsVersion | None = None
        self.limits_version = 0
        self._limits_have_changed = False
        self.decision_no = 0
        self.accounts: dict[str, Account] = {}
        self.stops = Stops([])
        self.alerted = AlertedConditions([])
        self.storms = Storms([])
        self.out: list[Output] = []
        self.events: list[AnyEvent] = []
        # Accounts and books add themselves to these, and whoever saves the ledger empties them.
        self.changed_accounts: set[Account] = set()
        self.changed_books: set[Book] = set()

    def find(self, account: str, symbol: str) -> Book | None:
        owner = self.accounts.get(account)
        return None if owner is None else owner.books.get(symbol)

    def books(self, account: str | None = None, symbol: str | None = None) -> list[Book]:
        """The books of a scope, sorted so that a restored ledger acts on them in the same order."""
        names = sorted(self.accounts) if account is None else [account] * (account in self.accounts)
        return [
            books[key]
            for books in [self.accounts[name].books for name in names]
            for key in (sorted(books) if symbol is None else [symbol] * (symbol in books))
        ]

    def limits_record(self) -> LimitsRecord:
        assert self.in_force is not None
        return _limits_record(self.in_force)

    def put_in_force(self, version: LimitsVersion) -> None:
        self.in_force, self.limits_version, self._limits_have_changed = version, version.number, True

    def take_limits_change(self) -> bool:
        """Whether other limits have been put in force since the last call."""
        have_changed, self._limits_have_changed = self._limits_have_changed, False
        return have_changed

    def next_decision_no(self) -> int:
        self.decision_no += 1
        return self.decision_no

    def open_account(self, name: str, limits: AccountLimits) -> Account:
        account = self.accounts.get(name)
        if account is None:
            account = self.accounts[name] = Account(AccountRecord(name), limits, self.changed_accounts)
        return account

    def open_book(self, account: Account, symbol: str) -> Book:
        """The book, made with no limits if there is none."""
        book = account.books.get(symbol)
        if book is None:
            book = account.books[symbol] = Book(account, empty_book(account, symbol), NO_LIMITS, self.changed_books)
            book.set_stops(self.stops.covering(account.name, symbol))
        return book

    def alert(self, alert: Alert) -> None:
        alert.kind, alert.message = str(alert.kind), alert.message[:MAX_ALERT_TEXT]
        self.out.append(alert)

    def alert_summed(self, alert: Alert, at_once: int = ALERTS_AT_ONCE) -> None:
        """For a fault of `alert.count` records that may come as a storm. One that has imposed a stop never waits."""
        has_stopped = any(isinstance(event, StopImposed) for event in self.events)
        alert.kind = str(alert.kind)
        if (due := self.storms.add(alert, at_once, has_stopped)) is not None:
            self.alert(due)

    def alert_once(self, alert: Alert) -> None:
        """For a condition that lasts. It alerts again only after ten minutes without being seen."""
        if self.alerted.note(alert):
            self.alert(alert)


def _limits_record(version: LimitsVersion) -> LimitsRecord:
    return LimitsRecord(
        version=version.number,
        text=version.limits.text,
        resolved=version.packed,
        is_strict=version.is_strict,
        until=version.until,
        fallback=None if version.fallback is None else _limits_record(version.fallback),
        follows_lapse=version.follows_lapse,
    )
