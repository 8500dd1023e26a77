"""One order that the OMS may report on, as a state machine."""

from typing import Final

from stream_shield.engine.records import Ending, OrderRecord, OrderState
from stream_shield.model.messages import Order

TRANSITIONS: Final[dict[tuple[OrderState, str], OrderState]] = {
    ("SENT", "acknowledge"): "WORKING",
    ("SENT", "cancel"): "SENT_AND_CANCELLING",
    ("WORKING", "cancel"): "CANCELLING",
    ("SENT_AND_CANCELLING", "acknowledge"): "CANCELLING",
    ("WORKING", "end"): "ENDED",
    ("CANCELLING", "end"): "ENDED",
    ("ENDED", "revive"): "WORKING",
}
"""`SENT` is before the OMS's first report. An order counts against the limits in every state but `ENDED`."""


class TrackedOrder:
    """Only the account's `Orders` changes it. `qty` and `message` are None for an order that is not the shield's."""

    def __init__(
        self, order_id: str, symbol: str, side: int, state: OrderState, qty: int | None, message: Order | None
    ) -> None:
        self.order_id = order_id
        self.symbol = symbol
        self.side = side
        self.state = state
        self.qty = qty
        self.message = message
        self.parent_id = None if message is None else message.parent_id
        self.limit_price: int | None = None
        self.touch: int | None = None
        """The price on the other side of the market when it was sent."""
        self.episode_no: int | None = None
        self.day_ends_at: int | None = None
        """With `episode_no`, whose budgets it spent."""
        self.is_slice = False
        self.filled = 0
        self.paid: int | None = 0
        """The sum of its fills' quantity x price, or None if the price of one is not known."""
        # By the OMS's clock, the dates of its last report, of the one that gave `filled`, and of its last correction.
        self.reported_at = 0
        self.filled_at: int | None = None
        self.corrected_at: int | None = None
        self.ending: Ending | None = None
        # Its place among the account's ended orders, and when it ended by the shield's clock.
        self.ended_no: int | None = None
        self.ended_at: int | None = None
        self.cancel_sent_at: int | None = None
        self.filled_before_cancel = 0
        self.has_cancel_alert = False
        self.silence_alerted_at: int | None = None
        self.is_saved = False

    @staticmethod
    def restored(record: OrderRecord) -> "TrackedOrder":
        order = TrackedOrder(record.order_id, record.symbol, record.side, record.state, record.qty, record.message)
        order.limit_price, order.touch, order.is_slice = record.limit_price, record.touch, record.is_slice
        order.episode_no, order.day_ends_at = record.episode_no, record.day_ends_at
        order.filled, order.paid, order.reported_at = record.filled, record.paid, record.reported_at
        order.filled_at, order.corrected_at, order.ending = record.filled_at, record.corrected_at, record.ending
        order.ended_no, order.ended_at = record.ended_no, record.ended_at
        order.cancel_sent_at, order.has_cancel_alert = record.cancel_sent_at, record.has_cancel_alert
        order.silence_alerted_at, order.is_saved = record.silence_alerted_at, True
        order.filled_before_cancel = record.filled_before_cancel
        return order

    def record(self, account: str) -> OrderRecord:
        record = OrderRecord(account, self.symbol, self.order_id, self.side, self.state, self.qty, self.message)
        record.limit_price, record.touch, record.is_slice = self.limit_price, self.touch, self.is_slice
        record.episode_no, record.day_ends_at = self.episode_no, self.day_ends_at
        record.filled, record.paid, record.reported_at = self.filled, self.paid, self.reported_at
        record.filled_at, record.corrected_at, record.ending = self.filled_at, self.corrected_at, self.ending
        record.ended_no, record.ended_at = self.ended_no, self.ended_at
        record.cancel_sent_at, record.has_cancel_alert = self.cancel_sent_at, self.has_cancel_alert
        record.silence_alerted_at, record.filled_before_cancel = self.silence_alerted_at, self.filled_before_cancel
        return record

    @property
    def sent(self) -> Order:
        """For an order of the shield's."""
        assert self.message is not None
        return self.message

    @property
    def rests(self) -> bool:
        return self.message is not None and self.message.time_in_force == "DAY"

    @property
    def unfilled(self) -> int:
        qty = self.qty
        return qty - self.filled if qty is not None and qty > self.filled else 0

    @property
    def is_acknowledged(self) -> bool:
        return self.state != "SENT" and self.state != "SENT_AND_CANCELLING"

    @property
    def is_cancelling(self) -> bool:
        return self.state == "CANCELLING" or self.state == "SENT_AND_CANCELLING"

    def step(self, action: str) -> None:
        self.state = TRANSITIONS[self.state, action]
