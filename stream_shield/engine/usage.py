"""What a control is asked when someone wants to know how much of its limit is in use, and what it answers.

Amounts are in the engine's exact units.
"""

from msgspec import Struct

from stream_shield.model.exact import double


class Valuation(Struct, gc=False):
    """An account's money. `equity` is the limits' less any loss, and `exposure` that of the book in question.

    `fall` is from the peak of profit, and `peak_equity` is what `equity` was then.
    """

    equity: int
    gross_exposure: int
    exposure: int
    expected_shortfall: int
    fall: int | None = None
    peak_equity: int | None = None
    profit_today: int | None = None


class Figures(Struct, gc=False):
    """A book as it stands, and perhaps an order that is asked for. A control leaves out what rests on a None."""

    position: int | None = None
    buying: int = 0
    selling: int = 0
    spent_in_episode: int | None = None
    spent_today: int | None = None
    qty: int = 0
    bid: int | None = None
    ask: int | None = None
    orders_in_last_second: int | None = None
    valuation: Valuation | None = None


class Usage(Struct, gc=False):
    """How much is `used` of what the limit with this key allows. A limit on each side has one for each: +1 and -1."""

    limit: str
    used: int
    allowed: int
    side: int | None = None

    @property
    def share(self) -> float | None:
        """1 at the limit. None where the limit allows nothing at all."""
        return self.used / self.allowed if self.allowed > 0 else None

    @property
    def left(self) -> float:
        """For a limit on quantity, what is left of it in plain units."""
        return double(max(0, self.allowed - self.used))
