"""What a new owner starts from."""

from datetime import UTC, datetime, timedelta

import pytest
from confluent_kafka import TopicPartition

from stream_shield.engine.records import LedgerRecord
from stream_shield.kafka.connection import now
from stream_shield.kafka.scan import scan
from stream_shield.model.exact import SECOND
from stream_shield.model.messages import Execution
from stream_shield.service.runtime import Clock
from stream_shield.service.state.restore import read_state
from stream_shield.storage.state import encode_state
from tests.faults.tampering import configure, outcome
from tests.rig import eventually, patient_limits


def test_a_restore_finishes_on_every_shape_of_log(rig):
    rig.init()
    name, plain = rig.settings.topic("state"), rig.connection.producer()
    producer = rig.connection.producer({"transactional.id": name})
    producer.init_transactions(30)

    def write(writer, number):
        ((key, value),) = encode_state([(("ledger",), LedgerRecord(number))]).items()
        writer.produce(name, value, key)
        writer.flush()

    write(plain, 1)
    assert read_state(rig.connection, 0) == [LedgerRecord(1)], "one record"
    for number, end in (2, producer.commit_transaction), (3, producer.abort_transaction):
        producer.begin_transaction()
        write(producer, number)
        end(30)
        assert read_state(rig.connection, 0) == [LedgerRecord(2)], end.__name__
    configure(rig, "state", {"cleanup.policy": "delete"})
    eventually(lambda: rig.connection.end_offset("state", 0) == 5)
    (deleted,) = rig.connection.admin.delete_records([TopicPartition(name, 0, 5)]).values()
    assert deleted.result().low_watermark == 5
    assert read_state(rig.connection, 0) == [], "empty, with low = high > 0"


def test_a_compacted_log_restores_budget_orders_stops_and_waiting_proposals(rig):
    rig.init(patient_limits(max_cumulative_qty=150)).position(0)
    configure(rig, "state", {"segment.ms": 50, "min.cleanable.dirty.ratio": "0.0"})
    rig.position(0, symbol="BBB")
    rig.quote()
    first = rig.start()
    rig.decide(100)
    rig.decide(20)
    rig.report(rig.wait_for("orders")[0], "FILLED", 100.0)
    rig.command("HALT", policy_id="rl2")
    waiting = rig.propose(5, symbol="BBB", quote_seq=1)
    eventually(lambda: rig.decide(0).position == 100)
    written = rig.connection.end_offset("state", 0)

    def is_compacted():
        rig.decide(0)
        keys = [record.key() for page in scan(rig.connection, "state", 0, end=written) for record in page]
        return b'["progress"]' not in keys

    eventually(is_compacted, "the broker to compact the log")
    first.stop()
    rig.start()
    after = rig.decide(100)
    assert (after.position, after.working_buy_qty, *outcome(after)) == (100, 20, 30, "CUMULATIVE_BUDGET")
    assert outcome(rig.decide(1, policy_id="rl2")) == (0, "HALTED")
    rig.quote(symbol="BBB")
    assert rig.decision_for(waiting).order_id == "desk-4"


def test_a_new_owner_reads_every_report_and_command_before_an_older_proposal(rig):
    rig.init(patient_limits(account={"max_fills_per_min": 10**6}, max_inventory=30_040)).position(0)
    rig.quote()
    stopped, capped = rig.propose(1, policy_id="rl2"), rig.propose(100)
    fills = [Execution("desk", "AAA", "PARTIALLY_FILLED", now(), "x", "BUY", n + 1.0, 100.0) for n in range(30_000)]
    rig.publisher.send_all("executions", fills)
    for _ in range(120):
        rig.command("RESUME", policy_id="rl2")
    rig.command("HALT", policy_id="rl2")
    rig.start()
    assert outcome(rig.decision_for(stopped)) == (0, "HALTED")
    assert outcome(rig.decision_for(capped)) == (40, "POSITION_CAP")


def test_proposals_that_went_stale_with_no_owner_are_vetoed_whether_waiting_or_unread(rig):
    rig.init(patient_limits(max_proposal_age_sec=300)).position(0)
    rig.position(0, symbol="BBB")
    rig.quote()
    first = rig.start()
    waiting = rig.propose(5, symbol="BBB", quote_seq=1)
    rig.decide(0)
    first.stop()
    rig.quote(symbol="BBB")
    unread = rig.propose(5)
    rig.start(clock=Clock(lambda: now() + 400 * SECOND))
    assert outcome(rig.decision_for(waiting)) == outcome(rig.decision_for(unread)) == (0, "STALE_PROPOSAL")


@pytest.mark.parametrize("skew", [500 * SECOND, -500 * SECOND])
def test_an_owner_with_another_clock_reopens_neither_the_day_nor_a_deadline(rig, skew):
    soon = (datetime.now(UTC) + timedelta(minutes=6)).strftime("%H:%M")
    rig.init(patient_limits({"day_starts_at": soon}, max_daily_qty=100, max_quote_age_sec=2000)).position(0)
    rig.position(0, symbol="BBB")
    rig.quote()
    rig.quote(symbol="BBB")
    first = rig.start()
    rig.decide(100)
    assert outcome(rig.decide(5, symbol="BBB", time_remaining_sec=0.0)) == (0, "HORIZON_EXPIRED")
    first.stop()
    rig.start(clock=Clock(lambda: now() + skew))
    assert outcome(rig.decide(5)) == (0, "DAILY_BUDGET")
    assert outcome(rig.decide(5, symbol="BBB")) == (0, "HORIZON_EXPIRED")
