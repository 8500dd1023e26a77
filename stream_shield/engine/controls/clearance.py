"""Near the deadline, whatever was proposed becomes a slice towards the target, or of what is left of a parent.

No other control can raise a size. With nothing to clear, an episode still adds no risk that clearance would only undo.
"""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Code, Ticket
from stream_shield.model.exact import double, seconds

TERMINAL_CLEARANCE: Final = Code(
    "TERMINAL_CLEARANCE", "the deadline was near, so the order became a slice towards flat"
)

LIMIT_PRICE_DROPPED: Final = Code("LIMIT_PRICE_DROPPED", "a slice must trade at once, so its limit price was dropped")


class Clearance(Control):
    def check(self, t: Ticket) -> None:
        book = t.book
        limits = book.limits
        parent = t.parent
        if t.time_left > limits.terminal_horizon or not limits.clears or not book.left_to_clear(parent):
            return
        t.is_slice = True
        t.side = parent.side if parent is not None else -1 if book.position.qty > 0 else 1
        t.committed = book.committed(t.side)
        room = t.room_to_target - limits.max_carry if parent is None else parent.unsent
        t.size = max(0, min(room, limits.max_order_size))
        is_blamed = parent is not None or t.own_time_left <= limits.terminal_horizon
        if t.side * t.size != t.proposed:
            t.record(TERMINAL_CLEARANCE, seconds(limits.terminal_horizon), seconds(t.time_left), t.proposed, is_blamed)
        if t.limit_price is not None and t.size:
            t.record(LIMIT_PRICE_DROPPED, None, double(t.limit_price), t.side * t.size, is_blamed)
        t.limit_price = None


CLEARANCE: Final = Clearance("Terminal clearance", TERMINAL_CLEARANCE, LIMIT_PRICE_DROPPED)

TERMINAL_HORIZON: Final = Code(
    "TERMINAL_HORIZON", "the deadline was near, so only orders towards flat could go", counts_working=True
)


class Horizon(Control):
    def check(self, t: Ticket) -> None:
        limits = t.book.limits
        horizon = limits.terminal_horizon
        if t.time_left <= horizon and limits.clears and t.parent is None:
            t.clip(TERMINAL_HORIZON, t.room_to_exit, seconds(horizon), seconds(t.time_left), t.own_time_left <= horizon)


HORIZON: Final = Horizon("Terminal horizon", TERMINAL_HORIZON)
