"""Profit and loss at the marks, read from how many units of AAA at 100 the account's equity still carries."""

import pytest

from stream_shield.engine.entries import Marked
from stream_shield.model.messages import Quote
from tests.engine.desk import Desk

LIMITS = {"account": {"equity": 10_000, "max_leverage": 1}, "max_order_size": 1000}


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
    ("age", "mids", "units"), [(5, [20], 90), (5.000001, [20], 80), (5.000001, [10, 20], 90)], ids=str
)
def test_a_gain_counts_from_a_mark_that_was_fresh_when_the_position_came_or_has_been_quoted_since(age, mids, units):
    desk = funded()
    mark(desk, 10)
    desk.wait(age)
    desk.position(100.0, "BBB")
    for mid in mids:
        mark(desk, mid)
    # 10,000, with or without 100 x (20 - 10), less 2,000 in BBB.
    assert units_carried(desk) == units


def test_a_narrow_quote_at_the_same_mid_shuts_out_later_wide_ones():
    desk = funded()
    desk.position(-100.0, "BBB")
    for mid, half_spread in (10, 5), (10, 0.5), (20, 5):
        mark(desk, mid, half_spread)
    assert units_carried(desk) == 90


def test_a_mark_dated_as_far_ahead_as_is_allowed_still_outranks_an_older_quote():
    desk = funded()
    desk.position(-100.0, "BBB")
    mark(desk, 10, age=-5)
    desk.apply(Marked(desk.now, "desk", Quote("BBB", 0, 19.5, 20.5, desk.now)))
    assert units_carried(desk) == 90


def test_new_portfolio_limits_mark_at_the_latest_quote_and_not_at_the_highest_number():
    desk = Desk().ready()
    desk.position(100.0, "BBB")
    mark(desk, 10)
    mark(desk, 20, age=1)
    desk.set_limits(**LIMITS)
    assert units_carried(desk) == 90
