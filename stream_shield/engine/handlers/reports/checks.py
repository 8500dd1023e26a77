"""Whether a report from the OMS can be booked at all."""

from typing import Final

from stream_shield.engine.ledger.account import Account
from stream_shield.model.exact import is_sane
from stream_shield.model.messages import Execution

MAX_ID: Final = 256
MAX_REPORTED_BOOKS: Final = 200_000


def fault_in(account: Account, report: Execution) -> str | None:
    order_id, cum_qty, symbol = report.order_id, report.cum_qty, report.symbol
    if not 0 < len(symbol) <= MAX_ID or (len(account.books) >= MAX_REPORTED_BOOKS and symbol not in account.books):
        return "has a symbol that is empty, too long or one too many"
    if report.status == "POSITION":
        if symbol == "*":
            return "gives a position, where * can only mean flat" if report.position else None
        return None if report.position is not None and is_sane(report.position) else "has no finite position"
    if report.status == "MARK":
        price = report.price
        is_sound = price is not None and symbol != "*" and _is_price(account, symbol, price)
        return None if is_sound and (price or _is_price(account, symbol, -1.0)) else f"has a price of {price}"
    if report.status == "SPLIT":
        ratio, position = report.split_ratio, report.position
        is_sound = ratio is not None and 1e-6 <= ratio <= 1e6 and position is not None and is_sane(position)
        return None if is_sound and symbol != "*" else "needs a symbol, a position and a split_ratio above zero"
    if not order_id or len(order_id) > MAX_ID:
        return "has no usable order_id"
    if not (cum_qty >= 0 and is_sane(cum_qty)) or (report.status == "FILLED" and not cum_qty):
        return f"has a cum_qty of {cum_qty}"
    if cum_qty and report.avg_price is not None and not _is_price(account, symbol, report.avg_price):
        return f"has an avg_price of {report.avg_price}"
    order = account.orders.find(order_id)
    if order is None:
        lacks_side = bool(cum_qty) and report.side is None and not account.orders.has_issued(order_id)
        return "has a fill but no side" if lacks_side else None
    if order.symbol != symbol or report.side == ("SELL" if order.side > 0 else "BUY"):
        return "has another symbol or side than the order"
    return None


def _is_price(account: Account, symbol: str, price: float) -> bool:
    book = account.books.get(symbol)
    return is_sane(price) and (
        price >= 0 or book is None or not book.has_limits or book.limits.allow_nonpositive_prices
    )
