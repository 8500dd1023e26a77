import math
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from pytest import approx

from stream_shield.errors import InputError
from stream_shield.model.messages import Order
from stream_shield.review.selection import Selection
from stream_shield.review.transitions import table
from stream_shield.review.transitions.table import write_transitions
from tests.limits import limits_text
from tests.review.desk import flat_desk, random_desk, run


@pytest.fixture
def rows(tmp_path, capfd):
    """Exports the desk's transitions, and gives the named columns of each."""

    def export(desk, *columns, flags=()):
        (incident := tmp_path / "incident.avro").unlink(missing_ok=True)
        assert run(capfd, "export", desk.saved(incident), "--transitions", tmp_path / "t.parquet", *flags)[0] == 0
        return [tuple(row[name] for name in columns) for row in pq.read_table(tmp_path / "t.parquet").to_pylist()]

    return export


def fill(desk, order, qty, price, status="FILLED"):
    desk.report(status, order_id=order.order_id, side=order.side, cum_qty=float(qty), avg_price=price)


def round_trip():
    """Buys 100 at 100.02 with the mid at 100.01, and sells at 100.50 with the mid at 100.51."""
    desk = flat_desk()
    fill(desk, desk.propose(500), 100, 100.02)
    desk.quote(100.5, 100.52)
    fill(desk, desk.propose(-100, base_reward=49.0), 100, 100.5)
    desk.propose(0, episode_id="e2", base_reward=-1.0)
    return desk


def test_a_steps_reward_is_what_its_own_fills_and_holding_earned_less_its_penalty(rows):
    assert rows(round_trip(), "proposed_qty", "shaped_reward") == [(500, approx(49 - 10)), (-100, approx(-1))]


def test_a_row_has_what_was_routed_filled_and_paid_and_the_next_state(rows):
    columns = "position", "routed_qty", "filled_qty", "paid", "fill_reward", "next_position", "done"
    assert rows(round_trip(), *columns) == [
        approx((0, 100, 100, 10_002, 49, 100, False)),
        approx((100, -100, -100, -10_050, -1, None, True)),
    ]


def test_the_policys_own_reward_comes_from_its_next_proposal(rows):
    assert rows(round_trip(), "base_reward") == [(49,), (None,)]


@pytest.mark.parametrize("flags", [(), ("--policy", "rl")])
def test_the_shields_slices_are_marked_and_count_in_the_reward(rows, flags):
    desk = flat_desk(terminal_horizon_sec=1)
    fill(desk, desk.propose(100, time_remaining_sec=2.0), 100, 100.02)
    desk.quote(99.5, 99.52)
    desk.wait(2)
    (order,) = (each for each in desk.outputs if isinstance(each, Order) and each.policy_id == "shield")
    fill(desk, order, 100, 99.5)
    columns = "filled_qty", "shield_filled_qty", "shield_paid", "fill_reward", "done"
    assert rows(desk, *columns, flags=flags) == [approx((100, -100, -9950, -52, True))]


def test_a_resting_orders_fills_go_to_the_steps_in_which_they_came_and_repeats_add_nothing(rows):
    desk = flat_desk()
    order = desk.propose(100, limit_price=100.0)
    for _ in range(2):
        fill(desk, order, 30, 100.0, "PARTIALLY_FILLED")
    desk.propose(0)
    fill(desk, order, 100, 100.0)
    fill(desk, order, 30, 100.0, "PARTIALLY_FILLED")
    desk.propose(0)
    fill(desk, order, 90, 100.0, "CORRECTED")
    desk.propose(0)
    assert rows(desk, "routed_qty", "filled_qty", "fill_reward") == [
        approx(row) for row in [(100, 30, 0.3), (0, 70, 0.7), (0, -10, -0.1)]
    ]


def test_the_last_step_waits_for_its_order_to_end(rows):
    desk = flat_desk()
    order = desk.propose(40, time_remaining_sec=100.0)
    desk.wait(101)
    desk.propose(0, symbol="BBB")
    assert rows(desk, "step") == []
    fill(desk, order, 40, 100.02)
    assert rows(desk, "filled_qty", "done") == [(40, True)]


@pytest.mark.parametrize("side", [1, -1])
def test_a_parents_rewards_add_up_to_minus_its_shortfall_with_the_rest_at_the_touch(rows, side):
    desk = flat_desk()
    desk.parent("P", 150, "BUY" if side > 0 else "SELL")
    fill(desk, desk.propose(100 * side, parent_id="P"), 100, 100.01 + 0.01 * side)
    desk.quote(100.2, 100.22)
    desk.propose(0, parent_id="P", episode_id="ignored")
    desk.wait(3601)
    assert rows(desk, "parent_qty_left", "fill_reward", "done") == [
        approx((150, -1 - side * 50 * 0.2, False)),
        approx((50, -50 * 0.01, True)),
    ]


