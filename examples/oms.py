"""An OMS whose venue fills every order at its limit price. Settings come from STREAM_SHIELD_* variables."""

from contextlib import suppress

from stream_shield.clients import OmsClient, Settings
from stream_shield.demo.desk_marks import require_test_desk
from stream_shield.kafka.connection import Connection

require_test_desk(Connection(Settings.load()), ["executions"])  # Made-up fills must not reach a live desk.
fills = {}  # The venue's record: each order's signed quantity. A real venue keeps it when the OMS dies.


def report_what_the_venue_says(order):
    if order.order_id in fills:
        oms.report(order, "FILLED", cum_qty=order.qty, avg_price=order.limit_price)
    else:
        oms.report(order, "CANCELED", cum_qty=0)


def report_positions():
    oms.report_positions("desk", {"ACME": sum(fills.values())})


def answer_doubt(order):
    """An earlier run was given this order, and died before Kafka had its report. Never send it again: ask."""
    report_what_the_venue_says(order)
    report_positions()


with suppress(KeyboardInterrupt), OmsClient(on_doubt=answer_doubt) as oms:
    report_positions()  # The shield routes nothing until it knows the positions.
    for order in oms.orders():
        if order.action == "NEW":
            fills[order.order_id] = order.qty if order.side == "BUY" else -order.qty
            print(order.order_id, order.side, f"{order.qty:g}", order.symbol, "at", order.limit_price, flush=True)
        # Here a CANCEL always comes too late. It still needs an answer, or the shield sends it again.
        report_what_the_venue_says(order)
