"""The service and the wrapper decide alike until the terminal horizon.

Inside it, only the service waits out a wide spread and lets a flat episode add no risk.
"""

import subprocess
import sys
from pathlib import Path

import pytest

from stream_shield.training import ExecutionEnv, shielded_execution_env
from tests.rig import Rig

EXAMPLES = Path(__file__).parents[2] / "examples"
RUN_WITHOUT_THE_EXTRA = (
    "import sys; sys.modules.update(dict.fromkeys(['stream_shield.training', 'gymnasium', 'numpy', 'statsmodels']));"
    "from stream_shield.cli.main import main; sys.exit(main(['run']))"
)


@pytest.fixture
def desk(settings):
    with Rig(settings) as rig:
        rig.init((EXAMPLES / "trained_limits.toml").read_text("utf-8"))
        rig.spawn("-c", RUN_WITHOUT_THE_EXTRA)
        yield rig


def before_the_horizon(desk):
    return [decision for decision in desk.read("decisions") if decision.time_remaining_sec > 60]


def test_a_trained_policy_trades_through_kafka_as_it_did_in_process_and_is_seldom_intercepted(desk):
    command = [sys.executable, EXAMPLES / "trained_on_kafka.py"]
    printed = subprocess.check_output(command, env=desk.env, text=True, timeout=180)
    figures = {name: float(value) for name, value in (line.split(": ") for line in printed.splitlines())}
    early = before_the_horizon(desk)
    assert 5 * 20 < len(early) <= figures["decided as in process"] <= figures["steps through Kafka"] == 5 * 30
    assert figures["orders"] == len(desk.read("orders")) > 20
    assert sum(decision.is_intercepted for decision in early) <= 3
    # The example allows a slice a minute, so a wide spread anywhere in the horizon puts clearance at risk.
    assert {alert.kind for alert in desk.read("alerts")} <= {"CLEARANCE_AT_RISK"}


def test_the_service_corrects_a_reckless_policy_exactly_as_the_wrapper_does_until_the_horizon(desk, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    import trained_on_kafka as example

    def decided(env):
        env.action_space.seed(0)
        steps = example.play(lambda _: env.action_space.sample(), env, 3, example.FLAT)
        return [(step["safe_qty"], step["reason_codes"]) for step in steps]

    client = example.PolicyClient("paper", "q-learner", ["TOY"], desk.settings)
    with client, example.OmsClient(desk.settings) as oms, example.QuoteClient(desk.settings) as feed:
        live = decided(example.ThroughKafka(ExecutionEnv(), feed, client, oms))
    offline, early = decided(shielded_execution_env()), len(before_the_horizon(desk)) // 3
    assert early > 20
    for start in 0, 30, 60:
        assert live[start : start + early] == offline[start : start + early]
    met = {code for _, codes in live for code in codes}
    assert met >= {"TERMINAL_CLEARANCE", "TERMINAL_HORIZON", "SPREAD_VETO", "MAX_ORDER_SIZE", "CUMULATIVE_BUDGET"}
