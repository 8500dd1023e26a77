"""Statements in the layouts that brokers export: several tables, cash, totals, footers and lots."""

from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_shield.errors import InputError
from stream_shield.files.statements import read_statement
from stream_shield.files.tables import TableOptions

SAMPLES = Path(__file__).parent / "samples"
NOW = 1_800_000_000 * 10**6
BOTH = [("AAA", 120), ("BBB", -30)]
PLAIN = "Symbol,Description,Quantity\nAAA,Alpha,120\nBBB,Beta,-30\n"
ACTIVITY = (SAMPLES / "statement-with-several-tables.csv").read_text()
LOTS = (SAMPLES / "statement-with-lots.csv").read_text()
TRADES = "Exec Time,Side,Qty,Symbol,Price\n2026-12-30 10:00,BUY,20,AAA,50\n"


@pytest.fixture
def read(tmp_path):
    def read(source, tables=(), **columns):
        if isinstance(source, str):
            (tmp_path / "statement.csv").write_text(source)
            source = tmp_path / "statement.csv"
        return read_statement(source, TableOptions(columns), NOW, None, NOW, tables=tables)

    return read


def held(statement):
    return [(row.symbol, row.position) for row in statement.rows]


def test_the_open_positions_are_read_and_every_other_line_is_named(read):
    statement = read(ACTIVITY)
    assert [(row.symbol, row.position, row.price) for row in statement.rows] == [("AAA", 120, 51), ("BBB", -30, 21)]
    assert statement.passed_over == [
        (1, 3, "another table", "Statement"),
        (4, 5, "another table", "Account Information"),
        (6, 8, "another table", "Mark-to-Market Performance Summary"),
        (12, 12, "a total", "Open Positions, Total"),
        (13, 14, "another table", "Trades"),
    ]


def test_cash_and_the_total_are_named(read):
    statement = read(SAMPLES / "statement-with-cash-and-total.csv")
    assert held(statement) == [("AAA", 1200), ("BBB", -30)]
    assert [row.why for row in statement.passed_over] == ["a title", "cash", "a total"]
    assert statement.passed_over[1] == (6, 6, "cash", "Cash & Cash Investments")


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("Total,,90", "a total"),
        ("TOTAL,,90", "a total"),
        (",,90", "a total"),
        (",Grand Total,7", "a total"),
        ("Cash,,5000", "cash"),
        ("USD CASH,,5000", "cash"),
        ("SPAXX**,HELD IN MONEY MARKET,", "cash"),
        ("Pending Activity,,", "a note"),
        ('"Prices are delayed, and are for information only."', "a note"),
    ],
)
def test_a_row_that_is_no_position_is_passed_over_by_name(read, line, why):
    statement = read(f"{PLAIN}{line}\n")
    assert held(statement) == BOTH
    assert [(row.first_line, row.why) for row in statement.passed_over] == [(4, why)]


def test_cash_and_total_are_also_tickers(read):
    assert held(read(PLAIN + "CASH,Pathward,5\nTOTAL,Total Transport,7\n")) == [*BOTH, ("CASH", 5), ("TOTAL", 7)]


def test_a_book_whose_row_was_passed_over_is_not_taken_for_omitted(read):
    statement = read(PLAIN + "Brk b,Berkshire,--\n")
    statement.require_none_passed_over(["CCC"])
    with pytest.raises(InputError, match="line 4 looks like a note, but 'Brk b' is a book"):
        statement.require_none_passed_over(["BRK B"])


@pytest.mark.parametrize(
    "text",
    [
        f"Account Trade History\n{TRADES}\nEquities\n{PLAIN}\nBalances\nCurrency,Kind,Amount\nUSD,settled,5000\n",
        f"{PLAIN}\nCurrency,Amount\nUSD,5000\n",
        f"{PLAIN}{TRADES}",
        "Equities\nSymbol,Qty\nAAA,120\nEquities\nSymbol,Qty\nBBB,-30\n",
        "Symbol,Qty\nAAA,120\nSymbol,Qty\nBBB,-30\n",
        "Symbol,Qty\n,shares\nAAA,120\nBBB,-30\n",
        "Symbol,B/S,Position\nAAA,Buy,120\nBBB,Sell,30\n",
        "Open positions\nSymbol,Trade Date,B/S,Qty\nAAA,2026-01-02,B,120\nBBB,2026-01-02,S,30\n",
        "Long positions\nSymbol,Qty\nAAA,120\nBBB,-30\n",
        "Fees,Header,Kind,Amount\n" + "Fees,Data,Custody,1\n" * 300 + ACTIVITY,
        LOTS + "Short Open Positions,Header,Quantity,Symbol\nShort Open Positions,Data,30,BBB\n",
    ],
)
def test_the_positions_are_found_among_other_tables(read, text):
    assert held(read(text)) == BOTH


