import signal
import subprocess
from pathlib import Path

from tests.kafka.oms_rig import commit_as_0_2_0, order, publish
from tests.rig import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_example_policy_and_oms_trade_up_to_the_example_cap(rig):
    assert rig.cli("init", "--limits", EXAMPLES / "limits.toml", "--partitions", 1, "--for-tests").returncode == 0
    rig.start()
    oms = rig.spawn(EXAMPLES / "oms.py", stdout=subprocess.PIPE, text=True)
    rig.wait_for("executions", 2)
    policy = rig.spawn(EXAMPLES / "policy.py", stdout=subprocess.PIPE, text=True)
    cents = iter(range(10_000, 20_000))

    def rises_to_a_filled_cap():
        bid = next(cents)
        rig.quote(bid / 100, (bid + 1) / 100, "ACME")
        return [each for each in rig.read("decisions") if each.position == 500 and "POSITION_CAP" in each.reason_codes]

    assert eventually(rises_to_a_filled_cap)[0].safe_qty == 0
    policy.terminate()
    oms.send_signal(signal.SIGINT)
    assert "asked +150, routed +100 MAX_ORDER_SIZE" in policy.communicate()[0].splitlines()
    assert oms.communicate()[0].count(" BUY 100 ACME at ") == 5
    assert oms.returncode == 0


def test_the_example_oms_answers_a_doubt_and_every_cancel(rig):
    rig.init(for_tests=True)
    publish(rig, order(1), order(2), order(2, "CANCEL"), order(1, "CANCEL"))
    commit_as_0_2_0(rig, claimed=1, done=0)
    rig.spawn(EXAMPLES / "oms.py", stdout=subprocess.DEVNULL)
    reports = [(each.order_id, each.status) for each in rig.wait_for("executions", 4, lambda each: each.order_id)]
    assert reports == [("desk-1", "CANCELED"), ("desk-2", "FILLED"), ("desk-2", "FILLED"), ("desk-1", "CANCELED")]


def test_the_example_feed_publishes_quotes_inside_the_example_spread(rig):
    feed = rig.init(for_tests=True).spawn(EXAMPLES / "feed.py")
    first, second, *_ = rig.wait_for("quotes", 2)
    feed.send_signal(signal.SIGINT)
    assert (first.symbol, round(first.ask - first.bid, 9), first.seq < second.seq) == ("ACME", 0.02, True)
    assert feed.wait() == 0
