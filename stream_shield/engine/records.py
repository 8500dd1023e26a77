"""The stored form of the ledger. Fields are stored by position, so a new one goes last and has a default.

Quantities and prices are billionths, money is billionths cubed, times are microseconds, and a side is +1 or -1.
"""

from typing import Any, Literal

from msgspec import Struct

from stream_shield.model.messages import Order, Proposal


class Record(Struct, array_like=True, gc=False):
    """Nothing here points back to a book, so the collector need not track it."""


class Episode(Record):
    episode_id: str
    episode_no: int
    deadline: int
    steps: dict[str, int]
    spent: int = 0
    arrival_mid: int | None = None
    active_at: int = 0
    slices: int = 0
    clearing: bool = False
    expired: bool = False
    at_risk: bool = False
    abandoned: bool = False


class Tracked(Record, eq=False):
    """An order that reports may name. One that is not the shield's has no `qty`; `order` is kept while it works."""

    account: str
    symbol: str
    order_id: str
    side: int
    qty: int
    order: Order | None
    episode_no: int = 0
    day_ends_at: int = 0
    clearance: bool = False
    acked: bool = True
    cancelled: bool = False
    filled: int = 0
    paid: int = 0
    reported_at: int = 0
    ended_no: int = 0
    ended_at: int = 0
    saved: bool = False


class Stop(Record):
    kind: Literal["HALT", "REDUCE_ONLY"]
    account: str | None
    symbol: str | None
    policy_id: str | None
    by: str
    reason: str
    since: int


class Waiting(Record):
    """A proposal that waits for its quote, or behind one that does."""

    number: int
    arrived_at: int
    proposal: Proposal


class LedgerRecord(Record):
    decision_no: int


class LimitsRecord(Record):
    version: int
    text: str


class AccountRecord(Record):
    """The attributes of `Account` with these names. It has `last_limits` once the limits file no longer lists it."""

    name: str
    order_no: int
    flat_unless_reported: bool
    ended_no: int
    external_forgotten_until: int
    profit: int
    peak_profit: int
    drawn_down: bool
    window_starts: tuple[int, int]
    last_limits: dict[str, Any] | None
    doubted_at: int = 0


class BookRecord(Record):
    """The attributes of `Book` with these names. It has `last_limits` once the limits file no longer lists it."""

    symbol: str
    position: int
    known: bool
    lost: bool
    moved_at: int
    settled_order_no: int
    episode: Episode | None
    newest_proposal_at: int
    day_ends_at: int
    spent_today: int
    mark: int | None
    mark_is_firm: bool
    marked_at: int
    account: str
    last_limits: dict[str, Any] | None
    spent_overtime: int = 0
    stated_at: int = 0


class WindowPage(Record):
    """A run of a window's entries. Window 0 counts the account's orders, window 1 its fills."""

    account: str
    window: int
    first: int
    times: list[int]
    counts: list[int]


class Standing(Record):
    """A condition that has been alerted, and about when it was last seen."""

    kind: str
    account: str | None
    symbol: str | None
    seen_at: int
