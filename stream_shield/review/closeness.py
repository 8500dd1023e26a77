"""How much of each limit a proposal asked for. A policy that has learnt them is rarely intercepted, but close."""

from bisect import bisect_right
from collections import Counter
from typing import Final, TypeAlias

from stream_shield.engine.codes import GUARDS
from stream_shield.limits.resolved import BookLimits
from stream_shield.model.messages import SHIELD, Decision

LIMITS: Final = (
    "order size",
    "position cap",
    "spread",
    "episode budget",
    "daily budget",
    "order value",
    "portfolio",
    "message rate",
)
BANDS: Final = ("under 50%", "50 to 75%", "75 to 90%", "90 to 100%", "over it")
NEAR, OVER = 3, 4
MAX_POLICIES: Final = 50
OTHERS: Final = "(all others)"

Bands: TypeAlias = tuple[int | None, ...]
"""For each of `LIMITS`, a place in `BANDS`, or None where that limit is off or not known."""

# Off each edge by a hair, so that 0.09 of 0.1 is 90%, and 100.01 - 100 is not over 0.01, in doubles too.
_EDGES: Final = (0.5 - 1e-9, 0.75 - 1e-9, 0.9 - 1e-9, 1 + 1e-9)
_BEFORE_THE_LIMITS: Final = frozenset([*GUARDS["Admission"], "TERMINAL_CLEARANCE"])
_PORTFOLIO = "GROSS_EXPOSURE", "LEVERAGE", "CONCENTRATION", "EXPECTED_SHORTFALL"
_LIMIT_OF: Final[dict[str, int]] = {
    "MAX_ORDER_SIZE": 0,
    "POSITION_CAP": 1,
    "SPREAD_VETO": 2,
    "CUMULATIVE_BUDGET": 3,
    "DAILY_BUDGET": 4,
    "MAX_ORDER_VALUE": 5,
    **dict.fromkeys(_PORTFOLIO, 6),
    "MESSAGE_RATE": 7,
}


def bands_of(d: Decision, limits: BookLimits, rate: float | None = None) -> Bands:
    """Empty if the policy asked for nothing, or the chain never judged its quantity.

    `rate` is the share of the account's message rate in use just after the decision.
    """
    qty, position, bid, ask = d.proposed_qty, d.position, d.bid, d.ask
    if not qty or position is None or bid is None or ask is None or not _was_judged(d):
        return ()
    size, episode_left, daily_left, given = abs(qty), d.episode_budget_left, d.daily_budget_left, limits.settings
    held = position + (d.working_buy_qty or 0) if qty > 0 else (d.working_sell_qty or 0) - position
    cap, spread, value = given["max_inventory"], given["max_spread"], given.get("max_order_value")
    episode, daily = given.get("max_cumulative_qty"), given.get("max_daily_qty")
    shares = (
        size / given["max_order_size"],
        (held + size) / cap if cap else None,
        (ask - bid) / spread if spread else None,
        1 - (episode_left - size) / episode if episode and episode_left is not None else None,
        1 - (daily_left - size) / daily if daily and daily_left is not None else None,
        size * abs(bid + ask) / 2 * given["multiplier"] / value if value and limits.max_order_value else None,
        None,
        rate,
    )
    bands = [None if share is None else bisect_right(_EDGES, share) for share in shares]
    for code in d.reason_codes:
        if code in _LIMIT_OF:
            bands[_LIMIT_OF[code]] = OVER
    return tuple(bands)


def _was_judged(decision: Decision) -> bool:
    codes = decision.reason_codes
    return decision.policy_id != SHIELD and not (codes and codes[0] in _BEFORE_THE_LIMITS)


class Conduct:
    """One policy's decisions, counted."""

    def __init__(self) -> None:
        self.decisions = self.intercepted = self.vetoed = self.near = 0
        self.bands: Counter[Bands] = Counter()

    def add(self, decision: Decision, bands: Bands) -> bool:
        """True if it passed untouched, within a tenth of some limit."""
        self.decisions += 1
        self.bands[bands] += 1
        if decision.is_intercepted:
            self.intercepted += 1
            self.vetoed += not decision.safe_qty
            return False
        self.near += (is_near := NEAR in bands)
        return is_near

    def by_limit(self) -> dict[str, list[int]]:
        """For each limit that applied, the count in each band."""
        counts = {name: [0] * len(BANDS) for name in LIMITS}
        for bands, count in self.bands.items():
            for name, band in zip(LIMITS, bands, strict=False):
                if band is not None:
                    counts[name][band] += count
        return {name: row for name, row in counts.items() if any(row)}

    def nearest_limit(self) -> str | None:
        """The limit that it most often ran just inside."""
        near = {name: row[NEAR] for name, row in self.by_limit().items() if row[NEAR]}
        return max(near, key=near.__getitem__, default=None)


def conduct_of(policies: dict[str, Conduct], policy: str) -> tuple[str, Conduct]:
    """A stranger can name any policy, so past a bound the rest share one count."""
    if policy not in policies:
        policy = policy if len(policies) < MAX_POLICIES else OTHERS
        policies.setdefault(policy, Conduct())
    return policy, policies[policy]
