"""A limits file with its instruments in another file, and the firm's caps."""

import json
from math import inf

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_shield.cli.main import main
from stream_shield.errors import InputError
from stream_shield.limits.changes import compare
from stream_shield.limits.file import parse_limits
from stream_shield.limits.instruments import read_limits
from stream_shield.limits.stored import pack_limits, unpack_limits
from stream_shield.limits.versions import limits_command, next_version
from stream_shield.model.messages import Command
from tests.test_docs import blocks

DEFAULTS = """
[defaults]
max_order_size = 100
max_inventory = 1000
max_spread = 0.05
max_cumulative_qty = 5000
max_daily_qty = 50000
max_order_value = 100000
tick_size = 0.01
lot_size = 1
"""
LIMITS = f"""instruments = "universe.csv"  # from reference data
{DEFAULTS}
[accounts.desk]
policies = ["ppo"]
lists = ["all"]
"""
UNIVERSE = "symbol,tick,lot,max_inventory,lists\nAAA,0.05,100,,us large\nBRK.B,,,20,us\n0700,0.2,100,500,\n"


@pytest.fixture
def read(tmp_path):
    def read(universe=UNIVERSE, limits=LIMITS):
        (tmp_path / "universe.csv").write_text(universe, encoding="utf-8")
        (tmp_path / "limits.toml").write_text(limits, encoding="utf-8")
        return read_limits(tmp_path / "limits.toml")

    return read


def table(limits, *keys, account="desk"):
    return {symbol: tuple(book.settings[key] for key in keys) for symbol, book in limits.books[account].items()}


def faults(read, *args):
    with pytest.raises(InputError) as error:
        read(*args)
    return [line.strip().rpartition("universe.csv, ")[2] for line in str(error.value).splitlines()[1:]]


@pytest.mark.parametrize(
    "universe",
    [
        UNIVERSE,
        "\ufeffOur universe\r\n\r\nTicker;Name;Tick size;Lot size;Max inventory;# owner\r\n"
        "AAA;Alpha;0,05;100;;x\r\nBRK.B;B;;;20;\r\n0700;T;0,2;100;500;\r\n",
    ],
)
def test_a_row_sets_its_symbol_s_keys_and_an_empty_cell_inherits(read, universe):
    assert table(read(universe), "tick_size", "lot_size", "max_inventory") == {
        "AAA": (0.05, 100, 1000),
        "BRK.B": (0.01, 1, 20),
        "0700": (0.2, 100, 500),
    }


def test_instruments_may_be_parquet(read, tmp_path):
    columns = {"symbol": ["AAA", "BBB"], "tick": [0.001, None], "clear_holdings": [True, None], "lists": [["a"], []]}
    pq.write_table(pa.table(columns), tmp_path / "universe.parquet")
    limits = read("", LIMITS.replace(".csv", ".parquet").replace('"all"', '"a"') + "[accounts.desk.symbols.BBB]")
    assert table(limits, "tick_size", "clear_holdings") == {"AAA": (0.001, True), "BBB": (0.01, False)}


def test_accounts_are_permitted_by_list_and_the_toml_overrides_a_row(read):
    more = """
[accounts.desk.symbols.AAA]
max_inventory = 7
[accounts.other]
policies = ["ppo"]
lists = ["large"]
symbols = ["0700"]
[symbols."BRK.B"]
max_inventory = 8
"""
    limits = read(UNIVERSE, LIMITS.replace('"all"', '"us"') + more)
    assert table(limits, "tick_size", "max_inventory") == {"AAA": (0.05, 7), "BRK.B": (0.01, 8)}
    assert table(limits, "max_inventory", account="other") == {"AAA": (1000,), "0700": (500,)}
    assert faults(read, UNIVERSE, LIMITS.replace('"all"', '"larg"'))[0].endswith("the nearest list is large")


def test_the_published_text_needs_no_other_file_and_can_be_edited(read, tmp_path):
    universe = (
        "symbol,tick_size,multiplier,session,max_daily_qty,clear_holdings\n"
        '"É""\\","[[0, 0.0001], [1, 0.01]]",50,09:30-16:00 America/New_York,inf,yes\nBBB,0.00001,,,,\n'
    )
    limits = read(universe)
    assert table(limits, "tick_size", "max_daily_qty")['É"\\'] == (((0, 0.0001), (1, 0.01)), inf)
    assert "# from reference data" in limits.text
    (tmp_path / "universe.csv").unlink()
    (tmp_path / "shown.toml").write_text(limits.text, encoding="utf-8")
    again = read_limits(tmp_path / "shown.toml")
    assert (again.text, compare(limits, again)) == (limits.text, [])
    (change,) = compare(limits, parse_limits(limits.text.replace("multiplier = 50", "multiplier = 5")))
    assert (change.limit, change.before, change.after) == ("multiplier", 50, 5)


