"""A parent order bounds what its policy may trade, and what it fills is never cleared."""

from math import nan

import pytest

from stream_shield.model.messages import Parent
from tests.engine.desk import alerts, cancels, orders
from tests.engine.rules.trading import Trading

SECOND = 1_000_000
P1 = {"parent_id": "p1"}


def give(desk, qty, lasts=300, **fields):
    usual = {"account": "desk", "symbol": "AAA", "parent_id": "p1", "revision": 1, "policy_id": "rl", "by": "pm"}
    usual |= {"side": "BUY" if qty > 0 else "SELL", "end_at": desk.now + lasts * SECOND, "sent_at": desk.now}
    return desk.step(Parent(qty=float(abs(qty)), **(usual | fields)))


def test_filled_plus_working_never_passes_the_quantity_and_decisions_say_what_is_left(side):
    desk = Trading(max_cumulative_qty=10)
    give(desk, 150 * side)
    assert desk.rest(100 * side, 100 - side, **P1).parent_id == "p1"
    decision = desk.decide(100 * side, **P1)
    assert (decision.safe_qty, decision.reason_codes, decision.parent_qty_left) == (50 * side, ("PARENT_QTY",), 0)
    desk.report(1, "CANCELED", 30)
    desk.restart()
    assert desk.propose(100 * side, **P1) == (70 * side, "PARENT_QTY")
    assert desk.propose(-side, **P1) == (0, "PARENT_SIDE")


def test_a_fill_that_trails_its_cancel_cancels_the_order_that_took_its_room(side):
    desk = Trading()
    give(desk, 100 * side)
    desk.rest(100 * side, 100 - side, **P1)
    desk.report(1, "CANCELED")
    desk.rest(100 * side, 100 - side, **P1)
    assert cancels(desk.report(1, "PARTIALLY_FILLED", 10)) == [2]


def test_a_bust_gives_the_quantity_back_to_the_parent(side):
    desk = Trading()
    give(desk, 100 * side)
    desk.build(100 * side, **P1).report(1, "CORRECTED", 40)
    assert (desk.book().target, desk.propose(100 * side, **P1)) == (40 * side, (60 * side, "PARENT_QTY"))


@pytest.mark.parametrize(
    ("limit", "asked", "price", "codes"),
    [
        (0.3, None, 0.3, ()),
        (0.305, None, 0.3, ()),
        (0.3, 0.4, 0.3, ("PARENT_PRICE",)),
        (0.3, -1, -1, ()),
        (0.01, None, 0.01, ()),
        (0, None, None, ("PARENT_PRICE",)),
    ],
    ids=str,
)
def test_no_order_is_priced_worse_than_its_parent(side, limit, asked, price, codes):
    desk = Trading()
    give(desk, 100 * side, limit_price=100.0 + limit * side)
    decision = desk.decide(10 * side, limit_price=asked and 100.0 + asked * side, **P1)
    assert decision.reason_codes == codes
    assert [order.limit_price for order in orders(desk.out)] == ([] if price is None else [100 + price * side])


def test_it_is_worked_from_its_start_until_its_end_whatever_time_the_policy_states(side):
    desk = Trading(max_quote_age_sec=1000)
    give(desk, 100 * side, lasts=20, start_at=desk.now + 10 * SECOND)
    outcomes = []
    for pause, left in (9.999999, 3600), (0.000001, 0), (9.999999, nan), (0.000001, 3600):
        desk.wait(pause)
        outcomes.append(desk.propose(side, left=left, **P1))
        if outcomes[-1][0]:
            desk.fill(desk.out[-1])
    assert outcomes == [(0, "PARENT_INACTIVE"), (side,), (side,), (0, "PARENT_INACTIVE")]
    (alert,) = [each for each in desk.out if hasattr(each, "kind")]
    assert (alert.kind, alert.parent_id, alert.limit, alert.seen) == ("PARENT_UNFINISHED", "p1", 100, 2)


def test_an_unknown_parent_is_waited_for_like_a_quote_and_then_vetoed(side):
    desk = Trading()
    assert desk.offer(side, **P1) + desk.wait(0.099999) == []
    desk.restart()
    assert [order.qty for order in orders(give(desk, 100 * side))] == [1]
    desk.offer(side, parent_id="p2")
    assert [(each.reason_codes, each.penalty_applied) for each in desk.wait(0.1)] == [(("PARENT_UNKNOWN",), 0)]


