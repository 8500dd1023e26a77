"""Rounds the order down to `lot_size`, unless it goes exactly to flat or to the target. It records no code."""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Ticket


class Lots(Control):
    def check(self, t: Ticket) -> None:
        odd = t.size % t.book.limits.lot_size
        if odd and (t.book.day.refuses_odd_lots or t.size not in (t.room_to_flat, t.room_to_target)):
            t.size -= odd


LOTS: Final = Lots("Lot rounding")
