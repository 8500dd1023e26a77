"""Plays recorded quotes to a shield and a venue in the order of time, and keeps the account of what was traded."""

from bisect import bisect_right
from copy import deepcopy

from stream_shield.engine.market.references import ReferenceWatch
from stream_shield.limits.resolved import BookLimits
from stream_shield.model.exact import FOREVER, double, exact
from stream_shield.model.messages import Quote
from stream_shield.model.quotes import is_trading, is_usable
from stream_shield.training.fill_model import FillModel
from stream_shield.training.recording import Recording
from stream_shield.training.seat import Run
from stream_shield.training.venue import Fill, Venue

WARM_UP_QUOTES = 50
"""This many quotes before the start are played first, so that one bad tick is not taken for the price."""


class Cursor:
    """A place in a recording, and the price that the quotes up to it are believed to show, by the shield's rules."""

    def __init__(self, recording: Recording, start: int, limits: BookLimits) -> None:
        self._quotes = recording.quotes
        self._place = max(0, bisect_right(recording.times, start) - WARM_UP_QUOTES)
        self.next_at = recording.times[self._place] if recording.times else FOREVER
        self.watch = ReferenceWatch(limits)

    def take(self) -> Quote:
        quote = self._quotes[self._place]
        self._place += 1
        self.next_at = self._quotes[self._place].sent_at if self._place < len(self._quotes) else FOREVER
        self.watch.see(quote, quote.sent_at, quote.sent_at)
        return quote


class Playback:
    """The venue trades on `market`, and the shield sees `feed`. They are one cursor unless the feed is to be faulty."""

    def __init__(self, run: Run, market: Cursor, feed: Cursor, fills: FillModel, seed: int) -> None:
        self.run, self.market, self.feed = run, market, feed
        self.venue = Venue(seed=seed, lot_size=run.seat.lot_size, fills=deepcopy(fills), on_fill=self._book)
        self.fills: list[Fill] = []
        """The caller empties it."""
        self.cash = 0.0
        self.touch: Quote | None = None
        """The market's last quote that could be traded on."""

    def play_until(self, end: int) -> None:
        run, market, feed, venue, shield = self.run, self.market, self.feed, self.venue, self.run.shield
        while True:
            if run.orders or run.working:
                self._trade()
            timer, arrival = shield.next_due(), venue.next_due(shield.now) if run.working else None
            until = max(shield.now, min(end, FOREVER if timer is None else timer, arrival or FOREVER))
            if market.next_at <= until and market.next_at <= feed.next_at:
                quote = market.take()
                self._show_venue(quote)
                if feed is market:
                    run.see(quote)
                else:
                    run.advance(max(shield.now, quote.sent_at))
            elif feed.next_at <= until:
                run.see(feed.take())
            elif shield.now < end:
                run.advance(until)
            else:
                return

    def cancel_resting(self) -> None:
        for order in list(self.run.working.values()):
            if order.time_in_force == "DAY":
                self.run.propose(0.0, cancel_order_id=order.order_id)
                self._trade()

    def _show_venue(self, quote: Quote) -> None:
        """A bad tick is the feed's mistake, so nothing trades on it."""
        price, limits = self.market.watch.price, self.run.seat.book_limits
        if not is_trading(quote):
            self.venue.see(quote)
        elif (
            price is not None
            and is_usable(quote.bid, quote.ask, False)
            and not limits.is_jump(quote.bid, quote.ask, price)
        ):
            self.touch = quote
            self.venue.see(quote)

    def _trade(self) -> None:
        """Carry orders to the venue and its reports back, until neither has more to say."""
        run, venue = self.run, self.venue
        while True:
            while run.orders:
                for report in venue.take(run.orders.pop(0), run.shield.now):
                    run.report(report)
            for report in venue.match(run.shield.now):
                run.report(report)
            if not run.orders:
                return

    def _book(self, fill: Fill) -> None:
        self.fills.append(fill)
        self.cash -= fill.qty * fill.price + fill.fee
        self.run.position = double(exact(self.run.position) + exact(fill.qty))
