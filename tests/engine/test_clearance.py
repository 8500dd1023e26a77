"""When the shield wakes for a book, what it does then, and what it tells risk.

Up to 100 need one slice, so the shield sends it with 5 + 2 x 1 = 7 s left.
"""

import pytest

from stream_shield.engine.entries import RecordsLost, TimerFired
from stream_shield.model.messages import Alert
from tests.engine.desk import Desk, alerts, cancels, decisions, holding, orders, outcome


def wakes(desk, *pauses):
    """For each pause, how many timers fired when it ended."""
    counts = []
    for pause in pauses:
        desk.wait(pause)
        counts.append(sum(isinstance(entry, TimerFired) for entry in desk.simulation.engine.journal))
    return counts


def test_a_flat_book_wakes_at_its_deadline_and_at_no_other_time():
    desk = Desk().ready()
    desk.propose(0, left=100)
    assert wakes(desk, 40, 59, 1, 1, 100) == [0, 0, 1, 0, 0]


def test_a_book_that_is_being_cleared_wakes_once_a_second():
    desk = holding(300)
    desk.propose(0, left=61)
    assert wakes(desk, 1, 0.5, 0.5, 0.5) == [1, 0, 1, 0]


def test_a_halted_clearance_wakes_until_it_gives_up_and_then_no_more():
    desk = holding(50)
    desk.propose(0, left=61)
    desk.command("HALT", policy_id="shield")
    assert wakes(desk, 1, 0.5, 59.5, 60, 0.000001, 1, 500) == [1, 0, 1, 1, 1, 0, 0]


@pytest.mark.parametrize(("position", "limits"), [(0, {}), (50, {"max_carry": 50})])
def test_a_book_with_nothing_to_clear_leaves_no_residue_however_late_it_wakes(position, limits):
    desk = holding(position, **limits)
    desk.propose(0, left=100)
    assert desk.wait(1000) == []


def test_a_slice_on_a_position_that_has_become_unknown_is_cancelled_at_once():
    desk = holding(50)
    desk.propose(-50, left=30)
    assert cancels(desk.apply(RecordsLost(desk.now, "executions", "gone"))) == [1]


def test_an_order_is_left_alone_until_the_horizon_begins():
    desk = Desk().ready()
    desk.command("HALT", policy_id="rl2")
    desk.propose(10, left=61)
    desk.wait(0.999999)
    assert [cancels(desk.report(1, "NEW")), cancels(desk.wait(0.000001))] == [[], [1]]


def test_a_slice_passes_a_narrow_spread_when_clearance_does_not_override_the_veto():
    desk = holding(50, terminal_clearance_overrides_spread_veto=False)
    desk.propose(0, left=61)
    assert [outcome(each) for each in decisions(desk.wait(54))] == [(-50, "TERMINAL_CLEARANCE")]


def test_a_slice_can_be_the_first_order_of_a_new_day():
    desk = Desk(max_daily_qty=100, account={"day_starts_at": "10:01"}).ready()
    desk.propose(50, left=67)
    desk.report(1, "FILLED", 50)
    desk.now += 60_000_000
    assert [(each.safe_qty, each.daily_budget_left) for each in decisions(desk.quote())] == [(-50, 100)]


def test_a_slice_past_the_price_band_alerts_for_the_band_and_for_the_clearance():
    desk = holding(50)
    desk.propose(0, left=61)
    desk.quote(97.0, 97.02)
    desk.quote(94.0, 94.02)
    assert alerts(desk.wait(1)) == ["PRICE_BAND", "CLEARANCE_AT_RISK"]


def test_a_rest_of_less_than_a_lot_is_alerted_at_the_first_slice():
    desk = holding(5, lot_size=10, max_carry=1)
    desk.propose(0, left=61)
    (alert,) = desk.wait(1)
    assert "has 4 still to clear, and less than a lot is left" in alert.message


@pytest.mark.parametrize(("position", "price"), [(100, 150.0), (-100, 50.0), (1e-9, 150.0)])
def test_a_cancel_has_one_interval_to_be_answered_even_if_the_policy_proposes(position, price):
    desk = holding(position)
    desk.propose(-position, left=62, limit_price=price)
    out = desk.wait(2) + desk.offer(5)
    assert (cancels(out), alerts(out)) == ([1], [])
    assert alerts(desk.wait(1)) == ["CLEARANCE_AT_RISK"]


def test_a_slice_that_is_small_for_a_cancel_under_way_does_not_stand_for_those_to_come():
    desk = holding(100, terminal_horizon_sec=1)
    desk.propose(-60, left=2, limit_price=150.0)
    out = desk.wait(1)
    assert (cancels(out), [order.qty for order in orders(out)], alerts(out)) == ([1], [40], [])


def test_with_a_short_horizon_a_proposing_policy_is_at_risk_in_its_last_tenth():
    desk = holding(1000, terminal_horizon_sec=5)
    assert alerts(desk.offer(-100, left=0.500001)) == []
    assert "has 800 still to clear, and the deadline has all but come" in desk.offer(-100, left=0.5)[-1].message


def test_the_alert_names_the_guard_that_holds_a_policy_s_slice_back():
    desk = holding(50, terminal_clearance_overrides_spread_veto=False)
    desk.quote(99.0, 101.0)
    assert "held back by SPREAD_VETO" in desk.offer(-50, left=7)[-1].message


def test_the_first_slice_warns_when_whole_lots_cannot_finish_in_time():
    desk = holding(5000, lot_size=60, max_inventory=5000)
    desk.propose(0, left=61)
    (alert,) = [message for message in desk.wait(1) if isinstance(message, Alert)]
    assert "has 4,940 still to clear, and only 60 slices of 60 fit" in alert.message
