"""A policy cancels or replaces its own order."""

import pytest

from tests.engine.desk import cancels, decisions, orders, outcome
from tests.engine.rules.trading import Trading

OLD = {"cancel_order_id": "desk-1"}


def at_the_cap(side):
    desk = Trading(max_inventory=100)
    desk.rest(100 * side, 100 - side)
    return desk


@pytest.mark.parametrize("fields", [{"quote_seq": 99}, {"age": 100}, {"step": 0}, {"episode_id": "e2"}], ids=str)
def test_a_cancel_waits_behind_nothing_and_moves_no_deadline(side, fields):
    desk = at_the_cap(side)
    deadline = desk.book().deadline
    assert desk.offer(0, quote_seq=99) == []
    out = desk.offer(0, left=0, **OLD, **fields)
    assert ([(each.reason_codes, each.penalty_applied) for each in decisions(out)], cancels(out)) == ([((), 0)], [1])
    assert desk.book().deadline == deadline


@pytest.mark.parametrize("stop", ["HALT", "REDUCE_ONLY"])
def test_a_cancel_passes_under_every_stop_and_goes_out_once(side, stop):
    desk = Trading(100 * side)
    desk.rest(-100 * side, 100 + side)
    desk.command(stop)
    assert [desk.propose(0, **OLD) for _ in range(3)] == [(0,)] * 3
    assert cancels(desk.out) == [1]


@pytest.mark.parametrize("qty", [0, 10])
@pytest.mark.parametrize("fields", [{"policy_id": "rl2"}, {"symbol": "BBB"}, {"cancel_order_id": "desk-9"}], ids=str)
def test_no_other_order_can_be_cancelled_or_replaced(qty, fields):
    desk = at_the_cap(1)
    desk.mid(100, symbol="BBB")
    decision = desk.decide(qty, **(OLD | fields))
    assert (outcome(decision), decision.penalty_applied, cancels(desk.out)) == ((0, "NOT_OWN_ORDER"), 0, [])


def test_a_slice_is_not_the_policy_s_to_cancel(side):
    desk = Trading().build(50 * side)
    desk.propose(-50 * side, left=30)
    assert desk.propose(0, cancel_order_id="desk-2") == (0, "NOT_OWN_ORDER")


@pytest.mark.parametrize(("filled", "routed"), [(0, (100,)), (30, (70, "REPLACED_ORDER_FILLED"))])
def test_a_replacement_leaves_once_the_old_order_has_ended_and_counts_its_fills(side, filled, routed):
    desk = at_the_cap(side)
    assert [order.action for order in desk.offer(100 * side, limit_price=100 - 0.5 * side, **OLD)] == ["CANCEL"]
    desk.restart()
    assert desk.wait(1) + desk.report(1, "PENDING_CANCEL") == []
    decision, order = desk.report(1, "CANCELED", filled)
    assert (outcome(decision), order.limit_price) == ((routed[0] * side, *routed[1:]), 100 - 0.5 * side)


def test_a_replacement_gives_up_after_max_proposal_age_without_blame(side):
    desk = at_the_cap(side)
    desk.offer(100 * side, limit_price=100 - 0.5 * side, **OLD)
    (decision,) = desk.wait(1.000001)
    assert (outcome(decision), decision.penalty_applied) == ((0, "REPLACE_TIMED_OUT"), 0)
    assert desk.report(1, "CANCELED") == []


def test_a_replacement_holds_up_its_own_policy_s_next_proposal_and_no_other_s(side):
    desk = Trading()
    desk.rest(10 * side, 100 - side)
    desk.offer(20 * side, **OLD)
    assert desk.offer(30 * side) == []
    assert desk.propose(40 * side, policy_id="rl2") == (40 * side,)
    desk.restart()
    assert [order.qty for order in orders(desk.report(1, "CANCELED"))] == [20, 30]


def test_a_repeated_replacement_routes_once(side):
    desk = at_the_cap(side)
    for _ in range(2):
        desk.offer(10 * side, step=5, **OLD)
    assert [outcome(each) for each in decisions(desk.report(1, "CANCELED"))] == [(10 * side,), (0, "DUPLICATE")]
    assert cancels(desk.out) == [1]


@pytest.mark.parametrize(("before", "after", "routed"), [(0, 30, 70), (20, 50, 70), (0, 100, 0), (100, 100, 0)])
def test_a_repriced_exit_does_not_trade_twice(side, before, after, routed):
    desk = Trading(100 * side)
    desk.rest(-100 * side, 100 + side)
    desk.report(1, "FILLED" if before == 100 else "PARTIALLY_FILLED", before)
    desk.offer(-100 * side, limit_price=100 + 0.5 * side, **OLD)
    desk.restart()
    desk.report(1, "FILLED" if after == 100 else "CANCELED", after)
    decision = decisions(desk.out)[-1]
    assert (outcome(decision), decision.penalty_applied) == ((-routed * side, "REPLACED_ORDER_FILLED"), 0)


def test_a_replacement_on_the_other_side_is_not_cut_by_the_old_order_s_fills(side):
    desk = at_the_cap(side)
    desk.offer(-100 * side, **OLD)
    assert [outcome(each) for each in decisions(desk.report(1, "CANCELED", 30))] == [(-100 * side,)]
