"""An order on its way through the chain of controls."""

from stream_shield.engine.ledger.book import Book
from stream_shield.model.exact import double
from stream_shield.model.messages import Alert, Check


class Code:
    """A reason code, with its meaning as a report words it. A blameless one is not the policy's doing."""

    def __init__(self, name: str, meaning: str, is_blameless: bool = False) -> None:
        self.name = name
        self.meaning = meaning
        self.is_blameless = is_blameless


class Ticket:
    """The facts that controls read, and the side, size and price that they set. A control changes nothing else."""

    __slots__ = (
        "alerts",
        "ask",
        "bid",
        "book",
        "checks",
        "cited_spread",
        "codes",
        "committed",
        "is_penalised",
        "is_reduce_only",
        "is_slice",
        "limit_price",
        "now",
        "price",
        "side",
        "size",
        "time_left",
    )

    def __init__(self, book: Book, qty: int, time_left: int, cited_spread: int, bid: int, ask: int, now: int) -> None:
        """`bid` and `ask` are the latest quote's."""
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
        self.is_reduce_only = False
        self.is_slice = False
        self.is_penalised = False
        self.codes: tuple[str, ...] = ()
        self.checks: tuple[Check, ...] = ()
        self.alerts: tuple[Alert, ...] = ()

    @property
    def room_to_flat(self) -> int:
        """How much can still trade on this side before the position is zero, counting orders already working.

        Long 300 with 100 being sold: 200 for a sell, and 0 for a buy.
        """
        return max(0, -self.committed)

    def clip(self, code: Code, allowed: int, limit: float | None, seen: float | None) -> bool:
        """If the order is larger than `allowed`, shrink it, record the code, and return True."""
        if self.size <= allowed:
            return False
        before = self.side * self.size
        self.size = max(0, allowed)
        self.record(code, limit, seen, before)
        return True

    def record(self, code: Code, limit: float | None, seen: float | None, qty_before: int) -> None:
        self.codes += (code.name,)
        self.checks += (Check(code.name, limit, seen, double(qty_before), double(self.side * self.size)),)
        if not code.is_blameless:
            self.is_penalised = True

    def alert(self, alert: Alert) -> None:
        """For a veto that only a person can lift. It is sent once for as long as the condition lasts."""
        self.alerts += (alert,)
