"""Warnings about valid limits under which the shield could not flatten a full position in time."""

from collections.abc import Iterator

from stream_shield.limits.changes import Place, name_some
from stream_shield.limits.resolved import BookLimits, Limits
from stream_shield.model.exact import FOREVER, SECOND, plain


def clearance_warnings(limits: Limits) -> list[str]:
    places: dict[str, list[Place]] = {}
    for name, books in limits.books.items():
        for symbol, book in books.items():
            if fault := _fault(book):
                places.setdefault(fault, []).append((name, symbol))
        for fault in _rate_faults(limits.accounts[name].max_orders_per_sec, list(books.values())):
            places.setdefault(fault, []).append((name, None))
    return [f"{name_some(where)}: {fault}" for fault, where in places.items()]


def _slice(book: BookLimits) -> int:
    return book.max_order_size - book.max_order_size % book.lot_size


def _slices_needed(book: BookLimits) -> int:
    uncleared = max(0, book.max_inventory - book.max_carry) if book.clears else 0
    return -(-uncleared // (_slice(book) or book.max_order_size))


def _fault(book: BookLimits) -> str:
    if book.max_inventory <= book.max_carry:
        return ""
    if book.terminal_horizon == FOREVER:
        return "terminal_horizon_sec is inf, so no position is ever cleared."
    if not _slice(book):
        return "max_order_size is less than one lot, so no slice can be sent."
    needed, fit = _slices_needed(book), book.terminal_horizon // book.clearance_interval
    if needed <= fit:
        return ""
    return (
        f"{plain(book.max_inventory - book.max_carry)} units at {plain(_slice(book))} a slice need {needed:,} slices, "
        f"and the clearance window holds {fit:,}. Raise terminal_horizon_sec or shorten clearance_interval_sec."
    )


def _rate_faults(rate: int, books: list[BookLimits]) -> Iterator[str]:
    """Books often share a deadline, such as the close, and then their slices share the account's message rate."""
    cleared = [book for book in books if _slices_needed(book)]
    needed = sum(map(_slices_needed, cleared))
    fit = rate * -(-max((book.terminal_horizon for book in cleared), default=0) // SECOND)
    if needed > fit and (fit or not rate):
        yield (
            f"clearing all books at once needs {needed:,} slices, and max_orders_per_sec allows {fit:,} in the "
            "clearance window. Raise it, or give the books different deadlines."
        )
