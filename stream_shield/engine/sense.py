"""Whether a report from the OMS can be booked at all."""

from typing import Final

from stream_shield.engine.book import Account
from stream_shield.model.exact import is_sane
from stream_shield.model.messages import Execution

MAX_ID: Final = 256
MAX_BOOKS: Final = 200_000


def senseless(account: Account, report: Execution) -> str:
    """What is wrong with the report, or nothing."""
    order_id, cum_qty = report.order_id, report.cum_qty
    if not 0 < len(report.symbol) <= MAX_ID or (len(account.books) >= MAX_BOOKS and report.symbol not in account.books):
        return "has a symbol that is empty, too long or one too many"
    if report.status == "POSITION":
        if report.symbol == "*":
            return "" if not report.position else "gives a position, where * can only mean flat"
        return "" if report.position is not None and is_sane(report.position) else "has no finite position"
    if not order_id or len(order_id) > MAX_ID:
        return "has no usable order_id"
    if not (cum_qty >= 0 and is_sane(cum_qty)) or (report.status == "FILLED" and not cum_qty):
        return f"has a cum_qty of {cum_qty}"
    if cum_qty and report.avg_price is not None and not _is_price(account, report.symbol, report.avg_price):
        return f"has an avg_price of {report.avg_price}"
    tracked = account.orders.get(order_id) or account.external.get(order_id)
    if tracked is None:
        return "has a fill but no side" if cum_qty and report.side is None and not was_ours(account, order_id) else ""
    if tracked.symbol != report.symbol or report.side == ("SELL" if tracked.side > 0 else "BUY"):
        return "has another symbol or side than the order"
    return ""


def _is_price(account: Account, symbol: str, price: float) -> bool:
    book = account.books.get(symbol)
    return is_sane(price) and (
        price >= 0 or book is None or not book.limits.settings or book.limits.allow_nonpositive_prices
    )


def was_ours(account: Account, order_id: str) -> bool:
    name, _, number = order_id.rpartition("-")
    return name == account.name and number.isascii() and number.isdigit() and 0 < int(number) <= account.order_no
