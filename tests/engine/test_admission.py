from math import inf, nan

import pytest

from stream_shield.engine.bookkeeper import Bookkeeper
from stream_shield.engine.engine import Engine
from stream_shield.engine.market.market import Market
from tests.engine.desk import Desk, alerts, decisions, outcome


def test_a_decision_records_what_it_saw_and_what_each_guard_did():
    desk = Desk(max_cumulative_qty=500, max_daily_qty=900).ready(930)
    desk.propose(40)
    desk.propose(-5, limit_price=101.0)
    desk.quote(100.01, 100.04)
    decision = desk.decide(900, quote_seq=1, base_reward=2.5)
    assert [(c.code, c.limit, c.seen, c.qty_before, c.qty_after) for c in decision.checks] == [
        ("MAX_ORDER_SIZE", 100, 900, 900, 100),
        ("POSITION_CAP", 1000, 1070, 100, 30),
    ]
    assert (decision.bid, decision.ask, decision.latest_bid, decision.latest_ask) == (100.0, 100.02, 100.01, 100.04)
    assert (decision.position, decision.working_buy_qty, decision.working_sell_qty) == (930, 40, 5)
    assert (decision.episode_budget_left, decision.daily_budget_left, decision.time_remaining_sec) == (455, 855, 3600)
    assert (decision.penalty_applied, decision.shaped_reward, decision.is_trainable) == (10, -7.5, True)
    assert (decision.limits_version, decision.decision_no, decision.decided_at) == (1, 3, desk.now)
    assert (decision.order_id, decision.is_data_integrity_failure) == ("desk-3", False)


@pytest.mark.parametrize(
    ("fields", "code", "is_data_failure"),
    [
        ({"policy_id": "stranger", "age": 9}, "NOT_PERMITTED", False),
        ({"account": "nobody"}, "NOT_PERMITTED", False),
        ({"age": 1.000001, "step": 1}, "STALE_PROPOSAL", True),
        ({"step": 1, "limit_price": nan}, "DUPLICATE", False),
        ({"episode_id": "e2", "limit_price": nan}, "EPISODE_CONFLICT", False),
        ({"policy_id": "rl2", "quote_seq": 99}, "HALTED", False),
        ({"limit_price": nan}, "DATA_INTEGRITY", True),
        ({"limit_price": 1e16}, "DATA_INTEGRITY", True),
        ({"current_inventory": -1e16}, "DATA_INTEGRITY", True),
    ],
)
def test_the_first_veto_stands_alone_unpunished_and_untrainable(fields, code, is_data_failure):
    desk = Desk().ready()
    desk.propose(10)
    desk.command("HALT", policy_id="rl2")
    decision = desk.decide(500, **fields)
    assert outcome(decision) == (0, code)
    assert (decision.penalty_applied, decision.is_trainable, decision.is_intercepted) == (0, False, True)
    assert decision.is_data_integrity_failure == is_data_failure


def test_ages_of_exactly_the_limit_pass():
    desk = Desk().ready()
    desk.wait(5)
    assert desk.propose(1, age=1) == desk.propose(1, age=-1) == (1,)


def test_a_broken_latest_quote_vetoes_a_proposal_that_cites_a_good_one():
    desk = Desk().ready()
    desk.quote(100.5, 100.0)
    assert desk.propose(1, quote_seq=1) == (0, "DATA_INTEGRITY")
    desk.quote()
    assert desk.propose(1, quote_seq=2) == (0, "DATA_INTEGRITY")


def test_a_vetoed_sell_is_zero_and_not_minus_zero():
    assert repr(Desk().ready(-1000).decide(-5).safe_qty) == "0.0"


def test_an_absurd_size_is_the_policy_s_doing_and_is_clipped():
    assert Desk().ready().propose(-1.7e308) == (-100, "MAX_ORDER_SIZE")


def test_a_nan_reward_routes_but_is_not_trainable():
    decision = Desk().ready().decide(10, base_reward=nan)
    assert (decision.safe_qty, decision.is_trainable) == (10, False)


def test_a_wrong_partition_is_vetoed_each_time_and_alerted_once():
    desk = Desk()
    desk.simulation.engine = Engine(Bookkeeper(3, lambda account: False), Market())
    out = desk.offer(1) + desk.offer(1)
    assert [outcome(decision) for decision in decisions(out)] == [(0, "WRONG_PARTITION")] * 2
    assert alerts(out) == ["WRONG_PARTITION"]
    assert "partitioner=murmur2_random" in out[0].message
    desk.wait(599)
    assert alerts(desk.offer(1)) == []
    desk.wait(600)
    assert alerts(desk.offer(1)) == ["WRONG_PARTITION"], "it had lapsed"


