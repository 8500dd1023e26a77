"""A book: one account's dealings in one symbol."""

from collections.abc import Callable
from functools import partial
from typing import Final

from stream_shield.engine.ledger.account import Account
from stream_shield.engine.ledger.episode import Episode
from stream_shield.engine.ledger.mark import Mark
from stream_shield.engine.ledger.order import TrackedOrder
from stream_shield.engine.ledger.orders import WorkingOrders
from stream_shield.engine.ledger.portfolio import Holding
from stream_shield.engine.ledger.position import Position
from stream_shield.engine.ledger.trading_day import TradingDay
from stream_shield.engine.records import BookRecord, DayRecord, EpisodeRecord, Keyed, PositionRecord, Stop
from stream_shield.limits.last_limits import to_last_limits
from stream_shield.limits.resolved import BookLimits
from stream_shield.model.exact import FOREVER

NO_LIMITS: Final = BookLimits({})
"""Those of a book that the limits have never listed. It cannot trade, but a position in it is still exposure."""


def empty_book(account: Account, symbol: str) -> BookRecord:
    position = PositionRecord("KNOWN" if account.flat_unless_reported else "UNREPORTED")
    return BookRecord(account.name, symbol, position, DayRecord(), last_limits={})


class Book:
    def __init__(self, account: Account, record: BookRecord, limits: BookLimits, changed_books: "set[Book]") -> None:
        """It adds itself to `changed_books` whenever it or one of its parts changes."""
        changed: Callable[[], None] = partial(changed_books.add, self)
        self._changed = changed
        self.account = account
        self.symbol = record.symbol
        self.limits = limits
        self.is_listed = record.last_limits is None
        """Whether the limits in force name it."""
        self.position = Position(record.position, changed)
        self.working = WorkingOrders(changed)
        self.episode: Episode | None = None if record.episode is None else Episode(record.episode, changed)
        self.day = TradingDay(record.day, changed)
        self.mark = Mark(record.mark, changed)
        self.holding = Holding()
        self.stops: list[Stop] = []
        """Those of the ledger's stops that cover it."""

    def keyed(self) -> Keyed:
        return ("book", self.account.name, self.symbol), BookRecord(
            account=self.account.name,
            symbol=self.symbol,
            position=self.position.record(),
            day=self.day.record(),
            episode=None if self.episode is None else self.episode.record(),
            mark=self.mark.record(),
            last_limits=None if self.is_listed else to_last_limits(self.limits.settings),
        )

    @property
    def has_limits(self) -> bool:
        """Whether the limits list it, or once did."""
        return bool(self.limits.settings)

    @property
    def is_held(self) -> bool:
        return bool(self.position.qty or self.working.buying or self.working.selling)

    @property
    def is_retired(self) -> bool:
        """Taken out of the limits while held. It keeps its last limits, and may only get flat."""
        return not self.is_listed and self.is_held and self.has_limits

    @property
    def needs_clearing(self) -> bool:
        return abs(self.position.qty) > self.limits.cleared_above

    def time_left(self, now: int) -> int:
        return FOREVER if self.episode is None else self.episode.time_left(now)

    def committed(self, side: int) -> int:
        """The position on this side, once that side's working orders have filled.

        Long 300 with 100 being sold: 300 on the buy side, and -200 on the sell side.
        """
        return self.position.qty + self.working.buying if side > 0 else self.working.selling - self.position.qty

    def permits(self, policy_id: str) -> bool:
        return (self.is_listed or self.is_retired) and policy_id in self.account.limits.policies

    def is_reduce_only(self, policy_id: str) -> bool:
        return not self.is_listed or (bool(self.stops) and self.stop("REDUCE_ONLY", policy_id) is not None)

    def stop(self, kind: str, policy_id: str) -> Stop | None:
        """A stop of this kind that covers the policy here. One that names the policy comes first."""
        found = None
        for stop in self.stops:
            if stop.kind == kind:
                if stop.policy_id == policy_id:
                    return stop
                if stop.policy_id is None:
                    found = stop
        return found

    def why_outdated(self, as_of: int) -> str | None:
        """Why a statement of the position at that time could erase a fill, if it could."""
        if self.working.by_id:
            return "it has working orders"
        if self.account.doubted_at > as_of:
            return "a report that could not be read has come since the statement's time"
        return "its position has moved since the statement's time" if self.position.moved_at > as_of else None

    def list_with(self, limits: BookLimits) -> None:
        self.limits, self.is_listed = limits, True
        self._changed()

    def delist(self) -> None:
        self.is_listed = False
        self._changed()

    def set_stops(self, stops: list[Stop]) -> None:
        self.stops = stops
        # Nothing here is saved, but the book's timer is set again: a slice that a halt held back may be due.
        self._changed()

    def open_episode(self, episode_id: str, deadline: int) -> Episode:
        record, last = EpisodeRecord(episode_id, 1, deadline, {}), self.episode
        if last is not None:
            record.number, record.newest_proposal_at = last.number + 1, last.newest_proposal_at
        episode = self.episode = Episode(record, self._changed)
        self._changed()
        return episode

    def charge(self, order: TrackedOrder, qty: int) -> None:
        """Spend from the budgets of the order's own episode and day, if those still run. Negative gives back."""
        if self.episode is not None and self.episode.number == order.episode_no:
            self.episode.spend(qty)
        if self.day.ends_at == order.day_ends_at:
            self.day.adjust(qty)

    def revalue(self) -> None:
        """Bring the account's sums up to date with this book, taking its working orders as filled on the worse side."""
        limits, price, position = self.limits, self.mark.price, self.position
        exposure = shortfall = 0
        if price is not None:
            unit = abs(price) * limits.multiplier
            long, short = max(0, self.committed(1)) * unit, max(0, self.committed(-1)) * unit
            exposure, shortfall = max(long, short), max(long * limits.shortfall_long, short * limits.shortfall_short)
        is_unknown = not position.is_known and (self.is_listed or position.is_lost)
        is_valued = not is_unknown and (price is not None or not self.is_held)
        self.account.portfolio.revalue(self.holding, exposure, shortfall, is_valued)
