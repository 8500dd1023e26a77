"""The eight messages. `schemas/` documents their fields; times are microseconds since the epoch.

Every framing and stored form goes by field name. A new field needs a default, and a default never changes.
"""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

Long: TypeAlias = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Side: TypeAlias = Literal["BUY", "SELL"]
QuoteStatus: TypeAlias = Literal["TRADING", "HALTED", "AUCTION"]
OrderStatus: TypeAlias = Literal[
    "PENDING_NEW",
    "NEW",
    "PARTIALLY_FILLED",
    "PENDING_CANCEL",
    "SUSPENDED",
    "CANCEL_REJECTED",
    "FILLED",
    "CANCELED",
    "REJECTED",
    "EXPIRED",
    "DONE_FOR_DAY",
    "CORRECTED",
]
Status: TypeAlias = Literal[OrderStatus, "POSITION", "MARK", "SPLIT"]
CommandKind: TypeAlias = Literal["SET_LIMITS", "HALT", "REDUCE_ONLY", "RESUME", "CANCEL_ORDER"]

ENDING_STATUSES = frozenset({"FILLED", "CANCELED", "REJECTED", "EXPIRED", "DONE_FOR_DAY"})

MAX_NAME = 128
"""The longest name of an account, a symbol or a policy."""
MAX_BOOKS = 100_000
"""The most books in a limits file, or in a statement of positions."""

SHIELD = "shield"
"""The `policy_id` of the orders that the shield makes for a silent policy."""


class Message(Struct, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    """A flat record that takes no part in reference cycles."""


class Trace(Message):
    """W3C trace context. It travels in Kafka headers, so `trace` is no field of any schema."""

    traceparent: str | None = None
    tracestate: str | None = None
    offset: int | None = None


class Quote(Message):
    symbol: str
    seq: Long
    bid: float
    ask: float
    sent_at: Long
    volume: float | None = None
    status: QuoteStatus | None = None


class Proposal(Message):
    account: str
    symbol: str
    policy_id: str
    episode_id: str
    step: Long
    quote_seq: Long
    proposed_qty: float
    time_remaining_sec: float
    sent_at: Long
    base_reward: float = 0.0
    limit_price: float | None = None
    current_inventory: float | None = None
    settled_order_no: Long = 0
    trace: Trace | None = None
    parent_id: str | None = None
    cancel_order_id: str | None = None
    asks_range: bool = False


class Parent(Message):
    account: str
    symbol: str
    parent_id: str
    revision: Long
    policy_id: str
    side: Side
    qty: float
    end_at: Long
    by: str
    sent_at: Long
    limit_price: float | None = None
    start_at: Long | None = None
    max_participation: float | None = None
    must_complete: bool = False
    cancelled: bool = False


class Execution(Message):
    account: str
    symbol: str
    status: Status
    sent_at: Long
    order_id: str | None = None
    side: Side | None = None
    cum_qty: float = 0.0
    avg_price: float | None = None
    position: float | None = None
    as_of: Long | None = None
    by: str | None = None
    reason: str | None = None
    never_sent: bool = False
    ends_list: bool = False
    price: float | None = None
    split_ratio: float | None = None
    statement_rows: Long | None = None

    def __post_init__(self) -> None:
        # Some languages send "" for a field that is left out. That names no operator.
        if self.by is not None and not self.by.strip():
            self.by = None
        # The first schema had no fields for these two facts. Its writers state them in `reason`.
        if self.reason is not None:
            self.never_sent |= self.reason == "past send_by"
            self.ends_list |= self.reason == "end of list"


class Command(Message):
    kind: CommandKind
    by: str
    reason: str
    sent_at: Long
    limits: str | None = None
    account: str | None = None
    symbol: str | None = None
    policy_id: str | None = None
    approved_by: str | None = None
    based_on: Long | None = None
    resolved_limits: bytes | None = None
    order_id: str | None = None
    until: Long | None = None
    symbols: tuple[str, ...] = ()


class Order(Message):
    action: Literal["NEW", "CANCEL"]
    order_id: str
    order_no: Long
    account: str
    symbol: str
    side: Side
    qty: float
    limit_price: float
    time_in_force: Literal["IOC", "DAY"]
    policy_id: str
    episode_id: str
    step: Long
    send_by: Long
    sent_at: Long
    trace: Trace | None = None
    parent_id: str | None = None
    short_qty: float = 0.0


class Check(Struct, gc=False):
    """One code of a decision: the limit, the value seen, and the signed quantity before and after."""

    code: str
    limit: float | None
    seen: float | None
    qty_before: float
    qty_after: float
    symbol: str | None = None


class Decision(Message):
    account: str
    symbol: str
    policy_id: str
    episode_id: str
    step: Long
    quote_seq: Long
    proposed_qty: float
    safe_qty: float = 0.0
    is_intercepted: bool = False
    reason_codes: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    is_data_integrity_failure: bool = False
    is_trainable: bool = False
    base_reward: float = 0.0
    penalty_applied: float = 0.0
    shaped_reward: float = 0.0
    limits_version: Long = 0
    partition: Long = 0
    decision_no: Long = 0
    decided_at: Long = 0
    order_id: str | None = None
    bid: float | None = None
    ask: float | None = None
    latest_bid: float | None = None
    latest_ask: float | None = None
    position: float | None = None
    working_buy_qty: float | None = None
    working_sell_qty: float | None = None
    episode_budget_left: float | None = None
    daily_budget_left: float | None = None
    time_remaining_sec: float | None = None
    trace: Trace | None = None
    parent_id: str | None = None
    parent_qty_left: float | None = None
    cancel_order_id: str | None = None
    min_qty: float | None = None
    max_qty: float | None = None


class Alert(Message):
    kind: str
    message: str
    sent_at: Long
    account: str | None = None
    symbol: str | None = None
    topic: str | None = None
    partition: Long | None = None
    offset: Long | None = None
    first_bytes: bytes | None = None
    order_id: str | None = None
    episode_id: str | None = None
    by: str | None = None
    position: float | None = None
    limit: float | None = None
    seen: float | None = None
    count: Long | None = None
    last_offset: Long | None = None
    parent_id: str | None = None


Output: TypeAlias = Decision | Order | Alert
