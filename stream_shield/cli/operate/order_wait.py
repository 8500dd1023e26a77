"""Waits for cancelled orders to end, and names those that have not."""

import time
from collections.abc import Callable, Sequence

from stream_shield.cli.output import moment, print_table, say, warn
from stream_shield.errors import ShieldError
from stream_shield.operations.status_rows import OrderRow
from stream_shield.operations.timed_read import TimedRead
from stream_shield.operations.working_orders import OpenOrders

READ_SECONDS = 5.0
"""How long a read of the topics may take, even once `--wait` is over."""
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.05, 1.0


def seconds_to_read(deadline: float) -> float:
    return max(READ_SECONDS, deadline - time.monotonic())


def await_orders(read: Callable[[], OpenOrders], deadline: float) -> bool:
    """Whether it saw that none can still fill, by `deadline` on the monotonic clock."""
    pause, has_told = FIRST_PAUSE_SECONDS, False
    while True:
        try:
            with TimedRead(read) as reading:
                orders = reading.result(seconds_to_read(deadline))
        except ShieldError as error:
            warn(f"ORDERS MAY STILL BE WORKING: they could not be counted ({error}). Check at the OMS.")
            return False
        left = deadline - time.monotonic()
        if left <= 0 or (orders.is_current and not orders.working):
            _report(orders)
            return orders.is_current and not orders.working
        if orders.working and not has_told:
            warn(f"{_count(orders.working)} still working. Waiting up to {left:.0f} s.")
            has_told = True
        time.sleep(min(pause, left))
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)


def _report(orders: OpenOrders) -> None:
    if orders.working:
        say(f"{_count(orders.working)} STILL WORKING:")
        print_orders(orders.working)
        warn("Cancel them at the venue. If one has ended there, end it here with `stream-shield orders release`.")
    elif orders.is_current:
        say("0 orders are still working.")
    else:
        warn("The stored state shows no working order, but it is from before this command: check at the OMS.")
    if orders.accounts_without_reports:
        warn(
            f"The shield reads no reports for {', '.join(sorted(orders.accounts_without_reports))}, "
            "so it learns that a resting order has ended only from the policy's settled_order_no."
        )
    if orders.unsettled:
        say(
            f"{_count(orders.unsettled)} IOC and past send_by, so can fill no further, but no proposal has said what "
            "filled. Until one does, the position in `status` leaves that out."
        )


def _count(orders: Sequence[OrderRow]) -> str:
    return "1 order is" if len(orders) == 1 else f"{len(orders):,} orders are"


def print_orders(orders: Sequence[OrderRow]) -> None:
    headings = "ORDER", "SYMBOL", "POLICY", "SIDE", "QTY", "WORKING", "PRICE", "SENT", "ACKNOWLEDGED", "CANCEL"
    print_table(headings, map(_row, orders))


def _row(order: OrderRow) -> list[object]:
    terms = order.symbol, order.policy_id, order.side, order.qty, order.working_qty, order.limit_price
    acknowledged = "yes" if order.acknowledged else "NO"
    return [order.order_id, *terms, moment(order.sent_at), acknowledged, order.cancel]
