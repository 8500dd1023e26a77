"""Which part of a position is an episode's, and so may be cleared."""

from math import nan

import pytest

from tests.engine.desk import alerts
from tests.engine.rules.trading import Trading


@pytest.mark.parametrize(
    ("held", "built", "target"),
    [(300, 200, 300), (300, -100, 200), (300, -300, 0), (300, -500, 0), (0, 200, 0)],
    ids=["added to", "part sold", "all sold", "sold through flat", "no holding"],
)
def test_clearance_aims_at_the_median_of_zero_the_position_and_the_baseline(side, held, built, target):
    desk = Trading(held * side).build(built * side)
    assert desk.book().target == target * side
    assert desk.cleared() == (target - held - built) * side


@pytest.mark.parametrize(
    ("held", "by_hand", "cleared"),
    [(0, [50], 200), (0, [-50], 150), (0, [-250], 0), (300, [-100], 200), (300, [-400], 100), (0, [-200, 70], 0)],
    ids=str,
)
def test_a_trade_by_hand_moves_the_baseline(side, held, by_hand, cleared):
    desk = Trading(held * side).build(200 * side)
    for qty in by_hand:
        desk.by_hand(qty * side)
    assert desk.cleared() == -cleared * side


def test_closing_an_episode_by_hand_leaves_no_holding_on_the_other_side(side):
    desk = Trading().build(200 * side)
    desk.by_hand(-200 * side)
    assert desk.build(-100 * side).cleared() == 100 * side


@pytest.mark.parametrize(("reported", "cleared"), [(600, 200), (450, 150), (300, 0), (100, 0), (-50, 0)])
def test_a_differing_position_report_never_gives_clearance_more_to_trade(side, reported, cleared):
    desk = Trading(300 * side).build(200 * side)
    assert alerts(desk.position(float(reported * side))) == ["POSITION_MISMATCH"]
    assert desk.cleared() == -cleared * side


def test_max_carry_counts_from_the_target_and_what_is_carried_passes_to_the_next_episode(side):
    desk = Trading(300 * side, max_carry=50).build(200 * side)
    assert desk.cleared() == -150 * side
    desk.build(100 * side, episode_id="e2")
    assert desk.cleared() == -100 * side
    assert (desk.book().position, desk.book().target) == (350 * side, 300 * side)


def test_a_new_episode_that_buys_back_a_sold_holding_has_built_it(side):
    desk = Trading(300 * side).build(-100 * side)
    assert desk.build(100 * side, episode_id="e2").cleared() == -100 * side


def test_what_is_left_uncleared_passes_on_with_its_anchor_however_old(side):
    desk = Trading().build(100 * side, left=400)
    desk.jump(100 - 10 * side)
    assert desk.run(465, 100 - 10 * side) == []
    assert alerts(desk.out)[-1] == "RESIDUAL_INVENTORY"
    assert desk.propose(10 * side, episode_id="e2", left=100) == (0, "PRICE_BAND")
    desk.jump(100)
    assert desk.run(100) == [(92, -100 * side)]


@pytest.mark.parametrize("limits", [{"clear_holdings": True}, {"account": {"inventory_source": "proposal"}}], ids=str)
def test_the_target_is_zero_where_risk_asks_or_the_policy_states_the_inventory(side, limits):
    desk = Trading(80 * side, **limits)
    assert desk.propose(0, left=30, current_inventory=80.0 * side) == (-80 * side, "TERMINAL_CLEARANCE")


VETOED = [
    ("STALE_PROPOSAL", {"age": 2}),
    ("NOT_PERMITTED", {"policy_id": "stranger"}),
    ("HALTED", {"policy_id": "rl2"}),
    ("QUOTE_MISSING", {"quote_seq": 99}),
    ("DATA_INTEGRITY", {"limit_price": nan}),
    ("SUSPECT_QUOTE", {"quote_seq": 2}),
]


@pytest.mark.parametrize(("code", "fields"), VETOED, ids=[code for code, _ in VETOED])
def test_a_proposal_that_admission_vetoes_opens_no_episode_and_moves_no_deadline(code, fields):
    desk = Trading(max_quote_wait_sec=0)
    desk.command("HALT", policy_id="rl2")
    desk.mid(150)
    desk.mid(100)
    assert desk.propose(1, left=0, **fields) == (0, code)
    assert desk.book().episode_id is None
    desk.propose(0, left=500)
    assert desk.propose(1, left=0, **fields) == (0, code)
    assert desk.book().deadline == desk.now + 500_000_000


def test_inside_the_horizon_a_holding_can_be_sold_but_not_added_to_or_reversed(side):
    desk = Trading(60 * side)
    assert desk.propose(10 * side, left=60) == (0, "TERMINAL_HORIZON")
    assert desk.propose(-100 * side) == (-60 * side, "TERMINAL_HORIZON")


@pytest.mark.parametrize(("built", "code"), [(0, "TERMINAL_HORIZON"), (50, "TERMINAL_CLEARANCE")])
@pytest.mark.parametrize(("own_left", "penalty"), [(60, 10), (60.000001, 0)])
def test_a_policy_is_blamed_by_its_own_deadline_and_not_by_another_s(side, built, code, own_left, penalty):
    desk = Trading().build(built * side)
    desk.propose(0, left=61, policy_id="rl2")
    desk.wait(1)
    decision = desk.decide(10 * side, left=own_left)
    assert (decision.reason_codes, decision.penalty_applied) == ((code,), penalty)


def test_a_limit_price_that_clearance_drops_is_recorded(side):
    desk = Trading().build(50 * side)
    (check,) = desk.decide(-50 * side, left=30, limit_price=100.0 + side).checks
    assert (check.code, check.seen, desk.out[-1].time_in_force) == ("LIMIT_PRICE_DROPPED", 100 + side, "IOC")


@pytest.mark.parametrize("is_by_hand", [True, False])
def test_what_the_desk_sells_short_after_an_episode_has_sold_the_holding_is_not_bought_back(side, is_by_hand):
    desk = Trading(500 * side).build(-500 * side)
    if is_by_hand:
        desk.by_hand(-300 * side)
    else:
        desk.position(-300.0 * side)
    assert desk.cleared() == 0
