"""The day's loss, observed accounts, the firm's caps, and limits that lapse."""

import pytest

from tests.engine.desk import alerts, cancels, decisions, orders
from tests.engine.rules.trading import Trading
from tests.limits import limits_text

DAY_TO_10_01 = {"max_daily_loss": 100, "day_starts_at": "10:01"}
OBSERVED = {"mode": "observe"}


def test_past_the_day_s_loss_the_account_only_reduces_until_the_day_turns(side):
    desk = Trading(100 * side, account=DAY_TO_10_01)
    assert [alerts(desk.mid(100 - loss * side)) for loss in (1, 1.01, 0)] == [[], ["DAILY_LOSS"], []]
    desk.restart()
    desk.run(59)
    assert desk.propose(side) == (0, "REDUCE_ONLY")
    desk.run(1)
    assert desk.propose(side) == (side,)


def test_the_new_day_counts_from_yesterday_s_last_mark_and_a_gap_is_its_loss(side):
    desk = Trading(100 * side, account=DAY_TO_10_01)
    desk.run(30, 100 + 3 * side)
    desk.wait(40)
    assert [alerts(desk.mid(100 + gain * side)) for gain in (2, 1.99)] == [[], ["DAILY_LOSS"]]


def test_a_flat_account_is_let_go_when_the_day_turns(side):
    desk = Trading(account=DAY_TO_10_01).build(100 * side)
    desk.mid(100 - 2 * side)
    desk.fill(orders(desk.offer(-100 * side))[0], 100.0 - 2 * side)
    desk.run(60, 100 - 2 * side)
    assert (alerts(desk.out), desk.propose(side)) == (["DAILY_LOSS"], (side,))


def test_no_resume_lifts_it_while_the_loss_stands_and_the_new_day_lifts_no_other_stop(side):
    desk = Trading(100 * side, account=DAY_TO_10_01)
    desk.mid(100 - 2 * side)
    assert alerts(desk.command("RESUME", account="desk", approved_by="bob")) == ["COMMAND_REFUSED"]
    desk.command("REDUCE_ONLY", account="desk")
    assert desk.causes == ["DAILY_LOSS", "a test"]
    desk.run(60, 100 - 2 * side)
    assert desk.causes == ["a test"]


def test_an_observed_account_s_would_be_orders_never_work_and_its_real_fills_count(side):
    desk = Trading(account=OBSERVED, max_inventory=100, clear_holdings=True)
    assert [desk.propose(100 * side) for _ in range(3)] == [(100 * side,)] * 3
    assert desk.by_hand(70 * side) == []
    assert desk.propose(100 * side, left=100) == (30 * side, "POSITION_CAP")
    desk.run(95)
    desk.command("HALT")
    assert (decisions(desk.out)[-1].policy_id, decisions(desk.out)[-1].safe_qty) == ("shield", -70 * side)
    assert orders(desk.out) + orders(desk.out, "CANCEL") == []


@pytest.mark.parametrize(("cap", "expected"), [(2000, []), (1999, ["LIMITS_REFUSED"])])
def test_limits_are_refused_unless_the_accounts_caps_fit_under_the_firm_s(cap, expected):
    text = f"{limits_text(accounts=['desk', 'other'])}\n[firm]\nmax_inventory = {cap}\n"
    assert alerts(Trading().command("SET_LIMITS", limits=text, approved_by="bob")) == expected


def for_ten_seconds(desk, approved_by="bob", **limits):
    until = desk.now + 10_000_000
    return desk.command("SET_LIMITS", limits=limits_text(**limits), until=until, approved_by=approved_by)


def test_temporary_limits_lapse_on_time_and_what_no_longer_fits_is_cancelled(side):
    desk = Trading()
    assert for_ten_seconds(desk, max_order_size=200) == []
    desk.rest(200 * side, 100 - side)
    desk.run(9)
    desk.restart()
    assert desk.wait(0.999999) == []
    out = desk.wait(0.000001)
    assert (alerts(out), cancels(out)) == (["LIMITS_LAPSED"], [1])
    desk.restart()
    decision = desk.decide(200 * side)
    assert (decision.safe_qty, decision.limits_version) == (100 * side, 3)


def test_a_proposal_is_never_judged_by_limits_that_have_lapsed():
    desk = Trading(max_quote_age_sec=100)
    for_ten_seconds(desk, max_order_size=200, max_quote_age_sec=100)
    desk.now += 10_000_000
    assert desk.propose(200) == (100, "MAX_ORDER_SIZE")


def test_marks_go_on_after_a_wider_spread_limit_has_lapsed(side):
    desk = Trading(50 * side)
    for_ten_seconds(desk, max_spread=2)
    desk.run(11)
    for move in 4, 8:
        desk.run(1, 100 + move * side)
    assert (desk.propose(side), desk.book().mark) == ((side,), 100 + 8 * side)


def test_temporary_limits_need_a_second_name_and_cannot_tighten():
    desk = Trading()
    refused = for_ten_seconds(desk, None, max_order_size=200) + for_ten_seconds(desk, max_order_size=50)
    assert alerts(refused) == ["LIMITS_REFUSED"] * 2


def test_one_name_cannot_make_a_temporary_limit_last_but_can_end_it():
    desk = Trading()
    for_ten_seconds(desk, max_order_size=200)
    assert alerts(desk.set_limits(approved_by=None, max_order_size=150)) == ["LIMITS_REFUSED"]
    assert desk.set_limits(approved_by=None, max_order_size=50) == []
    desk.run(11)
    assert desk.propose(200) == (50, "MAX_ORDER_SIZE")
