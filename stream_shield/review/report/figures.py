"""Gathers what a report shows, in one pass over a replay."""

from collections import Counter

from stream_shield.engine.apply import apply
from stream_shield.engine.book import Book
from stream_shield.engine.entries import Commanded, Entry
from stream_shield.engine.ledger import Ledger
from stream_shield.model.messages import SHIELD, Alert, Decision, Order
from stream_shield.review.closeness import Conduct, bands_of, conduct_of
from stream_shield.review.events import Events
from stream_shield.review.replay.replay import Replay
from stream_shield.review.report.book_figures import BookPicture
from stream_shield.review.report.thinning import Sample, Tally
from stream_shield.wire.lines import LAST_MOMENT

TABLE_ROWS = 60_000
THIN_EVERY = 100_000
SLICES_A_BOOK, SLICES_IN_ALL = 600, 100_000
BARS = 90

Row = tuple[Decision, Order | None]


class Picture:
    def __init__(self, replay: Replay) -> None:
        self.selection = replay.selection
        self.books: dict[Book, BookPicture] = {}
        self.policies: dict[str, Conduct] = {}
        self.codes: Counter[str] = Counter()
        self.orders: Counter[str] = Counter()
        self.tally: Tally[tuple[str, tuple[str, ...], bool]] = Tally(BARS)
        """By policy, reason codes, and whether it passed close to a limit."""
        self.events = Events(self.selection)
        self.firsts: list[Row] = []
        """The first time that each code bound in each book, which no sample may miss."""
        self.rows: dict[str, Sample[Row]] = {kind: Sample(TABLE_ROWS) for kind in ("vetoed", "changed", "passed")}
        self.first_at, self.last_at = LAST_MOMENT, 0
        self._gather(replay)

    def _gather(self, replay: Replay) -> None:
        unthinned = 0
        for ledger, entries in replay.batches():
            if not entries:
                self.events.begin(ledger)
                self._note_books(ledger, self.selection.since)
            for entry in entries:
                self._apply(ledger, entry)
            self.tally.fit(self.last_at - self.first_at)
            if (unthinned := unthinned + len(entries)) >= THIN_EVERY:
                unthinned = 0
                for book in self.books.values():
                    book.thin(max(20, min(SLICES_A_BOOK, SLICES_IN_ALL // len(self.books))))
        if not (self.policies or (self.last_at > self.selection.since and self.selection.policy is None)):
            raise replay.nothing_found()
        if self.selection.episode is None:
            for event in self.events.in_order():
                self._reach(event.at)
            self.tally.fit(self.last_at - self.first_at)

    def _apply(self, ledger: Ledger, entry: Entry) -> None:
        at, selection, limits, version = entry.at, self.selection, ledger.limits, ledger.limits_version
        ledger.changes.stops.clear()
        apply(ledger, entry)
        outputs = ledger.take_outputs()
        if not selection.since <= at < selection.until:
            ledger.touched.clear()
            return
        if isinstance(entry, Commanded):
            self.events.command(at, entry.command, limits, version, ledger)
        if ledger.changes.stops and not (isinstance(entry, Commanded) and entry.command.kind != "SET_LIMITS"):
            self.events.own_stops(at, ledger)
        for place, message in enumerate(outputs):
            if isinstance(message, Alert):
                if selection.covers_alert(message, ledger):
                    self.events.alert(message)
            elif not selection.covers(message):
                continue
            elif isinstance(message, Decision):
                order = outputs[place + 1] if message.order_id else None
                self._note_decision(ledger, message, order if isinstance(order, Order) else None)
            else:
                self.orders[message.action] += 1
        self._note_books(ledger, at)

    def _note_books(self, ledger: Ledger, at: int) -> None:
        for book in ledger.touched:
            if self.selection.covers_book(book):
                self._of(book).note_holdings(at)
                self._reach(at)
        ledger.touched.clear()

    def _reach(self, at: int) -> None:
        if at > self.last_at:
            self.last_at = at
        if at < self.first_at:
            self.first_at = at

    def _of(self, book: Book) -> BookPicture:
        return self.books.get(book) or self.books.setdefault(book, BookPicture(book))

    def _note_decision(self, ledger: Ledger, decision: Decision, order: Order | None) -> None:
        codes, book = decision.reason_codes, ledger.find(decision.account, decision.symbol)
        policy, conduct = conduct_of(self.policies, decision.policy_id)
        is_near = conduct.add(decision, () if book is None else bands_of(decision, book.limits, book))
        self.tally.add(decision.decided_at, (policy, codes, is_near))
        self._reach(decision.decided_at)
        picture = self._of(book) if book is not None and book.limits.settings else None
        if picture is not None:
            picture.note_decision(decision)
        if not codes:
            self.rows["passed"].add((decision, order))
            return
        is_first = any(code not in (self.codes if picture is None else picture.codes) for code in codes)
        if is_first and len(self.firsts) < TABLE_ROWS // 20:
            self.firsts.append((decision, order))
        else:
            self.rows["changed" if decision.safe_qty else "vetoed"].add((decision, order))
        for code in codes:
            self.codes[code] += decision.policy_id != SHIELD
        if is_first and picture is not None:
            picture.codes.update(codes)
