"""Limit changes, stops and the shield's own clearance."""

from stream_shield.engine.entries import RecordsLost
from tests.engine.desk import Desk, alerts, cancels, decisions, holding, orders


def test_bad_limits_are_refused_with_an_alert_and_the_old_ones_stay():
    desk = Desk().ready()
    (alert,) = desk.set_limits(max_order_sise=5000)
    assert (alert.kind, "max_order_sise" in alert.message) == ("LIMITS_REFUSED", True)
    assert alerts(desk.command("SET_LIMITS")) == ["LIMITS_REFUSED"]
    decision = desk.decide(500)
    assert (decision.safe_qty, decision.limits_version) == (100, 1)


def test_of_two_changes_written_against_one_version_the_second_is_refused():
    desk = Desk().ready()
    assert desk.set_limits(based_on=1, max_order_size=10) == []
    assert alerts(desk.set_limits(based_on=1, max_spread=0.5)) == ["LIMITS_REFUSED"]
    decision = desk.decide(500)
    assert (decision.safe_qty, decision.limits_version) == (10, 2)


def test_a_book_taken_out_of_the_limits_can_get_flat_and_keeps_its_budget():
    desk = Desk(max_daily_qty=500).ready(150)
    desk.propose(10)
    out = desk.set_limits(accounts=["other"], symbols=["CCC"])
    assert (alerts(out), cancels(out)) == (["BOOK_RETIRED"], [1])
    desk.restart()
    desk.quote()
    assert desk.propose(5) == (0, "REDUCE_ONLY")
    assert desk.propose(-500) == (-100, "MAX_ORDER_SIZE")
    assert desk.propose(-100) == (-50, "REDUCE_ONLY")
    for number, status, filled in (1, "CANCELED", 0), (2, "FILLED", 100), (3, "FILLED", 50):
        desk.report(number, status, filled)
    assert desk.propose(-1) == (0, "NOT_PERMITTED")
    desk.set_limits(max_daily_qty=500)
    assert desk.decide(0).daily_budget_left == 350


def test_a_position_that_a_policy_claimed_is_unknown_once_the_oms_owns_it():
    desk = Desk(account={"inventory_source": "proposal"})
    desk.quote()
    desk.propose(0, current_inventory=5.0)
    desk.set_limits()
    assert desk.propose(1) == (0, "POSITION_UNKNOWN")


def test_a_stop_covers_books_added_later_and_only_its_own_scope_lifts_it():
    desk = Desk().ready()
    desk.command("HALT", symbol="CCC", account="")
    desk.set_limits(symbols=["AAA", "CCC"])
    desk.quote(symbol="CCC")
    desk.command("RESUME")
    desk.command("RESUME", symbol="CCC", account="desk")
    desk.restart()
    assert (desk.propose(1, symbol="CCC"), desk.propose(1)) == ((0, "HALTED"), (1,))
    desk.command("RESUME", symbol="CCC")
    desk.restart()
    assert desk.propose(1, symbol="CCC") == (1,)


def test_a_cancel_names_its_order_never_expires_and_is_sent_once():
    desk = Desk().ready()
    (order,) = orders(desk.offer(10, limit_price=99.0))
    desk.wait(1)
    (cancel,) = desk.command("HALT")
    assert (cancel.action, cancel.order_id, cancel.qty, cancel.sent_at) == ("CANCEL", order.order_id, 10, desk.now)
    assert cancel.send_by > desk.now + 10**17
    desk.restart()
    assert desk.command("HALT", account="desk") == []


def test_reduce_only_cancels_the_newest_order_that_could_run_through_flat():
    desk = Desk().ready(100)
    desk.propose(-60, limit_price=101.0)
    desk.propose(-40, limit_price=101.0)
    assert desk.command("REDUCE_ONLY") == []
    # With 99 left, the older order still fits.
    assert cancels(desk.report("manual", "FILLED", 1, side="SELL")) == [2]


