"""An order is watched for as long as it lives, and the way out stays open."""

import pytest

from stream_shield.engine.entries import TimerFired
from tests.engine.desk import alerts, cancels, orders
from tests.engine.rules.trading import Trading


@pytest.mark.parametrize(
    ("limits", "cancelled"),
    [
        ({"max_inventory": 150}, []),
        ({"max_inventory": 149}, [3]),
        ({"max_inventory": 50}, [3, 2]),
        ({"max_order_size": 49}, [3, 2, 1]),
        ({"max_order_value": 4999}, [3, 2, 1]),
        ({"max_cumulative_qty": 100}, [3]),
        ({"max_daily_qty": 99}, [3, 2]),
        ({"account": {"max_gross_exposure": 10_000}}, [3]),
        ({"account": {"policies": ["rl2"]}}, [3, 1]),
        ({"symbols": ["BBB"]}, [3, 2, 1]),
    ],
    ids=str,
)
def test_what_new_limits_would_refuse_is_cancelled_newest_first(side, limits, cancelled):
    desk = Trading()
    for policy in "rl", "rl2", "rl":
        desk.rest(50 * side, 100 - side, policy_id=policy)
    assert cancels(desk.set_limits(**limits)) == cancelled


def test_a_tighter_cap_leaves_an_exit_working(side):
    desk = Trading(500 * side)
    desk.rest(-100 * side, 100 + side)
    assert desk.set_limits(max_inventory=10, max_daily_qty=200) == []


@pytest.mark.parametrize(("pause", "cancelled"), [(0, [2]), (1, [1, 2])], ids=["it trails the ending", "it revives"])
def test_a_fill_on_an_ended_order_cancels_the_one_that_took_its_room(side, pause, cancelled):
    desk = Trading(max_inventory=100)
    desk.rest(100 * side, 100 - side)
    desk.report(1, "CANCELED")
    desk.rest(100 * side, 100 - side)
    desk.wait(pause)
    assert cancels(desk.report(1, "PARTIALLY_FILLED", 10)) == cancelled


def test_a_trade_by_hand_that_takes_an_order_s_room_cancels_it(side):
    desk = Trading(max_inventory=100)
    desk.rest(60 * side, 100 - side)
    assert [cancels(desk.by_hand(qty * side)) for qty in (40, 1)] == [[], [1]]


@pytest.mark.parametrize("quote", [None, (99.0, 101.0), (0.0, 0.0), (99.99, 0.0)], ids=str)
def test_five_seconds_without_a_believed_narrow_quote_cancel_only_what_adds_risk(side, quote):
    desk = Trading(50 * side)
    for qty in 10, -50, -10:
        desk.rest(qty * side, 100 - side * (1 if qty > 0 else -1))
    desk.run(2)
    for _ in range(5):
        assert desk.wait(1) + (desk.quote(*quote) if quote else []) == []
    assert cancels(desk.wait(0.000001)) == [3, 1]


@pytest.mark.parametrize("answer", [None, "PENDING_CANCEL", "CANCEL_REJECTED"])
def test_a_cancel_is_sent_again_every_five_seconds_until_the_order_ends_and_alerts_once(side, answer):
    desk = Trading()
    desk.rest(10 * side, 100 - side)
    desk.command("HALT")
    if answer:
        desk.report(1, answer)
    for _ in range(3):
        desk.restart(is_cold=True)
        assert [cancels(desk.wait(pause)) for pause in (4.999999, 0.000001)] == [[], [1]]
    assert [(each.kind, each.order_id) for each in desk.out if hasattr(each, "kind")] == [("CANCEL_FAILED", "desk-1")]
    assert desk.report(1, "CANCELED") + desk.wait(100) == []


def test_risk_can_cancel_one_order_which_counts_until_it_ends(side):
    desk = Trading(max_inventory=20)
    for _ in range(2):
        desk.rest(10 * side, 100 - side)
    assert cancels(desk.command("CANCEL_ORDER", order_id="desk-1")) == [1]
    assert desk.propose(10 * side) == (0, "POSITION_CAP")
    desk.report(1, "CANCELED")
    assert desk.propose(10 * side) == (10 * side,)


@pytest.mark.parametrize("order_id", ["desk-1", "desk-2", "desk-x"])
def test_cancelling_what_is_no_working_order_is_refused_by_name(order_id):
    (alert,) = Trading().build(10).command("CANCEL_ORDER", order_id=order_id)
    assert (alert.kind, alert.order_id, alert.by) == ("COMMAND_REFUSED", order_id, "risk")


