"""A broker's statement of positions, and their prices if it has any, from a CSV file."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import NamedTuple

from stream_shield.errors import InputError
from stream_shield.files.table_times import DAY
from stream_shield.files.tables import Column, Table, TableOptions
from stream_shield.model.exact import SECOND, is_sane
from stream_shield.model.messages import MAX_BOOKS, MAX_NAME

_TIMES = ["as_of", "as_of_time", "timestamp", "datetime", "as_of_date", "statement_date", "report_date", "date", "time"]
COLUMNS = [
    Column("symbol", ["symbol", "ticker", "instrument", "security", "contract"]),
    Column("position", ["position", "net_position", "net_qty", "net_quantity", "quantity", "qty", "shares"], "number"),
    Column("account", ["account", "account_id", "account_name", "account_number", "acct"], required=False),
    Column("side", ["side", "long_short", "ls", "direction", "buy_sell", "bs"], required=False),
    Column("as_of", _TIMES, "time", required=False),
]
_PRICES = ["mark", "mark_price", "market_price", "settlement_price", "closing_price", "close_price", "last_price"]
PRICE = Column("price", [*_PRICES, "close", "last"], "number", required=False)
"""What a unit is worth. What it cost is no mark, so headings such as `avg price` are not among these."""
SIDES = dict.fromkeys(["long", "l", "buy", "b"], 1) | dict.fromkeys(["short", "s", "sell"], -1)
CLOCK_SKEW = 5 * SECOND

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_HAS_ZONE = re.compile(
    r"(\d:\d\d(:\d\d)?|T\d{4,6})([.,]\d+)?\s*([AP]M)?\s*(Z|UTC|GMT|[-+]\d\d)|^(\d{10}([.,]\d+)?|\d{13}|\d{16}|\d{19})$",
    re.IGNORECASE,
)


class Row(NamedTuple):
    line: int
    account: str | None
    symbol: str
    position: float
    as_of: int
    price: float | None = None


def parse_as_of(text: str, zone: tzinfo | None, now: int) -> int:
    """The value of `--as-of`."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"--as-of takes a time such as 2025-03-14T17:00-04:00, not {text!r}") from None
    zone = moment.tzinfo or zone
    if zone is None:
        raise InputError("--as-of has no time zone: end it in Z or an offset such as -04:00, or give --timezone")
    as_of = _earliest((moment.replace(tzinfo=None) - _EPOCH) // _MICROSECOND, zone)
    if as_of > now + CLOCK_SKEW:
        raise InputError("--as-of is in the future: check its date and time zone")
    return min(as_of, now)


def read_statement(
    path: Path, options: TableOptions, as_of: int | None, zone: tzinfo | None, now: int, *, with_prices: bool = True
) -> list[Row]:
    """Where both `as_of` and the file give a time the earlier counts, so that no flag makes a stale file fresh."""
    table = Table(path, [*COLUMNS, PRICE] if with_prices else COLUMNS, options)
    if as_of is None and not table.has("as_of"):
        raise InputError(f"{path} has no as_of column: say when its positions were true, with --as-of")
    written = table.cells("as_of") if table.has("as_of") else None
    rows: list[Row] = []
    for symbol, position, account, side, time, *price in table:
        text = "" if written is None else next(written)
        if len(rows) >= MAX_BOOKS:
            raise table.error(f"a statement may have {MAX_BOOKS:,} rows at most")
        if not symbol or symbol == "*" or len(symbol) > MAX_NAME or not symbol.isprintable():
            raise table.error("it has no usable symbol: remove the line if it is a total or a note")
        if account is None and table.has("account"):
            raise table.error("the account is empty: name it on every row")
        if position is None or not is_sane(position):
            raise table.error("the position is empty or not a finite number: write 0 for a flat book")
        if table.has("side") and position:
            position = _signed(table, position, side)
        if time is not None:
            time = _time_of_row(table, time, text, zone, as_of)
        elif (time := as_of) is None:
            raise table.error("it has no time: fill it in, or give --as-of")
        if time > now + CLOCK_SKEW:
            raise table.error(f"its time, {text!r}, is in the future: check --timezone and --date-order")
        rows.append(Row(table.line, account, symbol, position + 0.0, min(time, now), *price))
    return rows


def _signed(table: Table, position: float, side: str | None) -> float:
    sign = SIDES.get((side or "").casefold())
    if sign is None:
        raise table.error(f"its side, {side or ''!r:.60}, is neither long nor short")
    if sign > 0 > position:
        raise table.error("it is long with a negative position: correct one of the two")
    return sign * abs(position)


def _time_of_row(table: Table, time: int, text: str, zone: tzinfo | None, as_of: int | None) -> int:
    """The table's reader takes a time with no zone for UTC, so such a time is moved to `zone` here.

    A date alone means the start of that day. With `as_of` it means `as_of`, but no later than the end of that day.
    """
    if not 2 * DAY < time < 100_000 * DAY:
        raise table.error(f"its time, {text!r}, has no usable date: add the date to it")
    if not _HAS_ZONE.search(text):
        if zone is None:
            raise table.error(f"its time, {text!r}, has no zone: give --timezone, such as UTC or America/New_York")
        is_date = time % DAY == 0 and ":" not in text
        time = _earliest(time + DAY * (is_date and as_of is not None), zone)
    return time if as_of is None else min(time, as_of)


def _earliest(wall_clock: int, zone: tzinfo) -> int:
    """When the clocks change, a reading can mean two moments."""
    local = _EPOCH + wall_clock * _MICROSECOND
    moments = (local.replace(tzinfo=zone, fold=fold) - _EPOCH.replace(tzinfo=UTC) for fold in (0, 1))
    return min(moments) // _MICROSECOND