@pytest.mark.parametrize("fields", [{"policy_id": "rl2"}, {"symbol": "BBB"}], ids=str)
def test_only_its_policy_may_work_it_and_only_in_its_book(fields):
    desk = Trading()
    desk.mid(100, symbol="BBB")
    give(desk, 100)
    assert desk.propose(1, **P1, **fields) == (0, "PARENT_UNKNOWN")


@pytest.mark.parametrize(
    ("qty", "fields", "cancelled"),
    [
        (100, {}, []),
        (99, {}, [2]),
        (49, {}, [2, 1]),
        (100, {"worst": -1.5}, [2]),
        (100, {"policy_id": "rl2"}, [2, 1]),
        (100, {"cancelled": True}, [2, 1]),
    ],
    ids=str,
)
def test_a_revision_cancels_the_orders_that_no_longer_fit_and_an_older_one_changes_nothing(
    side, qty, fields, cancelled
):
    desk, fields = Trading(), dict(fields)
    give(desk, 200 * side)
    for away in 2, 1:
        desk.rest(50 * side, 100 - away * side, **P1)
    if "worst" in fields:
        fields["limit_price"] = 100 + fields.pop("worst") * side
    out = give(desk, qty * side, revision=3, **fields)
    assert (cancels(out), alerts(out)) == (cancelled, [])
    desk.restart()
    assert give(desk, 900 * side, revision=2) == []
    assert alerts(give(desk, 900 * side, revision=3)) == ["PARENT_REFUSED"]
    assert desk.propose(side, **P1)[0] == 0


@pytest.mark.parametrize(("qty", "fields"), [(-100, {}), (100, {"symbol": "BBB"})], ids=["side", "symbol"])
def test_a_revision_cannot_change_the_side_or_the_symbol(side, qty, fields):
    desk = Trading()
    give(desk, 100 * side)
    assert alerts(give(desk, qty * side, revision=2, **fields)) == ["PARENT_REFUSED"]
    assert [desk.propose(each, **P1) for each in (side, -side)] == [(0, "PARENT_INACTIVE")] * 2
    give(desk, 100 * side, revision=3)
    assert desk.propose(side, **P1) == (side,)


@pytest.mark.parametrize("pause", [1000, 86_700, 90_000])
def test_a_repeat_of_a_finished_parent_trades_nothing_however_late(pause):
    desk = Trading(max_mark_age_sec=1e6)
    end_at = desk.now + 300 * SECOND
    give(desk, 100, must_complete=True)
    desk.build(100, **P1).wait(pause)
    desk.mid(100)
    give(desk, 100, end_at=end_at, must_complete=True)
    assert (orders(desk.offer(100, **P1)), desk.run(2)) == ([], [])


def test_its_share_counts_the_volume_since_its_start_and_its_working_orders(side):
    desk = Trading()
    desk.mid(100, volume=5000.0)
    give(desk, 500 * side, start_at=desk.now + SECOND, max_participation=0.1)
    desk.mid(100, volume=90_000.0)
    desk.mid(100, volume=90_000.0)
    desk.wait(1)
    desk.mid(100, volume=90_600.0)
    desk.restart()
    assert [desk.propose(50 * side, **P1) for _ in range(2)] == [(50 * side,), (10 * side, "PARTICIPATION")]


@pytest.mark.parametrize("volume", [None, nan, -1.0, 10.0, 51_000.0, 1e9])
@pytest.mark.parametrize("is_at_the_start", [False, True])
def test_one_quote_whose_volume_is_missing_or_falls_or_jumps_lets_nothing_trade(volume, is_at_the_start):
    desk = Trading()
    desk.mid(100, volume=50_000.0)
    if not is_at_the_start:
        give(desk, 500, max_participation=0.1)
    desk.mid(100, volume=volume)
    if is_at_the_start:
        give(desk, 500, max_participation=0.1)
    assert desk.propose(50, **P1) == (0, "PARTICIPATION")
    for _ in range(2):
        desk.mid(100, volume=50_000.0)
        assert desk.propose(50, **P1) == (0, "PARTICIPATION")
    desk.mid(100, volume=50_100.0)
    assert desk.propose(50, **P1) == (10, "PARTICIPATION")


