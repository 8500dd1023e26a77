"""Nothing trades into a spread wider than `max_spread` or `max_spread_bps`."""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Code, Ticket
from stream_shield.engine.usage import Figures, Usage
from stream_shield.limits.resolved import AccountLimits, BookLimits
from stream_shield.model.exact import double

SPREAD_VETO: Final = Code("SPREAD_VETO", "the spread was too wide")
MARKET_MOVED: Final = Code("MARKET_MOVED", "the spread widened after the policy saw it", is_blameless=True)

ONE_SIDED_QUOTE: Final = Code(
    "ONE_SIDED_QUOTE", "the quote had one side only, which allows only an exit", is_blameless=True
)


class Spread(Control):
    def check(self, t: Ticket) -> None:
        limits = t.book.limits
        widest = t.max_spread
        is_wide = t.cited_ask - t.cited_bid > widest or t.ask - t.bid > widest
        is_excused = is_wide and t.is_slice and t.may_cross and limits.clearance_overrides_spread
        if t.is_one_sided:
            # An exit needs only its own side. But far from the reference, a slice is no more than the policy asked for.
            allowed = min(t.room_to_flat, t.own_size) if is_wide and not is_excused else t.room_to_flat
            t.clip(ONE_SIDED_QUOTE, allowed, None, None)
        elif is_wide and not is_excused:
            if t.cited_ask - t.cited_bid > widest:
                t.clip(SPREAD_VETO, 0, double(widest), double(t.cited_ask - t.cited_bid))
            else:
                t.clip(MARKET_MOVED, 0, double(widest), double(t.ask - t.bid))

    def usage(self, figures: Figures, limits: BookLimits, account: AccountLimits) -> list[Usage]:
        bid, ask = figures.bid, figures.ask
        return [] if bid is None or ask is None else [Usage("max_spread", ask - bid, limits.spread_limit(bid, ask))]


SPREAD: Final = Spread("Spread", SPREAD_VETO, MARKET_MOVED, ONE_SIDED_QUOTE)
