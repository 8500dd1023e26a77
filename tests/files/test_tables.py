import bz2
import gzip
import lzma
import math
import zipfile

import pytest

from stream_shield.errors import InputError
from stream_shield.files.tables import Column, Table, TableOptions

COLUMNS = [Column("symbol", ["ticker"]), Column("position", ["net qty", "qty"], "number")]
CLEAN = "symbol,position\nABC,1200.5\nXYZ,-500\n"
ROWS = [["ABC", 1200.5], ["XYZ", -500]]
JAN_2 = 1_704_153_600_000_000  # 2024-01-02: 19,724 days of 86,400 s
HOUR = 3_600_000_000
DAY = 24 * HOUR


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=COLUMNS, name="file.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(Table(path, wanted, TableOptions(**options)))

    return read


@pytest.fixture
def column(read):
    def column(kind, *cells, **options):
        text = "id;x\n" + "".join(f"a;{cell}\n" for cell in cells)
        return [value for (value,) in read(text, [Column("x", kind=kind)], **options)]

    return column


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        'Positions, "as of today\n\n;;\n TICKER ;Net_Qty\nABC;1.200,5\n;\n\nXYZ;(500)\n',
        'sep=,\nQty (shares),Note,Symbol,\n"1,200.50","two\nlines",ABC,\n−500,,XYZ,,\n',
        "symbol,position\nABC,1200.5\nsymbol,position\n# more\nXYZ,-500",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(read, text):
    assert read(text) == ROWS


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("BZ2", bz2), ("xz", lzma)])
def test_compressed_files_are_read_and_a_cut_one_is_refused(read, suffix, module):
    packed = module.compress(CLEAN.encode())
    assert read(packed, name=f"a.csv.{suffix}") == ROWS
    with pytest.raises(InputError, match="damaged"):
        read(packed[:-9], name=f"a.csv.{suffix}")


def test_a_zip_must_hold_one_file(tmp_path):
    path = tmp_path / "a.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.csv", CLEAN)
        archive.writestr("__MACOSX/._a.csv", "")
    assert list(Table(path, COLUMNS)) == ROWS
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.csv", CLEAN)
    with pytest.raises(InputError, match="holds 2 files"):
        Table(path, COLUMNS)


@pytest.mark.parametrize("top", ["", "My book\n\n", "Name;Held\n"])
def test_columns_by_number_lose_no_row_with_or_without_a_header(read, top):
    assert read(top + "ABC;1200,5\nXYZ;-500\n", columns={"symbol": "1", "position": "2"}) == ROWS


def test_a_chosen_heading_beats_the_usual_names(read):
    assert read("symbol,qty,Held\nABC,1,2\n", columns={"position": "held"}) == [["ABC", 2]]


def test_the_earlier_usual_name_wins_and_an_absent_optional_column_is_none(read):
    wanted = [*COLUMNS, Column("account", required=False)]
    assert read("qty,symbol,net qty\n1,NA,2\n", wanted) == [["NA", 2, None]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n\n", "is empty"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode("utf-16-le"), "not UTF-8"),
        ("ABC,1\n", "--columns symbol=1,position=2$"),
        ("symbol,held\nABC,1\n", "no column for position; its header is 1=symbol, 2=held"),
        ("symbol,qty,QTY\nABC,1,2\n", "columns 2 and 3 could both be position"),
        ("Title\n" + CLEAN + "\nDEF,1,200\n", "line 6: it has 3 cells, not 2"),
        (CLEAN + "DEF\n", "line 4: it has 1 cells"),
        (CLEAN + "DEF,\x1b[2J\n", r"line 4: position '\\x1b\[2J' is not a number"),
        (CLEAN + '"DEF,1\nGHI,2\n', "quotation mark"),
        pytest.param(CLEAN + "x" * 200_000, "line 4: it is over the limit", id="long line"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,200", "3.5"], [1200, 3.5]),
        (["1,200", "3,5"], [1.2, 3.5]),
        (["1.200", "1.000.000"], [1200, 1_000_000]),
        (["0,125", "1\u202f234,5", "12,5 €"], [0.125, 1234.5, 12.5]),
        (["($1,200.50)", "500-", "+7", "1'000", "1,23,456", "1E-3"], [-1200.5, -500, 7, 1000, 123456, 0.001]),
        (["", "null", "#N/A", "-inf"], [None, None, None, -math.inf]),
    ],
)
def test_a_column_shows_its_own_decimal_mark(column, cells, values):
    assert column("number", *cells) == values


