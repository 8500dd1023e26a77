"""The default that each key of the limits file had when it was first released. No value here ever changes.

These resolve limits that were stored as text alone, and fill in the keys that were added after limits were stored. So a
release that changes a default in `keys` changes no limit that is in force or on record.
"""

from math import inf
from typing import Any

FIRST_BOOK_DEFAULTS: dict[str, Any] = {
    "multiplier": 1.0,
    "allow_nonpositive_prices": False,
    "price_collar_bps": 50.0,
    "price_band_bps": 500.0,
    "terminal_horizon_sec": 60.0,
    "terminal_clearance_overrides_spread_veto": True,
    "max_carry": 0.0,
    "clearance_interval_sec": 1.0,
    "clearance_grace_sec": 60.0,
    "max_episode_sec": 86400.0,
    "max_proposal_age_sec": 1.0,
    "max_quote_age_sec": 5.0,
    "max_quote_wait_sec": 0.1,
    "penalty_lambda": 10.0,
    "max_jump_bps": 500.0,
    "jump_confirm_sec": 1.0,
    "max_mark_age_sec": 300.0,
    "clear_holdings": False,
    "max_long": inf,
    "max_short": inf,
    "max_spread_bps": inf,
    "min_order_qty": 0.0,
    "min_order_value": 0.0,
}
FIRST_ACCOUNT_DEFAULTS: dict[str, Any] = {
    "inventory_source": "executions",
    "max_orders_per_sec": 100.0,
    "max_unacked_sec": 5.0,
    "max_fills_per_min": 6000.0,
    "max_order_age_sec": 1.0,
    "day_starts_at": "00:00:00",
    "timezone": "UTC",
    "max_gross_exposure": inf,
    "max_leverage": inf,
    "max_concentration": inf,
    "max_expected_shortfall": inf,
    "max_drawdown": inf,
    "max_rejects_per_min": 100.0,
    "mode": "live",
    "parents_only": False,
    "max_daily_loss": inf,
}
