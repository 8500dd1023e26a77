"""The position stays within `max_inventory`, `max_long` and `max_short`, even if every working order fills.

At an episode's deadline, its cap is zero.
"""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Code, Ticket
from stream_shield.engine.usage import Figures, Usage
from stream_shield.limits.resolved import AccountLimits, BookLimits
from stream_shield.model.exact import double

POSITION_CAP: Final = Code(
    "POSITION_CAP", "the position and working orders would have passed the cap", counts_working=True
)
HORIZON_EXPIRED: Final = Code(
    "HORIZON_EXPIRED", "past the deadline, only orders towards flat may go", counts_working=True
)


class PositionCap(Control):
    def check(self, t: Ticket) -> None:
        limits = t.book.limits
        reached, limit = t.committed + t.size, limits.max_long if t.side > 0 else limits.max_short
        if t.time_left <= 0 and reached > 0 and t.parent is None:
            t.clip(HORIZON_EXPIRED, t.room_to_exit, 0.0, double(reached), t.own_time_left <= 0 or reached > limit)
            reached = t.committed + t.size
        if reached > limit and t.size:
            t.clip(POSITION_CAP, limit - t.committed, double(limit), double(reached))

    def recheck(self, t: Ticket) -> None:
        self.check(t)

    def usage(self, figures: Figures, limits: BookLimits, account: AccountLimits) -> list[Usage]:
        """For the order's side, or with no order for both."""
        position, qty = figures.position, figures.qty
        if position is None:
            return []
        long = [Usage("max_inventory", position + figures.buying + qty, limits.max_long, 1)] if qty >= 0 else []
        short = [Usage("max_inventory", figures.selling - position - qty, limits.max_short, -1)] if qty <= 0 else []
        return long + short


CAP: Final = PositionCap("Position cap", HORIZON_EXPIRED, POSITION_CAP)