def test_a_volume_that_jumps_with_every_quote_counts_a_quote_late():
    desk = Trading()
    desk.mid(100, volume=100.0)
    give(desk, 500, max_participation=0.1)
    for total in 200.0, 400.0, 800.0:
        desk.mid(100, volume=total)
    assert desk.propose(100, **P1) == (30, "PARTICIPATION")


def test_the_shield_completes_a_parent_patiently_and_its_fills_stay(side):
    desk = Trading()
    give(desk, 250 * side, lasts=100, must_complete=True)
    assert desk.run(200) == [(89, 100 * side), (91, 100 * side), (93, 50 * side)]
    assert ({order.parent_id for order in orders(desk.out)}, alerts(desk.out)) == ({"p1"}, [])


@pytest.mark.parametrize(
    ("limits", "fields", "filled"),
    [
        ({"max_inventory": 120}, {}, 120),
        ({"max_daily_qty": 130}, {}, 130),
        ({"account": {"max_gross_exposure": 14_000}}, {}, 140),
        ({}, {"max_participation": 0.1}, 0),
    ],
    ids=str,
)
def test_completion_stays_inside_every_limit_and_says_that_it_fell_short(side, limits, fields, filled):
    desk = Trading(**limits)
    give(desk, 250 * side, lasts=100, must_complete=True, **fields)
    assert sum(qty for _, qty in desk.run(200)) == filled * side
    assert alerts(desk.out)[-2:] == ["CLEARANCE_AT_RISK", "PARENT_UNFINISHED"]


@pytest.mark.parametrize("stop", ["HALT", "REDUCE_ONLY"])
def test_no_stop_is_passed_to_complete_a_parent(side, stop):
    desk = Trading()
    give(desk, 100 * side, lasts=100, must_complete=True)
    desk.command(stop)
    assert desk.run(110) == []


@pytest.mark.parametrize(
    ("limits", "is_told"),
    [({"max_inventory": 500}, False), ({"max_inventory": 499}, True), ({"max_daily_qty": 499}, True)],
    ids=str,
)
def test_a_parent_that_the_limits_could_never_fit_alerts_at_once(side, limits, is_told):
    assert alerts(give(Trading(**limits), 500 * side)) == ["PARENT_CANNOT_FIT"] * is_told


@pytest.mark.parametrize("limits", [{}, {"clear_holdings": True}], ids=str)
def test_what_a_parent_fills_is_never_cleared(side, limits):
    desk = Trading(**limits)
    give(desk, 200 * side, lasts=1000)
    desk.build(100 * side, **P1).build(70 * side).build(100 * side, **P1)
    assert desk.cleared() == -70 * side
    assert desk.build(10 * side, episode_id="e2").cleared() == -10 * side


def test_an_episode_s_clearance_leaves_a_parent_s_order_that_is_not_in_its_way(side):
    desk = Trading().build(50 * side)
    give(desk, 100 * side)
    desk.rest(100 * side, 100 - 2 * side, **P1)
    assert (desk.cleared(), cancels(desk.out)) == (-50 * side, [])


def test_each_parent_has_its_own_steps_and_anchor(side):
    desk = Trading()
    give(desk, 100 * side)
    desk.jump(100 + 10 * side)
    give(desk, 100 * side, parent_id="p2")
    steps = [desk.propose(side, parent_id=name, step=1) for name in ("p1", "p2", "p2", None)]
    assert steps == [(0, "PRICE_BAND"), (side,), (0, "DUPLICATE"), (side,)]


def test_parents_only_cancels_an_episode_s_orders_and_still_clears_it(side):
    desk = Trading().build(50 * side, left=100)
    desk.rest(side, 100 - side)
    assert cancels(desk.set_limits(approved_by=None, account={"parents_only": True})) == [2]
    desk.report(2, "CANCELED")
    assert desk.propose(-side, left=0) == (0, "PARENT_REQUIRED")
    assert desk.run(100) == [(93, -50 * side)]


