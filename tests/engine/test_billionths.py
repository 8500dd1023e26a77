"""Nine decimal places count. A lot of 1 would round a wrong billionth away, so these books have no lot."""

from math import inf

import pytest

from tests.engine.desk import Desk, alerts, cancels

LEAST = 1e-9


def lotless(position=0.0, **limits):
    desk = Desk(lot_size=inf, **limits).ready(position)
    desk.quote(99.99, 100.01)
    desk.quote(99.99, 100.01, symbol="BBB")
    return desk


@pytest.mark.parametrize("qty", [LEAST, -LEAST])
def test_the_least_order_keeps_its_side_and_is_cancelled_and_cleared_like_any_other(qty):
    desk = lotless()
    assert desk.propose(qty) == (qty,)
    assert cancels(desk.command("REDUCE_ONLY")) == [1]
    desk.report(1, "FILLED", LEAST)
    assert desk.propose(0, left=30) == (-qty, "TERMINAL_CLEARANCE")
    assert desk.propose(-qty) == (0, "TERMINAL_CLEARANCE")


@pytest.mark.parametrize("qty", [LEAST, 1])
def test_a_billionth_too_much_is_an_overfill_and_counts_as_a_fill(qty):
    desk = lotless(account={"max_fills_per_min": 1})
    desk.propose(qty)
    desk.report(1, "PARTIALLY_FILLED", qty)
    assert alerts(desk.report(1, "FILLED", qty + LEAST)) == ["OVERFILL", "EXECUTION_THROTTLE"]


@pytest.mark.parametrize(
    ("position", "other", "qty", "allowed"),
    [(0, LEAST, 10, 9.999999999), (0, -LEAST, 10, 9.999999999), (-5, 10, 5.000000001, 5), (11, 0, 1, 0)],
)
def test_gross_exposure_holds_to_the_billionth(position, other, qty, allowed):
    desk = lotless(position, account={"max_gross_exposure": 1000})
    desk.position(other, "BBB")
    assert desk.propose(qty) == (allowed, "GROSS_EXPOSURE")


def test_a_book_marked_at_zero_gets_nothing_in_an_account_that_is_over():
    desk = lotless(11, allow_nonpositive_prices=True, account={"max_gross_exposure": 1000})
    desk.gap(0.0, 0.0, symbol="BBB")
    assert desk.propose(1, symbol="BBB") == (0, "GROSS_EXPOSURE")


@pytest.mark.parametrize("limits", [{"max_order_value": 200}, {"account": {"max_gross_exposure": 200}}])
def test_a_clip_that_does_not_divide_is_rounded_down(limits):
    desk = lotless(**limits)
    desk.gap(300.0, 300.0)
    assert [check.qty_after for check in desk.decide(1, limit_price=300.0).checks] == [0.666666666]


@pytest.mark.parametrize(("bid", "edge"), [(100.000000019, 95.000000019), (100.00000002, 95.000000019)])
def test_the_band_s_share_of_the_anchor_is_rounded_down(bid, edge):
    desk = lotless()
    desk.quote(bid, 100.02)
    desk.propose(0)
    desk.gap(94.0, 94.02)
    assert [(check.code, check.limit) for check in desk.decide(-10).checks] == [("PRICE_BAND", edge)]