@pytest.mark.parametrize(("policy", "penalty"), [("rl", 10), ("rl2", 0)])
def test_no_order_crosses_a_resting_one_until_that_has_ended(side, policy, penalty):
    desk = Trading()
    desk.rest(10 * side, 100)
    desk.command("CANCEL_ORDER", order_id="desk-1")
    decision = desk.decide(-10 * side, limit_price=100.0, policy_id=policy)
    assert (decision.reason_codes, decision.penalty_applied) == (("SELF_TRADE",), penalty)
    assert desk.propose(-10 * side, limit_price=100 + 0.01 * side, policy_id=policy) == (-10 * side,)
    desk.report(1, "CANCELED")
    assert desk.propose(-10 * side, policy_id=policy) == (-10 * side,)


def test_the_shield_s_slice_waits_for_the_end_of_the_order_that_it_would_cross(side):
    desk = Trading().build(100 * side)
    desk.rest(10 * side, 100, left=100)
    assert (desk.run(95), cancels(desk.out)[0]) == ([], 2)
    desk.report(2, "CANCELED")
    assert desk.run(5) == [(1, -100 * side)]


@pytest.mark.parametrize(
    ("qty", "price", "cancelled"), [(20, None, []), (50, None, [2]), (100, None, [2, 1]), (50, 2, [])]
)
def test_only_as_many_resting_exits_give_way_as_a_marketable_one_needs(side, qty, price, cancelled):
    desk = Trading(100 * side)
    for _ in range(2):
        desk.rest(-40 * side, 100 + side)
    desk.command("REDUCE_ONLY")
    out = desk.offer(-qty * side, limit_price=price and 100.0 + price * side)
    assert ([order.qty for order in orders(out)], cancels(out)) == ([20], cancelled)


def test_one_lot_towards_the_target_fits_the_order_value_and_no_more_does(side):
    desk = Trading(lot_size=100, max_order_size=500).build(300 * side)
    desk.set_limits(lot_size=100, max_order_size=500, max_order_value=5000)
    assert desk.propose(100 * side) == (0, "MAX_ORDER_VALUE")
    assert desk.propose(-300 * side) == (-100 * side, "MAX_ORDER_VALUE")
    desk.report(4, "CANCELED")
    assert desk.cleared() == -300 * side


def test_after_an_odd_lot_is_rejected_the_next_is_rounded_down_and_the_rest_counts_as_flat(side):
    desk = Trading(lot_size=100, max_order_size=500).build(100 * side)
    desk.propose(100 * side)
    desk.report(2, "CANCELED", 30)
    assert desk.propose(-130 * side) == (-130 * side,)
    desk.report(3, "REJECTED")
    desk.restart()
    assert (desk.cleared(), alerts(desk.out)) == (-100 * side, [])
    assert desk.propose(100 * side, episode_id="e2") == (100 * side,)


def test_an_odd_lot_that_the_oms_never_sent_is_tried_again(side):
    desk = Trading(30 * side, lot_size=100)
    desk.propose(-30 * side)
    desk.report(1, "REJECTED", never_sent=True)
    assert desk.propose(-30 * side) == (-30 * side,)


@pytest.mark.parametrize("source", ["executions", "proposal"])
@pytest.mark.parametrize("stop", [None, "HALT", "REDUCE_ONLY"])
def test_once_its_orders_have_ended_an_abandoned_book_wakes_no_more(side, source, stop):
    desk = Trading(account={"inventory_source": source})
    desk.offer(50 * side, limit_price=100.0 - side, left=100, current_inventory=0.0)
    desk.report(1, "PARTIALLY_FILLED", 20)
    desk.offer(0, current_inventory=20.0 * side)
    if stop:
        desk.command(stop)
    for _ in range(400):
        desk.wait(1)
    desk.report(1, "CANCELED", 20, by="ann", reason="it has ended at the venue")
    for _ in range(10):
        desk.wait(100)
        assert not any(isinstance(entry, TimerFired) for entry in desk.simulation.engine.journal)


@pytest.mark.parametrize("is_by_hand", [True, False])
def test_a_position_that_grows_by_itself_cancels_what_no_longer_fits_the_account_s_other_books(side, is_by_hand):
    desk = Trading(account={"max_gross_exposure": 30_000})
    desk.mid(100, symbol="BBB")
    for _ in range(2):
        desk.rest(100 * side, 100 - side, symbol="BBB")
    assert cancels(desk.by_hand(150 * side) if is_by_hand else desk.position(150.0 * side)) == [2]
