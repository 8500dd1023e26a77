"""What the demo trades and under which limits. Sizes count lots, so that one story fits any instrument."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from stream_shield.model.exact import SCALE, exact

ORDER_LOTS = 100
CAP_LOTS = 1000
BUDGET_LOTS = 2000
CLEARANCE_SHARE = 0.25
"""The last part of an episode, in which the shield takes every position to flat."""
GRACE_SEC = 10
MAX_AGE_SEC = 5
"""Of a proposal or an order. A laptop that runs everything, on a cold JVM, can stall for over the usual second."""


@dataclass(frozen=True)
class Terms:
    symbol: str
    tick_size: float
    lot_size: float
    max_spread: float
    highest_price: float
    price_band_bps: int = 500

    def lots(self, count: float) -> float:
        """So many lots, as a quantity."""
        return count * exact(self.lot_size) / SCALE

    def limits(self, policies: Mapping[str, str], seconds: float) -> str:
        """The limits file for episodes of that length. `policies` gives each account's policy."""
        horizon = seconds * CLEARANCE_SHARE
        text = f"""# The limits of `stream-shield demo`.
[defaults]
max_order_size = {self.lots(ORDER_LOTS)}
max_inventory = {self.lots(CAP_LOTS)}
max_cumulative_qty = {self.lots(BUDGET_LOTS)}
max_daily_qty = inf
max_order_value = {2 * self.lots(ORDER_LOTS) * self.highest_price:.6g}
max_spread = {self.max_spread}
tick_size = {self.tick_size}
lot_size = {self.lot_size}
price_band_bps = {self.price_band_bps}
terminal_horizon_sec = {horizon:g}
clearance_interval_sec = {horizon / 16:g}
clearance_grace_sec = {GRACE_SEC}
max_proposal_age_sec = {MAX_AGE_SEC}
"""
        symbol = json.dumps(self.symbol, ensure_ascii=False)
        for account, policy in policies.items():
            text += f'\n[accounts.{account}]\npolicies = ["{policy}"]\nmax_order_age_sec = {MAX_AGE_SEC}\n'
            text += f"[accounts.{account}.symbols.{symbol}]\n"
        return text
