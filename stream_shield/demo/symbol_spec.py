"""What the demo trades and under which limits. Sizes count lots, so that one story fits any instrument."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass

from stream_shield.model.exact import SCALE, exact

ORDER_LOTS = 100
CAP_LOTS = 1000
BUDGET_LOTS = 2000
CLEARANCE_SHARE = 0.25
"""The last part of an episode, in which clearance undoes what each policy has built."""
GRACE_SEC = 60
MAX_DELAY_SEC = 60
"""The longest that an episode's story waits, in all, for the shield to answer its scenes."""
MAX_AGE_SEC = 5
"""Of a proposal or an order. A laptop that runs everything, on a cold JVM, can stall for over the usual second."""


@dataclass(frozen=True)
class SymbolSpec:
    symbol: str
    tick_size: float
    lot_size: float
    max_spread: float
    lowest_price: float
    highest_price: float
    price_band_bps: int = 500

    def lots(self, count: float) -> float:
        """So many lots, as a quantity."""
        return count * exact(self.lot_size) / SCALE

    @property
    def bad_tick_offset(self) -> float:
        """What the demo's feed adds to a bid and an ask to make a bad tick. No true bid is as high as this.

        It makes the price about ten times too high, or more if `max_jump_bps` would allow that.
        """
        factor = 10 ** math.ceil(math.log10(3 + self.price_band_bps / 10_000))
        return round(float(round((factor - 1) * self.highest_price / self.tick_size) * self.tick_size), 9)

    def limits(self, policies: Mapping[str, str], seconds: float) -> str:
        """The limits file for episodes of that length. `policies` gives each account's policy."""
        horizon = seconds * CLEARANCE_SHARE
        text = f"""# The limits of `stream-shield demo`.
[defaults]
max_order_size = {self.lots(ORDER_LOTS)}
max_inventory = {self.lots(CAP_LOTS)}
max_cumulative_qty = {self.lots(BUDGET_LOTS)}
max_daily_qty = inf
max_order_value = {math.ceil(2 * self.lots(ORDER_LOTS) * self.highest_price)}
max_spread = {self.max_spread}
tick_size = {self.tick_size}
lot_size = {self.lot_size}
price_band_bps = {self.price_band_bps}
max_jump_bps = {self.price_band_bps}
jump_confirm_sec = {MAX_DELAY_SEC + seconds / 16:.6f}
terminal_horizon_sec = {horizon:.6f}
clearance_interval_sec = {horizon / 16:.6f}
clearance_grace_sec = {GRACE_SEC}
max_proposal_age_sec = {MAX_AGE_SEC}
"""
        symbol = json.dumps(self.symbol, ensure_ascii=False)
        for account, policy in policies.items():
            text += f'\n[accounts.{account}]\npolicies = ["{policy}"]\nmax_order_age_sec = {MAX_AGE_SEC}\n'
            text += f"max_unacked_sec = {MAX_DELAY_SEC}\n[accounts.{account}.symbols.{symbol}]\n"
        return text
