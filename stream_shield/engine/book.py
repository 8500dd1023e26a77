"""Accounts and their books."""

from collections import OrderedDict
from collections.abc import Mapping
from math import inf
from typing import Any

from stream_shield.engine.records import Episode, Stop, Tracked
from stream_shield.engine.window import Window
from stream_shield.limits.resolved import AccountLimits, BookLimits
from stream_shield.model.exact import FOREVER, SECOND


class Account:
    def __init__(self, name: str, limits: AccountLimits) -> None:
        self.name = name
        self.limits = limits
        self.books: dict[str, Book] = {}
        self.listed = False
        self.order_no = 0
        self.doubted_at = 0
        self.flat_unless_reported = False
        self.routed = Window(SECOND)
        self.fills = Window(60 * SECOND)
        # Orders that reports may name: the shield's working ones are on their books too.
        self.orders: dict[str, Tracked] = {}
        self.external: dict[str, Tracked] = {}
        self.unacked: OrderedDict[str, int] = OrderedDict()
        self.ended: dict[int, Tracked] = {}
        self.ended_no = 0
        self.external_forgotten_until = -FOREVER
        # Money is quantity x price x multiplier, so in units of SCALE cubed. `portfolio` keeps the sums.
        self.profit = 0
        self.peak_profit = 0
        self.drawn_down = False
        self.gross = 0
        self.shortfall = 0
        self.blind_books = 0

    @property
    def window_starts(self) -> tuple[int, int]:
        return self.routed.first, self.fills.first

    @property
    def last_limits(self) -> dict[str, Any] | None:
        return None if self.listed else _in_force(self.limits.settings)


class Book:
    """One account's dealings in one symbol."""

    def __init__(self, account: Account, symbol: str, limits: BookLimits) -> None:
        self.account = account
        self.symbol = symbol
        self.limits = limits
        self.listed = False
        self.stops: list[Stop] = []
        self.position = 0
        self.known = account.flat_unless_reported
        self.lost = False
        self.moved_at = 0
        self.stated_at = 0
        self.settled_order_no = 0
        self.working: dict[str, Tracked] = {}
        self.cancelling = 0
        self.buying = 0
        self.selling = 0
        self.episode: Episode | None = None
        self.newest_proposal_at = 0
        self.day_ends_at = 0
        self.spent_today = 0
        self.spent_overtime = 0
        self.mark: int | None = None
        self.mark_is_firm = False
        self.marked_at = 0
        self.exposure = 0
        self.shortfall = 0
        self.blind = False

    @property
    def last_limits(self) -> dict[str, Any] | None:
        return None if self.listed else _in_force(self.limits.settings)

    @property
    def is_held(self) -> bool:
        return bool(self.position or self.buying or self.selling)

    @property
    def is_retired(self) -> bool:
        """Taken out of the limits while held. It keeps its last limits, and may only get flat."""
        return not self.listed and self.is_held and bool(self.limits.settings)

    @property
    def needs_clearing(self) -> bool:
        return abs(self.position) > self.limits.cleared_above

    def time_left(self, now: int) -> int:
        """Until the episode's deadline. Once that has passed, no clock that steps back reopens it."""
        episode = self.episode
        if episode is None:
            return FOREVER
        if now >= episode.deadline:
            episode.expired = True
        return min(0, episode.deadline - now) if episode.expired else episode.deadline - now

    def turn_day(self, agreed: int) -> None:
        """The day turns only at a time that the policy, the feed and the shield have all reached, and never back.

        What was spent while they disagreed counts in both days.
        """
        if agreed >= self.day_ends_at:
            ends_after = self.account.limits.day_ends_after
            is_next = bool(self.spent_overtime) and agreed < ends_after(self.day_ends_at)
            self.spent_today = self.spent_overtime if is_next else 0
            self.day_ends_at, self.spent_overtime = ends_after(agreed), 0

    def committed(self, side: int) -> int:
        """d·P + W: the position in this direction once its working orders have filled."""
        return self.position + self.buying if side > 0 else self.selling - self.position

    def permits(self, policy_id: str) -> bool:
        return (self.listed or self.is_retired) and policy_id in self.account.limits.policies

    def is_reduce_only(self, policy_id: str) -> bool:
        return not self.listed or (bool(self.stops) and self.stop("REDUCE_ONLY", policy_id) is not None)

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


def _in_force(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value != inf}
