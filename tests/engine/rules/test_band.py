"""The price band of 5%, measured from the anchor quote 99.99 / 100.01."""

import pytest

from tests.engine.desk import cancels, orders
from tests.engine.rules.trading import Trading


@pytest.mark.parametrize(
    ("qty", "touch", "routed"), [(1, 105.0105, 1), (1, 105.010500001, 0), (-1, 94.9905, -1), (-1, 94.990499999, 0)]
)
def test_a_touch_is_compared_with_the_same_side_of_the_anchor(qty, touch, routed):
    desk = Trading()
    desk.propose(0)
    desk.gap(touch, touch)
    assert desk.propose(qty) == ((routed,) if routed else (0, "PRICE_BAND"))


@pytest.mark.parametrize(("age", "is_kept"), [(299.999999, True), (300, False)])
def test_a_new_episode_keeps_an_anchor_that_is_under_five_minutes_old(side, age, is_kept):
    desk = Trading()
    desk.propose(0)
    desk.wait(age - 2)
    desk.mid(100)
    desk.propose(0, episode_id="e2")
    desk.wait(1)
    desk.jump(100 + 10 * side)
    assert desk.propose(side, episode_id="e3") == ((0, "PRICE_BAND") if is_kept else (side,))


def test_past_the_band_the_policy_may_close_what_it_built_on_a_narrow_quote_and_no_more(side):
    desk = Trading(30 * side).build(50 * side)
    desk.jump(100 - 10 * side)
    assert desk.propose(side) == (0, "PRICE_BAND")
    desk.mid(100 - 10 * side, 0.51)
    assert desk.propose(-10 * side)[0] == 0
    desk.mid(100 - 10 * side, 0.5)
    decision = desk.decide(-100 * side)
    assert (decision.safe_qty, decision.reason_codes, decision.penalty_applied) == (-50 * side, ("PRICE_BAND",), 0)


def test_inside_the_horizon_only_as_much_as_the_policy_asked_for_passes_the_band(side):
    desk = Trading().build(100 * side)
    desk.jump(100 - 10 * side)
    assert desk.propose(0, left=30) == (0, "TERMINAL_CLEARANCE", "PRICE_BAND")
    assert desk.propose(-30 * side) == (-30 * side, "TERMINAL_CLEARANCE", "PRICE_BAND")


def test_a_move_in_the_episode_s_favour_stops_no_exit(side):
    desk = Trading().build(100 * side)
    desk.jump(100 + 10 * side)
    desk.propose(0, left=100)
    assert desk.run(100, 100 + 10 * side) == [(93, -100 * side)]


@pytest.mark.parametrize(("side", "mid", "price"), [(1, 95.1, 95.0), (-1, 104.9, 105.01)])
def test_the_shield_s_slice_is_priced_no_further_than_the_band_s_edge(side, mid, price):
    desk = Trading().build(100 * side)
    desk.propose(0, left=100)
    desk.run(100, mid)
    assert orders(desk.out)[-1].limit_price == price


def test_an_order_that_would_average_down_is_cancelled_when_the_band_is_passed(side):
    desk = Trading().build(100 * side)
    desk.rest(10 * side, 100 - 20 * side)
    desk.rest(-10 * side, 100 + side)
    assert [cancels(desk.mid(100 - move * side)) for move in (4, 5.1)] == [[], [2]]


@pytest.mark.parametrize("limits", [{"max_order_value": 5000}, {"account": {"max_gross_exposure": 5000}}], ids=str)
def test_a_value_that_fitted_on_the_cited_quote_is_clipped_without_blame(side, limits):
    desk = Trading(**limits)
    desk.mid(105)
    decision = desk.decide(49 * side, quote_seq=1)
    assert (decision.safe_qty, decision.penalty_applied) == (47 * side, 0)
