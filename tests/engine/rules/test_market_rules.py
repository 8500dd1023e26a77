"""Sessions, trading halts, sides, ticks, minimums and currencies. The clock starts on a Thursday at 10:00 UTC."""

import datetime as dt

import pytest

from tests.engine.desk import alerts, cancels, orders
from tests.engine.rules.trading import Trading
from tests.limits import limits_text

UNTIL_10_02 = "09:00-10:02 UTC"


def at(text):
    return int(dt.datetime.fromisoformat(text).timestamp()) * 1_000_000


@pytest.mark.parametrize(
    ("session", "moment", "is_open"),
    [
        ("09:30-16:00 America/New_York", "2026-01-02T14:29:59Z", False),
        ("09:30-16:00 America/New_York", "2026-01-02T14:30:00Z", True),
        ("09:30-16:00 America/New_York", "2026-01-02T21:00:00Z", False),
        ("09:30-16:00 America/New_York", "2026-01-03T15:00:00Z", False),
        ("09:30-16:00 America/New_York", "2026-03-09T13:30:00Z", True),
        ("Sun-Thu 18:00-17:00 America/Chicago", "2026-01-02T22:00:00Z", True),
        ("Sun-Thu 18:00-17:00 America/Chicago", "2026-01-03T01:00:00Z", False),
        ("XNYS", "2026-11-27T17:00:00Z", True),
        ("XNYS", "2026-11-27T18:00:00Z", False),
    ],
)
def test_nothing_is_sent_outside_the_session(session, moment, is_open):
    desk = Trading(session=session)
    desk.now = at(moment)
    desk.mid(100)
    assert desk.propose(1) == ((1,) if is_open else (0, "SESSION_CLOSED"))


def test_the_close_is_the_deadline_and_a_policy_that_meant_to_go_on_is_not_blamed(side):
    desk = Trading(session=UNTIL_10_02).build(100 * side)
    assert desk.book().deadline == at("2026-01-01T10:02Z")
    assert desk.run(115) == [(113, -100 * side)]
    decision = desk.decide(side)
    assert (decision.reason_codes, decision.penalty_applied) == (("TERMINAL_HORIZON",), 0)


def test_even_an_exit_is_cancelled_at_the_close_and_none_may_be_sent_after_it(side):
    desk = Trading(50 * side, session=UNTIL_10_02, max_quote_age_sec=1000)
    desk.wait(119.5)
    assert desk.rest(-50 * side, 100 + side).send_by == at("2026-01-01T10:02Z")
    assert [cancels(desk.wait(pause)) for pause in (0.498999, 0.000001)] == [[], [1]]


def test_a_mark_ages_only_in_its_session(side):
    desk = Trading(50 * side, session=UNTIL_10_02)
    desk.now = at("2026-01-02T09:05Z")
    assert (desk.step(), alerts(desk.wait(0.000001))) == ([], ["UNMARKED"])


@pytest.mark.parametrize(("status", "trades"), [("TRADING", True), ("HALTED", False), ("AUCTION", False)])
def test_not_even_an_exit_is_sent_unless_the_latest_quote_says_trading(side, status, trades):
    desk = Trading(50 * side)
    desk.mid(100, status=status)
    decision = desk.decide(-side, quote_seq=1)
    assert (decision.reason_codes, decision.penalty_applied) == (() if trades else ("NOT_TRADING",), 0)


def test_each_side_has_its_own_cap_which_counts_working_orders(side):
    desk = Trading(**{"max_long" if side > 0 else "max_short": 60, "max_inventory": 80})
    desk.rest(40 * side, 100 - side)
    assert [desk.propose(100 * way) for way in (side, -side)] == [
        (20 * side, "POSITION_CAP"),
        (-80 * side, "POSITION_CAP"),
    ]


def test_a_long_only_book_cannot_sell_what_it_is_only_trying_to_buy_and_can_cover_a_short():
    desk = Trading(max_short=0)
    desk.rest(50, 99)
    assert desk.propose(-10) == (0, "POSITION_CAP")
    assert Trading(-30, max_short=0, max_daily_qty=0).propose(100) == (30, "DAILY_BUDGET")


