"""An account's profit and exposure, kept as running sums so that a decision never visits the other books.

Money is quantity x price x multiplier, so in units of `MONEY`. Shortfall is money x a rate, so a billion times finer.
"""

from collections.abc import Callable

from stream_shield.engine.records import AccountRecord


class Holding:
    """What one book adds to its account's sums. Only the account's `Portfolio` changes it."""

    def __init__(self) -> None:
        self.exposure = 0
        self.shortfall = 0
        self.is_valued = True


class Portfolio:
    def __init__(self, record: AccountRecord, changed: Callable[[], None]) -> None:
        self._changed = changed
        self.profit = record.profit
        self.peak_profit = record.peak_profit
        """The peak is of profit and not of equity, so that restating `equity` is neither a gain nor a loss."""
        self.gross = 0
        self.shortfall = 0
        self.unvalued_books = 0
        """How many books have an unknown position, or are held with no mark."""

    def book_profit(self, amount: int) -> None:
        if amount:
            self.profit += amount
            self._changed()

    def note_peak(self) -> None:
        if self.profit > self.peak_profit:
            self.restart_peak()

    def restart_peak(self) -> None:
        self.peak_profit = self.profit
        self._changed()

    def revalue(self, holding: Holding, exposure: int, shortfall: int, is_valued: bool) -> None:
        """These sums are not saved: a restore adds them up again."""
        self.gross += exposure - holding.exposure
        self.shortfall += shortfall - holding.shortfall
        if is_valued != holding.is_valued:
            self.unvalued_books += -1 if is_valued else 1
        holding.exposure, holding.shortfall, holding.is_valued = exposure, shortfall, is_valued
