"""End a working order whose last report was lost. Ask the venue first: this cancels nothing there."""

import argparse
import sys

from stream_shield.cli.operate.operator_options import add_operator, confirm, name, operator, report_late
from stream_shield.cli.options.connection import settings_from
from stream_shield.cli.output import add_json, cell, print_json, print_table, say, warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    release = parser.add_subparsers(metavar="ACTION", required=True).add_parser(
        "release", help="end a working order by hand", description=__doc__
    )
    release.add_argument("order_id", type=name, metavar="ORDER_ID", help="as `status` lists it")
    release.add_argument("--filled", type=float, required=True, metavar="QTY", help="how much filled in all; 0 if none")
    release.add_argument("--avg-price", type=float, metavar="PRICE", help="of those fills (the book's mark)")
    release.add_argument("--yes", action="store_true", help="do not ask")
    add_json(release)
    add_operator(release)


def run(args: argparse.Namespace) -> int:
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
