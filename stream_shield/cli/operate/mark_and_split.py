"""`positions mark` and `positions split`. Each shows the book before and after, and asks."""

import argparse
import sys
from typing import TYPE_CHECKING

from stream_shield.cli.operate.operator_options import add_operator, confirm, name, operator, report_late
from stream_shield.cli.options.connection import settings_from
from stream_shield.cli.output import add_json, print_json, print_table, say, warn
from stream_shield.errors import ShieldError

if TYPE_CHECKING:
    from stream_shield.kafka.connection import Connection
    from stream_shield.operations.marks import MarkChange


def add_mark_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "Value a book at this price until the account's day ends, or a believed quote comes."
    _add_shared(parser)
    parser.add_argument("--price", type=float, required=True, help="of one unit")
    parser.set_defaults(job=_mark)


def add_split_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "Book a split with no profit or loss, whether or not the feed and the OMS show it already."
    _add_shared(parser)
    parser.add_argument(
        "--ratio", type=_ratio, required=True, metavar="NEW:OLD", help="2:1, or 1:10 for a reverse split"
    )
    parser.add_argument("--position", type=float, required=True, metavar="QTY", help="the broker's, after the split")
    parser.add_argument("--again", action="store_true", help="book it although the book has had a split this week")
    parser.set_defaults(job=_split)


def _add_shared(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--account", type=name, required=True, metavar="A")
    parser.add_argument("--symbol", type=name, required=True, metavar="S")
    parser.add_argument("--yes", action="store_true", help="do not ask")
    add_json(parser)
    add_operator(parser)


def _ratio(text: str) -> float:
    new, colon, old = text.partition(":")
    try:
        ratio = abs(float(new)) / abs(float(old)) if colon and "-" not in text else float(text)
    except (ValueError, ZeroDivisionError):
        raise argparse.ArgumentTypeError("must be new shares to old, such as 2:1 or 1:10") from None
    if not 1e-6 <= ratio <= 1e6 or ratio == 1:
        raise argparse.ArgumentTypeError("must be from 1:1000000 to 1000000:1, and not 1:1")
    return ratio


def _mark(args: argparse.Namespace) -> int:
    from stream_shield.kafka.connection import Connection
    from stream_shield.operations.marks import plan_mark

    connection = Connection(settings_from(args))
    change = plan_mark(connection, args.account, args.symbol, args.price, operator(args), args.reason)
    return _show_and_submit(connection, change, "mark", args)


def _split(args: argparse.Namespace) -> int:
    from stream_shield.kafka.connection import Connection
    from stream_shield.operations.marks import plan_split

    connection = Connection(settings_from(args))
    change = plan_split(
        connection,
        args.account,
        args.symbol,
        ratio=args.ratio,
        position=args.position,
        by=operator(args),
        reason=args.reason,
        is_repeat_meant=args.again,
    )
    if change.before.position and change.before.position == change.after.position:
        warn("The ledger has this position already, so only its prices are restated.")
    return _show_and_submit(connection, change, "split", args)


def _show_and_submit(connection: "Connection", change: "MarkChange", what: str, args: argparse.Namespace) -> int:
    from stream_shield.operations.marks import submit_change

    file = sys.stderr if args.json else None
    rows = [
        [
            label,
            "unknown" if value.position is None else value.position,
            value.holding,
            value.mark,
            round(value.profit, 2),
        ]
        for label, value in (("before", change.before), ("after", change.after))
    ]
    print_table([f"{args.account}/{args.symbol}", "POSITION", "HOLDING", "MARK", "ACCOUNT'S PROFIT"], rows, file)
    if change.imposes_stop:
        warn("This loss passes a limit: the account will be reduce-only until two people resume it.")
    if not args.yes:
        confirm(f"Book this {what}?", "--yes")
    late = submit_change(connection, change, args.wait)
    if args.json:
        print_json(change)
    if change.outcome == "refused":
        raise ShieldError(f"nothing was changed. {change.refusal}")
    if change.outcome == "booked":
        say(f"Booked the {what} of {args.account}/{args.symbol}.", file)
    return report_late(late)
