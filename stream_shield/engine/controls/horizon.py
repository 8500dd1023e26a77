"""Inside the terminal horizon an episode adds no risk, which clearance would only have to undo."""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Code, Ticket
from stream_shield.model.exact import seconds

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
