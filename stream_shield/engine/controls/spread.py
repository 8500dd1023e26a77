"""Nothing trades into a spread wider than `max_spread`."""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Code, Ticket
from stream_shield.engine.usage import Figures, Usage
from stream_shield.limits.resolved import AccountLimits, BookLimits
from stream_shield.model.exact import double

SPREAD_VETO: Final = Code("SPREAD_VETO", "the spread was too wide")
MARKET_MOVED: Final = Code("MARKET_MOVED", "the spread widened after the policy saw it", is_blameless=True)


class Spread(Control):
    def check(self, t: Ticket) -> None:
        limits = t.book.limits
        if t.is_slice and limits.clearance_overrides_spread:
            return
        if t.cited_spread > limits.max_spread:
            t.clip(SPREAD_VETO, 0, double(limits.max_spread), double(t.cited_spread))
        elif t.ask - t.bid > limits.max_spread:
            t.clip(MARKET_MOVED, 0, double(limits.max_spread), double(t.ask - t.bid))

    def usage(self, figures: Figures, limits: BookLimits, account: AccountLimits) -> list[Usage]:
        bid, ask = figures.bid, figures.ask
        return [] if bid is None or ask is None else [Usage("max_spread", ask - bid, limits.max_spread)]


SPREAD: Final = Spread("Spread", SPREAD_VETO, MARKET_MOVED)
