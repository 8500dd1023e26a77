"""A CSV file of quotes, read as it was recorded: crossed, zero and missing prices are the shield's to judge."""

from collections.abc import Iterator
from math import nan
from pathlib import Path

from stream_shield.errors import InputError
from stream_shield.files.table_times import DAY
from stream_shield.files.tables import Column, Table, TableOptions
from stream_shield.model.messages import Quote

_TIMES = (
    "ts_event event_time timestamp datetime dt time ts sent_at transaction_time transact_time quote_time sip_timestamp "
    "time_m gmt_time utc local_time ts_recv local_timestamp time_ms timestamp_ms timestamp_us timestamp_ns date"
)
_BIDS = "bid bid_price best_bid_price best_bid bid_px bid_px_00 bid_price_1 bids[0].price bp"
_ASKS = f"{_BIDS.replace('bid', 'ask').replace('bp', 'ap')} offer offer_price best_offer ofr"
_SEQUENCES = "seq sequence sequence_number seq_num seq_no update_id qu_seqnum"

COLUMNS = (
    Column("time", _TIMES.split(), "time"),
    Column("bid", _BIDS.split(), "number"),
    Column("ask", _ASKS.split(), "number"),
    Column("seq", _SEQUENCES.split(), "integer", required=False),
    Column("symbol", ["symbol", "ticker", "sym", "instrument", "pair", "sym_root", "ric"], required=False),
    Column("date", ["date", "trade_date"], "time", required=False),
)


class QuoteFile:
    """Iterates over a file's quotes, with their recorded times.

    `symbol` picks that symbol's rows. If the file has no symbols, or one other, it names every row instead.
    `default_symbol` serves only where neither the file nor `symbol` gives one.
    """

    def __init__(
        self,
        path: Path,
        symbol: str | None = None,
        options: TableOptions | None = None,
        default_symbol: str | None = None,
    ) -> None:
        self.path = path
        self._table = Table(path, COLUMNS, options)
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
        for row, (time, bid, ask, seq, symbol, date) in enumerate(table, 1):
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
            yield Quote(symbol, seq, nan if bid is None else bid, nan if ask is None else ask, time)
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
