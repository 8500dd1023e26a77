"""The terms on which a day is traded: its accounts, what they hold at the start, and their limits."""

from dataclasses import dataclass, field
from math import inf
from types import SimpleNamespace

from tests.limits import table

SECOND = 1_000_000
MIDNIGHT = 1_767_744_000 * SECOND
DAY = 86_400 * SECOND
EPSILON = 1e-6
"""Quantities and money are floats here. Nothing that a day trades is this small."""

# Copied from the manual, not imported, so that a changed default shows up as a fault.
DEFAULTS = {
    "price_collar_bps": 50, "price_band_bps": 500, "max_jump_bps": 500, "jump_confirm_sec": 1, "max_mark_age_sec": 300,
    "terminal_horizon_sec": 60, "max_carry": 0, "clearance_interval_sec": 1, "clearance_grace_sec": 60,
    "clear_holdings": False, "max_episode_sec": 86_400, "max_proposal_age_sec": 1, "max_quote_age_sec": 5,
    "max_orders_per_sec": 100, "max_unacked_sec": 5, "max_rejects_per_min": 100, "shortfall_long": 0,
    "shortfall_short": 0, "equity": inf, "max_gross_exposure": inf, "max_leverage": inf, "max_concentration": inf,
    "max_expected_shortfall": inf, "max_drawdown": inf,
}  # fmt: skip


@dataclass(frozen=True)
class Terms:
    book: dict
    """The limits of every book."""
    account: dict
    """The limits of every account."""
    sources: dict
    """Each account's `inventory_source`."""
    prices: dict
    """Each symbol's opening mid."""
    holdings: dict = field(default_factory=dict)
    """By account and symbol, the positions that no policy built."""
    opens_at: int = MIDNIGHT - DAY // 2
    seed: int = 0

    def limits(self):
        return SimpleNamespace(**DEFAULTS | self.book | self.account)

    def text(self):
        tables = [table("defaults", self.book)]
        for name, source in self.sources.items():
            tables.append(table(f"accounts.{name}", self.account | {"inventory_source": source}))
            tables += [table(f"accounts.{name}.symbols.{symbol}", {}) for symbol in self.prices]
        return "\n".join(tables)
