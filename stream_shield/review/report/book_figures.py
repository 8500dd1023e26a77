"""What a report shows of one book."""

from stream_shield.engine.book import Book
from stream_shield.engine.codes import Reason
from stream_shield.model.exact import SCALE
from stream_shield.model.messages import SHIELD, Decision
from stream_shield.model.quotes import is_usable
from stream_shield.review.report.thinning import Series

HOLDINGS = ("at", "position", "long", "short", "cap", "episode_left", "daily_left")
STEPS = ("at", "spread", "max_spread", "proposed", "routed", "cleared", "unusable")


class BookPicture:
    def __init__(self, book: Book) -> None:
        self.book = book
        self.holdings, self.steps, self.vetoes = Series(len(HOLDINGS)), Series(len(STEPS)), Series(2)
        self.decisions = self.intercepted = self.vetoed = 0
        self.peak = self.cap_at_peak = self.peak_at = 0
        self.last: int | None = None
        self.over_cap: tuple[int, int, int] | None = None
        """The first moment above the cap, with the position and the cap."""
        self.codes: set[str] = set()
        self._held: tuple[float | None, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.book.account.name} {self.book.symbol}"

    def note_holdings(self, at: int) -> None:
        book = self.book
        limits, episode, position = book.limits, book.episode, book.position
        budget, daily, cap = limits.max_cumulative_qty, limits.max_daily_qty, limits.max_inventory
        known = position / SCALE, (position + book.buying) / SCALE, (position - book.selling) / SCALE
        held = (
            *(known if book.known else (None, None, None)),
            cap / SCALE if limits.settings else None,
            None if budget is None or episode is None else max(0, budget - episode.spent) / SCALE,
            None if daily is None else max(0, daily - book.spent_today) / SCALE,
        )
        if held == self._held:
            return
        self._held, self.last = held, position if book.known else None
        self.holdings.fresh.append((at, *held))
        if book.known and abs(position) > abs(self.peak):
            self.peak, self.cap_at_peak, self.peak_at = position, cap, at
        if book.known and limits.settings and abs(position) > cap and self.over_cap is None:
            self.over_cap = at, position, cap

    def note_decision(self, d: Decision) -> None:
        self.decisions += 1
        limits, spread, unusable = self.book.limits, None, None
        for bid, ask in (d.bid, d.ask), (d.latest_bid, d.latest_ask):
            if bid is not None and ask is not None:
                # A zero or crossed price has no spread, and its difference would flatten the plot.
                if is_usable(bid, ask, limits.allow_nonpositive_prices):
                    spread = max(ask - bid, spread or 0.0)
                else:
                    unusable = 0.0
        is_own, is_slice = d.policy_id == SHIELD, Reason.TERMINAL_CLEARANCE in d.reason_codes
        sent = (None, d.safe_qty or None) if is_slice else (d.safe_qty or None, None)
        proposed, limit = None if is_own else d.proposed_qty, limits.max_spread / SCALE
        self.steps.fresh.append((d.decided_at, spread, limit, proposed, *sent, unusable))
        if d.is_intercepted and not is_own:
            self.intercepted += 1
            if not d.safe_qty:
                self.vetoed += 1
                self.vetoes.fresh.append((d.decided_at, d.proposed_qty))

    def thin(self, slices: int) -> None:
        for series in self.holdings, self.steps, self.vetoes:
            series.thin(slices)
