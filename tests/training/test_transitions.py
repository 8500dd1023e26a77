import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from msgspec.structs import replace

from stream_shield.errors import InputError
from stream_shield.model.messages import Decision
from stream_shield.training import transitions
from stream_shield.training.transitions import pair_steps, write_transitions

FIRST = Decision(
    "A", "X", "p", "e1", 0, 7, 500.0, 100.0, True, ("MAX_ORDER_SIZE",), (), False, True, 1.5, 10.0, -8.5, 1, 0, 1, 0,
    bid=99.99, ask=100.01, position=0.0, working_buy_qty=0.0, working_sell_qty=0.0, time_remaining_sec=300.0,
)  # fmt: skip


def step(number, **changes):
    return replace(FIRST, **{"step": number, "position": 100.0 * number, "decided_at": number} | changes)


def pairs(*decisions):
    return [(one.step, after and after.step) for one, after in pair_steps(decisions)]


def test_a_row_holds_the_proposed_action_the_shaped_reward_and_the_next_state(tmp_path):
    path = tmp_path / "t.parquet"
    assert write_transitions([step(0), step(1), step(0, episode_id="e2")], path) == 2
    first, last = pq.read_table(path).to_pylist()
    assert (first["position"], first["proposed_qty"], first["shaped_reward"]) == (0, 500, -8.5)
    assert (first["next_position"], first["done"], first["reason_codes"]) == (100, False, ["MAX_ORDER_SIZE"])
    assert (last["position"], last["next_position"], last["done"]) == (100, None, True)
    assert "safe_qty" not in first


def test_steps_are_not_joined_across_episodes_even_when_their_numbers_run_on():
    assert pairs(step(0), step(1), step(2, episode_id="e2"), step(3, episode_id="e2")) == [(0, 1), (1, None), (2, 3)]


def test_steps_are_not_joined_across_a_lost_or_untrainable_step():
    assert pairs(step(0), step(2), step(3), step(4, is_trainable=False), step(5), step(6)) == [(2, 3), (5, 6)]


def test_the_step_before_an_untrainable_last_step_is_not_called_done():
    assert pairs(step(0), step(1, is_trainable=False), step(0, episode_id="e2")) == []


def test_duplicates_refused_episodes_and_the_shields_slices_neither_appear_nor_break_the_chain():
    noise = [step(0, is_trainable=False), step(9, episode_id="e2", is_trainable=False), step(1, policy_id="shield")]
    assert pairs(step(0), *noise, step(1)) == [(0, 1)]


@pytest.mark.parametrize("other", [{"account": "B"}, {"symbol": "Y"}, {"policy_id": "q"}])
def test_books_and_policies_are_chained_apart(other):
    assert pairs(step(0), step(1, **other), step(2, **other), step(1)) == [(1, 2), (0, 1)]


def test_one_policys_new_episode_ends_the_old_one_for_the_books_other_policies():
    assert pairs(step(4), step(0, policy_id="q", episode_id="e2"), step(5)) == [(4, None), (0, None)]


def test_the_last_step_read_is_done_only_once_its_deadline_has_passed():
    assert pairs(step(0), step(0, symbol="Y", decided_at=299_999_999)) == []
    assert pairs(step(0), step(7, symbol="Y", decided_at=300_000_000)) == [(0, None)]


def test_rows_are_written_in_bounded_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(transitions, "ROWS_PER_GROUP", 4)
    assert write_transitions(map(step, range(11)), tmp_path / "t.parquet") == 10
    assert pq.read_metadata(tmp_path / "t.parquet").num_row_groups == 3


def test_no_decisions_give_an_empty_file_with_the_same_columns(tmp_path):
    assert write_transitions([], tmp_path / "t.parquet") == 0
    assert "next_position" in pq.read_table(tmp_path / "t.parquet").column_names


def test_a_failed_read_leaves_the_earlier_file_as_it_was(tmp_path):
    def failing():
        yield from map(step, range(3))
        raise ConnectionError

    (path := tmp_path / "t.parquet").write_text("earlier")
    with pytest.raises(ConnectionError):
        write_transitions(failing(), path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("t.parquet", "earlier")]


def test_a_folder_or_device_is_never_replaced(tmp_path):
    with pytest.raises(InputError, match="not an ordinary file"):
        write_transitions([], tmp_path)


def test_transitions_need_nothing_from_the_training_extra():
    block = "import sys; sys.modules.update(dict.fromkeys(['gymnasium', 'numpy', 'matplotlib', 'statsmodels']))"
    write = "from stream_shield.training import transitions; print(transitions.SCHEMA.names[-1])"
    assert subprocess.check_output([sys.executable, "-c", f"{block}; {write}"], text=True) == "done\n"


def test_parents_have_steps_of_their_own_and_a_question_or_a_stray_cancel_breaks_no_episode():
    question = step(9, is_trainable=False, min_qty=-1.0, max_qty=1.0)
    stray = step(0, episode_id="old", proposed_qty=0.0, cancel_order_id="A-1")
    parent = [step(number, parent_id="P", episode_id="work") for number in (5, 6)]
    assert pairs(step(0), parent[0], question, stray, step(1), parent[1]) == [(0, 1), (5, 6)]