def test_a_slice_is_an_unpunished_interception_of_the_shield_s_own():
    desk = holding(-250)
    desk.propose(0, left=61)
    # Three slices: 5 + 2 x 3 = 11 s.
    desk.wait(49)
    assert desk.wait(0.999999) == []
    decision, order = desk.wait(0.000001)
    assert (decision.policy_id, decision.safe_qty, decision.reason_codes) == ("shield", 100, ("TERMINAL_CLEARANCE",))
    assert (decision.penalty_applied, decision.is_trainable, order.step) == (0, False, 1)
    assert [order.step for order in orders(desk.wait(1))] == [2]


def test_a_resting_order_is_cancelled_when_clearance_starts_though_no_slice_is_due():
    desk = holding(250)
    desk.propose(10, left=60.2, limit_price=99.0)
    out = desk.wait(0.2)
    assert (cancels(out), orders(out)) == ([1], [])


def test_slices_that_cannot_finish_alert_once():
    desk = holding(401, terminal_horizon_sec=4)
    desk.propose(0, left=4.5)
    assert alerts(desk.wait(1) + desk.wait(1)) == ["CLEARANCE_AT_RISK"]
    enough = holding(400, terminal_horizon_sec=4)
    enough.propose(0, left=4.5)
    assert [alerts(enough.wait(1)) for _ in range(4)] == [[]] * 4


def test_a_slice_waits_for_a_fresh_usable_quote():
    desk = holding(50, max_quote_age_sec=5)
    desk.propose(0, left=70)
    (alert,) = desk.wait(10)
    assert (alert.kind, "no fresh, usable quote" in alert.message) == ("CLEARANCE_AT_RISK", True)
    assert desk.wait(53) + desk.quote(0.0, 0.0) + desk.wait(1) + desk.quote() == []
    assert [decision.safe_qty for decision in decisions(desk.wait(1))] == [-50]


def test_a_halt_holds_slices_back_and_the_shield_gives_up_after_the_grace():
    desk = holding(50)
    desk.propose(0, left=61)
    desk.command("HALT")
    assert alerts(desk.wait(1)) == ["CLEARANCE_AT_RISK"]
    assert desk.wait(55) + desk.wait(65) == []
    assert alerts(desk.wait(0.000001)) == ["RESIDUAL_INVENTORY"]
    assert desk.command("RESUME") + desk.quote() == []


def test_a_halt_of_one_policy_leaves_the_shield_s_slices_running():
    desk = holding(50)
    desk.propose(0, left=61)
    desk.command("HALT", policy_id="rl")
    assert [order.qty for order in orders(desk.wait(54))] == [50]


def test_a_fill_that_trails_the_removal_of_its_book_can_still_be_closed():
    desk = Desk().ready()
    desk.propose(10)
    desk.report(1, "CANCELED")
    assert desk.set_limits(symbols=["BBB"]) == []
    assert alerts(desk.report(1, "CANCELED", 10)) == ["BOOK_RETIRED"]
    desk.quote()
    assert desk.propose(-10) == (-10,)


def test_a_cancel_that_is_never_answered_puts_clearance_at_risk():
    desk = holding(100)
    desk.propose(-100, left=62, limit_price=150.0)
    out = desk.wait(2)
    assert (cancels(out), alerts(out)) == ([1], [])
    (alert,) = desk.wait(1)
    assert (alert.kind, "has not ended" in alert.message) == ("CLEARANCE_AT_RISK", True)


def test_a_policy_that_keeps_proposing_does_not_hide_that_clearance_falls_short():
    vetoed = holding(1000, terminal_clearance_overrides_spread_veto=False)
    vetoed.quote(99.0, 101.0)
    assert alerts(vetoed.offer(-100, left=25) + vetoed.offer(-100)) == ["CLEARANCE_AT_RISK"]
    slow = holding(1000)
    assert [alerts(slow.offer(-100, left=left)) for left in (1.1, 1)] == [[], ["CLEARANCE_AT_RISK"]]


def test_slices_that_another_limit_makes_too_small_put_clearance_at_risk():
    desk = holding(1000, max_order_value=1001)
    desk.propose(0, left=61)
    assert alerts(desk.wait(1)) == ["CLEARANCE_AT_RISK"]


