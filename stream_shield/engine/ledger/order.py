"""One order that the OMS may report on, as a state machine."""

from typing import Final

from stream_shield.engine.records import OrderRecord, OrderState
from stream_shield.model.messages import Order

TRANSITIONS: Final[dict[tuple[OrderState, str], OrderState]] = {
    ("SENT", "acknowledge"): "WORKING",
    ("SENT", "cancel"): "SENT_AND_CANCELLING",
    ("WORKING", "cancel"): "CANCELLING",
    ("SENT_AND_CANCELLING", "acknowledge"): "CANCELLING",
    ("WORKING", "end"): "ENDED",
    ("CANCELLING", "end"): "ENDED",
}
"""`SENT` is before the OMS's first report. An order counts against the limits in every state but `ENDED`."""


class TrackedOrder:
    """Only the account's `Orders` changes it. `qty` and `message` are None for an order that is not the shield's."""

    __slots__ = (
        "day_ends_at",
        "ended_at",
        "ended_no",
        "episode_no",
        "filled",
        "is_saved",
        "is_slice",
        "message",
        "order_id",
        "paid",
        "qty",
        "reported_at",
        "side",
        "state",
        "symbol",
    )

    def __init__(
        self, order_id: str, symbol: str, side: int, state: OrderState, qty: int | None, message: Order | None
    ) -> None:
        self.order_id = order_id
        self.symbol = symbol
        self.side = side
        self.state = state
        self.qty = qty
        self.message = message
        # The episode and the day whose budgets it spent.
        self.episode_no: int | None = None
        self.day_ends_at: int | None = None
        self.is_slice = False
        self.filled = 0
        # The sum of its fills' quantity x price, or None if the price of one is not known.
        self.paid: int | None = 0
        self.reported_at = 0
        self.ended_no: int | None = None
        self.ended_at: int | None = None
        self.is_saved = False

    @staticmethod
    def restored(record: OrderRecord) -> "TrackedOrder":
        order = TrackedOrder(record.order_id, record.symbol, record.side, record.state, record.qty, record.message)
        order.episode_no, order.day_ends_at, order.is_slice = record.episode_no, record.day_ends_at, record.is_slice
        order.filled, order.paid, order.reported_at = record.filled, record.paid, record.reported_at
        order.ended_no, order.ended_at, order.is_saved = record.ended_no, record.ended_at, True
        return order

    def record(self, account: str) -> OrderRecord:
        return OrderRecord(
            account,
            self.symbol,
            self.order_id,
            side=self.side,
            state=self.state,
            qty=self.qty,
            message=self.message,
            episode_no=self.episode_no,
            day_ends_at=self.day_ends_at,
            is_slice=self.is_slice,
            filled=self.filled,
            paid=self.paid,
            reported_at=self.reported_at,
            ended_no=self.ended_no,
            ended_at=self.ended_at,
        )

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