def test_a_path_in_a_command_is_never_opened(read, tmp_path):
    read()
    text = LIMITS.replace('"universe.csv"', json.dumps(str(tmp_path / "universe.csv")))
    with pytest.raises(InputError, match="instruments: names a file"):
        next_version(None, Command("SET_LIMITS", "ann", "", 0, text))


def test_every_fault_is_listed_by_row(read):
    universe = (
        "symbol,tick,max_order_size,max_inventry,position limit,max_order_value (m),session,clear_holdings\n"
        "AAA,abc,-1,,,,,\nBBB,#N/A,,,,,never,maybe\nAAA,1e-10,,,,,,\n,,1,,,,,\nCCC,1\nDDD,,,,,,,\n"
    )
    expected = [
        "column 4: 'max_inventry' is an unknown heading; the nearest valid one is max_inventory",
        "column 5: 'position limit' is an unknown heading; start it with #",
        "column 6: 'max_order_value (m)' is an unknown heading",
        "line 2: tick_size: 'abc' is not a number",
        "line 2: max_order_size: must be greater",
        "line 3: tick_size: '#N/A' is not a number",
        "line 3: clear_holdings: 'maybe' is neither",
        "line 3: session: ",
        "line 4: tick_size: is finer",
        "line 4: symbol: 'AAA' is given twice, first at 2",
        "line 5: symbol: a name has",
        "line 6: it has 2 cells",
    ]
    assert [line[: len(start)] for line, start in zip(faults(read, universe), expected, strict=True)] == expected


@pytest.mark.parametrize(
    ("universe", "limits", "message"),
    [
        (UNIVERSE, LIMITS.replace("universe", "other"), "cannot read .*other.csv: No such file"),
        ("symbol,tick\n", LIMITS, "there are none in"),
        ("name,tick\nAAA,1\n", LIMITS, "no column for symbol"),
        ("symbol,tick,tick\nAAA,1,2\n", LIMITS, "columns 2 and 3 could both be tick_size: the header"),
        (UNIVERSE + "Total,,200,520,\n", LIMITS, "line 5: symbol: 'Total' looks like a spreadsheet's total"),
        ("symbol;lot\nAAA;1.000\n", LIMITS, "line 2: lot_size: '1.000' could be 1.000 or 1000: write it"),
        (UNIVERSE, DEFAULTS + 'instruments = "universe.csv"', "belongs at the top of the file"),
        (UNIVERSE, LIMITS + "colour = 1", "accounts.desk.colour: unknown key$"),
        (UNIVERSE, LIMITS.replace("lot_size", "lot"), "lot: unknown key; the nearest valid one is lot_size"),
    ],
)
def test_bad_input_names_its_cause(read, universe, limits, message):
    with pytest.raises(InputError, match=message) as error:
        read(universe, limits)
    assert "--" not in str(error.value)


def test_the_manual_s_example_is_checked_and_simulated(read, tmp_path, capsys):
    example, firm = blocks("docs/instruments.md", "toml")[:2]
    (tmp_path / "instruments.csv").write_text(blocks("docs/instruments.md", "csv")[0])
    assert read("", example + firm).firm["max_gross_exposure"] == 5e6
    (tmp_path / "events.jsonl").write_text('{"type": "quote", "at": 1, "symbol": "AAA", "seq": 1, "bid": 1, "ask": 2}')
    path = str(tmp_path / "limits.toml")
    assert main(["limits", "check", path]) == 0
    assert "2 accounts, 6 books" in capsys.readouterr().out
    assert main(["simulate", str(tmp_path / "events.jsonl"), "--limits", path]) == 0


def firm(caps, first="", second="", rest=""):
    accounts = (
        f'[accounts.{name}]\npolicies = ["ppo"]\nsymbols.AAA = {{}}\n{keys}\n'
        for name, keys in (("a", first), ("b", second))
    )
    return f"{DEFAULTS}{''.join(accounts)}{rest}\n[firm]\n{caps}"


DOLLARS, YEN = 'currency = "USD"\nmax_daily_loss = 100', 'currency = "JPY"\nmax_daily_loss = 15000'
IN_DOLLARS = 'currency = "USD"\nmax_daily_loss = CAP'


