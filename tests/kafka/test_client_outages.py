"""The clients while their broker is frozen or down, and after a kill. The broker is this file's own."""

import os
import signal
import subprocess
import uuid
from contextlib import contextmanager, suppress

import pytest

from stream_shield.clients import OmsClient, PolicyClient, QuoteClient, Settings, ShieldError, UndeliveredError
from stream_shield.demo.broker.local_kafka import LocalKafka
from stream_shield.kafka.connection import GROUP_MEMBER, now
from tests.kafka.oms_rig import order, publish, take
from tests.rig import Rig, eventually

pytestmark = pytest.mark.slow

SESSION_MS = 1000


@pytest.fixture(scope="module")
def kafka():
    with LocalKafka(settings={"group.min.session.timeout.ms": SESSION_MS}) as kafka:
        yield kafka


@pytest.fixture
def rig(kafka, monkeypatch):
    """A second here stands for the half minute after which a producer gives up, and for a group's session."""
    with Rig(Settings(bootstrap_servers=kafka.address, topic_prefix=f"t{uuid.uuid4().hex[:10]}.")) as rig:
        rig.init()
        monkeypatch.setattr("stream_shield.kafka.publisher.DELIVERY_TIMEOUT_MS", 1000)
        monkeypatch.setitem(GROUP_MEMBER, "session.timeout.ms", SESSION_MS)
        yield rig


@contextmanager
def frozen(kafka):
    os.kill(kafka.pid(), signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(kafka.pid(), signal.SIGCONT)


KILLED_ON_THE_THIRD = f"""
import os, signal
from stream_shield.clients import OmsClient
from stream_shield.kafka.connection import GROUP_MEMBER
GROUP_MEMBER["session.timeout.ms"] = {SESSION_MS}
with OmsClient() as oms:
    for order in oms.orders():
        print(order.order_no, flush=True)
        if order.order_no == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        oms.report(order, "NEW")
        oms.flush()
"""


def test_of_fifty_orders_queued_for_a_killed_oms_only_the_one_in_its_hand_is_in_doubt(rig):
    publish(rig, *map(order, range(1, 41)), *(order(n, send_by=now()) for n in range(41, 50)), order(50))
    assert rig.spawn("-c", KILLED_ON_THE_THIRD, stdout=subprocess.PIPE).communicate()[0].split() == [b"1", b"2", b"3"]
    doubts = []
    with OmsClient(rig.settings, on_doubt=doubts.append) as oms:
        assert take(oms, 38) == [(number, "NEW") for number in (*range(4, 41), 50)]
    assert doubts == [order(3)]
    rejected = [report.order_id for report in rig.read("executions") if report.status == "REJECTED"]
    assert rejected == [f"desk-{number}" for number in range(41, 50)]


def test_an_oms_and_a_feed_outlive_an_outage_and_every_report_arrives_in_order(kafka, rig, caplog):
    publish(rig, order(1), order(2))
    doubts = []
    with OmsClient(rig.settings, on_doubt=doubts.append) as oms, QuoteClient(rig.settings) as feed:
        orders = oms.orders()
        first = next(orders)
        kafka.stop(kill=True)
        try:
            oms.report(first, "PARTIALLY_FILLED", 4, 100)
            assert list(oms.poll(0.1)) == []
            eventually(lambda: feed.publish("AAA", 99, 100) and "has not confirmed" in caplog.text)
            oms.report(first, "FILLED", 10, 100)
        finally:
            kafka.start()
        assert next(orders) == order(2)
        oms.flush()
        with suppress(ShieldError):  # It tells of the quotes that were given up since the warning.
            feed.flush()
        last = feed.publish("AAA", 98, 99)
    assert ([report.cum_qty for report in rig.read("executions")], doubts) == ([4, 10], [])
    assert rig.read("quotes")[-1] == last


def test_reports_that_find_no_room_or_outlast_the_client_are_handed_back(kafka, rig, monkeypatch, caplog):
    monkeypatch.setattr("stream_shield.clients.outbox.MAX_REPORTS", 2)
    monkeypatch.setattr("stream_shield.clients.outbox.PATIENCE_SEC", 0.1)
    oms = OmsClient(rig.settings)
    with frozen(kafka):
        oms.report(order(1), "FILLED", 10, 100)
        oms.report_position("desk", "AAA", 10)
        with pytest.raises(UndeliveredError, match=r"on desk-2 \(2 earlier reports") as no_room:
            oms.report(order(2), "FILLED", 10, 100)
        with pytest.raises(UndeliveredError) as whole_list:
            oms.report_positions("desk", {"BBB": 1, "CCC": 2})
        assert [report.symbol for report in whole_list.value.reports] == ["BBB", "CCC", "*"]
        with pytest.raises(ShieldError, match="stay queued"):
            oms.flush(0.1)
        with pytest.raises(UndeliveredError, match="on desk-1, desk AAA") as at_close:
            oms.close()
    reports = at_close.value.reports + no_room.value.reports
    assert [report.order_id for report in reports] == ["desk-1", None, "desk-2"]
    assert all(repr(report) in caplog.text for report in reports)


def test_a_policy_is_not_told_that_a_proposal_is_lost_when_it_may_yet_arrive(kafka, rig, monkeypatch):
    monkeypatch.setattr("stream_shield.kafka.publisher.DELIVERY_TIMEOUT_MS", 600_000)
    monkeypatch.setattr("stream_shield.kafka.tail.WIDEN_INTERVAL", 0)
    with QuoteClient(rig.settings) as feed:
        quote = feed.publish("AAA", 99, 100)
    with PolicyClient("desk", "rl", ["AAA"], rig.settings) as policy, frozen(kafka):
        proposal = policy.send(quote, 1, episode_id="e1", time_remaining_sec=60)
        # Neither call may wait for the broker, which wakes only after both have returned.
        with pytest.raises(ShieldError, match="has not confirmed the proposal, which may still arrive"):
            policy.decision_for(proposal, timeout=0.1)
        assert policy.latest_quotes(0) in ([], [quote])
    assert rig.read("proposals") == [proposal]
