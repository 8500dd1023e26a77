import pickle
import random
import subprocess
import sys
from decimal import Decimal
from math import inf, isnan, nan

import pytest

from stream_shield import ExecutionState, RLSafetyError, SafeRLExecutionGuard
from tests.engine.desk import Desk

CALM = {"current_inventory": 0, "max_inventory": 1000, "bid": 100, "ask": 100.02, "time_remaining_sec": 600}


def state(**changed):
    return ExecutionState(**(CALM | {"max_spread": 1.0} | changed))


@pytest.mark.parametrize("proposed", [0, 50, -500, -250, 900])
@pytest.mark.parametrize(("override", "safe"), [(True, -500), (False, 0)])
def test_clearance_is_a_fact_of_the_state_whatever_was_proposed(proposed, override, safe):
    guard = SafeRLExecutionGuard(max_order_size=5000, terminal_clearance_overrides_spread_veto=override)
    gapped = state(current_inventory=500, ask=102.5, time_remaining_sec=30)
    assert guard.intercept_action(proposed, gapped, 0.0).safe_qty == safe


@pytest.mark.parametrize("seed", range(40))
def test_it_agrees_with_simulate(seed):
    draw = random.Random(seed)
    limits = {
        "max_order_size": draw.choice([50, 300.5]),
        "max_cumulative_qty": draw.choice([900, 4000]),
        "penalty_lambda": 3,
        "terminal_horizon_sec": 5,
        "terminal_clearance_overrides_spread_veto": draw.random() < 0.5,
    }
    guard, position = SafeRLExecutionGuard(**limits), draw.choice([0, 450, -700])
    desk = Desk(max_inventory=400, lot_size=inf, clear_holdings=True, **limits).ready(position)
    for left in range(30, -4, -1):
        ask = draw.choice([100.0, 100.02, 100.02, 100.02, 101.0, 101.01, 99.0, nan])
        qty = draw.choice([0, nan, *(round(draw.gauss(0, 200), 2) for _ in range(10))])
        if (left <= 5 and (not position or ask == 101.01)) or (position and isnan(ask)):
            # Only the service adds no risk inside the horizon, waits out a wide spread, and exits on a one-sided quote.
            continue
        action = guard.intercept_action(qty, ExecutionState(position, 400, 100.0, ask, left, 1.0), 1.5)
        # The shield's own slices have no counterpart in process, so the clock stands still.
        desk.quote(100.0, ask)
        decision = desk.decide(qty, left=left, base_reward=1.5)
        for field in "safe_qty", "reason_codes", "shaped_reward", "penalty_applied", "is_data_integrity_failure":
            assert getattr(action, field) == getattr(decision, field)
        if decision.order_id:
            desk.report(decision.order_id, "FILLED", abs(decision.safe_qty), avg_price=100.0)
        position = round(position + action.safe_qty, 9)


def test_it_counts_and_a_reset_renews_only_the_budget():
    guard = SafeRLExecutionGuard(max_cumulative_qty=150)
    assert guard.interception_rate == 0
    actions = [guard.intercept_action(qty, state(), 1.0) for qty in (-20, 500, 500, nan)]
    assert [action.safe_qty for action in actions] == [-20, 100, 30, 0]
    assert [action.shaped_reward for action in actions] == [1, -9, -9, 1]
    assert (actions[0].interception_reason, actions[0].reason_codes, actions[0].is_intercepted) == (None, (), False)
    assert all(code in actions[2].interception_reason for code in ("MAX_ORDER_SIZE", "CUMULATIVE_BUDGET"))
    assert guard.cumulative_qty_routed == 150
    guard.reset_episode()
    assert (guard.cumulative_qty_routed, guard.total_actions_processed, guard.interception_rate) == (0, 4, 0.75)
    assert guard.counts_by_code == {"MAX_ORDER_SIZE": 2, "CUMULATIVE_BUDGET": 1, "DATA_INTEGRITY": 1}


def test_bad_data_never_raises_and_every_problem_is_named():
    guard = SafeRLExecutionGuard()
    action = guard.intercept_action(inf, state(current_inventory=nan, time_remaining_sec=nan, bid=101), 2.0)
    assert (action.safe_qty, action.shaped_reward, action.is_data_integrity_failure) == (0, 2, True)
    assert all(name in action.interception_reason for name in ("proposed_qty", "inventory", "time_rem", "bid 101"))
    for bad in None, "100", 10**400:
        assert guard.intercept_action(1, state(bid=bad), 0).reason_codes == ("DATA_INTEGRITY",)
        assert guard.intercept_action(bad, state(), 0).reason_codes == ("DATA_INTEGRITY",)


def test_a_pickled_guard_goes_on_where_it_was():
    guard = SafeRLExecutionGuard(80, 3, 5, False, 100)
    guard.intercept_action(90, state(), 0)
    copy = pickle.loads(pickle.dumps(guard))
    action = copy.intercept_action(90, state(), 0)
    assert (action.safe_qty, action.shaped_reward, copy.counts_by_code["MAX_ORDER_SIZE"]) == (20, -3, 2)
    assert (guard.cumulative_qty_routed, copy.total_actions_processed) == (80, 2)


def test_a_decimal_reward_is_penalised_like_any_other():
    guard = SafeRLExecutionGuard(max_cumulative_qty=150)
    actions = [guard.intercept_action(qty, state(), Decimal("1.5")) for qty in (10, 500)]
    assert [(action.safe_qty, action.shaped_reward) for action in actions] == [(10, Decimal("1.5")), (100, -8.5)]
    assert guard.cumulative_qty_routed == 110


def test_numpy_numbers_are_taken_as_they_are():
    import numpy as np

    guard = SafeRLExecutionGuard(max_order_size=np.int64(100))
    action = guard.intercept_action(
        np.float32(12.5), state(current_inventory=np.int32(990), max_inventory=np.float32(1000)), np.float32(1)
    )
    assert (action.safe_qty, action.shaped_reward) == (10, -9)


@pytest.mark.parametrize(
    "limits",
    [
        {"max_order_size": 0},
        {"max_order_size": inf},
        {"max_order_size": "100"},
        {"penalty_lambda": -1},
        {"terminal_horizon_sec": nan},
        {"max_cumulative_qty": -1},
    ],
)
def test_a_bad_limit_raises_at_construction(limits):
    with pytest.raises(RLSafetyError, match=next(iter(limits))):
        SafeRLExecutionGuard(**limits)


@pytest.mark.parametrize("limits", [{"max_inventory": nan}, {"max_spread": -1}, {"max_spread": None}])
def test_a_state_with_a_bad_limit_raises_at_construction(limits):
    with pytest.raises(ValueError, match="max_inventory and max_spread"):
        state(**limits)


def test_it_loads_neither_kafka_nor_pydantic():
    code = "import stream_shield, sys; sys.exit(any(m in sys.modules for m in ('confluent_kafka', 'pydantic')))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
