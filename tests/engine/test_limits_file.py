import pytest

from stream_shield import RLSafetyError
from stream_shield.limits.file import parse_limits
from tests.limits import limits_text

GOOD = limits_text(symbols=["AAA"])


def faults(text):
    with pytest.raises(RLSafetyError) as raised:
        parse_limits(text)
    return [line.strip() for line in str(raised.value).splitlines()[1:]] or [str(raised.value)]


def test_a_book_inherits_from_its_symbol_and_then_the_defaults():
    own = "max_inventory = 7\n[symbols.AAA]\nmax_inventory = 8\nmax_spread = 0.25\n"
    settings = parse_limits(GOOD + own).books["desk"]["AAA"].settings
    keys = "max_inventory", "max_spread", "max_order_size", "price_collar_bps"
    assert [settings[key] for key in keys] == [7, 0.25, 100, 50]


def test_every_fault_is_listed_by_its_key():
    text = GOOD.replace("max_inventory", "max_inventry").replace("max_spread = 1.0", "max_spread = inf")
    text = text.replace("lot_size = 1", "lot_size = -1\nmax_carry = nan\npolicies = []")
    text = text.replace('policies = ["rl", "rl2"]', 'max_leverage = 2\ntimezone = "Mars"\nday_starts_at = "5pm"')
    assert faults(text + "[acounts.x]") == [
        "acounts: unknown key; the nearest valid one is accounts",
        "defaults.policies: belongs in [accounts.A]",
        "defaults.max_spread: cannot be switched off: it must be a finite number, at most 1e+15",
        "defaults.lot_size: must be greater than or equal to 0",
        "defaults.max_carry: must be greater than or equal to 0",
        "defaults.max_inventry: unknown key; the nearest valid one is max_inventory",
        "accounts.desk.policies: is required",
        'accounts.desk.day_starts_at: must be a 24-hour time such as "17:00"',
        'accounts.desk.timezone: must be an IANA time zone such as "America/New_York"',
        "accounts.desk.equity: is required with max_leverage",
        "accounts.desk.symbols.AAA.max_inventory: is required; set it there, under [symbols] or in [defaults]",
    ]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "must permit 1 to"),
        ("a = [", "not valid TOML"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("accounts = 3", "must be tables"),
        ("defaults = 3", "must be a table"),
        (GOOD + "max_order_size = 0", "max_order_size: must be greater"),
        (GOOD + "max_order_size = true", "max_order_size: must be a valid number"),
        (GOOD + 'max_order_size = "100"', "max_order_size: must be a valid number"),
        (GOOD + "max_daily_qty = 1" + "0" * 400, "max_daily_qty"),
        (GOOD + "[accounts.desk.symbols.BRK.B]", "needs quotes"),
        (GOOD + '[accounts.desk.symbols."*"]', "is not *"),
        (GOOD.replace('"rl2"', '"shield"'), "the shield's own orders"),
        (limits_text(account={"equity": 1, "max_expected_shortfall": 0.1}), "shortfall_long: is required (and for 1"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_file_is_refused_with_its_cause(text, fault):
    assert fault in faults(text)[0]


@pytest.mark.parametrize("spelling", ['"17:00"', '"17:00:00"', "17:00:00"])
def test_a_file_from_windows_with_any_spelling_of_the_time_reads_the_same(spelling):
    text = "\ufeff" + GOOD.replace("policies", f"day_starts_at = {spelling}\npolicies").replace("\n", "\r\n")
    assert parse_limits(text).accounts["desk"].settings["day_starts_at"] == "17:00:00"
