"""Follows the OMS's reports on one order, to tell what each of them adds."""

from dataclasses import dataclass

from stream_shield.model.exact import is_sane
from stream_shield.model.messages import ENDING_STATUSES, Execution


@dataclass(slots=True)
class Trades:
    """Signed sums: a purchase is positive in all three. `paid` is None if a fill came with no price."""

    routed_qty: float = 0.0
    filled_qty: float = 0.0
    paid: float | None = 0.0

    def add(self, other: "Trades") -> None:
        self.routed_qty += other.routed_qty
        self.filled_qty += other.filled_qty
        self.paid = None if self.paid is None or other.paid is None else self.paid + other.paid


@dataclass(slots=True)
class OrderFills:
    """`cum_qty` is a total, so a repeated or overtaken report adds nothing. Only a correction can lower it."""

    symbol: str
    side: int
    allows_nonpositive_prices: bool
    cum_qty: float = 0.0
    cum_paid: float | None = 0.0
    filled_at: int | None = None
    corrected_at: int | None = None
    has_ended: bool = False

    def take(self, report: Execution) -> Trades:
        if not self._is_sound(report):
            return Trades()
        self.has_ended |= report.status in ENDING_STATUSES
        if report.status == "CORRECTED":
            self.corrected_at = report.sent_at
            if self.filled_at is not None and report.sent_at < self.filled_at:
                return Trades()
        elif report.cum_qty <= self.cum_qty or (self.corrected_at is not None and report.sent_at < self.corrected_at):
            return Trades()
        cum_paid = self._cum_paid_in(report)
        paid = None if cum_paid is None or self.cum_paid is None else self.side * (cum_paid - self.cum_paid)
        added = Trades(filled_qty=self.side * (report.cum_qty - self.cum_qty), paid=paid)
        self.cum_qty, self.cum_paid, self.filled_at = report.cum_qty, cum_paid, report.sent_at
        return added

    def _is_sound(self, report: Execution) -> bool:
        is_of_this_order = report.symbol == self.symbol and report.side != ("SELL" if self.side > 0 else "BUY")
        return is_of_this_order and report.cum_qty >= 0 and is_sane(report.cum_qty)

    def _cum_paid_in(self, report: Execution) -> float | None:
        if not report.cum_qty:
            return 0.0
        price = report.avg_price
        # Many systems send 0 for "no price".
        if price is None or not is_sane(price) or (price <= 0 and not self.allows_nonpositive_prices):
            return None
        return report.cum_qty * price