def test_a_parent_is_done_once_it_is_filled_even_if_it_began_before_the_window(tmp_path):
    desk = flat_desk()
    desk.parent("P", 150)
    desk.trade(100, parent_id="P")
    desk.snapshot()
    desk.journal, since = desk.journal[-1:], desk.now
    fill(desk, desk.propose(50, parent_id="P"), 50, 100.02)
    assert write_transitions(desk, Selection(since), tmp_path / "t.parquet") == 1
    (row,) = pq.read_table(tmp_path / "t.parquet").to_pylist()
    assert (row["parent_qty_left"], row["fill_reward"], row["done"]) == approx((50, -0.5, True))


@pytest.mark.parametrize("account", [{"mode": "observe"}, {"inventory_source": "proposal"}])
def test_an_account_whose_fills_the_shield_does_not_see_gets_no_reward(rows, account):
    desk = flat_desk(account=account)
    for _ in range(2):
        desk.propose(10, current_inventory=0.0, base_reward=3.0)
    assert rows(desk, "filled_qty", "shaped_reward", "base_reward") == [(None, None, 3)]


@pytest.mark.parametrize("price", [None, 0.0])
def test_a_fill_with_no_price_gets_no_reward(rows, price):
    desk = flat_desk()
    fill(desk, desk.propose(10), 10, price)
    desk.propose(0)
    assert rows(desk, "filled_qty", "paid", "fill_reward") == [(10, None, None)]


def test_a_split_is_not_taken_for_a_loss(rows):
    desk = flat_desk()
    desk.trade(100)
    desk.propose(0)
    desk.report("SPLIT", split_ratio=2.0, position=200.0, by="ops")
    desk.quote(50, 50.02)
    desk.propose(0)
    assert rows(desk, "step", "fill_reward")[1] == (2, None)


def chained(rows, *proposals):
    desk = flat_desk()
    desk.quote(symbol="BBB")
    for step, fields in (each if isinstance(each, tuple) else (each, {}) for each in proposals):
        desk.propose(0, **{"step": step, "quote_seq": 2 if fields.get("symbol") else 1} | fields)
    return rows(desk, "step", "done")


E2, BAD = {"episode_id": "e2"}, {"base_reward": math.nan}


def test_steps_are_not_joined_across_episodes_even_when_their_numbers_run_on(rows):
    assert chained(rows, 0, 1, (2, E2), (3, E2)) == [(0, False), (1, True), (2, False)]


def test_steps_are_not_joined_across_a_lost_or_untrainable_step(rows):
    assert chained(rows, 0, 2, 3, (4, BAD), 5, 6) == [(2, False), (5, False)]
    assert chained(rows, 0, (1, BAD), (0, E2)) == []


def test_a_duplicate_a_question_or_a_stray_cancel_neither_appears_nor_breaks_the_chain(rows):
    stray = {"episode_id": "old", "cancel_order_id": "desk-1"}
    assert chained(rows, 0, 0, (9, {"asks_range": True}), (0, stray), 1) == [(0, False)]


@pytest.mark.parametrize("other", [{"symbol": "BBB"}, {"policy_id": "rl2"}])
def test_books_and_policies_are_chained_apart(rows, other):
    assert chained(rows, 0, (1, other), (2, other), 1) == [(1, False), (0, False)]


def test_one_policys_new_episode_ends_the_old_one_for_the_books_other_policies(rows):
    assert chained(rows, 4, (0, E2 | {"policy_id": "rl2"})) == [(4, True)]


def test_in_a_random_day_fills_explain_each_move_of_the_position_that_was_not_restated(rows):
    desk = random_desk(limits_text(terminal_horizon_sec=1), seed=3)
    found = rows(desk, "position", "filled_qty", "shield_filled_qty", "next_position")
    moves = [(own, after - before - own - shield) for before, own, shield, after in found if after is not None]
    assert sum(own != 0 for own, _ in moves) > 20
    # The desk restates its position by 5 now and then.
    assert {unexplained for _, unexplained in moves} <= {0, 5}


def test_rows_are_written_in_bounded_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "ROWS_PER_GROUP", 4)
    desk = flat_desk()
    for _ in range(11):
        desk.propose(0)
    assert write_transitions(desk, Selection(), tmp_path / "t.parquet") == 10
    assert pq.read_metadata(tmp_path / "t.parquet").num_row_groups == 3


def test_a_selection_with_no_decision_leaves_the_earlier_file_as_it_was(tmp_path):
    (path := tmp_path / "t.parquet").write_text("earlier")
    with pytest.raises(InputError, match="has nothing for policy 'other'"):
        write_transitions(round_trip(), Selection(policy="other"), path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("t.parquet", "earlier")]


def test_a_folder_or_device_is_never_replaced(tmp_path):
    with pytest.raises(InputError, match="not an ordinary file"):
        write_transitions(round_trip(), Selection(), tmp_path)


def test_transitions_need_nothing_from_the_training_extra():
    block = "import sys; sys.modules.update(dict.fromkeys(['gymnasium', 'numpy', 'matplotlib', 'statsmodels']))"
    write = "from stream_shield.review.transitions import table; print(table.SCHEMA.names[-1])"
    assert subprocess.check_output([sys.executable, "-c", f"{block}; {write}"], text=True) == "done\n"
