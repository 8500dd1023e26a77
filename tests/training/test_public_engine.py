"""The engine as programs use it: `Simulation`, `simulate -`, and the guard's allowed range."""

import json
import math
import subprocess
import sys

import pytest

from stream_shield import ExecutionState, SafeRLExecutionGuard, Simulation
from stream_shield.errors import InputError
from stream_shield.model.messages import Execution, Proposal, Quote
from tests.limits import limits_text

SECOND = 1_000_000


def opened():
    shield = Simulation(limits_text())
    shield.send(Execution("desk", "AAA", "POSITION", 0, position=0.0))
    shield.send(Quote("AAA", 1, 100.0, 100.02, 0))
    return shield


def test_each_timer_and_wait_ends_at_its_own_time_however_far_the_clock_is_moved():
    shield = opened()
    shield.send(Proposal("desk", "AAA", "rl", "e", 1, 1, 10.0, 3600.0, 0))
    assert shield.send(Proposal("desk", "AAA", "rl", "e", 2, 99, 10.0, 3600.0, 0)) == []
    assert shield.next_due() == SECOND // 10
    veto, *later = shield.advance(60 * SECOND)
    assert (veto.reason_codes, veto.decided_at) == (("QUOTE_MISSING",), SECOND // 10)
    assert [each.sent_at for each in later if getattr(each, "kind", None) == "OMS_SILENT"] == [5 * SECOND + 1]
    with pytest.raises(InputError, match="cannot advance"):
        shield.advance(0)


def test_simulate_answers_each_line_at_once_and_loads_no_kafka(tmp_path):
    (tmp_path / "limits.toml").write_text(limits_text())
    code = (
        "import sys; sys.modules['confluent_kafka'] = None; from stream_shield.cli.main import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", code, "simulate", "-", "--limits", tmp_path / "limits.toml"]
    line = {"type": "proposal", "at": 0, "account": "desk", "symbol": "AAA", "policy_id": "stranger"}
    line |= {"episode_id": "e", "step": 1, "quote_seq": 1, "proposed_qty": 1, "time_remaining_sec": 60}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        print(json.dumps(line), file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["reason_codes"] == ["NOT_PERMITTED"]
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("position", "ask", "left", "allowed"),
    [
        (970, 100.02, 600, (-80, 30)),
        (970, 100.50, 600, (0, 0)),
        (970, math.nan, 600, (0, 0)),
        (-40, 100.02, 30, (40, 40)),
    ],
)
def test_the_guard_tells_what_it_would_allow_and_spends_nothing_on_it(position, ask, left, allowed):
    guard = SafeRLExecutionGuard(max_cumulative_qty=80)
    state = ExecutionState(position, 1000, 100.0, ask, left, 0.05)
    assert guard.allowed_range(state) == allowed
    assert (guard.cumulative_qty_routed, guard.total_actions_processed, guard.counts_by_code) == (0, 0, {})
    assert guard.intercept_action(1e6, state, 0).safe_qty == allowed[1]
