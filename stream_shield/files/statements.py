"""A broker's statement of positions, and their prices if it has any, from a CSV or Parquet file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from math import fsum
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from stream_shield.errors import InputError
from stream_shield.files.statement_rows import TOTAL, PassedOver, passed_over, sift
from stream_shield.files.statement_tables import choose_tables, describe
from stream_shield.files.table_layout import ColumnFinder
from stream_shield.files.table_sections import Section, read_sections
from stream_shield.files.table_times import DAY
from stream_shield.files.tables import Column, Table, TableOptions
from stream_shield.model.exact import SECOND, is_sane
from stream_shield.model.messages import MAX_BOOKS, MAX_NAME

_TIMES = ["as_of", "as_of_time", "timestamp", "datetime", "as_of_date", "statement_date", "report_date", "date", "time"]
_LOTS = "lot_id lot_number tax_lot lot_date date_acquired acquired acquisition_date open_date purchase_date"
COLUMNS = [
    Column("symbol", ["symbol", "ticker", "instrument", "security", "contract"]),
    Column("position", ["position", "net_position", "net_qty", "net_quantity", "quantity", "qty", "shares"], "number"),
    Column("account", ["account", "account_id", "account_name", "account_number", "acct"], required=False),
    Column("side", ["side", "long_short", "ls", "direction", "buy_sell", "bs"], required=False),
    Column("as_of", _TIMES, "time", required=False),
    Column("detail", ["data_discriminator", "level_of_detail"], required=False),
    Column("lot", _LOTS.split(), required=False),
]
_PRICES = ["mark", "mark_price", "market_price", "settlement_price", "closing_price", "close_price", "last_price"]
PRICE = Column("price", [*_PRICES, "close", "last"], "number", required=False)
"""What a unit is worth. What it cost is no mark, so headings such as `avg price` are not among these."""
SIDES = dict.fromkeys(["long", "l", "buy", "b"], 1) | dict.fromkeys(["short", "s", "sell"], -1)
CLOCK_SKEW = 5 * SECOND

_Detail: TypeAlias = Literal["position", "lot", "dated"]
"""A whole position, a row that the file marks as a lot, or one that has a lot's date or number."""

_SHORT_TITLE = re.compile(r"shorts?( (open )?positions)?:?$", re.IGNORECASE)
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


class Statement(NamedTuple):
    """Every line of the file that is neither empty nor part of a header is in `rows` or in `passed_over`."""

    rows: list[Row]
    passed_over: list[PassedOver]

    def require_none_passed_over(self, symbols: Iterable[str]) -> None:
        """`symbols` are the account's books. One whose row was taken for a note must not count as omitted."""
        omitted = {symbol.casefold() for symbol in symbols} - {row.symbol.casefold() for row in self.rows}
        for row in self.passed_over:
            if row.text.casefold() in omitted:
                raise InputError(
                    f"line {row.first_line} looks like {row.why}, but {row.text!r} is a book: "
                    "give its quantity and write the symbol in capitals, or remove the line"
                )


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
    path: Path,
    options: TableOptions,
    as_of: int | None,
    zone: tzinfo | None,
    now: int,
    *,
    with_prices: bool = True,
    tables: Sequence[str] = (),
) -> Statement:
    """Where both `as_of` and the file give a time the earlier counts, so that no flag makes a stale file fresh.

    `tables` are the numbers or titles of the tables to read, for a file that does not say which hold the positions.
    """
    columns = [*COLUMNS, PRICE]
    if not with_prices:
        options = replace(options, columns={**options.columns, PRICE.name: None})
    finder = ColumnFinder(path, columns, options.columns)
    above, sections = read_sections(finder)
    chosen = {section.line for section in choose_tables(finder, sections, tables)}
    others = [passed_over(above[0], "a preamble")._replace(last_line=above[-1].line)] if above else []
    found: list[tuple[Row, _Detail]] = []
    for section in sections:
        if section.line in chosen:
            if section.title_row:
                others.append(passed_over(section.title_row, "a title"))
            places = section.layout(finder).places
            positions, sifted = sift(path, section, places["symbol"], places["position"])
            others += sifted
            table = Table(path, columns, options, section=positions)
            found += _read_rows(table, section, others, as_of=as_of, zone=zone, now=now)
        else:
            last_line = section.rows[-1].line if section.rows else section.line
            others.append(PassedOver(section.line, last_line, "another table", describe(section)))
    rows = list(_with_lots_added_up(path, found, others))
    if len(rows) > MAX_BOOKS:
        raise InputError(f"{path} is past the limit of {MAX_BOOKS:,} positions")
    return Statement(rows, sorted(others))


