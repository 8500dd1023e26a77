"""Reports that disagree, correct each other, or come out of order."""

from itertools import permutations
from math import inf

import pytest

from stream_shield.engine.entries import RecordsLost
from tests.engine.desk import alerts, cancels
from tests.engine.rules.trading import Trading


def resting(side, **limits):
    """Order 1, for 100 at one away from the mid, has rested for three seconds."""
    desk = Trading(**limits)
    desk.rest(100 * side, 100 - side)
    desk.run(3)
    return desk


def working(desk):
    return sum(order.unfilled for order in desk.book().working_orders())


@pytest.mark.parametrize(
    ("status", "left"),
    [("PENDING_NEW", 70), ("PENDING_CANCEL", 70), ("SUSPENDED", 70), ("CANCEL_REJECTED", 70), ("DONE_FOR_DAY", 0)],
)
def test_each_of_fix_s_states_books_its_fills_and_only_done_for_day_ends_the_order(side, status, left):
    desk = resting(side)
    assert desk.report(1, status, 30) == []
    assert (desk.book().position, working(desk)) == (30 * side, left)


def test_a_bust_gives_back_the_position_the_budget_and_the_profit(side):
    desk = resting(side, max_cumulative_qty=500)
    desk.report(1, "FILLED", 100, avg_price=100.0 - side)
    assert desk.profit == 100
    assert alerts(desk.report(1, "CORRECTED", 40, avg_price=100.0 - side)) == ["TRADE_CORRECTED"]
    decision = desk.decide(0)
    assert (decision.position, decision.episode_budget_left, desk.profit, working(desk)) == (40 * side, 460, 40, 0)
    assert desk.report(1, "CORRECTED", 40, avg_price=100.0 - side) == []


def test_a_corrected_price_moves_only_the_profit(side):
    desk = resting(side)
    desk.report(1, "FILLED", 100, avg_price=100.0 - side)
    desk.report(1, "CORRECTED", 100, avg_price=100 - 1.5 * side)
    assert (desk.book().position, desk.profit) == (100 * side, 150)


def test_later_fills_count_from_a_correction(side):
    desk = resting(side)
    for status, total in ("PARTIALLY_FILLED", 60), ("CORRECTED", 20), ("PARTIALLY_FILLED", 50):
        desk.wait(0.1)
        desk.report(1, status, total)
    assert (desk.book().position, working(desk)) == (50 * side, 50)


@pytest.mark.parametrize(
    ("history", "true"),
    [
        ([("PARTIALLY_FILLED", 60), ("CORRECTED", 20), ("PARTIALLY_FILLED", 50)], 50),
        ([("PARTIALLY_FILLED", 60), ("CORRECTED", 20), ("PARTIALLY_FILLED", 60)], 60),
        ([("PARTIALLY_FILLED", 60), ("CORRECTED", 20), ("PARTIALLY_FILLED", 80)], 80),
        ([("PARTIALLY_FILLED", 60), ("CORRECTED", 20), ("CANCELED", 20)], 20),
        ([("PARTIALLY_FILLED", 60), ("CORRECTED", 20), ("CANCELED", 60)], 60),
        ([("PARTIALLY_FILLED", 60), ("FILLED", 100), ("CORRECTED", 0)], 0),
        ([("FILLED", 100), ("CORRECTED", 20), ("CORRECTED", 70)], 70),
        ([("CANCELED", 30), ("CORRECTED", 70), ("CORRECTED", 10)], 10),
    ],
    ids=str,
)
def test_corrections_in_any_order_give_the_true_position_or_an_unknown_one(side, history, true):
    dated = [(status, total, 2 - place) for place, (status, total) in enumerate(history)]
    for number, arrivals in enumerate(permutations(dated)):
        desk = resting(side)
        for status, total, age in arrivals * 2:
            desk.report(1, status, total, age=age)
        is_in_order = number == 0
        assert desk.book().position in ([true * side] if is_in_order else [true * side, None]), arrivals


def test_plain_reports_in_any_order_and_repeated_are_harmless(side):
    history = [("NEW", 0, 3), ("PARTIALLY_FILLED", 20, 2), ("PARTIALLY_FILLED", 50, 1), ("CANCELED", 50, 0)]
    for arrivals in permutations(history):
        desk = resting(side)
        out = [each for status, total, age in arrivals * 2 for each in desk.report(1, status, total, age=age)]
        assert (out, desk.book().position, working(desk)) == ([], 50 * side, 0)


def test_busting_an_earlier_episode_s_sale_gives_back_a_holding(side):
    desk = Trading(300 * side).build(-100 * side)
    desk.build(50 * side, episode_id="e2")
    desk.report(1, "CORRECTED", 0)
    assert (desk.book().position, desk.cleared()) == (350 * side, -50 * side)


@pytest.mark.parametrize(("status", "total"), [("CANCELED", 29), ("DONE_FOR_DAY", 0), ("FILLED", 99)])
def test_a_contradiction_makes_the_position_unknown_and_cancels_the_book_s_orders(side, status, total):
    desk = resting(side)
    desk.rest(-10 * side, 100 + side)
    desk.report(1, "PARTIALLY_FILLED", 30)
    out = desk.report(1, status, total)
    assert (alerts(out), cancels(out)) == (["CONTRADICTORY_REPORT"], [2])
    desk.report(2, "CANCELED")
    desk.position(0.0, "*")
    assert desk.propose(side) == (0, "POSITION_UNKNOWN")
    desk.position(30.0 * side)
    assert desk.propose(side) == (side,)


