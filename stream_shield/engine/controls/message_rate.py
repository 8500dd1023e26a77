"""An account sends at most `max_orders_per_sec` new orders in any second. Clearance has first call on them."""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Code, Ticket
from stream_shield.engine.usage import Figures, Usage
from stream_shield.limits.resolved import AccountLimits, BookLimits
from stream_shield.model.exact import OFF, SCALE

MESSAGE_RATE: Final = Code("MESSAGE_RATE", "the account had sent too many orders in a second")


class MessageRate(Control):
    def check(self, t: Ticket) -> None:
        account = t.book.account
        sent, limit = account.order_rate.count(t.now), account.limits.max_orders_per_sec
        if sent >= limit or (account.reserved_rate and not t.is_slice and sent + account.reserved_rate >= limit):
            t.clip(MESSAGE_RATE, 0, float(limit), float(sent), sent >= limit and not t.is_slice)

    def usage(self, figures: Figures, limits: BookLimits, account: AccountLimits) -> list[Usage]:
        sent, limit = figures.orders_in_last_second, account.max_orders_per_sec
        return [] if sent is None or limit == OFF // SCALE else [Usage("max_orders_per_sec", sent, limit)]


RATE: Final = MessageRate("Message rate", MESSAGE_RATE)
