"""An order on its way through the chain of controls."""

from stream_shield.engine.ledger.book import Book
from stream_shield.engine.ledger.episode import Episode
from stream_shield.engine.ledger.orders.tracked import TrackedOrder
from stream_shield.engine.ledger.parent import ParentOrder
from stream_shield.model.exact import double
from stream_shield.model.messages import Alert, Check


class Code:
    """A reason code, with its meaning as a report words it.

    One that `is_blameless` is never the policy's doing. One that `counts_working` binds less if fewer orders work.
    """

    def __init__(self, name: str, meaning: str, is_blameless: bool = False, counts_working: bool = False) -> None:
        self.name = name
        self.meaning = meaning
        self.is_blameless = is_blameless
        self.counts_working = counts_working


class Ticket:
    """The facts that controls read, and the side, size and price that they set. A control changes nothing else."""

    def __init__(self, book: Book, policy_id: str, qty: int, bid: int, ask: int, time_left: int, now: int) -> None:
        """`bid` and `ask` are the latest quote's. The cited quote is the same until the caller says otherwise."""
        self.book = book
        self.policy_id = policy_id
        self.episode: Episode | None = book.episode
        self.parent: ParentOrder | None = None
        """If it works a parent, `episode` is that parent's run."""
        self.volume: float | None = None
        self.replaced: TrackedOrder | None = None
        self.proposed = qty
        self.side = side = 1 if qty > 0 else -1
        self.size = abs(qty)
        self.committed = book.committed(side)
        self.bid = self.cited_bid = bid
        self.ask = self.cited_ask = ask
        self.max_spread = book.limits.max_spread
        self.is_one_sided = False
        """Whether a quote lacked a side. The book's reference then stands in for it."""
        self.time_left = self.own_time_left = time_left
        """`own_time_left` is what the policy stated. Blame is judged on that, and on the cited quote."""
        self.now = now
        self.limit_price: int | None = None
        self.price = 0
        self.is_reduce_only = False
        self.is_slice = False
        self.may_cross = True
        """Whether a slice may go through a wide spread yet."""
        self.released = 0
        """When a working order is judged again, what the budgets hold for it and for orders being cancelled."""
        self.released_by_parent = 0
        self.is_penalised = False
        self.wanted_room = 0
        """The size that the first code which `counts_working` cut down."""
        self.codes: tuple[Code, ...] = ()
        self.checks: tuple[Check, ...] = ()
        self.alerts: tuple[Alert, ...] = ()

    @property
    def room_to_flat(self) -> int:
        """How much can still trade on this side before the position is zero, counting orders already working.

        Long 300 with 100 being sold: 200 for a sell, and 0 for a buy.
        """
        return max(0, -self.committed)

    @property
    def room_to_target(self) -> int:
        """The same, up to the position that clearance aims at. Parents' orders move that too, so they do not count."""
        if self.parent is not None:
            return 0
        return max(0, -self.committed + self.book.working.for_parents[self.side] - abs(self.book.target))

    @property
    def room_to_exit(self) -> int:
        return max(self.room_to_flat, self.room_to_target)

    @property
    def own_size(self) -> int:
        """What the policy itself asked for on this side."""
        return max(0, self.side * self.proposed)

    def clip(self, code: Code, allowed: int, limit: float | None, seen: float | None, is_blamed: bool = True) -> bool:
        """If the order is larger than `allowed`, shrink it, record the code, and return True."""
        size = self.size
        if size <= allowed:
            return False
        if code.counts_working and not self.wanted_room:
            self.wanted_room = size
        self.size = max(0, allowed)
        # A slice can be larger than the proposal. Only a cut to below what the policy asked for is penalised.
        self.record(code, limit, seen, self.side * size, is_blamed and self.size < self.own_size)
        return True

    def record(self, code: Code, limit: float | None, seen: float | None, qty_before: int, is_blamed: bool) -> None:
        self.codes += (code,)
        self.checks += (Check(code.name, limit, seen, double(qty_before), double(self.side * self.size)),)
        if is_blamed and not code.is_blameless:
            self.is_penalised = True

    def alert(self, alert: Alert) -> None:
        """For a veto that only a person can lift. It is sent once for as long as the condition lasts."""
        self.alerts += (alert,)