def test_short_qty_takes_earlier_working_sells_as_filled_and_no_buy():
    desk = Trading(130)
    for qty in 50, -100, -100, -100:
        desk.rest(qty, 99 if qty > 0 else 101)
    assert [order.short_qty for order in orders(desk.out)] == [0, 0, 70, 100]


@pytest.mark.parametrize(
    ("qty", "asked", "price"), [(1, 0.99995, 0.9999), (-1, 0.99995, 1.0), (1, 1.0099, 1.0), (-1, 1.0001, 1.01)]
)
def test_a_price_rounds_passively_to_the_tick_of_its_own_row(qty, asked, price):
    desk = Trading(tick_size=[[0, 0.0001], [1, 0.01]], price_collar_bps=200)
    desk.gap(0.999, 1.0)
    assert [order.limit_price for order in orders(desk.offer(qty, limit_price=asked))] == [price]


@pytest.mark.parametrize(("bps", "half_spread", "trades"), [(10, 0.05, True), (10, 0.0501, False), (900, 0.51, False)])
def test_the_narrower_spread_limit_binds_and_a_wider_quote_does_not_mark(bps, half_spread, trades):
    desk = Trading(max_spread_bps=bps)
    desk.mid(100.02)
    desk.mid(100, half_spread)
    assert (desk.propose(1), desk.book().mark) == (((1,), 100) if trades else ((0, "SPREAD_VETO"), 100.02))


@pytest.mark.parametrize("minimum", [{"min_order_qty": 10}, {"min_order_value": 950}], ids=str)
def test_an_order_below_the_minimum_is_not_sent_unless_it_closes_the_position(side, minimum):
    desk = Trading(7 * side, **minimum)
    assert [desk.propose(qty * side) for qty in (9, -6, -7, 10)] == [
        (0, "BELOW_MINIMUM"),
        (0, "BELOW_MINIMUM"),
        (-7 * side,),
        (10 * side,),
    ]


def in_euros(rate, position=0, pair="EUR/USD", **account):
    desk = Trading(position)
    text = limits_text(currency="EUR", account={"currency": "USD"} | account, max_order_value=4000)
    assert desk.command("SET_LIMITS", limits=f'{text}\n[rates]\n"{pair}" = {rate}\n', approved_by="bob") == []
    return desk


@pytest.mark.parametrize(("pair", "rate"), [("EUR/USD", 2), ("USD/EUR", 0.5)])
def test_money_limits_and_profit_are_in_the_account_s_currency(side, pair, rate):
    desk = in_euros(rate, 10 * side, pair)
    assert desk.propose(100 * side, limit_price=100.0) == (20 * side, "MAX_ORDER_VALUE")
    desk.mid(100 - side)
    desk.propose(0)
    assert desk.profit == -20


def test_without_a_fresh_rate_the_book_only_reduces(side):
    desk = in_euros('"FX"', 10 * side)
    assert desk.propose(side) == (0, "RATE_MISSING")
    desk.quote(2.0, 2.0, "FX")
    desk.run(5)
    assert desk.propose(side) == (side,)
    desk.wait(0.000001)
    assert [desk.propose(qty * side) for qty in (1, -15)] == [(0, "RATE_MISSING"), (-10 * side, "RATE_MISSING")]


@pytest.mark.parametrize("takeover", [False, True])
def test_one_bad_tick_in_the_rate_sizes_nothing(side, takeover):
    desk = in_euros('"FX"')
    desk.quote(2.0, 2.0, "FX")
    desk.propose(0)
    if takeover:
        desk.restart(is_cold=True)
    desk.wait(1)
    desk.mid(100)
    desk.quote(0.02, 0.02, "FX")
    assert desk.propose(100 * side, limit_price=100.0) == (20 * side, "MAX_ORDER_VALUE")