def _read_rows(
    table: Table, section: Section, others: list[PassedOver], *, as_of: int | None, zone: tzinfo | None, now: int
) -> Iterator[tuple[Row, _Detail]]:
    """A total that only its amount gives away is added to `others`."""
    if as_of is None and not table.has("as_of"):
        raise InputError(f"{table.path} has no as_of column: say when its positions were true, with --as-of")
    written = table.cells("as_of") if table.has("as_of") else None
    is_short_table = _SHORT_TITLE.match(section.title) is not None
    has_account, has_side = table.has("account"), table.has("side")
    total, count, symbol_above = 0.0, 0, None
    for symbol, position, account, side, time, level, lot, price in table:
        text = "" if written is None else next(written)
        detail = _detail(table, level, lot) if level or lot else "position"
        if not symbol and detail != "position":
            symbol = symbol_above
        if count > 1 and position is not None and abs(position - total) < 1e-6 and TOTAL.fullmatch(symbol or "total"):
            others.append(PassedOver(table.line, table.line, "a total", symbol or "no symbol"))
            continue
        if not symbol or symbol == "*" or len(symbol) > MAX_NAME or not symbol.isprintable():
            raise table.error("it has no usable symbol: remove the line if it is a total or a note")
        if account is None and has_account:
            raise table.error("the account is empty: name it on every row")
        if position is None or not is_sane(position):
            raise table.error("the position is empty or not a finite number: write 0 for a flat book")
        total, count, symbol_above = total + position, count + 1, symbol
        if has_side and position:
            position = _signed(table, position, side)
        elif is_short_table:
            position = -abs(position)
        if time is not None:
            time = _time_of_row(table, time, text, zone, as_of)
        elif (time := as_of) is None:
            raise table.error("it has no time: fill it in, or give --as-of")
        if time > now + CLOCK_SKEW:
            raise table.error(f"its time, {text!r}, is in the future: check --timezone and --date-order")
        yield Row(table.line, account, symbol, position + 0.0, min(time, now), price), detail


def _detail(table: Table, level: str | None, lot: str | None) -> _Detail:
    if level is None:
        # A whole position has no lot's date or number, or a word such as `Various` in its place.
        return "dated" if any(map(str.isdigit, lot or "")) else "position"
    if level.casefold() not in ("summary", "lot"):
        raise table.error(f"it is marked {level!r:.60}, and a position is marked Summary or Lot")
    return "lot" if level.casefold() == "lot" else "position"


def _with_lots_added_up(path: Path, found: list[tuple[Row, _Detail]], others: list[PassedOver]) -> Iterator[Row]:
    """One row for a symbol's lots: its summary if it has one, which they must add up to, and otherwise their sum."""
    if all(detail == "position" for _, detail in found):
        yield from (row for row, _ in found)
        return
    groups: dict[tuple[str | None, str, int], list[tuple[Row, _Detail]]] = {}
    for row, detail in found:
        groups.setdefault((row.account, row.symbol, row.as_of), []).append((row, detail))
    for group in groups.values():
        whole = [row for row, detail in group if detail == "position"]
        lots = [row for row, detail in group if detail != "position"]
        if not lots:
            yield from whole
            continue
        first, total = lots[0], round(fsum(lot.position for lot in lots), 9)
        lines = f"{path}, lines {first.line} to {lots[-1].line}"
        if whole:
            if abs(whole[0].position - total) > 1e-6:
                raise InputError(
                    f"{lines}: the lots of {first.symbol!r} add up to {total:,.12g}, "
                    f"but line {whole[0].line} says {whole[0].position:,.12g}: export the statement again"
                )
            others.append(PassedOver(first.line, lots[-1].line, "lots of a position already read", first.symbol))
            yield from whole
            continue
        if len(lots) > 2 and group[0][1] == "dated" and total in (2 * first.position, 2 * lots[-1].position):
            raise InputError(
                f"{lines}: one lot of {first.symbol!r} equals the others together, so it may be their summary: "
                "net them into one row"
            )
        # A lot's price may be what it cost. Only one that all the lots share is the market's.
        yield first._replace(position=total, price=first.price if len({lot.price for lot in lots}) == 1 else None)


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
