"""The demo's words for reason codes and amounts."""

from decimal import Decimal
from math import isfinite

from stream_shield.demo.views.scorecard import bad_quote
from stream_shield.model.messages import Check, Decision

COLOURS = {"sound": "green", "rogue": "red", "silent": "cyan", "twap": "magenta"}

MEANINGS = {
    "STALE_PROPOSAL": "vetoed: it came too late",
    "EPISODE_CONFLICT": "vetoed: the last episode is open",
    "HALTED": "vetoed: halted by risk",
    "QUOTE_MISSING": "vetoed: its quote is not at hand",
    "STALE_QUOTE": "vetoed: its quote is too old",
    "DATA_INTEGRITY": "vetoed: NaN or a bad quote",
    "SUSPECT_QUOTE": "vetoed: the price is not believed",
    "POSITION_UNKNOWN": "vetoed: no position reported",
    "TERMINAL_CLEARANCE": "turned into a clearance slice",
    "LIMIT_PRICE_DROPPED": "repriced: a slice trades at once",
    "SPREAD_VETO": "vetoed: the spread is too wide",
    "MARKET_MOVED": "vetoed: the spread has widened",
    "ONE_SIDED_QUOTE": "cut: one side has no price",
    "MAX_ORDER_SIZE": "cut to the largest order",
    "POSITION_CAP": "cut to the room under the cap",
    "HORIZON_EXPIRED": "cut: the deadline has passed",
    "CUMULATIVE_BUDGET": "cut to the episode's budget",
    "TERMINAL_HORIZON": "cut: no new risk near the deadline",
    "WORKING_ORDERS": "cut: working orders take the room",
    "NO_PRICE_ANCHOR": "vetoed: no narrow quote yet",
    "PRICE_BAND": "vetoed: the price has run away",
    "SELF_TRADE": "vetoed: it would cross its own order",
    "MAX_ORDER_VALUE": "cut to the largest order value",
}

_DETAILS = {
    "SPREAD_VETO": "spread {seen} > {limit}",
    "MARKET_MOVED": "spread now {seen} > {limit}",
    "MAX_ORDER_SIZE": "order {seen} > {limit}",
    "POSITION_CAP": "position {seen} > {limit}",
    "CUMULATIVE_BUDGET": "traded {seen} > {limit}",
}


def amount(value: float, sign: str = "") -> str:
    """With no exponent, since a currency's spread is 0.00004 on every screen."""
    if not isfinite(value):
        return "NaN"
    return f"{Decimal(f'{value:.15g}'):{sign},f}" if value else "0"


def why(check: Check, decision: Decision) -> str:
    if check.code in _DETAILS:
        return _DETAILS[check.code].format(seen=amount(check.seen or 0), limit=amount(check.limit or 0))
    if check.code == "PARENT_QTY":
        return "no more than is left of the parent"
    if check.code == "SUSPECT_QUOTE":
        return f"a bid of {amount(max(decision.bid or 0, decision.latest_bid or 0))} is not believed"
    if check.code == "TERMINAL_CLEARANCE":
        return f"{check.seen:.1f} s to the deadline"
    if check.code == "DATA_INTEGRITY" and not isfinite(decision.proposed_qty):
        return "not a number"
    if check.code == "DATA_INTEGRITY" and (quote := bad_quote(decision)):
        return f"bid {amount(quote[0])}, ask {amount(quote[1])}"
    return MEANINGS.get(check.code, "").partition(": ")[2]
