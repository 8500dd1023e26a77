"""How `status` and `parents` print the desk."""

from collections.abc import Sequence
from typing import Any

from stream_shield.cli.operate.order_wait import print_orders
from stream_shield.cli.output import cell, moment, print_table, say, some_of
from stream_shield.operations.parents import ParentRow
from stream_shield.operations.scope import Scopes
from stream_shield.operations.status import Status
from stream_shield.operations.status_rows import BookRow, StopRow

MOST_PARENTS = 20
SERVED = {True: "yes", False: "NO", None: "unknown"}
BOOK_HEADINGS = (
    "ACCOUNT,SYMBOL,POSITION,HOLDING,MARK,BUYING,SELLING,BUY ROOM,SELL ROOM,EPISODE LEFT,DAY LEFT,DEADLINE,SERVED,STOPS"
)
NEEDS_SECOND_NAME = " (a resume needs --approved-by)"


def print_summary(status: Status, most: int | None = MOST_PARENTS) -> None:
    """With `most`, long lists are cut short."""
    lapse = "" if status.limits_until is None else f", which lapses at {moment(status.limits_until)}"
    say(f"At {moment(status.at)}, under limits version {status.limits_version}{lapse}.")
    if not (status.stops or status.pending or status.attention):
        say("Nothing needs attention.")
    _section("Stops", "STOP,SCOPE,STATE,SINCE,BY,REASON", _stop_rows(status.stops, is_grouped=most is not None))
    _section(
        "Pending commands",
        "COMMAND,SCOPE,NOT APPLIED ON,BY,REASON",
        [[row.kind, row.order_id or row.scope, row.partitions, row.by, row.reason] for row in status.pending],
    )
    _section(
        "Needs attention",
        "CONDITION,ACCOUNT,COUNT,WHICH,MEANING",
        [[row.condition, row.account, len(row.names), some_of(row.names), row.meaning] for row in status.attention],
    )
    _section(
        "Accounts",
        "ACCOUNT,MODE,BOOKS HELD,LONG,SHORT,WORKING ORDERS,PROFIT TODAY,PROFIT IN ALL,NOT VALUED",
        [
            [
                *(row.account, row.mode, row.books_held),
                *_rounded(2, row.long_value, row.short_value),
                row.working_orders,
                *_rounded(2, row.profit_today, row.profit),
                some_of(row.symbols_not_valued) or None,
            ]
            for row in status.accounts
        ],
    )
    if parents := sorted((row for row in status.parents if row.is_open), key=_lead):
        print("\nOpen parents, furthest behind first")
        print_parents(parents[:most])
        if most is not None and len(parents) > most:
            say(f"{len(parents) - most:,} more are open: `stream-shield parents list` shows them.")


def _lead(parent: ParentRow) -> float:
    return parent.filled_qty / parent.qty - parent.time_used if parent.qty else 0.0


def _stop_rows(stops: list[StopRow], is_grouped: bool) -> list[list[object]]:
    """Grouped, the stops that one command has put on many symbols take one line."""
    groups: dict[object, list[StopRow]] = {}
    for stop in stops:
        command = stop.kind, stop.account, stop.policy_id, stop.by, stop.reason, stop.state
        groups.setdefault((command, None if is_grouped and stop.symbol else stop.scope), []).append(stop)
    return [
        [
            stop.kind,
            str(Scopes(stop.account, tuple(each.symbol for each in group if each.symbol), stop.policy_id)),
            *(stop.state, moment(stop.since), stop.by),
            stop.reason + NEEDS_SECOND_NAME * stop.needs_second_name,
        ]
        for group in groups.values()
        for stop in group[:1]
    ]


def print_parents(parents: Sequence[ParentRow]) -> None:
    headings = "ACCOUNT,PARENT,ORDER,POLICY,STATE,FILLED,WORKING,DONE,TIME USED,ENDS,AVG PRICE,ARRIVAL,COST BPS"
    print_table(headings.split(","), map(_parent, parents))


def _parent(row: ParentRow) -> list[object]:
    order = f"{row.side} {cell(row.qty)} {row.symbol}"
    order += "" if row.limit_price is None else f" at {cell(row.limit_price)}"
    order += "" if row.max_participation is None else f", {cell(round(100 * row.max_participation, 7))}% of volume"
    # Rounded down, so that 100% is all of it.
    done = f"{int(100 * row.filled_qty / row.qty)}%" if row.qty else None
    return [
        *(row.account, row.parent_id, order, row.policy_id, row.state, row.filled_qty, row.working_qty),
        *(done, f"{int(100 * row.time_used)}%", moment(row.ends_at)),
        *_rounded(6, row.avg_price, row.arrival_price),
        *_rounded(1, row.cost_bps),
    ]


def print_details(status: Status) -> None:
    _section("Books", BOOK_HEADINGS, [_book(book, status.at) for book in status.books])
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


def _mark(book: BookRow) -> float | str | None:
    if book.unmarked:
        return "UNMARKED" if book.mark is None else f"UNMARKED (was {cell(book.mark)})"
    return f"{cell(book.mark)} (by hand)" if book.marked_by_hand else book.mark


def _book(book: BookRow, now: int) -> list[Any]:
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
