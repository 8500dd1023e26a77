import math
from itertools import islice

import pytest

from stream_shield.cli.main import main, parse
from stream_shield.cli.options.quotes import guessed_quote_file
from stream_shield.demo.policies import ACCOUNTS
from stream_shield.demo.recorded_quotes import recorded_quotes
from stream_shield.files.quotes import QuoteFile
from stream_shield.limits.file import parse_limits


def saved(tmp_path, rows, header="time,bid,ask\n"):
    path = tmp_path / "quotes.csv"
    path.write_text(header + "".join(f"{1_700_000_000 + n},{row}\n" for n, row in enumerate(rows)))
    return path


def source_of(path, symbol="X", speed=None):
    return recorded_quotes(QuoteFile(path, default_symbol=symbol), 10, speed, math.inf)


@pytest.mark.parametrize(
    ("rows", "tick", "lot", "spread"),
    [
        (["1.38626,1.38627"] * 20 + ["1.38630,1.38620", "1.38,1.39"], 0.00001, 100, 0.00002),
        (["61800.2,61800.3"] * 8 + ["61800.2,61800.9"] * 2 + ["0,0"], 0.1, 0.01, 0.7),
        (["5528.25,5528.5"], 0.25, 0.1, 0.5),
        (["51000000,51000001"], 1, 0.00001, 2),
        (["0.000000123,0.000000124"], 1e-9, 1e9, 2e-9),
    ],
)
def test_limits_are_sized_to_the_file(tmp_path, rows, tick, lot, spread):
    spec = source_of(saved(tmp_path, rows), 'A "B".C').spec
    book = parse_limits(spec.limits(ACCOUNTS, 7 / 3)).books["demo-a"]['A "B".C'].settings
    assert (book["tick_size"], book["lot_size"], book["max_spread"]) == (tick, lot, spread)
    assert book["max_order_size"] == pytest.approx(100 * lot)


def test_a_long_file_is_sampled_from_end_to_end_with_its_bad_quotes(tmp_path):
    source = source_of(saved(tmp_path, ["10,10.01"] * 16_000 + ["10.02,10"] * 4000))
    played = list(islice(source.quotes(), 5000))
    assert source.description == "one in 4 of the 20,000 quotes in quotes.csv"
    assert [quote.seq for quote in played] == [*range(1, 20_000, 4)]
    assert sum(quote.bid > quote.ask for quote in played) == 1000


def test_with_a_speed_the_recorded_times_are_kept_and_the_file_repeats(tmp_path):
    played = list(islice(source_of(saved(tmp_path, ["10,10.01"] * 2), speed=5).quotes(), 4))
    assert [(quote.seq, quote.sent_at / 1e6) for quote in played] == [(1, 1), (2, 2), (1, 3), (2, 4)]


@pytest.mark.parametrize(("header", "assumed"), [("", "time=1,bid=2,ask=3"), ("time,bid,ask\n", None)])
def test_columns_are_assumed_only_without_a_header(tmp_path, header, assumed):
    file, guess = guessed_quote_file(saved(tmp_path, ["10,10.01"], header), parse(["demo"]), "X")
    assert (guess, [(quote.bid, quote.ask) for quote in file]) == (assumed, [(10, 10.01)])


def test_a_wrong_guess_is_refused_before_anything_starts(tmp_path, capsys):
    assert main(["demo", "--quotes", str(saved(tmp_path, ["10.01,10"] * 5, ""))]) == 2
    out, error = capsys.readouterr()
    assert "assuming --columns time=1,bid=2,ask=3" in out
    assert "say which columns are bid and ask" in error
