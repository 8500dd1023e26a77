"""An order's life in the ledger: placed, cancelled, ended, forgotten."""

from typing import Final

from msgspec.structs import replace

from stream_shield.engine.book import Account, Book
from stream_shield.engine.ledger import Ledger
from stream_shield.engine.records import Tracked
from stream_shield.engine.ticket import Ticket
from stream_shield.model.exact import SECOND, double
from stream_shield.model.messages import Order, Proposal

NEVER: Final = 253_402_300_799_999_999
"""The last microsecond of the year 9999."""

ENDED_KEPT_FOR: Final = 86_400 * SECOND
ENDED_KEPT_IN_ALL: Final = 50_000
ENDED_KEPT_AT_LEAST: Final = 20
ENDED_KEPT_AT_MOST: Final = 10_000


def place(ledger: Ledger, ticket: Ticket, proposal: Proposal) -> Order:
    """An order counts against every limit from here on, not from its fill."""
    book, side, size, now = ticket.book, ticket.side, ticket.size, ticket.now
    account, episode = book.account, book.episode
    assert episode is not None
    account.order_no = order_no = account.order_no + 1
    order_id = f"{account.name}-{order_no}"
    order = Order(
        "NEW",
        order_id,
        order_no,
        account.name,
        book.symbol,
        "BUY" if side > 0 else "SELL",
        double(size),
        double(ticket.price),
        "IOC" if ticket.limit_price is None else "DAY",
        proposal.policy_id,
        proposal.episode_id,
        proposal.step,
        now + account.limits.max_order_age,
        now,
        proposal.trace,
    )
    tracked = Tracked(
        account.name, book.symbol, order_id, side, size, order, episode.episode_no, book.day_ends_at, ticket.clearing
    )
    account.orders[order_id] = book.working[order_id] = tracked
    ledger.changes.orders.add(tracked)
    if not account.limits.trusts_proposals:
        tracked.acked = False
        account.unacked[order_id] = now
    add_working(book, side, size)
    episode.spent += size
    book.spent_today += size
    if now >= book.day_ends_at:
        book.spent_overtime += size
    account.routed.add(now)
    return order


def add_working(book: Book, side: int, qty: int) -> None:
    if side > 0:
        book.buying += qty
    else:
        book.selling += qty


def unfilled(tracked: Tracked) -> int:
    return max(0, tracked.qty - tracked.filled)


def charge(book: Book, tracked: Tracked, qty: int) -> None:
    """Spend from, or return to, the order's own episode and day."""
    if book.episode is not None and book.episode.episode_no == tracked.episode_no:
        book.episode.spent += qty
    if book.day_ends_at == tracked.day_ends_at:
        book.spent_today += qty


def cancel(ledger: Ledger, book: Book, tracked: Tracked, now: int) -> None:
    """The order goes on counting until a report ends it."""
    assert tracked.order is not None
    tracked.cancelled = True
    book.cancelling += 1
    ledger.changes.orders.add(tracked)
    ledger.touched.add(book)
    if unfilled(tracked):
        ledger.out.append(replace(tracked.order, action="CANCEL", send_by=NEVER, sent_at=now))


def release(book: Book, tracked: Tracked) -> None:
    del book.working[tracked.order_id]
    add_working(book, tracked.side, -unfilled(tracked))
    if tracked.cancelled:
        book.cancelling -= 1
    if not tracked.acked:
        acknowledge(book.account, tracked)


def acknowledge(account: Account, tracked: Tracked) -> None:
    tracked.acked = True
    account.unacked.pop(tracked.order_id, None)


def remember(ledger: Ledger, account: Account, tracked: Tracked, now: int) -> None:
    """Keep an ended order for late and repeated reports, and forget those past the account's share."""
    assert ledger.limits is not None
    account.ended_no += 1
    tracked.order, tracked.ended_no, tracked.ended_at = None, account.ended_no, now
    account.ended[tracked.ended_no] = tracked
    share = max(ENDED_KEPT_AT_LEAST, min(ENDED_KEPT_AT_MOST, ENDED_KEPT_IN_ALL // len(ledger.limits.accounts)))
    while True:
        oldest = account.ended[account.ended_no - len(account.ended) + 1]
        if len(account.ended) <= share and now - oldest.ended_at <= ENDED_KEPT_FOR:
            return
        del account.ended[oldest.ended_no]
        forget(ledger, account, oldest)


def forget(ledger: Ledger, account: Account, tracked: Tracked) -> None:
    if tracked.qty:
        del account.orders[tracked.order_id]
    else:
        del account.external[tracked.order_id]
        account.external_forgotten_until = max(account.external_forgotten_until, tracked.reported_at)
    ledger.changes.orders.discard(tracked)
    if tracked.saved:
        ledger.changes.forgotten.append(tracked)


def settle_through(ledger: Ledger, book: Book, order_no: int) -> None:
    """The proposal's inventory includes these orders. It does not say how much filled, so no budget comes back."""
    settled = []
    for tracked in book.working.values():
        order = tracked.order
        assert order is not None
        number = order.order_no
        if number > order_no:
            break
        if number > book.settled_order_no:
            book.settled_order_no = number
        settled.append(tracked)
    for tracked in settled:
        release(book, tracked)
        forget(ledger, book.account, tracked)
