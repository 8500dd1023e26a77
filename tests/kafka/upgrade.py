"""A desk that release 0.2.0 trades and this one takes over. `benchmarks/upgrade.py` plays both halves."""

import json

from stream_shield.kafka.connection import now
from tests.rig import patient_limits

JSON_TOPICS = frozenset({"proposals", "quotes", "executions", "decisions", "orders", "alerts"})
LIMITS = patient_limits(max_cumulative_qty=500, max_daily_qty=900, account={"max_gross_exposure": 1e6})


class OldPrograms:
    """The feed, the policies and the OMS are not upgraded, so they send only the fields that 0.2.0 knew."""

    def __init__(self, rig, clock=now):
        self.rig, self.clock, self.seq = rig, clock, 0

    def send(self, topic, key, **fields):
        self.rig.send_bytes(topic, json.dumps(fields | {"sent_at": self.clock()}).encode(), key.encode())

    def quote(self, seq):
        for symbol in "AAA", "BBB":
            self.send("quotes", symbol, symbol=symbol, seq=seq, bid=100.0, ask=100.02)
        self.seq = seq

    def report(self, symbol, status, **fields):
        self.send("executions", "desk", account="desk", symbol=symbol, status=status, **fields)

    def decide(self, step, qty, symbol="AAA", policy_id="rl", left=3600.0, **fields):
        count = len(self.rig.read("decisions"))
        fields |= {"symbol": symbol, "policy_id": policy_id, "episode_id": "e1", "step": step, "quote_seq": self.seq}
        self.send("proposals", "desk", account="desk", proposed_qty=qty, time_remaining_sec=left, **fields)
        return self.rig.wait_for("decisions", count + 1)[count]


def trade_before(desk):
    """Leaves AAA long 120 in mid-episode with 30 more working, and a holding of 300 in BBB. Returns the deadline."""
    desk.report("BBB", "POSITION", position=300.0)
    desk.report("*", "POSITION", position=0.0)
    desk.quote(1)
    step = 0
    while (first := desk.decide(step := step + 1, 100.0)).order_id is None:
        assert step < 20, first
    desk.report("AAA", "FILLED", order_id="desk-1", cum_qty=100.0, avg_price=100.02)
    assert desk.decide(50, 50.0, limit_price=99.0).order_id == "desk-2"
    desk.report("AAA", "PARTIALLY_FILLED", order_id="desk-2", cum_qty=20.0, avg_price=99.0)
    step = 50
    while desk.decide(step := step + 1, 0.0).position != 120:
        assert step < 70
    assert desk.decide(100, 1.0, policy_id="rl2").reason_codes == ("HALTED",)
    return first.decided_at + round(first.time_remaining_sec * 1e6)


def trade_after(desk, deadline):
    """Policy rl2 was halted before the upgrade."""
    desk.quote(2)
    assert desk.decide(51, 100.0).reason_codes == ("DUPLICATE",)
    assert desk.decide(101, 1.0, policy_id="rl2").reason_codes == ("HALTED",)
    buy = desk.decide(101, 10.0, limit_price=98.0, left=7200.0)
    assert (buy.order_id, buy.position, buy.working_buy_qty) == ("desk-3", 120, 30), buy
    assert (buy.episode_budget_left, buy.daily_budget_left) == (350, 750)
    assert buy.decided_at + round(buy.time_remaining_sec * 1e6) == deadline

    # The holding was in no episode, so it stays. What the episode bought is cleared, and its orders are cancelled.
    assert desk.decide(1, 0.0, "BBB", left=30.0).safe_qty == 0
    sale = desk.decide(102, 0.0, left=30.0)
    assert (sale.order_id, sale.safe_qty) == ("desk-4", -100), sale
    cancels = desk.rig.wait_for("orders", 2, lambda order: order.action == "CANCEL")
    assert [order.order_id for order in cancels] == ["desk-3", "desk-2"]
    assert desk.rig.read("alerts") == []
