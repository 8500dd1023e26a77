"""One partition's history: its journal entries, each with the decision that was committed for it."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, filterfalse

from stream_shield.engine.entries import Commanded, Entry, Joined, TimerFired
from stream_shield.engine.records import Cause, LedgerRecord, LimitsRecord, Stop
from stream_shield.errors import RLSafetyError
from stream_shield.kafka.connection import owns
from stream_shield.limits.file import parse_limits
from stream_shield.limits.resolved import Limits
from stream_shield.model.messages import SHIELD, Command, Decision
from stream_shield.review.archive.base import committed_in
from stream_shield.review.archive.journal_window import JournalWindow
from stream_shield.review.history.books import Books, RecordedBook
from stream_shield.review.history.format_1 import ExecutionFold
from stream_shield.review.history.listener import Listener
from stream_shield.storage.journal import EntriesPage
from stream_shield.storage.state import decode_state

Scope = tuple[str | None, str | None, str | None]
"""A stop's account, symbol and policy."""


class PartitionHistory:
    """The journal gives the order of things, since a transaction's fills and decisions all have the same time."""

    def __init__(self, window: JournalWindow, partition: int, listener: Listener) -> None:
        self._archive, self._partition, self._listener = window.archive, partition, listener
        self._since, self._until = window.selection.since, window.selection.until
        self._pages = window.pages(partition)
        stored: dict[bytes, bytes | None] = {}
        for page in self._pages:
            if isinstance(page, EntriesPage):
                self._pages = chain([page], self._pages)
                break
            stored |= page.records
        records = decode_state(stored)
        self._books = Books(partial(owns, partition, window.archive.partitions))
        self._limits: Limits | None = None
        self._version = self._last_in_snapshot = 0
        self._stops: dict[Scope, list[Stop]] = {}
        for record in records:
            if isinstance(record, LimitsRecord):
                self._limits, self._version = parse_limits(record.text), record.version
                self._books.take_limits(self._limits)
            elif isinstance(record, LedgerRecord):
                self._last_in_snapshot = record.decision_no
            elif isinstance(record, Stop):
                self._stops.setdefault((record.account, record.symbol, record.policy_id), []).append(record)
        self._books.take_snapshot(records)
        self._fold = ExecutionFold(self._books, records)
        self._decisions = committed_in(window.archive, "decisions", partition, window.with_lead_in(partition))
        self._next = next(self._decisions, None)
        self._is_open = False
        self.missing_in_window = self.missing_before_window = 0
        """The proposals in the journal for which the archive holds no decision."""

    def batches(self) -> Iterator[list[Entry]]:
        return filter(None, (page.inputs() for page in self._pages if isinstance(page, EntriesPage)))

    def take(self, entries: list[Entry]) -> None:
        for entry in entries:
            if entry.at >= self._until:
                continue
            if not self._is_open and entry.at >= self._since:
                self._open_window()
            if isinstance(entry, Joined):
                self._take_proposal(entry)
            elif isinstance(entry, TimerFired):
                self._take_timer(entry)
            elif isinstance(entry, Commanded):
                self._take_command(entry.at, entry.command)
            else:
                for book in self._fold.take_entry(entry):
                    self._tell_book(entry.at, book)

    def finish(self) -> None:
        if not self._is_open:
            self._open_window()
        left = () if self._next is None else chain([self._next], self._decisions)
        for decision in filterfalse(self._archive.came_later, left):
            self._take_unjournalled(decision)

    def _open_window(self) -> None:
        self._is_open = True
        self._listener.window_opened(self._books, chain.from_iterable(self._stops.values()))

    def _take_proposal(self, entry: Joined) -> None:
        at, proposal = entry.at, entry.proposal
        account, symbol = proposal.account, proposal.symbol
        book, decision = self._books.find(account, symbol), self._next_from(at)
        if (
            decision is not None
            and decision.decided_at == at
            and decision.step == proposal.step
            and decision.symbol == symbol
            and decision.account == account
        ):
            self._take_decision(decision, book)
        elif book is not None:
            self.missing_in_window += at >= self._since
            self.missing_before_window += at < self._since
            book.forget_orders()
            if book.account_limits.trusts_proposals:
                book.position = None
            self._fold.miss_decision(book)
            self._tell_book(at, book)

    def _take_timer(self, entry: TimerFired) -> None:
        """A timer has a decision only if the shield sent a slice."""
        book, d = self._books.find(entry.account, entry.symbol), self._next_from(entry.at)
        wanted = entry.at, SHIELD, entry.account, entry.symbol
        if d is not None and (d.decided_at, d.policy_id, d.account, d.symbol) == wanted:
            self._take_decision(d, book)
        elif book is not None:
            self._tell_book(entry.at, book)

    def _next_from(self, at: int) -> Decision | None:
        """The next decision that an entry of this time could have given. Those before it have no entry here."""
        while (d := self._next) is not None and (
            d.decided_at < at or d.partition != self._partition or d.decision_no <= self._last_in_snapshot
        ):
            self._take_unjournalled(d)
            self._next = next(self._decisions, None)
        return d

    def _take_unjournalled(self, decision: Decision) -> None:
        """Such as the veto of a proposal that came on another partition. It counts, but changes no book."""
        if decision.decided_at >= self._since:
            self._listener.decided(decision, None)

    def _take_decision(self, decision: Decision, book: RecordedBook | None) -> None:
        self._next = next(self._decisions, None)
        # The veto of a policy that is not permitted says nothing of the book.
        if book is not None and decision.working_buy_qty is not None:
            book.take_decision(decision)
            self._fold.take_decision(book, decision)
        if decision.decided_at >= self._since:
            self._listener.decided(decision, book)

    def _take_command(self, at: int, command: Command) -> None:
        if command.kind == "SET_LIMITS":
            self._take_limits(at, command)
            return
        scope = command.account or None, command.symbol or None, command.policy_id or None
        if command.kind == "RESUME":
            self._stops.pop(scope, None)
        elif not self._is_open:
            self._stops.setdefault(scope, []).append(
                Stop(command.kind, *scope, [Cause(command.by, command.reason, at)])
            )
        if at >= self._since:
            self._listener.stop_commanded(at, command)

    def _take_limits(self, at: int, command: Command) -> None:
        if command.based_on not in (None, self._version):
            return
        try:
            limits = parse_limits(command.limits or "")
        except RLSafetyError:
            return
        old, self._limits, self._version = self._limits, limits, self._version + 1
        self._books.take_limits(limits)
        if at >= self._since:
            self._listener.limits_set(at, command, self._version, old, limits)
        for book in self._books:
            self._tell_book(at, book)

    def _tell_book(self, at: int, book: RecordedBook) -> None:
        if at >= self._since:
            self._listener.book_changed(at, book)
