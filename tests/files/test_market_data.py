"""Quotes and prices as MetaTrader, yfinance and pandas save them."""

import json
from datetime import date, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_shield.cli.main import main
from stream_shield.clients.pacing import paced
from stream_shield.errors import InputError
from stream_shield.files.quotes import QuoteFile
from stream_shield.training.calibration.prices import read_history

SAMPLES = Path(__file__).parent / "samples"
TICKS = SAMPLES / "ticks-with-unchanged-side.csv"
PRICES = (SAMPLES / "prices-with-three-headers.csv").read_text()
ROWS = [line.split(",") for line in PRICES.splitlines()[3:]]


@pytest.fixture
def save(tmp_path):
    def save(content):
        path = tmp_path / ("file.csv" if isinstance(content, str) else "file.parquet")
        path.write_text(content) if isinstance(content, str) else pq.write_table(pa.table(content), path)
        return path

    return save


@pytest.fixture
def feed(capsys):
    def feed(path, *flags, fields=("bid", "ask")):
        main(["feed", str(path), "--print", *flags])
        out, feed.said = capsys.readouterr()
        return [tuple(map(json.loads(line).get, fields)) for line in out.splitlines()]

    return feed


def test_an_empty_side_is_unchanged_in_metatrader_s_ticks(feed):
    assert feed(TICKS, "--symbol", "EURUSD") == [(1.2, 1.2004), (1.2001, 1.2004), (1.2001, 1.2003)]
    assert "read as unchanged" in feed.said
    assert feed(TICKS, "--symbol", "EURUSD", "--empty-side", "none")[1] == (1.2001, "NaN")


def test_elsewhere_an_empty_side_is_missing_unless_told_and_each_symbol_keeps_its_own(feed, save):
    path = save("time,symbol,bid,ask\n09:00,A,1,2\n09:01,B,,6\n09:02,A,,3\n")
    assert feed(path) == [(1, 2), ("NaN", 6), ("NaN", 3)]
    assert feed(path, "--empty-side", "unchanged") == [(1, 2), ("NaN", 6), (1, 3)]


def test_volume_and_status_are_passed_on(feed, save):
    path = save("time,symbol,bid,ask,volume,status\n09:00,A,1,2,100,Pre-open\n09:01,B,1,2,7,halted\n09:02,A,1,2,,\n")
    expected = [(100, "AUCTION"), (7, "HALTED"), (None, None)]
    assert feed(path, fields=("volume", "status")) == expected
    assert [(q.volume, q.status) for batch in paced(QuoteFile(path), float("inf")) for q in batch] == expected


def test_the_sizes_of_trades_are_not_taken_for_the_day_s_volume(feed, save):
    path = save("time,symbol,bid,ask,Volume\n09:00,A,1,2,100\n09:01,A,1,2,900\n09:02,A,1,2,200\n")
    assert feed(path, fields=["volume"]) == [(None,)] * 3
    assert "not the day's running total" in feed.said
    assert feed(path, "--columns", "volume=volume", fields=["volume"]) == [(100,), (900,), (200,)]


def test_an_unknown_status_is_refused_with_a_flag_that_works(feed, save):
    path = save("time,symbol,bid,ask,status\n09:00,A,1,2,X\n")
    assert feed(path) == []
    assert feed(path, *feed.said.split()[-2:]) == [(1, 2)]


def test_quotes_may_be_parquet(feed, save):
    path = save(
        {
            "timestamp": pa.array([1_704_153_600_000_001_000, 1_704_153_601 * 10**9], pa.timestamp("ns", "Asia/Tokyo")),
            "symbol": pa.array(["A", "A"]).dictionary_encode(),
            "bid": pa.array([0.7, None], pa.float32()),
            "ask": [1.234, 0.1 + 0.2],
            "seq": [5e12, 5e12 + 1],
            "levels": [[1], [2]],
        }
    )
    assert feed(path, "--decimal", "comma", fields=("sent_at", "symbol", "bid", "ask", "seq")) == [
        (1_704_153_600_000_001, "A", 0.7, 1.234, 5 * 10**12),
        (1_704_153_601_000_000, "A", "NaN", 0.1 + 0.2, 5 * 10**12 + 1),
    ]
    assert feed(path, "--columns", "bid=levels") == []
    assert "no column 6 of single values" in feed.said
    path.write_bytes(path.read_bytes()[:-20])
    assert feed(path) == []
    assert "damaged" in feed.said


def test_a_bad_parquet_row_is_named(feed, save):
    assert feed(save({"time": [datetime(2024, 1, 2), None], "bid": [1, 1], "ask": [2, 2]}), "--symbol", "A") == [(1, 2)]
    assert "row 2: the time is empty" in feed.said


def test_merged_headings_are_joined_so_that_a_size_is_not_read_as_a_price(feed, save):
    assert feed(save("Time,Bid,,Ask,\n,Size,Price,Size,Price\n09:00,500,1,600,2\n"), "--symbol", "A") == [(1, 2)]


def test_a_first_row_with_no_prices_is_not_taken_for_a_header(feed, save):
    assert feed(save("time,bid,ask\n2-Jan-24,,\n3-Jan-24,1,2\n"), "--symbol", "A") == [("NaN", "NaN"), (1, 2)]


def test_a_second_table_of_quotes_is_not_chosen_for_its_better_header(feed, save):
    assert feed(save("time,bid,ask\n09:00,1,2\n\ntime,symbol,bid,ask\n09:00,B,3,4\n"), "--symbol", "A") == []
    assert "several tables, with headers on lines 1 and 4" in feed.said


def with_header(header):
    return header + PRICES.split("\n", 3)[3]


@pytest.mark.parametrize(
    "content",
    [
        PRICES,
        with_header("Ticker,7203.T,7203.T,7203.T,7203.T,7203.T\nPrice,Close,High,Low,Open,Volume\nDate,,,,,\n"),
        with_header("Date,Close,High,Low,Open,Volume\n,AAA,AAA,AAA,AAA,AAA\n"),
        with_header("My prices\nDate,Close,High,Low,Open,Volume\n,,\nday,USD,USD,USD,USD,shares\n"),
        {
            "('Close', 'AAA')": [float(row[1]) for row in ROWS],
            "__index_level_0__": [date.fromisoformat(row[0]) for row in ROWS],
        },
    ],
    ids=["yfinance", "by ticker", "reset index", "units", "parquet"],
)
def test_prices_under_several_header_rows(save, content):
    history = read_history(save(content))
    assert len(history.returns_pct) == 219
    assert history.returns_pct[:2] == pytest.approx([100 * (102.76 / 101.29 - 1), 100 * (102.82 / 102.76 - 1)])
    assert history.notes == []


def test_the_closes_of_two_symbols_are_not_guessed_between(save):
    with pytest.raises(InputError, match="columns 2 and 3 could both be price"):
        read_history(save(with_header("Price,Close,Close,Low,Low,Volume\nTicker,AAA,BBB,AAA,BBB,AAA\nDate,,,,,\n")))
