"""The stored form of the ledger, for the state topic and the journal's snapshots.

Fields are stored by name, and one that has its default is left out. So a new field needs a default, and neither a name
nor a default ever changes. A reader refuses a field that it does not know.

Quantities and prices are billionths, money is billionths cubed, times are microseconds, and a side is +1 or -1.
"""

from typing import Literal, TypeAlias

from msgspec import Struct, field

from stream_shield.limits.last_limits import LastLimits
from stream_shield.model.messages import Alert, Order, Parent, Proposal

StopKind: TypeAlias = Literal["HALT", "REDUCE_ONLY"]
StopKey: TypeAlias = tuple[str, str | None, str | None, str | None]
"""A stop's kind, account, symbol and policy."""
Knowledge: TypeAlias = Literal["UNREPORTED", "KNOWN", "LOST"]
ParentState: TypeAlias = Literal["PENDING", "STARTED", "ENDED"]
OrderState: TypeAlias = Literal["SENT", "WORKING", "SENT_AND_CANCELLING", "CANCELLING", "ENDED"]


class Record(Struct, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    """Nothing here points back to a book, so the garbage collector need not track it."""


Key: TypeAlias = tuple[str | int | None, ...]
"""The record's kind, then what tells it from others of that kind."""
Keyed: TypeAlias = tuple[Key, Record | None]
"""None deletes the key."""


class LedgerRecord(Record):
    decision_no: int


class LimitsRecord(Record):
    """`resolved` is the form of `limits.stored`. `text` is the file, for people to read."""

    version: int
    text: str
    resolved: bytes
    is_strict: bool = False
    until: int | None = None
    fallback: "LimitsRecord | None" = None
    follows_lapse: bool = False


class AccountRecord(Record):
    name: str
    order_no: int = 0
    ended_no: int = 0
    external_forgotten_until: int | None = None
    flat_unless_reported: bool = False
    doubted_at: int = 0
    profit: int = 0
    peak_profit: int = 0
    day_ends_at: int = 0
    profit_at_day_start: int = 0
    doubted_parents: tuple[str, ...] = ()
    statement_sent_at: int | None = None
    statement_rows_read: int = 0
    window_starts: dict[int, int] = field(default_factory=dict)
    last_limits: LastLimits | None = None


class PositionRecord(Record):
    knowledge: Knowledge
    qty: int = 0
    moved_at: int = 0
    stated_at: int | None = None
    settled_order_no: int = 0
    baseline: int = 0
    current_as_of: int = 0
    disputed: int | None = None
    from_parents: int = 0


class Anchor(Record):
    """The quote from which `price_band_bps` is measured, and when it was taken."""

    bid: int
    ask: int
    at: int


class EpisodeRecord(Record):
    episode_id: str
    number: int
    deadline: int
    steps: dict[str, int]
    spent: int = 0
    newest_proposal_at: int = 0
    anchor: Anchor | None = None
    deadline_set_to: int | None = None
    deadline_set_at: int | None = None
    next_slice_at: int = 0
    slices: int = 0
    reserved_rate: int | None = None
    is_in_horizon: bool = False
    has_expired: bool = False
    is_at_risk: bool = False
    has_crossed: bool = False
    is_abandoned: bool = False


class DayRecord(Record):
    ends_at: int = 0
    spent: int = 0
    spent_overtime: int = 0
    refuses_odd_lots: bool = False


class Jump(Record):
    """A mark's last move of over `max_jump_bps`, with the position and the account's peak profit just before it."""

    before: int
    after: int
    position: int
    peak_profit: int
    at: int


class MarkRecord(Record):
    price: int | None = None
    quoted_at: int | None = None
    firm_at: int | None = None
    by_hand_until: int | None = None
    has_expired: bool = False
    predates_position: bool = False
    jump: Jump | None = None
    before_split: float | None = None


class Volume(Record):
    """The market's volume since a parent started: `earlier` in past days, plus today's running total less `base`."""

    base: int
    last: int
    day_ends_at: int
    earlier: int = 0


class RateRecord(Record):
    """`unconverted` is profit in the book's own currency, from before there was a rate."""

    rate: float | None = None
    quoted_at: int | None = None
    unconverted: int = 0


class ParentRecord(Record):
    """`run` has its steps, anchor and deadline. Its `spent` is what is filled or working."""

    terms: Parent
    run: EpisodeRecord
    last_end_at: int
    received_at: int
    state: ParentState = "PENDING"
    is_suspended: bool = False
    filled: int = 0
    paid: int = 0
    arrival_price: int | None = None
    volume: Volume | None = None


class BookRecord(Record):
    account: str
    symbol: str
    position: PositionRecord
    day: DayRecord
    episode: EpisodeRecord | None = None
    mark: MarkRecord = field(default_factory=MarkRecord)
    rate: RateRecord | None = None
    last_limits: LastLimits | None = None


class Ending(Record):
    """The last report that said an order had ended: its date and its `cum_qty`."""

    dated: int
    filled: int


class OrderRecord(Record):
    """`message` is what the OMS was sent. It and `qty` are None for an order that is not the shield's."""

    account: str
    symbol: str
    order_id: str
    side: int
    state: OrderState
    qty: int | None = None
    message: Order | None = None
    episode_no: int | None = None
    day_ends_at: int | None = None
    is_slice: bool = False
    filled: int = 0
    paid: int | None = 0
    reported_at: int = 0
    ended_no: int | None = None
    ended_at: int | None = None
    limit_price: int | None = None
    touch: int | None = None
    filled_at: int | None = None
    corrected_at: int | None = None
    ending: Ending | None = None
    cancel_sent_at: int | None = None
    filled_before_cancel: int = 0
    has_cancel_alert: bool = False
    silence_alerted_at: int | None = None


class WindowPage(Record):
    """Some entries of one of an account's rate windows. Window 0 counts its orders, 1 fills, 2 rejections."""

    account: str
    window: int
    first: int
    times: list[int]
    counts: list[int]


class Cause(Record):
    """Why a stop is in force. `alert_kind` is set if the shield imposed it, and None if an operator did."""

    by: str
    reason: str
    since: int
    alert_kind: str | None = None


class Stop(Record):
    """A halt or a reduce-only stop of one scope, with its causes, oldest first. None covers all."""

    kind: StopKind
    account: str | None
    symbol: str | None
    policy_id: str | None
    causes: list[Cause]

    @property
    def key(self) -> StopKey:
        return self.kind, self.account, self.symbol, self.policy_id


class AlertedCondition(Record):
    """A condition that has had its alert, and about when it was last seen."""

    kind: str
    account: str | None
    symbol: str | None
    seen_at: int


class Storm(Record):
    """A fault that repeats. Its first `at_once` alerts do not wait, and `unsent` sums up the records since the last."""

    kind: str
    account: str | None
    topic: str | None
    partition: int | None
    at_once: int
    alerts_sent: int = 0
    alerted_at: int = 0
    seen_at: int = 0
    unsent: Alert | None = None


class WaitingProposal(Record):
    """A proposal that waits for its quote, or behind one that does."""

    number: int
    arrived_at: int
    proposal: Proposal
