"""A second ledger under other limits, fed with the recorded ledger's entries as they would have come to it."""

from collections.abc import Iterator
from typing import TypeAlias

from msgspec.structs import replace

from stream_shield.engine.bookkeeper import Bookkeeper
from stream_shield.engine.entries import CancelRequested, Commanded, Entry, Joined, LimitsLapsed, Reported
from stream_shield.engine.handlers.commands import set_limits
from stream_shield.engine.handlers.reassess import reassess
from stream_shield.engine.handlers.reports.order_reports import end_order
from stream_shield.engine.ledger.book import Book
from stream_shield.engine.ledger.orders.tracked import TrackedOrder
from stream_shield.engine.views import BookView
from stream_shield.limits.resolved import Limits
from stream_shield.limits.stored import pack_limits
from stream_shield.limits.versions import LimitsVersion
from stream_shield.model.exact import SCALE, double, exact, is_sane
from stream_shield.model.messages import Decision, Execution, Order, Output, Proposal

Outcome: TypeAlias = tuple[Decision | None, Order | None]
"""What one entry gave: at most one decision, and its new order."""


class TwinLedgers:
    """The order that one entry routes in each ledger is a pair of twins, and the recorded one's fills serve both."""

    def __init__(self, recorded: Bookkeeper, limits: Limits, now: int) -> None:
        records = [record for _, record in recorded.snapshot() if record is not None]
        self._recorded, self._other = recorded, Bookkeeper(recorded.ledger.partition, recorded.ledger.owns, records)
        self._limits, self._packed = limits, pack_limits(limits)
        accounts = self._other.ledger.accounts.values()
        self._twins = {order_id: order for each in accounts for order_id, order in each.orders.own.items()}
        self._prune_at = 2 * len(self._twins) + 10_000
        # Where proposals state the position: how far the other ledger's is from theirs, and its last settled order.
        self._drift: dict[Book, int] = {}
        self._settled: dict[Book, int] = {}
        self._follow_version(now)
        recorded.ledger.changed_books.update(recorded.ledger.books())

    def apply(self, entry: Entry) -> tuple[Outcome, Outcome]:
        """Apply the entry to both ledgers, and return the recorded outcome and the other."""
        if isinstance(entry, Joined):
            self._other.apply(self._naming_twin(self._propose(entry)))
        elif isinstance(entry, CancelRequested):
            self._recorded.apply(entry)
            if (twin := self._twins.get(entry.order_id)) is not None:
                self._other.apply(replace(entry, order_id=twin.order_id))
        elif isinstance(entry, Reported):
            report = self._as_reported_here(entry.execution)
            self._recorded.apply(entry)
            if report is not None:
                self._other.apply(Reported(entry.at, report))
        else:
            self._recorded.apply(entry)
            if isinstance(entry, LimitsLapsed) or (isinstance(entry, Commanded) and entry.command.kind == "SET_LIMITS"):
                self._follow_version(entry.at)
            elif isinstance(entry, Commanded) and entry.command.kind == "CANCEL_ORDER":
                # The same id may be another order's in the other ledger.
                if (twin := self._twins.get(entry.command.order_id or "")) is not None:
                    self._other.apply(Commanded(entry.at, replace(entry.command, order_id=twin.order_id)))
            else:
                self._other.apply(entry)
        recorded, other = _outcome(self._recorded.take_outputs()), _outcome(self._other.take_outputs())
        if other[1] is not None:
            self._pair(recorded[1], other[1])
        return recorded, other

    def take_changed_books(self) -> Iterator[tuple[bool, BookView]]:
        """The books that have changed since the last call, each with whether it is the recorded ledger's."""
        for keeper in self._recorded, self._other:
            books = list(keeper.ledger.changed_books)
            keeper.ledger.changed_books.clear()
            for book in books:
                yield keeper is self._recorded, BookView(book)

    def _follow_version(self, now: int) -> None:
        """The other limits stand in for each recorded version."""
        number, ledger = self._recorded.ledger.limits_version, self._other.ledger
        in_force = ledger.in_force
        if number and (in_force is None or in_force.number != number or in_force.limits is not self._limits):
            set_limits(ledger, LimitsVersion(number, self._limits, self._packed, is_strict=True), now)

    def _pair(self, recorded: Order | None, order: Order) -> None:
        ledger = self._other.ledger
        account = ledger.accounts[order.account]
        twin = account.orders.own[order.order_id]
        if recorded is None or recorded.side != order.side:
            # Nothing says how it would have filled. Left working, it would block the book for good.
            account.orders.note_report(twin, account.books[order.symbol].working, order.sent_at)
            end_order(ledger, account.books[order.symbol], twin, order.sent_at)
            reassess(ledger, account.books[order.symbol], order.sent_at)
            return
        self._twins[recorded.order_id] = twin
        if len(self._twins) > self._prune_at:
            kept = {order_id for each in self._recorded.ledger.accounts.values() for order_id in each.orders.own}
            self._twins = {order_id: each for order_id, each in self._twins.items() if order_id in kept}
            self._prune_at = 2 * len(self._twins) + 10_000

    def _as_reported_here(self, report: Execution) -> Execution | None:
        account, ledger = self._recorded.ledger.accounts.get(report.account), self._other.ledger
        if account is None:
            return report
        if report.status == "MARK":
            return report
        if report.status in ("POSITION", "SPLIT"):
            for book in ledger.books(report.account) if report.ends_list else []:
                # A book that was left out for being flat may be held here, and would then have been listed.
                if book.symbol not in account.books or not account.books[book.symbol].position.qty:
                    book.position.confirm(report.sent_at)
            theirs, ours = account.books.get(report.symbol), ledger.find(report.account, report.symbol)
            drift = 0 if theirs is None or ours is None else ours.position.qty - theirs.position.qty
            if report.status == "SPLIT" and report.split_ratio is not None and is_sane(report.split_ratio):
                drift = drift * exact(report.split_ratio) // SCALE
            return replace(report, position=_shifted(report.position, drift))
        if (order := account.orders.own.get(report.order_id or "")) is None:
            here = ledger.accounts.get(report.account)
            return None if here is not None and report.order_id in here.orders.own else report
        if (twin := self._twins.get(order.order_id)) is None:
            return None
        fitted = replace(report, order_id=twin.order_id)
        if twin.qty != order.qty and is_sane(report.cum_qty):
            fitted.cum_qty = double(min(exact(report.cum_qty), _size(twin)))
            if fitted.status == "FILLED" and exact(fitted.cum_qty) < _size(twin):
                fitted.status = "EXPIRED"
        price, limit = report.avg_price, twin.limit_price
        if price and limit is not None and limit != order.limit_price and is_sane(price):
            fitted.avg_price = double(twin.side * min(twin.side * exact(price), twin.side * limit))
        return fitted

    def _propose(self, joined: Joined) -> Joined:
        """Apply a proposal to the recorded ledger, and return it as it would have come to the other."""
        proposal = joined.proposal
        book = self._recorded.ledger.find(proposal.account, proposal.symbol)
        if book is None or not book.account.limits.trusts_proposals:
            self._recorded.apply(joined)
            return joined
        before, is_outdated = book.position.qty, proposal.settled_order_no < book.position.settled_order_no
        due = book.working.through(proposal.settled_order_no)
        self._settled.setdefault(book, book.position.settled_order_no)
        self._recorded.apply(joined)
        if due and due[0].order_id not in book.working.by_id:
            self._settle(book, due, book.position.qty - before)
        inventory = None if is_outdated else _shifted(proposal.current_inventory, self._drift.get(book, 0))
        shifted: Proposal = replace(proposal, current_inventory=inventory, settled_order_no=self._settled[book])
        return replace(joined, proposal=shifted)

    def _naming_twin(self, joined: Joined) -> Joined:
        """A cancel or a replace names the twin. Where the order has none, a replace is a plain proposal."""
        proposal, order_id = joined.proposal, joined.proposal.cancel_order_id
        if order_id is None:
            return joined
        account, twin = self._recorded.ledger.accounts.get(proposal.account), self._twins.get(order_id)
        named: str | None
        if twin is not None:
            named = twin.order_id
        elif proposal.proposed_qty and account is not None and order_id in account.orders.own:
            named = None
        else:
            # The id alone could be another order's in the other ledger.
            named = f"{order_id} (no twin)"
        return replace(joined, proposal=replace(proposal, cancel_order_id=named))

    def _settle(self, book: Book, orders: list[TrackedOrder], moved: int) -> None:
        """Only the net move is known, so what did not fill is taken off the newest orders of that side."""
        unfilled = sum([order.side * _size(order) for order in orders]) - moved
        for order in reversed(orders):
            missed = min(_size(order), max(0, order.side * unfilled))
            unfilled -= order.side * missed
            twin = self._twins.get(order.order_id)
            lost = max(0, _size(order) - missed - (0 if twin is None else _size(twin)))
            self._drift[book] = self._drift.get(book, 0) - order.side * lost
            if twin is not None and twin.message is not None:
                self._settled[book] = max(self._settled[book], twin.message.order_no)


def _size(order: TrackedOrder) -> int:
    assert order.qty is not None
    return order.qty


def _shifted(position: float | None, drift: int) -> float | None:
    return double(exact(position) + drift) if drift and position is not None and is_sane(position) else position


def _outcome(outputs: list[Output]) -> Outcome:
    decision = order = None
    for message in outputs:
        if isinstance(message, Decision):
            decision = message
        elif isinstance(message, Order) and message.action == "NEW":
            order = message
    return decision, order