@pytest.mark.parametrize(("filled", "position"), [(40, 40), (39, None)])
def test_a_position_that_differs_while_orders_work_heals_only_if_the_fills_come_to_it(side, filled, position):
    desk = resting(side)
    out = desk.position(40.0 * side)
    assert (alerts(out), cancels(out), desk.book().position) == (["POSITION_MISMATCH"], [1], None)
    desk.restart()
    assert alerts(desk.report(1, "CANCELED", filled)) == ["POSITION_AGREED"] * (position is not None)
    assert desk.book().position == (position and position * side)


def test_agreeing_fills_do_not_heal_a_position_that_was_also_contradicted(side):
    desk = resting(side)
    desk.position(40.0 * side)
    desk.report(1, "FILLED", 40)
    assert desk.book().position is None


@pytest.mark.parametrize(
    ("age", "kind", "position"), [(0.000001, "POSITION_REFUSED", 100), (0, "POSITION_MISMATCH", 0)]
)
def test_a_differing_position_is_refused_if_it_is_dated_before_the_last_fill(side, age, kind, position):
    desk = resting(side)
    desk.report(1, "FILLED", 100)
    out = desk.report(None, "POSITION", age=age, position=0.0)
    assert (alerts(out), desk.book().position) == ([kind], position * side)


@pytest.mark.parametrize("in_order", [True, False])
def test_a_fill_dated_after_the_ending_makes_the_rest_count_again(side, in_order):
    desk = resting(side, max_cumulative_qty=500)
    reports = [("CANCELED", 0, 1), ("PARTIALLY_FILLED", 10, 0)][:: 1 if in_order else -1]
    out = [each for status, total, age in reports for each in desk.report(1, status, total, age=age)]
    assert (alerts(out), cancels(out), working(desk)) == (["FILL_AFTER_END"], [1], 90)
    assert desk.decide(0).episode_budget_left == 400
    assert desk.report(1, "CANCELED", 10) == []
    assert (working(desk), desk.decide(0).episode_budget_left) == (0, 490)


@pytest.mark.parametrize(("worse_by", "stops"), [(0, False), (0.0001, True)])
def test_a_fill_worse_than_its_limit_makes_the_account_reduce_only(side, worse_by, stops):
    desk = resting(side)
    out = desk.report(1, "FILLED", 100, avg_price=100 - side + worse_by * side)
    assert (alerts(out), desk.causes) == (["BAD_FILL_PRICE"] * stops,) * 2


def test_a_good_average_does_not_hide_one_fill_past_the_limit(side):
    desk = resting(side)
    desk.report(1, "PARTIALLY_FILLED", 50, avg_price=100.0 - 2 * side)
    # The second 50 cost half a point more than the limit.
    assert alerts(desk.report(1, "FILLED", 100, avg_price=100 - 1.25 * side)) == ["BAD_FILL_PRICE"]


@pytest.mark.parametrize(("away", "stops"), [(-5, False), (-5.01, True), (5, False), (5.01, True)])
def test_so_does_a_fill_further_than_the_band_from_the_touch_that_its_order_saw(side, away, stops):
    desk = Trading(price_collar_bps=inf)
    desk.mid(100 + 2 * side)
    desk.propose(0)
    desk.quote(100.0, 100.0)
    desk.propose(10 * side)
    assert alerts(desk.report(1, "FILLED", 10, avg_price=100.0 + away * side)) == ["BAD_FILL_PRICE"] * stops


def test_an_order_that_rests_far_from_the_touch_may_fill_at_its_own_price(side):
    desk = Trading()
    assert desk.fill(desk.rest(10 * side, 100 - 20 * side), 100.0 - 20 * side) == []


@pytest.mark.parametrize(
    ("pause", "fields", "stops"), [(29, {}, True), (31, {}, False), (1, {"never_sent": True}, False)], ids=str
)
def test_past_max_rejects_per_min_by_the_venue_the_account_is_reduce_only(side, pause, fields, stops):
    desk = Trading(account={"max_rejects_per_min": 2})
    for number in 1, 2, 3:
        assert desk.causes == []
        desk.run(pause)
        desk.propose(side)
        desk.report(number, "REJECTED", **fields)
    assert (alerts(desk.out), desk.causes) == (["REJECT_THROTTLE"] * stops,) * 2


def test_lost_records_do_not_let_a_flat_book_with_a_forgotten_order_trade_as_flat():
    desk = Trading()
    desk.propose(10)
    desk.report(1, "CANCELED")
    desk.wait(86_401)
    desk.report("manual", "FILLED", 1, symbol="BBB", side="BUY")
    assert alerts(desk.report(1, "FILLED", 10)) == ["FORGOTTEN_ORDER"]
    desk.apply(RecordsLost(desk.now, "executions", "gone"))
    desk.position(0.0, "*")
    desk.mid(100)
    assert desk.propose(1) == (0, "POSITION_UNKNOWN")


@pytest.mark.parametrize("by", ["", " "])
def test_an_empty_name_is_no_operator(by):
    desk = resting(1)
    desk.report(1, "PARTIALLY_FILLED", 30)
    assert alerts(desk.report(1, "CANCELED", 0, by=by)) == ["CONTRADICTORY_REPORT"]
    stated = Trading(account={"inventory_source": "proposal"})
    assert (stated.position(5.0, by=by), stated.book().position) == ([], None)
