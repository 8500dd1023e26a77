"""How much of each limit a policy's proposals ask for.

A policy that has learnt the limits is rarely intercepted, but runs just inside them. Each control measures its own
limit, and this module only sorts the answers into bands.
"""

from bisect import bisect_right
from collections import defaultdict
from math import isfinite
from typing import Final

from stream_shield.engine.codes import GUARDS
from stream_shield.engine.events import AccountValued
from stream_shield.engine.usage import Usage
from stream_shield.engine.views import figures_of, usage, valuation_of
from stream_shield.limits.resolved import AccountLimits, BookLimits
from stream_shield.model.messages import SHIELD, Decision

BANDS: Final = ("under 50%", "50 to 75%", "75 to 90%", "90 to 100%", "over it")
NEAR, OVER = 3, 4
MAX_POLICIES: Final = 50
OTHERS: Final = "(all others)"

_EDGES: Final = (0.5, 0.75, 0.9)
_NOT_JUDGED: Final = frozenset([*GUARDS["Admission"], "TERMINAL_CLEARANCE"])
_TITLES: Final = {
    "max_inventory": "position cap",
    "max_cumulative_qty": "episode budget",
    "max_daily_qty": "daily budget",
    "max_orders_per_sec": "message rate",
}
"""The limits that are not named by their key without `max_`."""
_LIMIT_OF_CODE: Final = {
    "POSITION_CAP": "max_inventory",
    "MAX_ORDER_VALUE": "max_order_value",
    "GROSS_EXPOSURE": "max_gross_exposure",
    "LEVERAGE": "max_leverage",
    "CONCENTRATION": "max_concentration",
    "EXPECTED_SHORTFALL": "max_expected_shortfall",
    "MESSAGE_RATE": "max_orders_per_sec",
}
"""Codes which prove that a proposal was over a limit, though its measure may not: some are taken after the cut."""


def usage_of(
    decision: Decision,
    limits: BookLimits,
    account: AccountLimits,
    orders_in_last_second: int | None = None,
    valued: AccountValued | None = None,
) -> list[Usage]:
    """Empty if the policy asked for nothing, or if admission or clearance settled it before any limit was checked."""
    qty, bid, ask, codes = decision.proposed_qty, decision.bid, decision.ask, decision.reason_codes
    if not qty or bid is None or ask is None or not isfinite(qty + bid + ask):
        return []
    if decision.policy_id == SHIELD or (codes and codes[0] in _NOT_JUDGED):
        return []
    figures = figures_of(decision, limits)
    figures.orders_in_last_second = orders_in_last_second
    if valued is not None:
        figures.valuation = valuation_of(valued)
    return usage(figures, limits, account)


class PolicyCounts:
    """One policy's decisions, by outcome and by how much of each limit they asked for."""

    def __init__(self) -> None:
        self.decisions = self.intercepted = self.vetoed = self.near = 0
        self._bands: defaultdict[str, list[int]] = defaultdict(lambda: [0] * len(BANDS))

    def add(self, decision: Decision, usages: list[Usage]) -> bool:
        """True if it passed untouched, within a tenth of some limit."""
        codes, is_near = decision.reason_codes, False
        exceeded = [*map(_LIMIT_OF_CODE.get, codes)] if codes else ()
        for each in usages:
            limit, used, allowed = each.limit, each.used, each.allowed
            if used > allowed or limit in exceeded:
                self._bands[limit][OVER] += 1
            elif allowed > 0:
                band = bisect_right(_EDGES, used / allowed)
                self._bands[limit][band] += 1
                if band == NEAR:
                    is_near = True
        self.decisions += 1
        if decision.is_intercepted:
            self.intercepted += 1
            self.vetoed += not decision.safe_qty
            return False
        self.near += is_near
        return is_near

    def by_limit(self) -> dict[str, list[int]]:
        """For each limit that applied, by its name in words, the count in each band."""
        return {_TITLES.get(key, key.removeprefix("max_").replace("_", " ")): row for key, row in self._bands.items()}

    def nearest_limit(self) -> str | None:
        """The limit that it most often ran just inside."""
        near = {name: row[NEAR] for name, row in self.by_limit().items() if row[NEAR]}
        return max(near, key=near.__getitem__, default=None)


def counts_of(policies: dict[str, PolicyCounts], policy: str) -> tuple[str, PolicyCounts]:
    """A proposal can name any policy, so those after the first `MAX_POLICIES` share one count, under `OTHERS`."""
    if policy not in policies:
        policy = policy if len(policies) < MAX_POLICIES else OTHERS
        policies.setdefault(policy, PolicyCounts())
    return policy, policies[policy]
