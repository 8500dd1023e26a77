import sys
from math import inf
from statistics import NormalDist

import pytest

from stream_shield.engine.entries import Marked, Reference
from tests.engine.desk import Desk, alerts

LARGE = {"max_order_size": 1e6, "max_inventory": 1e6, "max_jump_bps": inf}
"""Every quote is believed, so that one quote can move a mark as far as a test needs."""


def levered(**more):
    desk = Desk(account={"equity": 10_000, "max_leverage": 1} | more, **LARGE)
    desk.position(0.0, "*")
    desk.quote(99.99, 100.01)
    return desk


def test_a_two_percent_shortfall_budget_holds_six_times_leverage_at_1_407():
    normal = NormalDist()
    rate = round((normal.pdf(normal.inv_cdf(0.95)) / 0.05 * 0.76 - 0.146) / 100, 9)
    assert round(rate * 100, 5) == 1.42166
    account = {"equity": 1_000_000, "max_expected_shortfall": 0.02}
    desk = Desk(account=account, shortfall_long=rate, shortfall_short=rate, **LARGE)
    desk.position(0.0, "*")
    desk.quote(99.99, 100.01)
    decision = desk.decide(63_000)
    assert round(decision.safe_qty * 100 / 1_000_000, 3) == 1.407
    assert (decision.checks[0].limit, round(decision.checks[0].seen, 4)) == (0.02, 0.0896)


def test_equity_moves_with_fill_prices_and_marks():
    desk = levered()
    desk.propose(50)
    desk.report(1, "PARTIALLY_FILLED", 20, avg_price=100.1)
    desk.report(1, "FILLED", 50, avg_price=100.3)
    desk.quote(96.29, 96.31)
    # 10,000 - 50 x (100.3 - 96.3) = 9,800, which carries 101 units at 96.3.
    assert desk.propose(100) == (51, "LEVERAGE")


@pytest.mark.parametrize("side", [1, -1])
def test_a_fill_without_a_price_is_booked_at_its_order_s_limit_until_a_price_comes(side):
    desk = levered()
    desk.propose(50 * side, limit_price=100 + 0.4 * side)
    desk.report(1, "PARTIALLY_FILLED", 20)
    assert desk.profit == -8
    desk.report(1, "FILLED", 50, avg_price=100 + 0.1 * side)
    assert desk.profit == -5


def test_a_wide_or_broken_quote_does_not_move_a_firm_mark():
    desk = levered(max_drawdown=0.1)
    desk.position(100.0)
    assert desk.quote(1.0, 101.0) + desk.quote(0.0, 0.0) + desk.quote(89.99, 90.01) == []
    assert alerts(desk.quote(89.98, 90.0)) == ["DRAWDOWN"]


def test_until_there_is_a_firm_mark_a_wide_quote_marks():
    desk = levered()
    desk.position(10.0, "BBB")
    desk.quote(100.0, 300.0, symbol="BBB")
    assert desk.propose(100) == (80, "LEVERAGE")


def test_a_resume_starts_a_new_peak_and_restating_equity_is_no_drawdown():
    desk = levered(max_drawdown=0.1)
    desk.position(100.0)
    assert alerts(desk.quote(79.99, 80.01) + desk.quote(78.99, 79.01)) == ["DRAWDOWN"]
    desk.restart()
    desk.command("RESUME", account="desk", approved_by="head of risk")
    desk.restart()
    assert desk.set_limits(account={"equity": 7100, "max_drawdown": 0.1}, **LARGE) == []
    # The new peak is a loss of 2,100, so equity there is 7,100 - 2,100 = 5,000.
    assert desk.quote(73.99, 74.01) == []
    assert alerts(desk.quote(73.98, 74.0)) == ["DRAWDOWN"]


def test_an_account_with_no_equity_left_can_only_reduce():
    desk = levered()
    desk.position(-200.0)
    desk.quote(199.99, 200.01)
    assert desk.propose(500) == (200, "LEVERAGE")
    assert [(check.code, check.seen) for check in desk.decide(-1).checks] == [("LEVERAGE", None)]


@pytest.mark.parametrize("symbol", ["BBB", "unlisted"])
def test_a_position_that_cannot_be_valued_leaves_only_reductions(symbol):
    desk = levered()
    desk.position(1.0, symbol)
    assert desk.propose(1) == (0, "PORTFOLIO_UNKNOWN")
    desk.position(0.0, symbol)
    assert desk.propose(1) == (1,)


def test_an_unreported_book_leaves_only_reductions():
    desk = Desk(account={"max_gross_exposure": 1e9})
    desk.position(5.0)
    desk.quote()
    assert desk.propose(-9) == (-5, "PORTFOLIO_UNKNOWN")


def test_a_held_book_s_mark_is_journalled_before_the_entry_that_needs_it_and_not_at_every_quote():
    desk, entries = levered(), []
    desk.position(10.0)
    for bid in 99.9, 99.8, 99.7:
        desk.quote(bid, bid)
        entries += desk.simulation.engine.journal
    assert entries == []
    desk.propose(0)
    assert desk.simulation.engine.journal[0] == Marked(desk.now, "desk", {"AAA": Reference(99.7, desk.now, desk.now)})


