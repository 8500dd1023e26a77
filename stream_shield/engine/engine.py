"""Turns messages and clock readings into journal entries, and applies each to the ledger.

The ledger moves only through entries. The market, the join and the timers decide which entries there are, and when;
so a replay needs none of the three.
"""

from collections.abc import Iterable, Sequence
from itertools import chain

from stream_shield.engine.apply import apply
from stream_shield.engine.book import Book
from stream_shield.engine.clearance import can_price, next_wake
from stream_shield.engine.entries import Commanded, Entry, Marked, Reported, Woken
from stream_shield.engine.join import Join
from stream_shield.engine.ledger import Ledger
from stream_shield.engine.market import Market
from stream_shield.engine.marks import can_mark, is_firm, moves_mark
from stream_shield.engine.records import Waiting
from stream_shield.engine.timers import Timers
from stream_shield.model.messages import Command, Execution, Proposal, Quote


class Engine:
    """Give it messages, then `tick`. Outputs gather in `ledger.out`, and the journal in `entries`."""

    def __init__(self, ledger: Ledger, market: Market, waiting: Iterable[Waiting] = ()) -> None:
        self.ledger = ledger
        self.market = market
        self.entries: list[Entry] = []
        self.join = Join(market, self._apply_to)
        self._timers = Timers()
        self._is_marking = False
        self._marked: dict[str, list[Book]] = {}
        self._flat_marks: dict[Book, Quote] = {}
        self._lacking_quote: dict[str, set[Book]] = {}
        for held in waiting:
            self.join.hold(ledger.accounts[held.proposal.account].books[held.proposal.symbol], held)
        for book in ledger.books():
            self._timers.set(book, next_wake(book, False))

    def apply(self, entry: Entry) -> None:
        self.entries.append(entry)
        apply(self.ledger, entry)

    def propose(self, proposals: Sequence[Proposal], now: int) -> None:
        for proposal in proposals:
            self.join.offer(self.ledger.find(proposal.account, proposal.symbol), proposal, now)

    def report(self, execution: Execution, now: int) -> None:
        self._apply_to(self.ledger.find(execution.account, execution.symbol), Reported(now, execution))

    def command(self, command: Command, now: int) -> None:
        self.apply(Commanded(now, command))
        if command.kind == "SET_LIMITS" and self._is_marking:
            self.start_marking(now)

    def start_marking(self, now: int) -> None:
        """Call this once the positions are up to date. Only accounts with portfolio limits keep marks."""
        self._is_marking, self._marked = True, {}
        for book in self.ledger.books():
            if book.account.limits.has_portfolio and book.limits.settings:
                self._marked.setdefault(book.symbol, []).append(book)
        self._flat_marks = {book: q for book, q in self._flat_marks.items() if book.account.limits.has_portfolio}
        for symbol, books in self._marked.items():
            tape = self.market.tapes.get(symbol)
            if tape is not None and (latest := tape.latest) is not None:
                earlier = [] if all(is_firm(book, latest) for book in books) else tape.newest_first()
                for book in books:
                    quote = next((each for each in chain([latest], earlier) if is_firm(book, each)), latest)
                    if can_mark(book, quote, now):
                        self._mark(book, quote, now)

    def see(self, quotes: Sequence[Quote], now: int) -> None:
        """Take in the quotes that have become their symbols' latest."""
        if not (self._marked or self._lacking_quote):
            return
        for quote in quotes:
            for book in self._marked.get(quote.symbol, ()):
                if can_mark(book, quote, now):
                    self._mark(book, quote, now)
            lacking = self._lacking_quote.get(quote.symbol)
            if lacking is not None:
                for book in [book for book in lacking if can_price(book, quote, now)]:
                    lacking.remove(book)
                    self._timers.set(book, next_wake(book, False))
                if not lacking:
                    del self._lacking_quote[quote.symbol]

    def tick(self, now: int) -> None:
        """End the waits and fire the timers that are due."""
        self.join.release(now)
        self._schedule()
        for book in self._timers.take_due(now):
            latest = self.market.latest(book.symbol)
            if not can_price(book, latest, now):
                self._lacking_quote.setdefault(book.symbol, set()).add(book)
            self._apply_to(book, Woken(now, book.account.name, book.symbol, latest))
        self._schedule()

    def _schedule(self) -> None:
        touched = self.ledger.touched
        for book in touched:
            self._timers.set(book, next_wake(book, book in self._lacking_quote.get(book.symbol, ())))
        self.ledger.changes.books |= touched
        touched.clear()

    def _mark(self, book: Book, quote: Quote, now: int) -> None:
        """A flat book's mark matters only once it trades, so it stays out of the journal until then."""
        if book.is_held:
            if moves_mark(book, quote):
                self.apply(Marked(now, book.account.name, quote))
        elif is_firm(book, quote) or not (book in self._flat_marks and is_firm(book, self._flat_marks[book])):
            self._flat_marks[book] = quote

    def _apply_to(self, book: Book | None, entry: Entry) -> None:
        if self._flat_marks and book is not None:
            quote = self._flat_marks.pop(book, None)
            if quote is not None:
                self.apply(Marked(entry.at, book.account.name, quote))
        self.apply(entry)
