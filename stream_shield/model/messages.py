"""The seven messages. `schemas/` documents their fields; times are microseconds since the epoch.

The journal stores inputs by field position, so a new field goes last and has a default.
"""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

Long: TypeAlias = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Side: TypeAlias = Literal["BUY", "SELL"]
Status: TypeAlias = Literal["NEW", "PARTIALLY_FILLED", "FILLED", "CANCELED", "REJECTED", "EXPIRED", "POSITION"]
CommandKind: TypeAlias = Literal["SET_LIMITS", "HALT", "REDUCE_ONLY", "RESUME"]

MAX_NAME = 128
"""The longest name of an account, a symbol or a policy."""
MAX_BOOKS = 100_000
"""The most books in a limits file, or in a statement of positions."""

SHIELD = "shield"
"""The `policy_id` of the orders that the shield makes for a silent policy."""

UNSENT = "past send_by"
"""The `reason` of a rejection by an OMS client that found the order too old. An earlier report outranks it."""

WHOLE_LIST = "end of list"
"""The `reason` of a `*` report which says that the position reports with its `sent_at` name every held book."""


class Message(Struct, array_like=True, gc=False):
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


class Check(Struct, gc=False):
    """One code of a decision: the limit, the value seen, and the signed quantity before and after."""

    code: str
    limit: float | None
    seen: float | None
    qty_before: float
    qty_after: float


class Decision(Message):
    account: str
    symbol: str
    policy_id: str
    episode_id: str
    step: Long
    quote_seq: Long
    proposed_qty: float
    safe_qty: float
    is_intercepted: bool
    reason_codes: tuple[str, ...]
    checks: tuple[Check, ...]
    is_data_integrity_failure: bool
    is_trainable: bool
    base_reward: float
    penalty_applied: float
    shaped_reward: float
    limits_version: Long
    partition: Long
    decision_no: Long
    decided_at: Long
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


Output: TypeAlias = Decision | Order | Alert