def test_a_decision_takes_as_many_steps_with_a_thousand_books_as_with_two():
    def steps(count):
        symbols = ["AAA", *(f"S{n}" for n in range(count))]
        desk = Desk(symbols=symbols, account={"equity": 1e9, "max_leverage": 1, "max_drawdown": 0.5}).ready()
        for symbol in symbols[1:]:
            desk.quote(symbol=symbol)
            desk.position(1.0, symbol)
        events, tracer = [], sys.gettrace()
        sys.settrace(trace := lambda frame, event, _: events.append(event) or trace)
        try:
            assert desk.propose(1) == (1,)
        finally:
            sys.settrace(tracer)
        return len(events)

    assert steps(1000) == steps(1)


def test_an_average_price_of_zero_is_no_price_and_no_profit():
    desk = levered()
    desk.propose(100)
    desk.report(1, "FILLED", 100, avg_price=0.0)
    assert desk.propose(100) == (0, "LEVERAGE")


def test_a_position_reported_on_an_old_mark_makes_no_profit():
    desk = levered()
    desk.propose(0)
    desk.wait(60)
    desk.restart()
    desk.position(40.0)
    desk.quote(199.99, 200.01)
    assert desk.profit == 0
    desk.quote(200.99, 201.01)
    desk.propose(0)
    assert desk.profit == 40


@pytest.mark.parametrize(
    ("limit", "code", "fits"),
    [
        ({"max_gross_exposure": 9000}, "GROSS_EXPOSURE", 50),
        ({"max_expected_shortfall": 0.02}, "EXPECTED_SHORTFALL", 40),
    ],
)
def test_another_book_counts_at_its_worse_side(limit, code, fits):
    desk = Desk(account={"equity": 10_000} | limit, shortfall_long=0.02, shortfall_short=0.03).ready()
    desk.quote(99.99, 100.01)
    desk.quote(49.99, 50.01, symbol="BBB")
    desk.position(-50.0, "BBB")
    desk.propose(-30, symbol="BBB")
    desk.propose(100, symbol="BBB")
    assert desk.propose(100) == (fits, code)


def test_gains_and_fills_add_up_and_a_price_after_an_unmarked_fill_counts_for_its_own_part():
    desk = levered()
    desk.report("m", "PARTIALLY_FILLED", 10, symbol="BBB", side="BUY")
    desk.quote(9.5, 10.5, symbol="BBB")
    desk.quote(19.5, 20.5, symbol="BBB")
    desk.report("m", "PARTIALLY_FILLED", 30, symbol="BBB", avg_price=15.0)
    desk.report("m", "FILLED", 40, symbol="BBB", avg_price=13.75)
    # 10 x (20 - 10) + 20 x (20 - 15) + 10 x (20 - 10). It adds nothing to equity, of which BBB takes up 800.
    assert desk.profit == 300
    assert desk.propose(100) == (92, "LEVERAGE")


def test_a_quote_older_than_the_mark_does_not_move_it():
    desk = levered(max_drawdown=0.1)
    desk.position(100.0)
    assert desk.apply(Marked(desk.now, "desk", {"AAA": Reference(50.0, desk.now - 1)})) == []
    assert desk.propose(1) == (0, "LEVERAGE")


@pytest.mark.parametrize(("bid", "ask", "fits"), [(150.0, 210.0, 80), (210.0, 300.0, 79), (100.0, 190.0, 80)])
def test_a_wide_quote_only_pulls_the_mark_into_its_range(bid, ask, fits):
    desk = levered()
    desk.position(10.0, "BBB")
    desk.quote(199.99, 200.01, symbol="BBB")
    desk.quote(bid, ask, symbol="BBB")
    # 10,000 less 2,000; less 2,100, as the gain adds nothing; and 9,900 less 1,900.
    assert desk.propose(100) == (fits, "LEVERAGE")


def test_only_a_resume_of_the_whole_account_starts_a_new_peak():
    desk = levered(max_drawdown=0.1)
    desk.position(100.0)
    (alert,) = desk.quote(79.99, 80.01)
    assert "lost 2,000.00 since its peak, past max_drawdown 0.1 of 10,000.00." in alert.message
    for scope in {}, {"account": "desk", "symbol": "AAA"}, {"account": "desk", "policy_id": "rl"}:
        desk.command("RESUME", approved_by="head of risk", **scope)
        assert desk.causes == ["DRAWDOWN"]


def test_a_book_marked_at_zero_adds_no_exposure_but_cannot_grow_an_account_that_is_over():
    desk = Desk(allow_nonpositive_prices=True, price_band_bps=1e9, account={"max_gross_exposure": 100}).ready()
    desk.quote(0.0, 0.0, symbol="BBB")
    assert desk.propose(50, symbol="BBB") == (50,)
    desk.position(2.0)
    assert desk.propose(50, symbol="BBB") == (0, "GROSS_EXPOSURE")
