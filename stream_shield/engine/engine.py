"""Turns messages and clock readings into journal entries, and applies each to the ledger.

The ledger moves only through entries. The market, the join and the timers decide which entries there are, and when;
so a replay needs none of the three.
"""

from collections.abc import Iterable, Sequence
from itertools import chain

from stream_shield.engine.bookkeeper import Bookkeeper
from stream_shield.engine.entries import Commanded, Entry, Marked, Reported, TimerFired
from stream_shield.engine.events import AnyEvent
from stream_shield.engine.handlers.marks import can_mark, is_firm, moves_mark
from stream_shield.engine.handlers.timers import can_price, next_due
from stream_shield.engine.ledger.book import Book
from stream_shield.engine.market.join import Join
from stream_shield.engine.market.market import Market
from stream_shield.engine.records import Keyed, WaitingProposal
from stream_shield.engine.saving import take_changes
from stream_shield.engine.timers import Timers
from stream_shield.model.messages import Command, Execution, Proposal, Quote


class Engine:
    """Give it messages, then `tick`. Take the outputs from `bookkeeper`, and the journal and the changes from here."""

    def __init__(self, bookkeeper: Bookkeeper, market: Market, waiting: Iterable[WaitingProposal] = ()) -> None:
        self.bookkeeper = bookkeeper
        self.view = bookkeeper.view
        self.market = market
        self.journal: list[Entry | AnyEvent] = []
        self.join = Join(market, self._apply_to)
        self._ledger = bookkeeper.ledger
        self._unsaved_books: set[Book] = set()
        self._timers = Timers()
        self._is_marking = False
        self._marked: dict[str, list[Book]] = {}
        self._flat_marks: dict[Book, Quote] = {}
        self._lacking_quote: dict[str, set[Book]] = {}
        for held in sorted(waiting, key=lambda each: each.number):
            self.join.hold(self._ledger.accounts[held.proposal.account].books[held.proposal.symbol], held)
        for book in self._ledger.books():
            self._timers.set(book, next_due(book, False))

    def apply(self, entry: Entry) -> None:
        events = self.bookkeeper.apply(entry)
        self.journal.append(entry)
        if events:
            self.journal += events

    def propose(self, proposals: Sequence[Proposal], now: int) -> None:
        for proposal in proposals:
            self.join.offer(self._ledger.find(proposal.account, proposal.symbol), proposal, now)

    def report(self, execution: Execution, now: int) -> None:
        self._apply_to(self._ledger.find(execution.account, execution.symbol), Reported(now, execution))

    def command(self, command: Command, now: int) -> None:
        self.apply(Commanded(now, command))
        if command.kind == "SET_LIMITS" and self._is_marking:
            self.start_marking(now)

    def start_marking(self, now: int) -> None:
        """Call this once the positions are up to date. Only accounts with portfolio limits keep marks."""
        self._is_marking, self._marked = True, {}
        for book in self._ledger.books():
            if book.account.limits.has_portfolio and book.has_limits:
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
                    self._timers.set(book, next_due(book, False))
                if not lacking:
                    del self._lacking_quote[quote.symbol]

    def tick(self, now: int) -> None:
        """End the waits and fire the timers that are due."""
        self.join.release(now)
        self._set_timers()
        for book in self._timers.take_due(now):
            latest = self.market.latest(book.symbol)
            if not can_price(book, latest, now):
                self._lacking_quote.setdefault(book.symbol, set()).add(book)
            self._apply_to(book, TimerFired(now, book.account.name, book.symbol, latest))
            self._set_timer(book)
        self._set_timers()

    def take_journal(self) -> list[Entry | AnyEvent]:
        journal, self.journal = self.journal, []
        return journal

    def take_changes(self) -> list[Keyed]:
        """The state records that have changed since the last call."""
        self._set_timers()
        books, self._unsaved_books = self._unsaved_books, set()
        return take_changes(self._ledger, books) + self.join.take_changes()

    def _set_timers(self) -> None:
        changed = self._ledger.changed_books
        for book in changed:
            self._set_timer(book)
        self._unsaved_books |= changed
        changed.clear()

    def _set_timer(self, book: Book) -> None:
        self._timers.set(book, next_due(book, book in self._lacking_quote.get(book.symbol, ())))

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
