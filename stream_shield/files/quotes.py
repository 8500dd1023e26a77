"""A file of quotes, read as it was recorded: crossed, zero and missing prices are the shield's to judge."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from math import nan
from pathlib import Path
from typing import Any, Literal

from stream_shield.errors import InputError
from stream_shield.files.table_layout import heading_key
from stream_shield.files.table_numbers import NO_VALUE
from stream_shield.files.table_times import DAY
from stream_shield.files.tables import Column, Table, TableOptions
from stream_shield.model.messages import MAX_BOOKS, Quote

_TIMES = (
    "ts_event event_time timestamp datetime dt time ts sent_at transaction_time transact_time quote_time sip_timestamp "
    "time_m gmt_time utc local_time ts_recv local_timestamp time_ms timestamp_ms timestamp_us timestamp_ns date"
)
_BIDS = "bid bid_price best_bid_price best_bid bid_px bid_px_00 bid_price_1 bids[0].price bp"
_ASKS = f"{_BIDS.replace('bid', 'ask').replace('bp', 'ap')} offer offer_price best_offer ofr"
_SEQUENCES = "seq sequence sequence_number seq_num seq_no update_id qu_seqnum"
_VOLUMES = "cum_volume cumulative_volume total_volume total_traded_volume day_volume volume_today volume"

COLUMNS = (
    Column("time", _TIMES.split(), "time"),
    Column("bid", _BIDS.split(), "number"),
    Column("ask", _ASKS.split(), "number"),
    Column("seq", _SEQUENCES.split(), "integer", required=False),
    Column("symbol", ["symbol", "ticker", "sym", "instrument", "pair", "sym_root", "ric"], required=False),
    Column("date", ["date", "trade_date"], "time", required=False),
    Column("volume", _VOLUMES.split(), "number", required=False),
    Column("status", ["trading_status", "security_trading_status", "market_status", "status"], required=False),
)
_STATUS_WORDS: dict[Literal["TRADING", "HALTED", "AUCTION"], str] = {
    "TRADING": "trading open continuous",
    "HALTED": "halted halt paused suspended closed",
    "AUCTION": "auction preopen openingauction closingauction",
}
STATUSES = {word: status for status, words in _STATUS_WORDS.items() for word in words.split()}
VOLUME_SAMPLE_ROWS = 500


class QuoteFile:
    """Iterates over a file's quotes, with their recorded times.

    `symbol` picks that symbol's rows. If the file has no symbols, or one other, it names every row instead.
    `default_symbol` serves only where neither the file nor `symbol` gives one.
    `empty_side` says what an empty bid or ask means. By default it is `none`, but `unchanged` in MetaTrader's files.
    `notes` has what the user should know about how the file is read.
    """

    def __init__(
        self,
        path: Path,
        symbol: str | None = None,
        options: TableOptions | None = None,
        default_symbol: str | None = None,
        *,
        empty_side: Literal["none", "unchanged"] | None = None,
    ) -> None:
        self.path = path
        self.notes: list[str] = []
        options = options or TableOptions()
        self._table = Table(path, COLUMNS, options)
        is_metatrader = (self._table.heading("bid") or "").upper().startswith("<BID>")
        self.repeats_empty_sides = empty_side == "unchanged" if empty_side else is_metatrader
        if self.repeats_empty_sides and not empty_side:
            self.notes.append("These are MetaTrader's ticks, so an empty side is read as unchanged.")
        heading = self._table.heading("volume") or ""
        is_unsure = heading_key(heading) == "volume" and "volume" not in options.columns
        if is_unsure and (is_metatrader or not _has_running_volume(self._table)):
            self._table = Table(path, COLUMNS, replace(options, columns={**options.columns, "volume": None}))
            self.notes.append(
                f"The column {heading!r} is left out, as it is not the day's running total. "
                "If it is, give --columns volume=volume."
            )
        self._symbol = symbol
        self._picks = False
        if not self._table.has("symbol"):
            self._symbol = symbol or default_symbol
            if not self._symbol:
                raise InputError(f"{path} has no symbol column: give --symbol NAME, or --columns symbol=COLUMN")
        elif symbol:
            self._picks = self._holds(symbol)

    @property
    def fraction_read(self) -> float:
        return self._table.fraction_read

    def __iter__(self) -> Iterator[Quote]:
        table, given, picks = self._table, self._symbol, self._picks
        numbered, dated = table.has("seq"), table.has("date")
        row = 0
        rows = _with_unchanged_filled_in(table) if self.repeats_empty_sides else table
        for row, (time, bid, ask, seq, symbol, date, volume, status) in enumerate(rows, 1):
            if picks and symbol != given:
                continue
            if time is None:
                raise table.error("the time is empty")
            if dated and 0 <= time < DAY:
                if date is None:
                    raise table.error("the date is empty")
                time += date
            if seq is None:
                if numbered:
                    raise table.error("the sequence number is empty")
                seq = row
            if not (symbol := given or symbol):
                raise table.error("the symbol is empty: fill it in, or give --symbol")
            quote = Quote(symbol, seq, nan if bid is None else bid, nan if ask is None else ask, time)
            if volume is not None:
                quote.volume = volume
            if status is not None and status.lower() not in NO_VALUE:
                quote.status = STATUSES.get(heading_key(status))
                if quote.status is None:
                    raise table.error(
                        f"the status {status!r:.60} is not TRADING, HALTED or AUCTION: "
                        "correct it, or leave the column unread with --columns status="
                    )
            yield quote
        if not row:
            raise InputError(f"{table.path} has a header and no quotes")

    def _holds(self, symbol: str) -> bool:
        """Whether any row has the symbol. Renaming several symbols would mix their prices, so that is refused."""
        others: set[str] = set()
        for cell in self._table.cells("symbol"):
            if cell == symbol:
                return True
            if cell and len(others) < 5:
                others.add(cell[:40])
        if len(others) > 1:
            listed = ", ".join(map(repr, sorted(others)))
            raise InputError(f"{self._table.path} has no quotes of {symbol!r}: give one of its own, such as {listed}")
        return False


def _with_unchanged_filled_in(table: Table) -> Iterator[list[Any]]:
    """An empty bid, ask, volume or status repeats the last one of the row's symbol."""
    names = [column.name for column in COLUMNS]
    symbol_at, repeated = names.index("symbol"), [names.index(name) for name in ("bid", "ask", "volume", "status")]
    last_rows: dict[str | None, list[Any]] = {}
    for row in table:
        last = last_rows.get(row[symbol_at], row)
        for place in repeated:
            if row[place] is None:
                row[place] = last[place]
        last_rows[row[symbol_at]] = row
        if len(last_rows) > MAX_BOOKS:
            raise table.error(f"the file is past the limit of {MAX_BOOKS:,} symbols")
        yield row


def _has_running_volume(table: Table) -> bool:
    """A column headed only `volume` is as often one trade's size. A running total rises, and seldom starts again."""
    last: dict[str | None, float] = {}
    rises = falls = 0
    for *_, symbol, _, volume, _ in islice(table.rows(on_fault=lambda fault: None), VOLUME_SAMPLE_ROWS):
        if volume is not None:
            rises += volume > last.get(symbol, volume)
            falls += volume < last.get(symbol, volume)
            last[symbol] = volume
    return 10 * falls <= rises
