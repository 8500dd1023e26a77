"""Rounds the order down to `lot_size`, unless it closes the position exactly. It records no code."""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Ticket


class Lots(Control):
    def check(self, t: Ticket) -> None:
        if t.size != -t.committed:
            t.size -= t.size % t.book.limits.lot_size


LOTS: Final = Lots("Lot rounding")
