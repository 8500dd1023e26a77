"""Cancel a working order, or end one whose last report was lost."""

import argparse
import sys
import time

from stream_shield.cli.operate.operator_options import add_operator, confirm, name, operator, report_late
from stream_shield.cli.options.connection import settings_from
from stream_shield.cli.output import add_json, cell, print_json, print_table, say, warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    cancel = actions.add_parser(
        "cancel",
        help="cancel one working order",
        description="Have the shield cancel one order. The exit code is 0 only once the order can fill no further.",
    )
    release = actions.add_parser(
        "release",
        help="end a working order by hand",
        description="End a working order whose last report was lost. Ask the venue first: this cancels nothing there.",
    )
    for action, job in (cancel, _cancel), (release, _release):
        action.set_defaults(job=job)
        action.add_argument("order_id", type=name, metavar="ORDER_ID", help="as `status` lists it")
    add_operator(cancel)
    release.add_argument("--filled", type=float, required=True, metavar="QTY", help="how much filled in all; 0 if none")
    release.add_argument("--avg-price", type=float, metavar="PRICE", help="of those fills (the order's limit)")
    release.add_argument("--yes", action="store_true", help="do not ask")
    add_json(release)
    add_operator(release)


def run(args: argparse.Namespace) -> int:
    return int(args.job(args))


def _cancel(args: argparse.Namespace) -> int:
    from stream_shield.cli.operate.order_wait import await_orders
    from stream_shield.kafka.connection import Connection, now
    from stream_shield.model.messages import Command
    from stream_shield.operations.scope import Scopes
    from stream_shield.operations.sending import await_command, covered_partitions, send_command
    from stream_shield.operations.working_orders import find_order, read_open_orders, require_working_order

    connection, order_id = Connection(settings_from(args)), args.order_id
    account, order = require_working_order(connection, order_id)
    command = Command("CANCEL_ORDER", operator(args), args.reason, now(), account=account.name, order_id=order_id)
    offset, deadline = send_command(connection, command), time.monotonic() + args.wait
    warn(f"Sent CANCEL_ORDER {order_id}.")
    if late := await_command(connection, offset, covered_partitions(connection, account.name), args.wait):
        warn(f"{order_id} has NOT been cancelled: if that cannot wait, cancel it at the OMS.")
        return report_late(late)
    scope = Scopes(account.name, (order.symbol,))
    if not await_orders(lambda: read_open_orders(connection, scope, offset, order_id), deadline):
        return 1
    if (found := find_order(connection, order_id)) is not None and found[1].has_ended:
        say(f"{order_id} has ended, with {cell(found[1].filled)} of {cell(order.qty)} filled.")
    return 0


def _release(args: argparse.Namespace) -> int:
    from stream_shield.kafka.connection import Connection
    from stream_shield.operations.releasing import plan_release, release

    connection, file = Connection(settings_from(args)), sys.stderr if args.json else None
    plan = plan_release(connection, args.order_id, args.filled, args.avg_price)
    moves = (
        "unknown" if plan.position_before is None else f"{cell(plan.position_before)} to {cell(plan.position_after)}"
    )
    row = [plan.order_id, plan.symbol, plan.side, plan.qty, plan.booked, plan.filled, moves]
    print_table(["ORDER", "SYMBOL", "SIDE", "QTY", "BOOKED", "FILLED", "POSITION"], [row], file)
    if plan.trusts_proposals:
        warn("This account takes its position from proposals: the policy's next current_inventory must hold this fill.")
    if not args.yes:
        confirm("Has the venue confirmed that it can fill no further?", "--yes")
    late = release(connection, plan, operator(args), args.reason, args.wait)
    if args.json:
        print_json(plan)
    if plan.outcome == "released":
        say(f"Released {plan.order_id}.", file)
    elif plan.outcome == "ended":
        warn(f"{plan.order_id} ended by itself first. The larger of the two fills is booked: check `status`.")
        return 1
    return report_late(late)