@pytest.mark.parametrize(
    ("text", "least"),
    [
        (firm("max_gross_exposure = CAP", "max_gross_exposure = 0.1", "max_gross_exposure = 0.2"), 0.3),
        (firm("max_gross_exposure = CAP", "max_gross_exposure = 100", "equity = 50\nmax_leverage = 3"), 250),
        (firm(IN_DOLLARS, DOLLARS, YEN, '[rates]\n"USD/JPY" = 150'), 200),
        (firm(IN_DOLLARS + '\nrates."JPY/USD" = 0.01', DOLLARS, YEN, '[rates]\n"USD/JPY" = 150'), 250),
        (firm("max_inventory = CAP"), 2000),
        (firm("max_inventory = 1\nsymbols.AAA.max_inventory = CAP"), 2000),
        (firm("max_inventory = CAP", "A.max_short = 0", "A.max_long = 300"), 1300),
        (firm("max_inventory = CAP", "A.max_short = 200", "A.max_long = 0"), 1200),
    ],
)
def test_the_accounts_caps_must_add_up_under_the_firm_s(text, least):
    text = text.replace("symbols.AAA = {}\nA.", "symbols.AAA.")
    assert parse_limits(text.replace("CAP", str(least))).firm
    with pytest.raises(InputError, match=rf"firm\.max_\w+: is .*, but the accounts.* {least:,} "):
        parse_limits(text.replace("CAP", str(least - 0.01)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (firm("max_daily_loss = 9", "max_daily_loss = 1"), "accounts.b.max_daily_loss: is required"),
        (firm("max_daily_loss = 1e9", DOLLARS, YEN), "firm.currency: is required"),
        (firm(DOLLARS, DOLLARS, "max_daily_loss = 0"), "accounts.b.currency: is required"),
        (firm(DOLLARS, DOLLARS, YEN, '[rates]\n"USD/JPY" = "USDJPY"'), "firm.rates: needs a number"),
        (firm("", "currency = []", YEN, "[symbols.AAA]\ncurrency = 'USD'"), "accounts.a.currency: must be"),
        (firm("", DOLLARS, YEN, "[symbols.AAA]\ncurrency = []"), "symbols.AAA.currency: must be a valid string"),
        (firm("symbols.AAB.max_inventory = 5"), "firm.symbols.AAB: is no symbol"),
        (firm("max_daily_los = 5"), "the nearest valid one is max_daily_loss"),
        (firm("max_inventory = nan"), "firm.max_inventory: must be"),
    ],
)
def test_caps_that_cannot_be_added_up_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_limits(text)


def test_an_instrument_may_carry_the_firm_s_cap(read):
    assert faults(read, "symbol,firm_max_inventory\nAAA,999\nBBB,1000\n") == [
        "firm.max_inventory: is 999 for AAA, but the accounts may be long 1,000 together (desk 1,000)"
    ]


CAPS = 'currency = "USD"\nmax_daily_loss = 300\nmax_inventory = 3000\nsymbols.AAA.max_inventory = 2500\n'


def with_caps(caps, rate=150):
    return parse_limits(firm(caps, DOLLARS, YEN, f'[rates]\n"USD/JPY" = {rate}'))


@pytest.mark.parametrize(
    ("caps", "rate", "limit"),
    [
        (CAPS.replace("300\n", "301\n"), 150, "firm.max_daily_loss"),
        (CAPS.replace("3000", "inf"), 150, "firm.max_inventory"),
        (CAPS.replace("symbols.AAA.max_inventory = 2500", ""), 150, "firm.max_inventory"),
        ("", 150, "firm.max_daily_loss"),
        (CAPS, 300, "firm.rates.USD/JPY"),
    ],
)
def test_loosening_or_removing_a_firm_s_cap_needs_a_second_name(caps, rate, limit):
    in_force = next_version(None, limits_command(with_caps(CAPS), "ann", "", 0, 0))
    looser = with_caps(caps, rate)
    with pytest.raises(InputError, match=f"{limit}.* no second name"):
        next_version(in_force, limits_command(looser, "ann", "", 0, 1))
    assert next_version(in_force, limits_command(looser, "ann", "", 0, 1, "bob")).limits.firm == looser.firm


def test_a_new_cap_is_tighter_and_is_stored_without_the_text(tmp_path, capsys):
    stored = unpack_limits(pack_limits(with_caps(CAPS)), "")
    assert {change.direction for change in compare(with_caps(""), stored)} == {"tighter"}
    for name, caps in ("old", CAPS), ("new", CAPS.replace("2500", "2600")):
        (tmp_path / name).write_text(with_caps(caps).text)
    assert main(["limits", "diff", str(tmp_path / "new"), "--against", str(tmp_path / "old")]) == 0
    assert "looser firm.max_inventory 2,500 2,600 the firm/AAA" in " ".join(capsys.readouterr().out.split())