def test_the_user_chooses_between_tables(read):
    text = "Individual\nSymbol,Qty\nAAA,120\n\nJoint\nSymbol,Qty\nBBB,-30\n"
    with pytest.raises(InputError, match=r"--table NUMBER.*\n  1: Individual \(line 2\)\n  2: Joint \(line 6\)"):
        read(text)
    assert read(text, ["1"]).passed_over == [(1, 1, "a title", "Individual"), (6, 7, "another table", "Joint")]
    assert held(read(text, ["joint"])) == BOTH[1:]
    assert held(read(text, ["2", "1", "2"])) == BOTH
    with pytest.raises(InputError, match="has no table '3'"):
        read(text, ["3"])
    with pytest.raises(InputError, match="list of trades"):
        read(ACTIVITY, ["Trades"])


def test_columns_by_number_still_find_the_table(read):
    assert held(read(ACTIVITY, symbol="6", position="7")) == BOTH
    assert held(read("AAA,120\nBBB,-30\nTotal,90\n", symbol="1", position="2")) == BOTH
    assert held(read("Titel;Menge\nAAA;120\nBBB;-30\n", symbol="1", position="2")) == BOTH


@pytest.mark.parametrize(
    "text",
    [
        LOTS,
        LOTS.upper(),
        LOTS.replace(LOTS.splitlines()[3] + "\n", ""),
        "Symbol,Date Acquired,Quantity\nAAA,07/07/2026,100\nAAA,12/30/2026,20\n",
        "Symbol,Date Acquired,Quantity\nAAA,Various,120\n,07/07/2026,100\n,12/30/2026,20\n",
    ],
)
def test_lots_count_once(read, text):
    assert held(read(text)) == [("AAA", 120)]


def test_what_a_lot_cost_is_no_mark(read):
    (row,) = read("Symbol,Lot ID,Quantity,Price\nAAA,1,100,50\nAAA,2,20,60\n").rows
    assert (row.position, row.price) == (120, None)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (SAMPLES / "trades-not-positions.csv", "is a list of trades"),
        ("Symbol,Side,Quantity\nAAA,Buy,20\n", "list of trades, not of positions: line 2 says 'Buy'"),
        ("Symbol,Action,Quantity\nAAA,YOU BOUGHT ALPHA,20\n", "list of trades"),
        ("Transactions\nSymbol,Quantity\nAAA,20\n", "list of trades"),
        (ACTIVITY.replace("Open Positions", "Dividend Accruals"), "no table of open positions"),
        (ACTIVITY + ACTIVITY, "several statements"),
        ("Account:,Own\nSymbol,Qty\nAAA,1\nAccount name,Joint\nSymbol,Qty\nBBB,2\n", "several tables"),
        (LOTS.replace(",20,", ",25,"), "the lots of 'AAA' add up to 125, but line 4 says 120"),
        ("Symbol,Lot ID,Qty\nAAA,1,120\nAAA,1,100\nAAA,2,20\n", "may be their summary"),
        (PLAIN + "\nCCC,Gamma,\nDDD,Delta,5\n", "line 5: the position is empty"),
        (PLAIN + "\nCCC,Gamma,ten\nDDD,Delta,5\n", "line 5: position 'ten' is not a number"),
        (PLAIN + ",Gamma,5\n", "line 4: it has no usable symbol"),
        (PLAIN + "Short positions\nCCC,Gamma,5\n", "line 4: 'Short positions' divides the table"),
        ("Symbol,Held\nAAA,5\n", "no column for position"),
    ],
)
def test_what_may_not_be_the_positions_is_refused(read, source, message):
    with pytest.raises(InputError, match=message):
        read(source)


def test_a_statement_may_be_parquet(read, tmp_path):
    path, at = tmp_path / "statement.parquet", datetime(2026, 12, 30, 22, tzinfo=UTC)
    columns = {
        "Symbol": ["AAA", "BBB", "Total"],
        "Quantity": [Decimal("1.200"), Decimal("-30.000"), None],
        "As of": pa.array([at] * 3, pa.timestamp("ns", "America/New_York")),
        "Tags": [["x"], [], None],
        "Note": ["1,5", None, None],
    }
    pq.write_table(pa.table(columns), path)
    statement = read(path)
    assert held(statement) == [("AAA", 1.2), ("BBB", -30)]
    assert statement.rows[0].as_of == at.timestamp() * 10**6
    assert statement.passed_over == [(3, 3, "a total", "Total")]
