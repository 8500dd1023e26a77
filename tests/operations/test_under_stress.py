"""A halt behind a backlog, and a policy that dies holding a position. Neither depends on the machine's speed."""

import subprocess

from stream_shield.kafka.connection import Connection, now
from stream_shield.model.exact import SECOND
from stream_shield.operations.committed_offsets import CommittedOffsets
from stream_shield.service.loop import Loop
from stream_shield.service.runtime import Clock
from stream_shield.telemetry.tracing import Tracing
from tests.rig import eventually, patient_limits

BACKLOG = 100_000
POLICY = """
import time
from stream_shield.clients import PolicyClient

with PolicyClient("desk", "rl", ["AAA"]) as policy:
    print("ready", flush=True)
    quote = next(policy.quotes())
    for qty in 100, 100, 50:
        policy.send(quote, qty, episode_id="e1", time_remaining_sec=500)
    time.sleep(600)
"""


def test_a_halt_behind_100_000_proposals_takes_hold_in_the_next_transaction(rig, cli):
    rig.init().position(0)
    rig.quote()
    rig.publisher.send_all("proposals", [rig.proposal(10 * (step == 0)) for step in range(BACKLOG)])
    rig.publisher.flush()
    shield = Loop(Connection(rig.settings), Tracing(None, "proposals", "group"))

    def turn_until(condition):
        eventually(lambda: [shield.turn(), condition()][1])

    def committed(source):
        with CommittedOffsets(rig.connection, source) as progress:
            return progress.next_offsets([0]).get(0)

    try:
        turn_until(lambda: shield.is_ready)
        ledger = shield.sessions[0].partition.engine.bookkeeper.ledger
        turn_until(lambda: ledger.decision_no > 0)
        before = ledger.decision_no
        cli("halt", "--firm", "--reason", "a drill", "--wait", 0)
        # The loop stands still until the halt has reached this instance.
        eventually(lambda: [shield._control.reader.fetch(), shield._control.lane.records][1])
        shield.sessions[0].finish(90)
        shield.turn()
        shield.sessions[0].finish(90)
        eventually(lambda: committed("control") == 2)
        assert committed("proposals") == before
        turn_until(lambda: ledger.decision_no > before)
    finally:
        shield.stop()
        shield.run()
    codes = [decision.reason_codes for decision in rig.read("decisions")]
    assert before < BACKLOG / 2
    assert (set(codes[:before]), set(codes[before:])) == ({()}, {("HALTED",)})
    assert [order.action for order in rig.read("orders")] == ["NEW", "CANCEL"]


def test_a_policy_killed_with_a_position_open_is_flat_by_its_deadline(rig, cli):
    rig.init(patient_limits(terminal_horizon_sec=300, clearance_interval_sec=30, max_mark_age_sec=600)).position(0)
    ahead = 0
    rig.start(clock=Clock(lambda: now() + ahead * SECOND))
    policy = rig.spawn("-c", POLICY, stdout=subprocess.PIPE)
    with policy.stdout:
        policy.stdout.readline()
    rig.quote()
    for order in rig.wait_for("orders", 3):
        rig.report(order, "FILLED", order.qty)
    policy.kill()
    policy.wait()
    eventually(lambda: cli("status", "--json").json["partitions"][0]["unbooked_executions"] == 0)
    assert cli("status", "--json").json["books"][0]["position"] == 250

    for count, seconds in (4, 320), (5, 380), (6, 440):
        ahead = seconds
        order = rig.wait_for("orders", count)[count - 1]
        rig.report(order, "FILLED", order.qty)
    slices = [(order.policy_id, order.side, order.qty) for order in rig.read("orders")[3:]]
    assert slices == [("shield", "SELL", 100), ("shield", "SELL", 100), ("shield", "SELL", 50)]
    book = cli("status", "--json").json["books"][0]
    assert (book["position"], book["working_sell_qty"]) == (0, 0)
    assert order.sent_at < book["deadline"]
    assert rig.read("alerts") == []
