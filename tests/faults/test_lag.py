"""Nothing is decided on a position, or past a stop, that Kafka has acknowledged and the shield has yet to read."""

import time
import uuid

import pytest

from stream_shield.demo.background import Background
from stream_shield.kafka.connection import Connection, now
from stream_shield.model.messages import Execution
from tests.faults.tampering import outcome, start_on
from tests.rig import eventually, patient_limits


def send_burst(rig, account, count):
    report = rig.connection.codec("executions").encode(Execution(account, "BBB", "POSITION", now(), position=0.0))
    producer = rig.connection.producer({"linger.ms": 20})
    producer.produce_batch(rig.settings.topic("executions"), [{"key": account, "value": report}] * count)
    producer.flush()


def test_a_fill_behind_a_neighbours_burst_of_reports_is_booked_before_the_next_proposal(rig):
    rig.init(patient_limits(accounts=["desk", "neighbour"])).position(0)
    rig.quote()
    rig.start()
    rig.decide(0)
    send_burst(rig, "neighbour", 60_000)
    rig.send("executions", Execution("desk", "AAA", "FILLED", now(), "by-hand", "BUY", 997.0, 100.0))
    assert outcome(rig.decide(10)) == (3, "POSITION_CAP")


def transactional(rig):
    producer = rig.connection.producer({"transactional.id": uuid.uuid4().hex})
    producer.list_topics(rig.settings.topic("executions"), timeout=30)
    producer.init_transactions(30)
    return producer


def begin_with(rig, producer, topic, value):
    producer.begin_transaction()
    producer.produce(rig.settings.topic(topic), value, b"desk")
    producer.flush()


class Deafened(Connection):
    """Its readers of `deaf_to` fetch nothing, as when their broker hangs."""

    deaf_to = None

    def consumer(self, *arguments):
        return _Consumer(self, super().consumer(*arguments))


class _Consumer:
    def __init__(self, connection, real):
        self._connection, self._real = connection, real

    def __getattr__(self, name):
        return getattr(self._real, name)

    def _is_deaf(self):
        return self._connection.deaf_to in {place.topic for place in self._real.assignment()}

    def consume(self, *arguments):
        return [] if self._is_deaf() else self._real.consume(*arguments)

    def poll(self, timeout):
        return None if self._is_deaf() else self._real.poll(timeout)

    def get_watermark_offsets(self, *arguments, **options):
        return (0, 0) if self._is_deaf() else self._real.get_watermark_offsets(*arguments, **options)


@pytest.mark.parametrize(
    ("topic", "cause", "expected"),
    [
        ("executions", "an open transaction", (3, "POSITION_CAP")),
        ("executions", "a reader that hears nothing", (3, "POSITION_CAP")),
        ("control", "a reader that hears nothing", (0, "HALTED")),
    ],
)
def test_a_record_that_is_acknowledged_but_held_up_is_waited_for(rig, caplog, cause, topic, expected):
    rig.init().position(0)
    rig.quote()
    connection, producer = Deafened(rig.settings), transactional(rig)
    start_on(rig, connection)
    rig.decide(0)
    producer.begin_transaction()
    if cause == "an open transaction":
        producer.produce(rig.settings.topic(topic), b"never committed")
        producer.flush()
    else:
        connection.deaf_to = rig.settings.topic(topic)
    rig.position(997) if topic == "executions" else rig.command("HALT")
    caplog.clear()
    eventually(lambda: "partition 0 decides nothing" in caplog.text)
    proposal = rig.propose(10)
    time.sleep(0.1)
    connection.deaf_to = None
    producer.abort_transaction(30)
    assert outcome(rig.decision_for(proposal)) == expected


def test_a_stream_of_reports_that_is_never_read_to_its_end_does_not_starve_decisions(rig):
    rig.init().position(0)
    rig.quote()
    report = rig.connection.codec("executions").encode(Execution("desk", "BBB", "POSITION", now(), position=0.0))
    producers = [transactional(rig), transactional(rig)]
    begin_with(rig, producers[0], "executions", report)

    def overlapping_transactions(stopping):
        while not stopping.wait(0.01):
            begin_with(rig, producers[1], "executions", report)
            producers[0].commit_transaction(30)
            producers.reverse()

    with Background("oms", overlapping_transactions):
        rig.start()
        assert [outcome(rig.decide(10)) for _ in range(3)] == [(10,)] * 3
