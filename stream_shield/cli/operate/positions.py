"""Load a broker's positions from a CSV file: all rows or none, after showing the differences.

A book with working orders, or whose position has moved since the file's time, refuses the whole file.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, TextIO
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from stream_shield.cli.operate.operator_options import add_operator, confirm, name, operator, report_late
from stream_shield.cli.options.connection import settings_from
from stream_shield.cli.options.tables import add_table_options, table_options_from
from stream_shield.cli.output import add_json, moment, print_json, print_table, say
from stream_shield.errors import InputError, ShieldError

if TYPE_CHECKING:
    from stream_shield.operations.reconciling import Line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    load = parser.add_subparsers(metavar="ACTION", required=True).add_parser(
        "load", help="load a CSV file of positions", description=__doc__
    )
    load.add_argument("file", type=Path, metavar="FILE")
    load.add_argument("--as-of", metavar="TIME", help="when the positions were true, as in 2025-03-14T17:00-04:00")
    load.add_argument("--timezone", type=_zone, metavar="ZONE", help="the zone of times that name none")
    load.add_argument("--account", type=name, metavar="A", help="load this account only; names it if the file does not")
    load.add_argument("--broker-account", type=name, metavar="NAME", help="what the file calls that account")
    load.add_argument("--flatten-unlisted", action="store_true", help="books of its accounts that it omits are flat")
    load.add_argument("--other-symbols", choices=["load", "skip"], help="what to do with symbols not in the limits")
    load.add_argument("--dry-run", action="store_true", help="only show the differences")
    load.add_argument("--yes", action="store_true", help="do not ask")
    add_json(load)
    add_operator(load, needs_reason=False)
    add_table_options(load, "symbol=1,position=3")


def _zone(text: str) -> ZoneInfo:
    try:
        return ZoneInfo(text)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise argparse.ArgumentTypeError("must be an IANA time zone such as UTC or America/New_York") from None


def run(args: argparse.Namespace) -> int:
    from stream_shield.files.statements import parse_as_of, read_statement
    from stream_shield.kafka.connection import Connection, now
    from stream_shield.operations.reconciling import Choices, load, reconcile

    if not (args.reason or args.dry_run):
        raise InputError("give --reason, for the record, or --dry-run")
    if args.broker_account and not args.account:
        raise InputError("--broker-account needs --account, the name in the limits")
    as_of = None if args.as_of is None else parse_as_of(args.as_of, args.timezone, now())
    rows = read_statement(args.file, table_options_from(args), as_of, args.timezone, now())
    connection = Connection(settings_from(args))
    choices = Choices(args.account, args.broker_account, args.other_symbols, args.flatten_unlisted, as_of)
    lines = reconcile(connection, rows, choices)
    counts, file = Counter(line.outcome for line in lines), sys.stderr if args.json else None
    _print(lines, file)
    late: list[int] = []
    sends = counts["differs"] and not (counts["refused"] or args.dry_run)
    if sends:
        if not args.yes:
            confirm(f"Load {counts['differs']:,} of them?", "--yes")
            if reconcile(connection, rows, choices) != lines:
                raise ShieldError("nothing was loaded, since the books moved in the meantime: run it again")
        sent = [line for line in lines if line.outcome == "differs"]
        late = load(connection, sent, operator(args), args.reason, args.wait)
        _print(sent, file, hidden=("loaded", "pending"))
    if args.json:
        print_json({"books": lines, "pending_partitions": late})
    code = report_late(late)
    if any(line.outcome == "refused" for line in lines):
        loaded = "the books above moved while the rest were loaded" if sends else "nothing was loaded"
        raise ShieldError(
            f"{loaded}: a statement must not erase a later fill. Halt the account, let its orders end "
            "(or `orders release` them), and load a newer statement"
        )
    return code


def _print(lines: "list[Line]", file: TextIO | None, hidden: tuple[str, ...] = ("same",)) -> None:
    rows = [
        [
            line.account,
            line.symbol,
            "unknown" if line.ledger is None else line.ledger,
            line.statement,
            None if line.ledger is None or line.statement is None else round(line.statement - line.ledger, 9),
            None if line.as_of is None else moment(line.as_of),
            f"{line.outcome}: {line.note}" if line.note else line.outcome,
        ]
        for line in lines
        if line.outcome not in hidden
    ]
    if rows:
        print_table(["ACCOUNT", "SYMBOL", "LEDGER", "FILE", "DIFFERENCE", "AS OF", "OUTCOME"], rows, file)
    counts = Counter("different" if line.outcome == "differs" else line.outcome for line in lines)
    say(f"Books: {', '.join(f'{count:,} {outcome}' for outcome, count in counts.items()) or 'all flat'}.", file)
