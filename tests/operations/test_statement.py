"""A positions file as people save it."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from stream_shield.errors import InputError
from stream_shield.files.statements import parse_as_of, read_statement
from stream_shield.files.tables import TableOptions


def micros(text):
    return int(datetime.fromisoformat(text).timestamp()) * 10**6


NOW = micros("2025-12-01T00:00Z")
TOKYO, NEW_YORK = ZoneInfo("Asia/Tokyo"), ZoneInfo("America/New_York")


@pytest.fixture
def read(saved):
    return lambda text, as_of=NOW, zone=None: read_statement(saved(text), TableOptions(), as_of, zone, NOW).rows


@pytest.mark.parametrize(
    "text",
    [
        "symbol,position\nAAA,1200\nBBB,-500.5\n",
        "\ufeffPositions at the close\r\n\r\nTICKER;Quantity\r\nAAA;1.200\r\n;\r\nBBB;-500,5\r\n",
        'Symbol,Net Qty\nAAA,"1,200"\n\nBBB,(500.5)\n',
        "Symbol\tLong/Short\tShares\nAAA\tLong\t1200\nBBB\tSHORT\t500.5\n",
    ],
)
def test_a_file_saved_another_way_gives_the_clean_file_s_result(read, text):
    assert [(row.symbol, row.position) for row in read(text)] == [("AAA", 1200), ("BBB", -500.5)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("symbol;position\nAAA;5\nBBB;1,200\n", "line 3: .* could be 1200 or 1.200"),
        ("symbol,position\nAAA,1,200\n", "line 2: it has 3 cells"),
        ("symbol,position\nAAA,\n", "line 2: the position is empty"),
        ("symbol,position\nAAA,nan\n", "line 2: .*not a finite number"),
        ("symbol,position\n*,0\n", "line 2: it has no usable symbol"),
        ("symbol,position\nAAA,5\n,5\n", "line 3: .*a total"),
        ("account,symbol,position\ndesk,AAA,5\n,BBB,5\n", "line 3: the account is empty"),
        ("symbol,side,qty\nAAA,long,-5\n", "line 2: it is long with a negative"),
        ("symbol,side,qty\nAAA,,5\n", "line 2: .*neither long nor short"),
        ("symbol,qty,as_of\nAAA,5,2025-03-14 17:00\n", "line 2: .*has no zone"),
        ("symbol,qty,as_of\nAAA,5,2025-03-14\n", "line 2: .*has no zone"),
        ("symbol,qty,as_of\nAAA,5,20250314170000\n", "line 2: .*has no zone"),
        ("symbol,qty,as_of\nAAA,5,14-Mar-2025 17:00\n", "line 2: .*has no zone"),
        ("symbol,qty,as_of\nAAA,5,17:00Z\n", "line 2: .*no usable date"),
    ],
)
def test_a_doubtful_row_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("cell", "zone", "flag", "expected"),
    [
        ("2025-03-14 17:00", TOKYO, None, "2025-03-14T08:00Z"),
        ("2025-03-14T17:00:00-04:00", TOKYO, None, "2025-03-14T21:00Z"),
        ("1741971600", None, None, "2025-03-14T17:00Z"),
        ("2025-11-02 01:30", NEW_YORK, None, "2025-11-02T05:30Z"),
        ("2025-03-14", TOKYO, None, "2025-03-13T15:00Z"),
        ("2025-03-14", TOKYO, "2025-03-14T06:00Z", "2025-03-14T06:00Z"),
        ("2025-03-14", TOKYO, "2025-11-30T00:00Z", "2025-03-14T15:00Z"),
        ("2025-03-14 00:00", TOKYO, "2025-11-30T00:00Z", "2025-03-13T15:00Z"),
        ("2025-03-14T17:00Z", None, "2025-11-30T00:00Z", "2025-03-14T17:00Z"),
    ],
)
def test_no_zone_or_flag_makes_a_file_look_fresher_than_it_is(read, cell, zone, flag, expected):
    (row,) = read(f"symbol,qty,as_of\nAAA,5,{cell}\n", flag and micros(flag), zone)
    assert row.as_of == micros(expected)


@pytest.mark.parametrize(
    ("text", "prices"),
    [
        ('Symbol,Qty,Price,Market Price\nAAA,5,90,"$1,100.50"\nBBB,5,90,n/a\n', [1100.5, None]),
        ("symbol;qty;Close (EUR)\nAAA;5;1.100,50\nBBB;5;\n", [1100.5, None]),
        ("symbol,qty,avg price,cost\nAAA,5,90,450\n", [None]),
    ],
)
def test_a_market_price_is_read_and_a_cost_is_not(read, text, prices):
    assert [row.price for row in read(text)] == prices


def test_a_time_is_required_with_its_zone_and_may_not_be_in_the_future(read):
    assert parse_as_of("2025-03-14 17:00", TOKYO, NOW) == micros("2025-03-14T08:00Z")
    for text, message in ("2025-03-14 17:00", "no time zone"), ("2025-12-01T00:01Z", "future"), ("today", "such as"):
        with pytest.raises(InputError, match=message):
            parse_as_of(text, None, NOW)
    with pytest.raises(InputError, match="--as-of"):
        read("symbol,qty\nAAA,5\n", None)
    with pytest.raises(InputError, match=r"line 2: .*future"):
        read("symbol,qty,as_of\nAAA,5,2026-01-01T00:00Z\n", None)
