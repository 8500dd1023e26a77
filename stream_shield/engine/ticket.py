"""An order on its way through the guard chain."""

from stream_shield.engine.book import Book
from stream_shield.engine.codes import BLAMELESS
from stream_shield.model.exact import double
from stream_shield.model.messages import Check


class Ticket:
    """The facts that guards read, and the side, size and price that they set."""

    __slots__ = (
        "ask",
        "at_fault",
        "bid",
        "book",
        "checks",
        "cited_spread",
        "clearing",
        "codes",
        "committed",
        "limit_price",
        "now",
        "price",
        "reduce_only",
        "side",
        "size",
        "time_left",
    )

    def __init__(self, book: Book, qty: int, time_left: int, cited_spread: int, bid: int, ask: int, now: int) -> None:
        self.book = book
        self.side = 1 if qty > 0 else -1
        self.size = abs(qty)
        self.committed = book.committed(self.side)
        self.time_left = time_left
        self.cited_spread = cited_spread
        self.bid = bid
        self.ask = ask
        self.now = now
        self.limit_price: int | None = None
        self.price = 0
        self.reduce_only = False
        self.clearing = False
        self.at_fault = False
        self.codes: tuple[str, ...] = ()
        self.checks: tuple[Check, ...] = ()

    @property
    def room_to_flat(self) -> int:
        return max(0, -self.committed)

    def clip(self, code: str, allowed: int, limit: float | None, seen: float | None) -> None:
        """Shrink the order to `allowed`, and record the code, if it is larger."""
        if self.size > allowed:
            before = self.side * self.size
            self.size = max(0, allowed)
            self.record(code, limit, seen, before)

    def record(self, code: str, limit: float | None, seen: float | None, before: int) -> None:
        name = str(code)
        self.codes += (name,)
        self.checks += (Check(name, limit, seen, double(before), double(self.side * self.size)),)
        if name not in BLAMELESS:
            self.at_fault = True