def test_a_revision_that_two_senders_pick_is_told_and_a_cancel_counts_either_way():
    desk = Trading()
    give(desk, 100)
    assert alerts(give(desk, 100, by="oms")) == []
    assert alerts(give(desk, 10, by="oms")) == ["PARENT_REFUSED"]
    assert desk.propose(20, **P1) == (20,)
    give(desk, 100, by="oms", cancelled=True)
    assert desk.propose(20, **P1) == (0, "PARENT_INACTIVE")


@pytest.mark.parametrize("cancelled", [False, True], ids=["cut", "cancel"])
def test_a_sender_that_has_missed_revisions_is_told_that_its_own_does_not_count(cancelled):
    desk = Trading()
    placed_at = desk.now
    desk.wait(1)
    give(desk, 100, revision=3)
    desk.wait(1)
    assert give(desk, 100, sent_at=placed_at) == [], "a late copy"
    assert alerts(give(desk, 10, revision=2, by="oms", cancelled=cancelled)) == ["PARENT_REFUSED"]
    assert desk.propose(20, **P1) == (20,)


def test_a_question_waits_for_no_quote_and_its_refusal_is_no_interception():
    desk = Trading()
    give(desk, 70)
    (answer,) = desk.offer(0, asks_range=True, quote_seq=10**9, **P1)
    assert (answer.min_qty, answer.max_qty, answer.parent_qty_left) == (0, 70, 70)
    (answer,) = desk.offer(0, asks_range=True, parent_id="unheard-of")
    assert (answer.max_qty, answer.reason_codes, answer.is_intercepted) == (0, ("PARENT_UNKNOWN",), False)


@pytest.mark.parametrize("clear_holdings", [False, True])
def test_a_parent_s_fill_is_not_cleared_after_an_episode_has_sold_the_holding(side, clear_holdings):
    desk = Trading(clear_holdings=clear_holdings)
    give(desk, 200 * side)
    give(desk, -100 * side, parent_id="p2")
    desk.propose(0)
    desk.build(200 * side, **P1).build(-200 * side).build(-100 * side, parent_id="p2")
    assert desk.cleared() == 0


def test_a_policy_cannot_starve_clearance_by_resting_its_parent_s_orders_in_the_way(side):
    desk = Trading()
    give(desk, 500 * side)
    desk.build(100 * side, left=70)
    for _ in range(70):
        desk.now += SECOND
        out = desk.mid(100)
        for order in orders(out):
            desk.fill(order)
        for order_no in cancels(out):
            desk.report(order_no, "CANCELED")
        if not desk.ledger.find("desk", "AAA").working.by_id:
            for order in orders(desk.offer(10 * side, limit_price=100 - 0.01 * side, **P1)):
                desk.report(order.order_id, "NEW")
    assert (desk.book().position, any(getattr(each, "penalty_applied", 0) for each in desk.out)) == (0, False)


def test_a_smaller_share_cancels_the_orders_that_no_longer_fit(side):
    desk = Trading()
    desk.mid(100, volume=1e6)
    give(desk, 500 * side, max_participation=0.2)
    desk.mid(100, volume=1e6 + 1000)
    for _ in range(2):
        desk.rest(100 * side, 100 - side, **P1)
    assert cancels(desk.set_limits()) == []
    assert cancels(give(desk, 500 * side, revision=2, max_participation=0.1)) == [2]


def test_going_live_stops_the_parents_that_were_worked_elsewhere_until_they_are_sent_again(side):
    desk = Trading(account={"mode": "observe"})
    give(desk, 100 * side)
    desk.by_hand(70 * side)
    assert alerts(desk.set_limits()) == ["PARENT_REFUSED"]
    desk.restart()
    assert desk.propose(100 * side, **P1) == (0, "PARENT_INACTIVE")
    give(desk, 30 * side, revision=2)
    assert desk.propose(100 * side, **P1) == (30 * side, "PARENT_QTY")


def test_a_slice_through_a_spread_that_has_long_been_wide_is_not_cancelled_as_it_leaves(side):
    desk = Trading()
    give(desk, 100 * side, lasts=30, must_complete=True)
    assert [qty for _, qty in desk.run(30, half_spread=1)] == [100 * side]
    assert cancels(desk.out) == []
