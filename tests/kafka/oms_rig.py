"""Orders put straight on the topic, and an OMS's loop over them."""

import time

from confluent_kafka import TopicPartition

from stream_shield.clients import Order
from tests.rig import eventually


def order(number, action="NEW", send_by=2**60, sent_at=0):
    terms = "desk", "AAA", "BUY", 10.0, 100.0, "IOC", "rl", "e1", 1
    return Order(action, f"desk-{number}", number, *terms, send_by, sent_at)


def publish(rig, *orders):
    for value in rig.connection.codec("orders").encode_all(orders):
        rig.publisher.producer.produce(rig.settings.topic("orders"), value, b"desk")
    rig.publisher.flush()


def take(oms, count):
    taken, deadline = [], time.monotonic() + 90
    while len(taken) < count and time.monotonic() < deadline:
        for each in oms.poll(0.1):
            taken.append((each.order_no, each.action))
            if len(taken) == count:
                break
    return taken


def doubts_of(oms):
    """The numbers of the orders in doubt, once the client has joined. It must have no order to hand over."""
    eventually(lambda: oms.poll_batch(0.01) == [] and oms.is_ready)
    return [each.order_no for each in oms.doubts]


def commit_as_0_2_0(rig, claimed, done):
    group = rig.connection.consumer({"group.id": rig.settings.topic_prefix + "oms"})
    group.commit(offsets=[TopicPartition(rig.settings.topic("orders"), 0, claimed, str(done))], asynchronous=False)
    group.close()
