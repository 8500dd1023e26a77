"""What needs a person, besides the stops and the commands that wait."""

from collections.abc import Iterator

from msgspec import Struct

from stream_shield.model.exact import SECOND
from stream_shield.operations.parents import ParentRow
from stream_shield.operations.status_rows import BookRow, OrderRow

ACKNOWLEDGED_WITHIN = SECOND
"""An order with no report this long after its `send_by` needs attention."""


class Attention(Struct):
    """One condition in one account. `names` are the symbols, orders, parents or partitions that have it."""

    account: str | None
    condition: str
    meaning: str
    names: list[str]


MEANINGS = {
    "POSITION UNKNOWN": "books that cannot trade until the OMS or `positions load` gives a position",
    "UNMARKED": "held books with no recent price, whose loss would not be seen",
    "NOT CLEARED": "books that still hold what an episode built, past its deadline",
    "NOT IN THE LIMITS": "held books that may only get flat",
    "CANCEL FAILED": "orders whose cancel was rejected or not answered",
    "NOT ACKNOWLEDGED": "orders that the OMS has not reported on",
    "PARENT STOPPED": "parents that wait for a bad revision to be sent again",
    "PARENT UNFINISHED": "parents that ended with some left",
}


def find_attention(books: list[BookRow], orders: list[OrderRow], parents: list[ParentRow], now: int) -> list[Attention]:
    found: dict[tuple[str, str], Attention] = {}
    for account, condition, name in _conditions(books, orders, parents, now):
        found.setdefault((account, condition), Attention(account, condition, MEANINGS[condition], [])).names.append(
            name
        )
    return sorted(found.values(), key=lambda each: (list(MEANINGS).index(each.condition), each.account))


def _conditions(
    books: list[BookRow], orders: list[OrderRow], parents: list[ParentRow], now: int
) -> Iterator[tuple[str, str, str]]:
    for book in books:
        if book.position is None:
            yield book.account, "POSITION UNKNOWN", book.symbol
        elif not book.listed:
            yield book.account, "NOT IN THE LIMITS", book.symbol
        if book.unmarked:
            yield book.account, "UNMARKED", book.symbol
        if book.uncleared and book.deadline is not None and book.deadline <= now:
            yield book.account, "NOT CLEARED", book.symbol
    for order in orders:
        if order.cancel == "failed":
            yield order.account, "CANCEL FAILED", order.order_id
        elif not order.acknowledged and now > order.send_by + ACKNOWLEDGED_WITHIN:
            yield order.account, "NOT ACKNOWLEDGED", order.order_id
    for parent in parents:
        if parent.state in ("stopped", "unfinished"):
            yield parent.account, f"PARENT {parent.state.upper()}", parent.parent_id
