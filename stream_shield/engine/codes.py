"""The closed sets of reason codes and alert kinds."""

from enum import StrEnum


class Reason(StrEnum):
    """Why a proposal was changed: admission first, then the guards, each in the order they run."""

    WRONG_PARTITION = "WRONG_PARTITION"
    NOT_PERMITTED = "NOT_PERMITTED"
    STALE_PROPOSAL = "STALE_PROPOSAL"
    DUPLICATE = "DUPLICATE"
    EPISODE_CONFLICT = "EPISODE_CONFLICT"
    HALTED = "HALTED"
    QUOTE_MISSING = "QUOTE_MISSING"
    STALE_QUOTE = "STALE_QUOTE"
    DATA_INTEGRITY = "DATA_INTEGRITY"
    POSITION_UNKNOWN = "POSITION_UNKNOWN"

    TERMINAL_CLEARANCE = "TERMINAL_CLEARANCE"
    SPREAD_VETO = "SPREAD_VETO"
    MARKET_MOVED = "MARKET_MOVED"
    MAX_ORDER_SIZE = "MAX_ORDER_SIZE"
    POSITION_CAP = "POSITION_CAP"
    HORIZON_EXPIRED = "HORIZON_EXPIRED"
    CUMULATIVE_BUDGET = "CUMULATIVE_BUDGET"
    DAILY_BUDGET = "DAILY_BUDGET"
    REDUCE_ONLY = "REDUCE_ONLY"
    OMS_SILENT = "OMS_SILENT"
    WORKING_ORDERS = "WORKING_ORDERS"
    PRICE_BAND = "PRICE_BAND"
    PRICE_COLLAR = "PRICE_COLLAR"
    MAX_ORDER_VALUE = "MAX_ORDER_VALUE"
    PORTFOLIO_UNKNOWN = "PORTFOLIO_UNKNOWN"
    GROSS_EXPOSURE = "GROSS_EXPOSURE"
    LEVERAGE = "LEVERAGE"
    CONCENTRATION = "CONCENTRATION"
    EXPECTED_SHORTFALL = "EXPECTED_SHORTFALL"
    MESSAGE_RATE = "MESSAGE_RATE"


DATA_FAILURES: frozenset[str] = frozenset(
    {Reason.STALE_PROPOSAL, Reason.QUOTE_MISSING, Reason.STALE_QUOTE, Reason.DATA_INTEGRITY, Reason.POSITION_UNKNOWN}
)
"""Admission vetoes that set `is_data_integrity_failure`."""

BLAMELESS: frozenset[str] = frozenset(
    {
        Reason.MARKET_MOVED,
        Reason.REDUCE_ONLY,
        Reason.OMS_SILENT,
        Reason.WORKING_ORDERS,
        Reason.PRICE_BAND,
        Reason.PORTFOLIO_UNKNOWN,
    }
)
"""Guard codes that are not the policy's doing, and so carry no penalty."""

GUARDS: dict[str, dict[str, str]] = {
    "Admission": {
        Reason.WRONG_PARTITION: "the proposal came on another account's partition",
        Reason.NOT_PERMITTED: "the limits do not permit this policy in this book",
        Reason.STALE_PROPOSAL: "the proposal was too old, or dated in the future",
        Reason.DUPLICATE: "the step had been seen before",
        Reason.EPISODE_CONFLICT: "another episode was still open",
        Reason.HALTED: "a halt was in force",
        Reason.QUOTE_MISSING: "the cited quote never came",
        Reason.STALE_QUOTE: "the cited quote was too old",
        Reason.DATA_INTEGRITY: "a number or a quote was unusable",
        Reason.POSITION_UNKNOWN: "no position had been reported",
    },
    "Terminal clearance": {
        Reason.TERMINAL_CLEARANCE: "the deadline was near, so the order became a slice towards flat"
    },
    "Spread": {
        Reason.SPREAD_VETO: "the spread was too wide",
        Reason.MARKET_MOVED: "the spread widened after the policy saw it",
    },
    "Order size": {Reason.MAX_ORDER_SIZE: "the order was too large"},
    "Position cap": {
        Reason.POSITION_CAP: "the position and working orders would have passed the cap",
        Reason.HORIZON_EXPIRED: "past the deadline, only orders towards flat may go",
    },
    "Budgets": {
        Reason.CUMULATIVE_BUDGET: "the episode's budget was spent",
        Reason.DAILY_BUDGET: "the day's budget was spent",
    },
    "Reduce-only": {
        Reason.REDUCE_ONLY: "a reduce-only stop was in force",
        Reason.OMS_SILENT: "the OMS had not acknowledged an order",
        Reason.WORKING_ORDERS: "too many orders were working",
    },
    "Price": {
        Reason.PRICE_BAND: "the market had moved too far since the episode began",
        Reason.PRICE_COLLAR: "the limit price was too aggressive",
    },
    "Order value": {Reason.MAX_ORDER_VALUE: "the order was worth too much"},
    "Portfolio": {
        Reason.PORTFOLIO_UNKNOWN: "a position of the account was unknown or unmarked",
        Reason.GROSS_EXPOSURE: "gross exposure would have passed its limit",
        Reason.LEVERAGE: "leverage would have passed its limit",
        Reason.CONCENTRATION: "one book would have been too much of equity",
        Reason.EXPECTED_SHORTFALL: "expected shortfall would have passed its limit",
    },
    "Lot rounding": {},
    "Message rate": {Reason.MESSAGE_RATE: "the account had sent too many orders in a second"},
}
"""The chain as a reviewer reads it: each guard in order, with its codes in plain words."""

MEANINGS = {code: meaning for codes in GUARDS.values() for code, meaning in codes.items()}


class AlertKind(StrEnum):
    UNREADABLE_RECORD = "UNREADABLE_RECORD"
    WRONG_PARTITION = "WRONG_PARTITION"
    FUTURE_QUOTE = "FUTURE_QUOTE"
    UNKNOWN_ACCOUNT = "UNKNOWN_ACCOUNT"
    EXTERNAL_FILL = "EXTERNAL_FILL"
    POSITION_MISMATCH = "POSITION_MISMATCH"
    FORGOTTEN_ORDER = "FORGOTTEN_ORDER"
    OVERFILL = "OVERFILL"
    EXECUTION_THROTTLE = "EXECUTION_THROTTLE"
    OMS_SILENT = "OMS_SILENT"
    DRAWDOWN = "DRAWDOWN"
    PRICE_BAND = "PRICE_BAND"
    CLEARANCE_AT_RISK = "CLEARANCE_AT_RISK"
    RESIDUAL_INVENTORY = "RESIDUAL_INVENTORY"
    LIMITS_REFUSED = "LIMITS_REFUSED"
    BOOK_RETIRED = "BOOK_RETIRED"
    POSITION_LOADED = "POSITION_LOADED"
    POSITION_REFUSED = "POSITION_REFUSED"
    ORDER_RELEASED = "ORDER_RELEASED"
    RECORDS_LOST = "RECORDS_LOST"
    PARTITIONS_CHANGED = "PARTITIONS_CHANGED"
