"""The same policy gets the same decisions in `QuoteEnv` and from the service. benchmarks/parity.py is the long run."""

import pytest

from benchmarks import parity
from tests.rig import Rig

RUN_WITHOUT_THE_EXTRA = (
    "import sys; sys.modules.update(dict.fromkeys(['stream_shield.training', 'gymnasium', 'numpy', 'statsmodels']));"
    "from stream_shield.cli.main import main; sys.exit(main(['run']))"
)
ONE_STEP = {
    "late": (parity.by_time(0), {"qty": 200, "seconds": 14, "steps": 1, "seed": 0}),
    "greedy": (parity.by_time(0), parity.FLAT | {"steps": 1, "seed": 0}),
    "resting": (parity.by_time(0), {"choices": [(100, -5.0)], "steps": 1, "seed": 0}),
}
# A busy machine must not fail the test, so a message may be slow. Every other timer has its default, and in the long
# run these two have too.
LIMITS = parity.limits_for(ONE_STEP, "max_proposal_age_sec = 30\nmax_quote_wait_sec = 3\n")


@pytest.mark.slow
def test_a_step_of_ten_seconds_is_decided_alike_on_a_broker(settings, tmp_path):
    with Rig(settings) as rig:
        rig.init(LIMITS).spawn("-c", RUN_WITHOUT_THE_EXTRA)
        results = parity.compare(rig, ONE_STEP, LIMITS, tmp_path)
        on_broker = {(each.account, each.action, each.policy_id) for each in rig.read("orders")}
    for pairs in results.values():
        assert [live for _, live in pairs] == [offline for offline, _ in pairs]
    assert results["greedy"][1][1] == ("p", 0, -300, -100, ("MAX_ORDER_SIZE",), 10)
    assert {("late", "NEW", "shield"), ("resting", "CANCEL", "p")} <= on_broker
