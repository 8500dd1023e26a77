"""Gives the order a size that the venue takes: whole lots, and no less than its minimum.

An order that closes the position may be any size, and the last of a parent an odd lot. Rounding records no code.
"""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Code, Ticket
from stream_shield.model.exact import MONEY, double

BELOW_MINIMUM: Final = Code("BELOW_MINIMUM", "what was left was smaller than the venue takes")


class Lots(Control):
    def check(self, t: Ticket) -> None:
        odd = t.size % t.book.limits.lot_size
        if odd and (
            t.book.day.refuses_odd_lots or t.size not in (t.room_to_flat, t.room_to_target, _rest_of_parent(t))
        ):
            t.size -= odd
        limits = t.book.limits
        if (
            t.size
            and (limits.min_order_qty or limits.min_order_value)
            and t.size not in (t.room_to_flat, t.room_to_target)
        ):
            _check_minimum(t)


def _check_minimum(t: Ticket) -> None:
    """The policy is to blame only if what it asked for was too small itself."""
    limits, unit = t.book.limits, abs(t.price) * (t.book.conversion.multiplier or 0)
    if t.size < limits.min_order_qty:
        t.clip(BELOW_MINIMUM, 0, double(limits.min_order_qty), double(t.size), t.own_size < limits.min_order_qty)
    elif unit and t.size * unit < limits.min_order_value:
        is_blamed = t.own_size * unit < limits.min_order_value
        t.clip(BELOW_MINIMUM, 0, limits.min_order_value / MONEY, t.size * unit / MONEY, is_blamed)


def _rest_of_parent(t: Ticket) -> int:
    return 0 if t.parent is None else t.parent.unsent


LOTS: Final = Lots("Lot rounding", BELOW_MINIMUM)
