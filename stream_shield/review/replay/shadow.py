"""A second ledger under other limits, fed with the recorded ledger's entries as they would have come to it."""

from msgspec.structs import replace

from stream_shield.engine.apply import apply
from stream_shield.engine.book import Book
from stream_shield.engine.commands import set_limits
from stream_shield.engine.entries import Commanded, Entry, Joined, Marked, Reported
from stream_shield.engine.ledger import Ledger
from stream_shield.engine.records import Tracked
from stream_shield.engine.restoring import restore
from stream_shield.engine.saving import snapshot
from stream_shield.limits.resolved import Limits
from stream_shield.model.exact import double, exact, is_sane
from stream_shield.model.messages import WHOLE_LIST, Decision, Execution, Order, Output
from stream_shield.storage.state import decode_state, encode_state

Outcome = tuple[Decision | None, Order | None]
"""What one entry gave: at most one decision, and its new order."""


class Shadow:
    """The order that one entry routes in each ledger is a pair of twins, and the recorded one's fills serve both."""

    def __init__(self, recorded: Ledger, limits: Limits, now: int) -> None:
        self.recorded = recorded
        self.ledger, _ = restore(decode_state(encode_state(snapshot(recorded))), recorded.partition, recorded.owns)
        self._limits = limits
        self._twins = {name: order for each in self.ledger.accounts.values() for name, order in each.orders.items()}
        self._prune_at = 2 * len(self._twins) + 10_000
        # Where proposals carry the position: how far this ledger's is from theirs, and its last settled order.
        self._drift: dict[Book, int] = {}
        self._settled: dict[Book, int] = {}
        if recorded.limits is not None:
            set_limits(self.ledger, limits, recorded.limits_version, now)

    def apply(self, entry: Entry) -> tuple[Outcome, Outcome]:
        """Apply the entry to both ledgers, and return the recorded outcome and this one's."""
        mine: Entry | None = entry
        if isinstance(entry, Joined):
            mine = self._propose(entry)
        elif isinstance(entry, Reported):
            report = self._as_reported_here(entry.execution)
            mine = None if report is None else Reported(entry.at, report)
            apply(self.recorded, entry)
        else:
            apply(self.recorded, entry)
        if isinstance(entry, Commanded) and entry.command.kind == "SET_LIMITS":
            if self.recorded.limits_version != self.ledger.limits_version:
                set_limits(self.ledger, self._limits, self.recorded.limits_version, entry.at)
        elif mine is not None:
            apply(self.ledger, mine)
        recorded, other = _outcome(self.recorded.take_outputs()), _outcome(self.ledger.take_outputs())
        if other[1] is not None:
            self._pair(recorded[1], other[1])
        return recorded, other

    def _pair(self, recorded: Order | None, order: Order) -> None:
        if recorded is None or recorded.side != order.side:
            # Nothing says how it would have filled. Left working, it would block the book for good.
            ended = Execution(order.account, order.symbol, "EXPIRED", order.sent_at, order.order_id, by="what-if")
            apply(self.ledger, Reported(order.sent_at, ended))
            return
        self._twins[recorded.order_id] = self.ledger.accounts[order.account].orders[order.order_id]
        if len(self._twins) > self._prune_at:
            accounts = self.recorded.accounts
            self._twins = {name: twin for name, twin in self._twins.items() if name in accounts[twin.account].orders}
            self._prune_at = 2 * len(self._twins) + 10_000

    def _as_reported_here(self, report: Execution) -> Execution | None:
        account = self.recorded.accounts.get(report.account)
        if account is None:
            return report
        if report.status == "POSITION":
            for book in self.ledger.books(report.account) if report.reason == WHOLE_LIST else ():
                # A book that was left out for being flat may be held here, and would then have been listed.
                if book.symbol not in account.books or not account.books[book.symbol].position:
                    book.stated_at = report.sent_at
            theirs, ours = account.books.get(report.symbol), self.ledger.find(report.account, report.symbol)
            drift = 0 if theirs is None or ours is None else ours.position - theirs.position
            return replace(report, position=_shifted(report.position, drift))
        if (order := account.orders.get(report.order_id or "")) is None:
            here = self.ledger.accounts[report.account].orders if report.account in self.ledger.accounts else {}
            return None if report.order_id in here else report
        if (twin := self._twins.get(order.order_id)) is None:
            return None
        is_cut = twin.qty != order.qty and is_sane(report.cum_qty) and exact(report.cum_qty) > twin.qty
        return replace(report, order_id=twin.order_id, cum_qty=double(twin.qty) if is_cut else report.cum_qty)

    def _propose(self, joined: Joined) -> Joined:
        """Apply a proposal to the recorded ledger, and return it as it would have come here."""
        proposal = joined.proposal
        book = self.recorded.find(proposal.account, proposal.symbol)
        if book is not None and joined.latest is not None and not book.account.limits.has_portfolio:
            apply(self.ledger, Marked(joined.at, proposal.account, joined.latest))
        if book is None or not book.account.limits.trusts_proposals:
            apply(self.recorded, joined)
            return joined
        position, is_outdated, due = book.position, proposal.settled_order_no < book.settled_order_no, []
        for tracked in book.working.values():
            if tracked.order is None or tracked.order.order_no > proposal.settled_order_no:
                break
            due.append(tracked)
        self._settled.setdefault(book, book.settled_order_no)
        apply(self.recorded, joined)
        if due and due[0].order_id not in book.working:
            self._settle(book, due, book.position - position)
        inventory = _shifted(proposal.current_inventory, self._drift.get(book, 0))
        settled = -1 if is_outdated else self._settled[book]
        return replace(joined, proposal=replace(proposal, current_inventory=inventory, settled_order_no=settled))

    def _settle(self, book: Book, orders: list[Tracked], moved: int) -> None:
        """Only the net move is known, so what did not fill is taken off the newest orders of that side."""
        unfilled = sum(order.side * order.qty for order in orders) - moved
        for order in reversed(orders):
            missed = min(order.qty, max(0, order.side * unfilled))
            unfilled -= order.side * missed
            twin = self._twins.pop(order.order_id, None)
            lost = max(0, order.qty - missed - (0 if twin is None else twin.qty))
            self._drift[book] = self._drift.get(book, 0) - order.side * lost
            if twin is not None and twin.order is not None:
                self._settled[book] = max(self._settled[book], twin.order.order_no)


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
