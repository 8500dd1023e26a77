"""Profit and loss at the marks, read from how many units of AAA at 100 the account's equity still carries."""

from math import inf

import pytest

from tests.engine.desk import Desk

LIMITS = {"account": {"equity": 10_000, "max_leverage": 1}, "max_order_size": 1000, "max_jump_bps": inf}


def funded():
    return Desk(**LIMITS).ready()


def mark(desk, mid, half_spread=0.5, **fields):
    desk.quote(mid - half_spread, mid + half_spread, symbol="BBB", **fields)


def units_carried(desk):
    desk.quote(99.99, 100.01)
    return desk.decide(1000).safe_qty


def test_a_later_average_price_reprices_the_part_that_was_taken_at_the_mark():
    desk = funded()
    mark(desk, 10)
    desk.report("m", "PARTIALLY_FILLED", 90, symbol="BBB", side="BUY")
    desk.report("m", "FILLED", 100, symbol="BBB", avg_price=20.0)
    # 10,000 - 100 x (20 - 10), less 1,000 in BBB.
    assert units_carried(desk) == 80


def test_once_a_part_has_neither_price_nor_mark_an_average_price_counts_only_for_its_own_part():
    desk = funded()
    desk.report("m", "PARTIALLY_FILLED", 100, symbol="BBB", side="BUY")
    mark(desk, 10)
    desk.report("m", "PARTIALLY_FILLED", 200, symbol="BBB")
    desk.report("m", "FILLED", 300, symbol="BBB", avg_price=15.0)
    # 10,000 - 100 x (15 - 10), less 3,000 in BBB.
    assert units_carried(desk) == 65


@pytest.mark.parametrize(
    ("age", "mids", "gain"), [(5, [20], 1000), (5.000001, [20], 0), (5.000001, [10, 20], 1000)], ids=str
)
def test_a_gain_counts_from_a_mark_that_was_fresh_when_the_position_came_or_has_been_quoted_since(age, mids, gain):
    desk = funded()
    mark(desk, 10)
    desk.wait(age)
    desk.position(100.0, "BBB")
    for mid in mids:
        mark(desk, mid)
    # 10,000 less 2,000 in BBB, with or without a gain.
    assert (units_carried(desk), desk.profit) == (80, gain)


def test_a_wide_quote_marks_a_short_at_its_nearer_side():
    desk = funded()
    desk.position(-100.0, "BBB")
    for mid, half_spread in (10, 5), (10, 0.5), (20, 5):
        mark(desk, mid, half_spread)
    # 10,000 - 100 x (15 - 10), less 1,500 in BBB.
    assert units_carried(desk) == 80


def test_a_quote_dated_ahead_does_not_keep_the_next_one_from_marking():
    desk = funded()
    desk.position(-100.0, "BBB")
    mark(desk, 10, age=-5)
    mark(desk, 20)
    # 10,000 - 100 x (20 - 10), less 2,000 in BBB.
    assert units_carried(desk) == 70


def test_new_portfolio_limits_mark_at_the_latest_quote_and_not_at_the_highest_number():
    desk = Desk(max_jump_bps=inf).ready()
    desk.position(100.0, "BBB")
    mark(desk, 10)
    mark(desk, 20, age=1)
    desk.set_limits(**LIMITS)
    assert units_carried(desk) == 90
