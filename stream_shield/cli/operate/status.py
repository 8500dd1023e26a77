"""Show each book's position, holding, mark, headroom, budgets, deadline and stops, and each account's profit.

It reads topics, so it works with the shield down. Commands and fills that wait for the shield are counted in.
"""

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stream_shield.cli.operate.operator_options import name
from stream_shield.cli.options.connection import add_settings, settings_from
from stream_shield.cli.output import add_json, cell, moment, print_json, print_table, say

if TYPE_CHECKING:
    from stream_shield.operations.status import Status
    from stream_shield.operations.status_rows import BookRow

SERVED = {True: "yes", False: "NO", None: "unknown"}
BOOK_HEADINGS = (
    "ACCOUNT,SYMBOL,POSITION,HOLDING,MARK,BUYING,SELLING,BUY ROOM,SELL ROOM,EPISODE LEFT,DAY LEFT,DEADLINE,SERVED,STOPS"
)
NEEDS_SECOND_NAME = " (a resume needs --approved-by)"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--account", type=name, metavar="A", help="this account only")
    parser.add_argument("--symbol", type=name, metavar="S", help="this symbol only")
    add_json(parser)
    add_settings(parser)


def run(args: argparse.Namespace) -> int:
    from stream_shield.kafka.connection import Connection
    from stream_shield.operations.status import read_status

    status = read_status(Connection(settings_from(args)), args.account, args.symbol)
    (print_json if args.json else _print)(status)
    return 0


def _print(status: "Status") -> None:
    from stream_shield.cli.operate.order_wait import print_orders

    say(f"At {moment(status.at)}, under limits version {status.limits_version}.")
    _section("Books", BOOK_HEADINGS, [_book(book, status.at) for book in status.books])
    _section(
        "Accounts",
        "ACCOUNT,PROFIT AND LOSS,NOT VALUED",
        [[row.account, round(row.profit, 2), row.symbols_not_valued or None] for row in status.accounts],
    )
    _section(
        "Portfolios",
        "ACCOUNT,EQUITY,EQUITY FOR RATIOS,GROSS,LEVERAGE,CONCENTRATION,SHORTFALL,DRAWDOWN,BOOKS NOT VALUED",
        [
            [
                row.account,
                *_rounded(2, row.equity, row.equity_for_ratios, row.gross_exposure),
                *_rounded(4, row.leverage, row.concentration, row.expected_shortfall, row.drawdown),
                row.books_not_valued,
            ]
            for row in status.portfolios
        ],
    )
    if status.working_orders:
        print("\nWorking orders")
        print_orders(status.working_orders)
    _section(
        "Stops",
        "STOP,SCOPE,STATE,SINCE,BY,REASON",
        [
            [s.kind, str(s.scope), s.state, moment(s.since), s.by, s.reason + NEEDS_SECOND_NAME * s.needs_second_name]
            for s in status.stops
        ],
    )
    _section(
        "Pending commands",
        "COMMAND,SCOPE,NOT APPLIED ON,BY,REASON",
        [[row.kind, row.order_id or row.scope, row.partitions, row.by, row.reason] for row in status.pending],
    )
    _section(
        "Partitions",
        "PARTITION,SERVED,INSTANCE,LIMITS VERSION,PENDING COMMANDS,UNBOOKED EXECUTIONS",
        [
            [p.partition, SERVED[p.served], p.instance, p.limits_version, p.pending_commands, p.unbooked_executions]
            for p in status.partitions
        ],
    )


def _section(title: str, headings: str, rows: Sequence[Sequence[object]]) -> None:
    if rows:
        print(f"\n{title}")
        print_table(headings.split(","), rows)


def _rounded(places: int, *values: float | None) -> list[float | None]:
    return [None if value is None else round(value, places) for value in values]


def _mark(book: "BookRow") -> float | str | None:
    if book.unmarked:
        return "UNMARKED" if book.mark is None else f"UNMARKED (was {cell(book.mark)})"
    return f"{cell(book.mark)} (by hand)" if book.marked_by_hand else book.mark


def _book(book: "BookRow", now: int) -> list[Any]:
    day: object = book.daily_budget_left
    if day is not None and book.day_turned_over:
        day = f"{cell(day)} (new day)"
    return [
        book.account,
        book.symbol,
        "unknown" if book.position is None else book.position,
        book.holding,
        _mark(book),
        book.working_buy_qty,
        book.working_sell_qty,
        book.buy_headroom,
        book.sell_headroom,
        "off" if book.episode_budget_left is None else book.episode_budget_left,
        "off" if day is None else day,
        None if book.deadline is None else moment(book.deadline) + " (passed)" * (book.deadline <= now),
        SERVED[book.served],
        book.stops + ["not in the limits"] * (not book.listed) or None,
    ]
