"""Correct what the ledger holds: load a broker's statement, mark a book by hand, or book a split."""

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TextIO
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from stream_shield.cli.operate.mark_and_split import add_mark_arguments, add_split_arguments
from stream_shield.cli.operate.operator_options import add_operator, confirm, name, operator, report_late
from stream_shield.cli.options.connection import settings_from
from stream_shield.cli.options.tables import add_table_options, table_options_from
from stream_shield.cli.output import add_json, moment, print_json, print_table, say, some_of, warn
from stream_shield.errors import InputError, ShieldError

if TYPE_CHECKING:
    from stream_shield.files.statement_rows import PassedOver
    from stream_shield.operations.reconciling import ComparedBook

MOST_ROWS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    _add_load_arguments(actions.add_parser("load", help="load a file of positions, and of prices if it has any"))
    add_mark_arguments(actions.add_parser("mark", help="give a book with no quotes a price for the day"))
    add_split_arguments(actions.add_parser("split", help="book a split, with no profit or loss"))


def run(args: argparse.Namespace) -> int:
    return int(args.job(args))


def _add_load_arguments(load: argparse.ArgumentParser) -> None:
    load.description = (
        "Load a broker's positions from a CSV or Parquet file: all rows or none, after showing the differences. "
        "A book with working orders, or whose position has moved since the file's time, refuses the whole file."
    )
    load.set_defaults(job=_load)
    load.add_argument("file", type=Path, metavar="FILE")
    load.add_argument("--as-of", metavar="TIME", help="when the positions were true, as in 2025-03-14T17:00-04:00")
    load.add_argument("--timezone", type=_zone, metavar="ZONE", help="the zone of times that name none")
    load.add_argument("--account", type=name, metavar="A", help="load this account only; names it if the file does not")
    load.add_argument("--broker-account", type=name, metavar="NAME", help="what the file calls that account")
    load.add_argument("--flatten-unlisted", action="store_true", help="books of its accounts that it omits are flat")
    load.add_argument("--other-symbols", choices=["load", "skip"], help="what to do with symbols not in the limits")
    load.add_argument(
        "--table", action="append", default=[], metavar="N", help="a table to read, by number or title, of several"
    )
    load.add_argument("--no-marks", action="store_true", help="ignore the file's price column")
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


def _load(args: argparse.Namespace) -> int:
    from stream_shield.files.statements import parse_as_of, read_statement
    from stream_shield.kafka.connection import Connection, now
    from stream_shield.operations.reconciling import LoadOptions, has_moved, load, reconcile

    if not (args.reason or args.dry_run):
        raise InputError("give --reason, for the record, or --dry-run")
    if args.broker_account and not args.account:
        raise InputError("--broker-account needs --account, the name in the limits")
    as_of = None if args.as_of is None else parse_as_of(args.as_of, args.timezone, now())
    statement = read_statement(
        args.file,
        table_options_from(args),
        as_of,
        args.timezone,
        now(),
        with_prices=not args.no_marks,
        tables=args.table,
    )
    rows, file = statement.rows, sys.stderr if args.json else None
    _print_passed_over(statement.passed_over, file)
    connection = Connection(settings_from(args))
    options = LoadOptions(args.account, args.broker_account, args.other_symbols, args.flatten_unlisted, as_of)
    lines = reconcile(connection, rows, options)
    statement.require_none_passed_over(line.symbol for line in lines)
    counts = Counter(line.outcome for line in lines)
    priced = [line for line in lines if line.price is not None]
    most = None if args.dry_run else MOST_ROWS
    _print_prices(priced, file, most)
    _print(lines, file, most)
    late: list[int] = []
    sends = (counts["differs"] or priced) and not (counts["refused"] or args.dry_run)
    if sends:
        if not args.yes:
            confirm(f"Load {counts['differs']:,} of them{f', and mark {len(priced):,}' if priced else ''}?", "--yes")
            if has_moved(lines, reconcile(connection, rows, options)):
                raise ShieldError("nothing was loaded, since the books moved in the meantime: run it again")
        sent = [line for line in lines if line.outcome == "differs"]
        late = load(connection, lines, operator(args), args.reason, args.wait)
        _print_mark_outcomes(priced, file)
        if sent:
            _print(sent, file, most, hidden=("loaded", "pending"))
    unknown = [line for line in lines if line.ledger is None and line.outcome == "kept"]
    if unknown:
        warn(
            f"{len(unknown):,} books that the file leaves out stay UNKNOWN, and cannot trade: "
            f"{some_of([f'{line.account}/{line.symbol}' for line in unknown])}. "
            "If they are flat, add --flatten-unlisted."
        )
    if args.json:
        print_json(
            {
                "books": lines,
                "passed_over": [row._asdict() for row in statement.passed_over],
                "pending_partitions": late,
            }
        )
    code = report_late(late)
    if any(line.outcome == "refused" for line in lines):
        loaded = "the books above moved while the rest were loaded" if sends else "nothing was loaded"
        raise ShieldError(
            f"{loaded}: a statement must not erase a later fill. Halt the account, let its orders end "
            "(or `orders release` them), and load a newer statement"
        )
    return code


def _print_passed_over(passed_over: "list[PassedOver]", file: TextIO | None) -> None:
    if passed_over:
        rows = [
            [f"{first} to {last}" if last > first else str(first), why, text] for first, last, why, text in passed_over
        ]
        print_table(["LINES", "PASSED OVER AS", "TEXT"], rows, file)
        say("", file)


def _print_prices(lines: "list[ComparedBook]", file: TextIO | None, most: int | None) -> None:
    if lines:
        rows = [[line.account, line.symbol, line.last_mark, line.price] for line in lines]
        _print_some(["ACCOUNT", "SYMBOL", "LAST MARK", "PRICE IN FILE"], rows, file, most)
        say("", file)


def _print_some(headings: list[str], rows: "Sequence[Sequence[object]]", file: TextIO | None, most: int | None) -> None:
    print_table(headings, rows[:most], file)
    if most is not None and len(rows) > most:
        say(f"And {len(rows) - most:,} more, which --dry-run lists.", file)


def _print_mark_outcomes(lines: "list[ComparedBook]", file: TextIO | None) -> None:
    words = {"marked": "marked for the day", "not used": "not used, as a quote is newer", "pending": "pending"}
    counts = Counter(words[line.mark_outcome] for line in lines if line.mark_outcome)
    if counts:
        say(f"Prices: {'; '.join(f'{count:,} {outcome}' for outcome, count in counts.items())}.", file)


def _print(
    lines: "list[ComparedBook]", file: TextIO | None, most: int | None, hidden: tuple[str, ...] = ("same",)
) -> None:
    if most is not None and len(lines) > most:
        # Refusals come first, and then the books where the file contradicts the ledger.
        lines = sorted(lines, key=lambda line: (line.outcome != "refused", line.ledger is None))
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
        _print_some(["ACCOUNT", "SYMBOL", "LEDGER", "FILE", "DIFFERENCE", "AS OF", "OUTCOME"], rows, file, most)
    counts = Counter("different" if line.outcome == "differs" else line.outcome for line in lines)
    say(f"Books: {', '.join(f'{count:,} {outcome}' for outcome, count in counts.items()) or 'all flat'}.", file)