def test_a_position_that_has_become_unknown_is_alerted_and_not_sold():
    desk = holding(50)
    desk.propose(0, left=61)
    desk.apply(RecordsLost(desk.now, "executions", "gone"))
    out = desk.wait(1) + desk.wait(200)
    assert (alerts(out), orders(out)) == (["CLEARANCE_AT_RISK", "RESIDUAL_INVENTORY"], [])


def test_a_stop_with_a_huge_name_makes_a_small_record():
    desk = Desk()
    desk.command("HALT", symbol="x" * 4_500_000, reason="y" * 100_000)
    assert max(len(key + value) for key, value in desk.save().items()) < 3000


def test_a_stop_covers_its_own_account_symbol_and_policy_only():
    desk = Desk(accounts=["desk", "other"]).ready()
    desk.position(0.0, "*", "other")
    desk.quote(symbol="BBB")
    desk.command("REDUCE_ONLY", account="desk", symbol="AAA", policy_id="rl")
    places = {}, {"account": "other"}, {"symbol": "BBB"}, {"policy_id": "rl2"}
    assert [desk.propose(1, **place) for place in places] == [(0, "REDUCE_ONLY"), (1,), (1,), (1,)]
    desk.command("RESUME", account="desk", symbol="AAA", policy_id="rl")
    assert desk.propose(1) == (1,)


def test_a_halt_repeated_adds_nothing_and_one_of_the_shield_s_own_policy_stops_its_slices():
    desk = holding(50)
    desk.propose(0, left=61)
    for by, reason in ("a", "x"), ("a", "y"), ("b", "x"), ("a", "x"), ("a", "y"):
        desk.command("HALT", by, reason, policy_id="shield")
    assert desk.causes == ["x", "y", "x"]
    assert orders(desk.wait(54)) == []


def test_each_order_is_cancelled_whatever_became_of_the_cancels_before_it():
    desk = Desk().ready()
    for first in 1, 4, 7:
        for policy in "rl2", "rl2", "rl":
            desk.propose(1, policy_id=policy)
        assert cancels(desk.command("HALT", policy_id="rl2")) == [first + 1, first]
        desk.report(first, "CANCELED")
        assert cancels(desk.command("HALT")) == [first + 2]
        for number in first + 1, first + 2:
            desk.report(number, "CANCELED")
        desk.command("RESUME", policy_id="rl2")
        desk.command("RESUME")


def test_a_short_position_s_risk_leaves_out_the_carry_and_the_slices_that_work():
    desk = holding(-450, max_carry=30, terminal_horizon_sec=2)
    desk.propose(-5, left=2.5, limit_price=101.0)
    decision, order, alert = [each for each in desk.wait(1) if getattr(each, "action", "") != "CANCEL"]
    assert "has 320 still to clear, and only 1 slices of 100" in alert.message
    assert (order.account, order.symbol, order.episode_id) == ("desk", "AAA", "e1")
    assert (decision.quote_seq, decision.proposed_qty, decision.bid, decision.latest_ask) == (1, 0, 100.0, 100.02)


def test_reduce_only_for_one_policy_cancels_its_orders_alone():
    desk = Desk().ready()
    for policy in "rl", "rl2", "rl2", "rl":
        desk.propose(1, policy_id=policy)
    assert cancels(desk.command("REDUCE_ONLY", policy_id="rl2")) == [3, 2]
    for number in 2, 3:
        desk.report(number, "CANCELED")
    assert cancels(desk.command("REDUCE_ONLY")) == [4, 1]


def test_an_account_taken_out_of_the_limits_can_get_flat_however_often_the_shield_restarts():
    desk = Desk().ready(30)
    desk.set_limits(accounts=["other"])
    for _ in range(3):
        desk.restart()
        assert desk.propose(-10) == (-10,)


def test_a_stop_keeps_20_causes_from_operators_and_every_one_of_the_shield_s():
    desk = Desk()
    for number in range(25):
        desk.command("HALT", reason=f"{number:02}" * 1000, account="desk")
    desk.report(None, "FILLED", 1)
    assert desk.causes == [*(f"{number:02}" * 500 for number in range(20)), "UNREADABLE_RECORD"]
