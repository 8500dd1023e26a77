"""One partition's accounts, what has changed in them since they were saved, and the messages to send."""

from collections.abc import Callable
from typing import Final, TypeAlias

from stream_shield.engine.book import Account, Book
from stream_shield.engine.records import Standing, Stop, Tracked
from stream_shield.limits.resolved import BookLimits, Limits
from stream_shield.model.exact import SECOND
from stream_shield.model.messages import Alert, Output

Scope: TypeAlias = tuple[str, str | None, str | None, str | None]
"""A stop's kind, account, symbol and policy."""
Condition: TypeAlias = tuple[str, str | None, str | None]
"""An alert's kind, account and symbol."""

MAX_ALERT_TEXT: Final = 4000
MAX_STANDING: Final = 10_000
STANDING_LAPSES: Final = 600 * SECOND
NO_LIMITS: Final = BookLimits({})


class Changes:
    """What must be saved. A key with no entry left in the ledger is deleted."""

    def __init__(self) -> None:
        self.limits = False
        self.accounts: set[Account] = set()
        self.books: set[Book] = set()
        self.orders: set[Tracked] = set()
        self.forgotten: list[Tracked] = []
        self.stops: set[Scope] = set()
        self.standing: set[Condition] = set()


class Ledger:
    def __init__(self, partition: int, owns: Callable[[str], bool]) -> None:
        self.partition = partition
        self.owns = owns
        self.limits: Limits | None = None
        self.limits_version = 0
        self.decision_no = 0
        self.accounts: dict[str, Account] = {}
        self.stops: dict[Scope, Stop] = {}
        self.standing: dict[Condition, Standing] = {}
        self.out: list[Output] = []
        self.changes = Changes()
        # Books whose timers may have moved. The engine hands them on to `changes`.
        self.touched: set[Book] = set()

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

    def open_book(self, account: Account, symbol: str) -> Book:
        """The book, made if need be: a position in an unlisted symbol is still exposure."""
        book = account.books.get(symbol)
        if book is None:
            book = account.books[symbol] = Book(account, symbol, NO_LIMITS)
            book.stops = [
                stop
                for stop in self.stops.values()
                if stop.account in (None, account.name) and stop.symbol in (None, symbol)
            ]
        self.touched.add(book)
        return book

    def alert(self, now: int, kind: str, account: str | None, symbol: str | None, message: str) -> Alert:
        alert = Alert(str(kind), message[:MAX_ALERT_TEXT], now, account, symbol)
        self.out.append(alert)
        return alert

    def alert_once(self, now: int, kind: str, account: str | None, symbol: str | None, message: str) -> None:
        """Alert a standing condition. It alerts again only after ten minutes without being seen."""
        condition = str(kind), account, symbol
        before = self.standing.get(condition)
        quiet_for = STANDING_LAPSES if before is None else abs(now - before.seen_at)
        if quiet_for >= STANDING_LAPSES:
            self.alert(now, kind, account, symbol, message)
        if quiet_for >= STANDING_LAPSES // 10:
            self.standing[condition] = Standing(str(kind), account, symbol, now)
            self.changes.standing.add(condition)
        if len(self.standing) > MAX_STANDING:
            by_age = sorted(self.standing, key=lambda key: (self.standing[key].seen_at, repr(key)))
            for lapsed in by_age[: MAX_STANDING // 2]:
                del self.standing[lapsed]
                self.changes.standing.add(lapsed)

    def take_outputs(self) -> list[Output]:
        out, self.out = self.out, []
        return out
