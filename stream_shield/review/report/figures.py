"""Gathers what a report shows, in one pass over the history."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain, filterfalse

from stream_shield.engine.events import AccountValued
from stream_shield.engine.records import Cause, Stop
from stream_shield.limits.resolved import Limits
from stream_shield.model.decisions import is_question
from stream_shield.model.messages import SHIELD, Alert, Command, Decision, Order
from stream_shield.review.archive.base import Archive, all_committed, committed_in
from stream_shield.review.archive.journal_window import JournalWindow
from stream_shield.review.closeness import PolicyCounts, counts_of, usage_of
from stream_shield.review.history.books import RecordedBook
from stream_shield.review.history.listener import Listener
from stream_shield.review.history.reader import History
from stream_shield.review.report.book_figures import BookFigures
from stream_shield.review.report.thinning import CountsByTime, Sample
from stream_shield.review.selection import Selection
from stream_shield.review.timeline import Timeline
from stream_shield.wire.lines import LAST_MOMENT

TABLE_ROWS = 60_000
THIN_EVERY = 100_000
SLICES_A_BOOK, SLICES_IN_ALL = 600, 100_000
BARS = 90


class ReportFigures(Listener):
    """It listens to a `History`, and keeps what the selection covers."""

    def __init__(self, archive: Archive, selection: Selection) -> None:
        window = JournalWindow(archive, selection)
        self.selection = window.selection
        self.holds_alerts = archive.holds_alerts
        self.books: dict[RecordedBook, BookFigures] = {}
        self.policies: dict[str, PolicyCounts] = {}
        self.questions = 0
        """How often a policy asked for its range. These are counted nowhere else."""
        self.observed = 0
        """The decisions that would have sent an order, had their account not been observed."""
        self.codes: Counter[str] = Counter()
        self.bars: CountsByTime[tuple[str, tuple[str, ...], bool]] = CountsByTime(BARS)
        """Decisions by policy, reason codes, and whether they passed close to a limit."""
        self.timeline = Timeline(self.selection)
        self.firsts: list[Decision] = []
        """The first time that each code bound in each book, which no sample may miss."""
        self.rows: dict[str, Sample[Decision]] = {kind: Sample(TABLE_ROWS) for kind in ("vetoed", "changed", "passed")}
        self.orders: dict[str, Order] = {}
        """The orders of the decisions in `firsts` and `rows`, by id."""
        self.first_at, self.last_at = LAST_MOMENT, 0
        self._is_filtered = bool(self.selection.filters)
        self._selected_from: dict[RecordedBook, int] = {}
        self._selected_until: dict[RecordedBook, int] = {}
        history = History(window, self)
        self._read_history(history)
        self.omissions = history.omissions()
        self._read_alerts(archive)
        if not (
            self.policies or self.questions or (self.last_at > self.selection.since and self.selection.policy is None)
        ):
            raise window.nothing_found()
        self._read_orders(archive)
        if self.selection.episode is None:
            for event in self.timeline.in_order():
                self._reach(event.at)
        self.bars.fit(self.last_at - self.first_at)

    def _read_history(self, history: History) -> None:
        unthinned = 0
        for entries in history.read():
            self.bars.fit(self.last_at - self.first_at)
            if (unthinned := unthinned + entries) >= THIN_EVERY:
                unthinned = 0
                for book in self.books.values():
                    book.thin(max(20, min(SLICES_A_BOOK, SLICES_IN_ALL // len(self.books))))

    def _read_alerts(self, archive: Archive) -> None:
        for alert in filterfalse(archive.came_later, all_committed(archive, "alerts", self.selection)):
            if self._covers_alert(alert):
                self.timeline.alert(alert)

    def _covers_alert(self, alert: Alert) -> bool:
        """An alert goes with the policies and the episode of the books that it is about."""
        policy = self.selection.policy
        if policy is None and self.selection.episode is None:
            return self.selection.overlaps(alert.account, alert.symbol)
        return any(
            alert.account in (None, book.account)
            and alert.symbol in (None, book.symbol)
            and since <= alert.sent_at < self._selected_until.get(book, LAST_MOMENT)
            and (policy is None or policy in book.account_limits.policies)
            for book, since in self._selected_from.items()
        )

    def _read_orders(self, archive: Archive) -> None:
        wanted = {decision.order_id for decision in chain(self.firsts, *(rows.items for rows in self.rows.values()))}
        for partition in range(archive.partitions):
            for order in committed_in(archive, "orders", partition, self.selection):
                if order.order_id in wanted and order.action == "NEW":
                    self.orders.setdefault(order.order_id, order)

    def window_opened(self, books: Iterable[RecordedBook], stops: Iterable[Stop]) -> None:
        self.timeline.in_force_at_start(stops)
        for book in books:
            self.book_changed(self.selection.since, book)

    def limits_set(self, at: int, command: Command | None, version: int, old: Limits | None, new: Limits) -> None:
        self.timeline.limits_set(at, command, version, old, new)

    def commanded(self, at: int, command: Command) -> None:
        self.timeline.commanded(at, command)

    def stop_imposed(self, at: int, stop: Stop) -> None:
        self.timeline.stop_imposed(stop)

    def stop_lifted(self, at: int, stop: Stop, command: Command | None, remaining: list[Cause]) -> None:
        self.timeline.stop_lifted(at, stop, command, remaining)

    def book_changed(self, at: int, book: RecordedBook) -> None:
        if self._is_filtered:
            if not self.selection.covers_book(book.account, book.symbol, book.episode_id):
                if book in self._selected_from:
                    self._selected_until.setdefault(book, at)
                return
            self._selected_from.setdefault(book, at)
            self._selected_until.pop(book, None)
        self._of(book).note_holdings(at)
        self._reach(at)

    def decided(self, decision: Decision, book: RecordedBook | None, valued: AccountValued | None) -> None:
        if book is not None:
            self.book_changed(decision.decided_at, book)
        if self._is_filtered and not self.selection.covers(decision):
            return
        if is_question(decision):
            self.questions += 1
            self._reach(decision.decided_at)
            return
        self.observed += decision.order_id is None and decision.safe_qty != 0
        usages = (
            usage_of(decision, book.limits, book.account_limits, book.orders_in_last_second, valued) if book else []
        )
        policy, counts = counts_of(self.policies, decision.policy_id)
        is_near = counts.add(decision, usages)
        self.bars.add(decision.decided_at, (policy, decision.reason_codes, is_near))
        self._reach(decision.decided_at)
        figures = self._of(book) if book is not None and book.limits.settings else None
        if figures is not None:
            figures.note_decision(decision)
            if self._is_filtered:
                # A parent's episode is not its book's, so an episode filter has passed the book over.
                figures.note_holdings(decision.decided_at)
        if decision.reason_codes:
            self._note_interception(decision, figures)
        else:
            self.rows["passed"].add(decision)

    def _note_interception(self, decision: Decision, book: BookFigures | None) -> None:
        codes = decision.reason_codes
        is_first = any(code not in (self.codes if book is None else book.codes) for code in codes)
        if is_first and len(self.firsts) < TABLE_ROWS // 20:
            self.firsts.append(decision)
        else:
            self.rows["changed" if decision.safe_qty else "vetoed"].add(decision)
        for code in codes:
            self.codes[code] += decision.policy_id != SHIELD
        if is_first and book is not None:
            book.codes.update(codes)

    def _reach(self, at: int) -> None:
        if at > self.last_at:
            self.last_at = at
        if at < self.first_at:
            self.first_at = at

    def _of(self, book: RecordedBook) -> BookFigures:
        return self.books.get(book) or self.books.setdefault(book, BookFigures(book))
