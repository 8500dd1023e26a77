"""Near the deadline, whatever was proposed becomes a slice towards flat. No other control can raise a size."""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Code, Ticket
from stream_shield.model.exact import seconds

TERMINAL_CLEARANCE: Final = Code(
    "TERMINAL_CLEARANCE", "the deadline was near, so the order became a slice towards flat"
)


class Clearance(Control):
    def check(self, t: Ticket) -> None:
        book = t.book
        limits = book.limits
        if t.time_left <= limits.terminal_horizon and book.needs_clearing:
            proposed = t.side * t.size
            t.is_slice = True
            t.limit_price = None
            t.side = -1 if book.position.qty > 0 else 1
            t.committed = book.committed(t.side)
            t.size = max(0, min(t.room_to_flat - limits.max_carry, limits.max_order_size))
            if t.side * t.size != proposed:
                t.record(TERMINAL_CLEARANCE, seconds(limits.terminal_horizon), seconds(t.time_left), proposed)


CLEARANCE: Final = Clearance("Terminal clearance", TERMINAL_CLEARANCE)
