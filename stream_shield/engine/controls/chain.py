"""The fixed order in which the controls run."""

from typing import Final

from stream_shield.engine.controls.budgets import BUDGETS
from stream_shield.engine.controls.clearance import CLEARANCE, HORIZON
from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.lots import LOTS
from stream_shield.engine.controls.message_rate import RATE
from stream_shield.engine.controls.order_size import ORDER_SIZE
from stream_shield.engine.controls.order_value import ORDER_VALUE
from stream_shield.engine.controls.parent import PARENT_LIMIT, PARENT_SIZE
from stream_shield.engine.controls.portfolio import PORTFOLIO
from stream_shield.engine.controls.position_cap import CAP
from stream_shield.engine.controls.price import PRICE
from stream_shield.engine.controls.reduce_only import ONLY_REDUCING
from stream_shield.engine.controls.self_trade import NO_SELF_TRADE
from stream_shield.engine.controls.spread import SPREAD
from stream_shield.engine.controls.ticket import Ticket

IN_PROCESS_CHAIN: Final[list[Control]] = [CLEARANCE, SPREAD, ORDER_SIZE, CAP, BUDGETS]
"""The controls that need no OMS, and so also run in `SafeRLExecutionGuard`."""

CHAIN: Final[list[Control]] = [
    *IN_PROCESS_CHAIN,
    PARENT_SIZE,
    HORIZON,
    ONLY_REDUCING,
    PRICE,
    PARENT_LIMIT,
    NO_SELF_TRADE,
    ORDER_VALUE,
    PORTFOLIO,
    LOTS,
    RATE,
]


def run_chain(ticket: Ticket, chain: list[Control]) -> None:
    """It stops once nothing is left of the order."""
    for control in chain:
        control.check(ticket)
        if not ticket.size:
            return