def test_a_number_that_reads_two_ways_needs_other_evidence(read, column):
    with pytest.raises(InputError, match=r"line 3: x '1,200' could be 1200 or 1\.200: give --decimal"):
        column("number", "5", "1,200")
    assert column("number", "1,200", decimal=",") == [1.2]
    assert read("symbol;qty;price\nABC;1.200;9,75\n") == [["ABC", 1200]]
    assert read('symbol,qty\nABC,"1,200"\n') == [["ABC", 1200]]
    assert read('symbol,qty,price\nABC,"1,200","9,75"\n') == [["ABC", 1.2]]


def test_integers_keep_all_64_bits(column):
    assert column("integer", "9223372036854775807", "7.0", "1,000") == [2**63 - 1, 7, 1000]


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["2024-01-02T01:00:00.123456789Z"], JAN_2 + HOUR + 123_456),
        (["2024-01-02 01:00:00+01:00"], JAN_2),
        (["2024/1/2 1:00 PM"], JAN_2 + 13 * HOUR),
        (["Jan 2, 2024"], JAN_2),
        (["2-Jan-24"], JAN_2),
        (["20240102", "20240103"], JAN_2),
        (["20240102010000"], JAN_2 + HOUR),
        (["1704153600.25"], JAN_2 + 250_000),
        (["1704153600001"], JAN_2 + 1000),
        (["1704153600000001"], JAN_2 + 1),
        (["1704153600000001999"], JAN_2 + 1),
        (["9:30:00.5"], 9.5 * HOUR + 500_000),
        (["611", "90000"], 611_000),
        (["20240102", "20240177"], 20_240_102_000),
        (["1/2/2024", "1/13/2024"], JAN_2),
        (["1/2/24", "13/2/24"], JAN_2 + 30 * DAY),
        (["02.01.2024 01:00:00.000 GMT+0100"], JAN_2),
    ],
)
def test_times_become_microseconds(column, cells, first):
    assert column("time", *cells)[0] == first


def test_options_settle_ambiguous_times(column):
    assert column("time", "2/1/2024", date_order="dmy") == [JAN_2]
    assert column("time", "3600", time_unit="s") == [HOUR]
    assert column("time", "45293.5", time_unit="excel") == [JAN_2 + 12 * HOUR]


@pytest.mark.parametrize(
    ("kind", "cells", "message"),
    [
        ("number", ["1.5", "2,5"], "line 3: .* decimal mark"),
        ("number", ["1.5", "1,2,3"], "not a number"),
        ("integer", ["1.5"], "not a whole number"),
        ("integer", ["9223372036854775808"], "64 bits"),
        ("integer", ["5.12311E+12"], "lost its last digits"),
        ("time", ["1/2/2024", "1/3/2024"], r"line 2: .*2024-02-01 \(--date-order dmy\) or 2024-01-02"),
        ("time", ["13/2/2024", "2/13/2024"], "line 3: .* order, dmy"),
        ("time", ["611", "809"], "--time-unit"),
        ("time", ["1704153600", "1704153600000000"], "line 3: .* out of range"),
        ("time", ["2-Jan"], "not a whole date"),
        ("time", ["58:01.2"], "not a date"),
        ("time", ["2024-01-02 09:00 CST"], "write an offset"),
        ("time", ["soon"], "not a date or a time"),
    ],
)
def test_a_value_that_cannot_be_read_for_sure_is_refused(column, kind, cells, message):
    with pytest.raises(InputError, match=message):
        column(kind, *cells)