def test_a_deadline_in_the_past_does_not_skip_the_grace_and_renew_the_budget():
    desk = Desk(max_cumulative_qty=100).ready()
    desk.propose(100)
    desk.report(1, "FILLED", 100)
    desk.propose(0, left=-1e9)
    desk.wait(0.1)
    assert desk.propose(100, episode_id="e2") == (0, "EPISODE_CONFLICT")


def test_a_new_episode_takes_on_a_position_once_the_grace_is_over():
    desk = Desk(clear_holdings=True, terminal_horizon_sec=0, clearance_grace_sec=2).ready(50)
    desk.propose(0, left=1)
    desk.command("HALT")
    desk.wait(3)
    assert desk.propose(1, episode_id="e2") == (0, "EPISODE_CONFLICT")
    desk.wait(0.000001)
    desk.command("RESUME")
    assert desk.propose(1, episode_id="e2") == (1,)


def test_a_new_episode_needs_a_later_date_nothing_working_and_no_more_than_the_carry():
    desk = Desk(max_carry=20).ready(20)
    desk.propose(-5)
    desk.wait(0.1)
    assert desk.propose(0, episode_id="e2") == (0, "EPISODE_CONFLICT")
    desk.report(1, "REJECTED")
    assert desk.propose(0, episode_id="e2", age=0.1) == (0, "EPISODE_CONFLICT")
    assert desk.propose(0, episode_id="e2", step=1) == (0,)


def test_an_episode_lasts_max_episode_sec_at_most():
    assert Desk(max_episode_sec=500).ready().decide(1, left=1e300).time_remaining_sec == 500


def test_an_inventory_from_before_a_settled_order_or_an_older_proposal_is_passed_over():
    desk = Desk(account={"inventory_source": "proposal"})
    desk.quote()
    desk.propose(100, current_inventory=800.0)
    desk.wait(0.5)
    assert desk.decide(0, current_inventory=900.0, settled_order_no=1).position == 900
    assert desk.decide(0, current_inventory=800.0, settled_order_no=0).position == 900
    assert desk.decide(0, current_inventory=0.0, settled_order_no=1, age=0.1).position == 900
    desk.position(5.0)
    assert desk.decide(0).position == 900, "the OMS does not feed this account"


def test_a_policy_halted_by_name_cannot_restate_a_shared_position():
    desk = Desk(account={"inventory_source": "proposal"})
    desk.quote()
    desk.propose(0, current_inventory=990.0)
    desk.command("HALT", policy_id="rl2")
    desk.propose(0, current_inventory=0.0, policy_id="rl2")
    assert desk.propose(50) == (10, "POSITION_CAP")


def test_a_halted_policy_s_date_does_not_hide_another_s_inventory():
    desk = Desk(account={"inventory_source": "proposal"})
    desk.quote()
    desk.propose(0, current_inventory=0.0)
    desk.command("HALT", policy_id="rl2")
    desk.propose(0, policy_id="rl2", age=-0.9)
    assert desk.propose(100, current_inventory=1000.0) == (0, "POSITION_CAP")


def test_an_infinite_time_is_bad_data_and_an_infinite_reward_is_not_trainable():
    assert Desk().ready().propose(1, left=inf) == (0, "DATA_INTEGRITY")
    decision = Desk().ready().decide(1, base_reward=-inf)
    assert (decision.safe_qty, decision.is_trainable) == (1, False)


@pytest.mark.parametrize(
    ("price", "expected"),
    [(1e15, (1,)), (-1e15, (1,)), (1e15 + 1, (0, "DATA_INTEGRITY")), (-1e15 - 1, (0, "DATA_INTEGRITY"))],
)
def test_a_quote_is_usable_up_to_ten_to_the_fifteenth(price, expected):
    desk = Desk(allow_nonpositive_prices=True).ready()
    desk.gap(price, price)
    assert desk.propose(1) == expected


def test_a_decision_on_a_new_book_shows_no_position_and_the_whole_day_s_budget():
    desk = Desk(max_daily_qty=10)
    desk.quote()
    decision = desk.decide(1)
    assert (decision.position, decision.daily_budget_left) == (None, 10)


def test_a_decision_shows_an_overspent_budget_as_empty_and_a_past_deadline_as_negative():
    desk = Desk(max_daily_qty=10).ready(50)
    desk.propose(-50, left=1)
    desk.wait(3)
    decision = desk.decide(0)
    assert (decision.daily_budget_left, decision.time_remaining_sec) == (0, -2)
