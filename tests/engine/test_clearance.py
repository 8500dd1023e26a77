"""When the shield wakes for a book, what it does then, and what it tells risk."""

import pytest

from stream_shield.engine.entries import RecordsLost
from stream_shield.model.messages import Alert
from tests.engine.desk import Desk, alerts, cancels, decisions, orders, outcome


def wakes(desk, *pauses):
    """For each pause, how many entries went to the journal when it ended."""
    counts = []
    for pause in pauses:
        desk.wait(pause)
        counts.append(len(desk.simulation.engine.journal))
    return counts


def test_a_flat_book_wakes_at_its_deadline_and_at_no_other_time():
    desk = Desk().ready()
    desk.propose(0, left=100)
    assert wakes(desk, 40, 59, 1, 1, 100) == [0, 0, 1, 0, 0]


def test_a_book_that_is_being_cleared_wakes_once_for_each_slice():
    desk = Desk().ready(300)
    desk.propose(0, left=61)
    assert wakes(desk, 1, 0.5, 0.5, 0.5) == [1, 0, 1, 0]


def test_a_halted_clearance_wakes_to_warn_then_at_the_deadline_and_then_to_give_up():
    desk = Desk(max_quote_age_sec=1000).ready(50)
    desk.propose(0, left=61)
    desk.command("HALT", policy_id="shield")
    assert wakes(desk, 1, 1, 59, 1, 59, 0.000001, 1) == [1, 0, 1, 0, 0, 1, 0]


@pytest.mark.parametrize(("position", "limits"), [(0, {}), (50, {"max_carry": 50})])
def test_a_book_with_nothing_to_clear_leaves_no_residue_however_late_it_wakes(position, limits):
    desk = Desk(**limits).ready(position)
    desk.propose(0, left=100)
    assert desk.wait(1000) == []


def test_a_slice_on_a_position_that_has_become_unknown_is_cancelled_at_the_deadline():
    desk = Desk().ready(50)
    desk.propose(-50, left=30)
    desk.apply(RecordsLost(desk.now, "executions", "gone"))
    assert [cancels(desk.wait(pause)) for pause in (29, 1)] == [[], [1]]


def test_an_order_is_left_alone_until_the_very_deadline():
    desk = Desk().ready()
    desk.command("HALT", policy_id="rl2")
    desk.propose(10, left=1)
    desk.wait(0.999999)
    assert [cancels(desk.report(1, "NEW")), cancels(desk.wait(0.000001))] == [[], [1]]


def test_a_slice_passes_a_narrow_spread_when_clearance_does_not_override_the_veto():
    desk = Desk(terminal_clearance_overrides_spread_veto=False).ready(50)
    desk.propose(0, left=61)
    assert [outcome(each) for each in decisions(desk.wait(1))] == [(-50, "TERMINAL_CLEARANCE")]


def test_a_slice_can_be_the_first_order_of_a_new_day():
    desk = Desk(max_daily_qty=100, account={"day_starts_at": "10:01"}).ready()
    desk.propose(50, left=120)
    desk.report(1, "FILLED", 50)
    desk.now += 60_000_000
    assert [(each.safe_qty, each.daily_budget_left) for each in decisions(desk.quote())] == [(-50, 100)]


def test_a_slice_past_the_price_band_alerts_for_the_band_and_for_the_clearance():
    desk = Desk().ready(50)
    desk.propose(0, left=61)
    desk.quote(90.0, 90.02)
    assert alerts(desk.wait(1)) == ["PRICE_BAND", "CLEARANCE_AT_RISK"]


def test_a_rest_of_less_than_a_lot_is_alerted_at_the_first_slice():
    desk = Desk(lot_size=10, max_carry=1).ready(5)
    desk.propose(0, left=61)
    (alert,) = desk.wait(1)
    assert "has 4 still to clear, and less than a lot is left" in alert.message


@pytest.mark.parametrize(("position", "price"), [(100, 150.0), (-100, 50.0), (1e-9, 150.0)])
def test_a_cancel_has_one_interval_to_be_answered_even_if_the_policy_proposes(position, price):
    desk = Desk().ready(position)
    desk.propose(-position, left=62, limit_price=price)
    out = desk.wait(2) + desk.offer(5)
    assert (cancels(out), alerts(out)) == ([1], [])
    assert alerts(desk.wait(1)) == ["CLEARANCE_AT_RISK"]


def test_a_slice_that_is_small_for_a_cancel_under_way_does_not_stand_for_those_to_come():
    desk = Desk(terminal_horizon_sec=1).ready(100)
    desk.propose(-60, left=2, limit_price=150.0)
    out = desk.wait(1)
    assert (cancels(out), [order.qty for order in orders(out)], alerts(out)) == ([1], [40], [])


def test_with_a_short_horizon_a_proposing_policy_is_at_risk_in_its_last_tenth():
    desk = Desk(terminal_horizon_sec=5).ready(1000)
    assert alerts(desk.offer(-100, left=0.500001)) == []
    assert "has 800 still to clear, and the deadline has all but come" in desk.offer(-100, left=0.5)[-1].message


def test_the_alert_names_the_guard_that_holds_a_policy_s_slice_back():
    desk = Desk(terminal_clearance_overrides_spread_veto=False).ready(50)
    desk.quote(99.0, 101.0)
    assert "held back by SPREAD_VETO" in desk.offer(-50, left=30)[-1].message


def test_the_first_slice_warns_when_whole_lots_cannot_finish_in_time():
    desk = Desk(lot_size=60, max_inventory=5000).ready(5000)
    desk.propose(0, left=61)
    (alert,) = [message for message in desk.wait(1) if isinstance(message, Alert)]
    assert "has 4,940 still to clear, and only 60 slices of 60 fit" in alert.message
