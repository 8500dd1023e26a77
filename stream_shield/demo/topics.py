"""Makes the demo's topics, and keeps it out of topics that are someone else's."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from confluent_kafka import KafkaException

from stream_shield.demo.desk_marks import create_test_topics, require_test_desk
from stream_shield.errors import InputError, ShieldError
from stream_shield.kafka.connection import TIMEOUT, Connection
from stream_shield.kafka.control_log import limits_in_force
from stream_shield.kafka.setup import set_up
from stream_shield.kafka.topics import TOPICS


@contextmanager
def new_topics(connection: Connection, limits: str, keep: bool) -> Iterator[None]:
    """Topics that did not exist before, deleted afterwards unless they are to be kept."""
    name = connection.settings.topic
    for topic in TOPICS:
        if connection.partitions(topic):
            raise InputError(
                f"topic {name(topic)} exists, and the demo uses only new ones: give another --topic-prefix"
            )
    try:
        if keep:
            create_test_topics(connection, 1)
        set_up(connection, limits, 1, "demo")
        yield
    finally:
        if not keep:
            deletions = connection.admin.delete_topics([*map(name, TOPICS)], request_timeout=TIMEOUT)
            for deletion in deletions.values():
                with suppress(KafkaException):
                    deletion.result()


def adopt_topics(connection: Connection, limits: str, allow_live_desk: bool) -> None:
    """New topics, or those of a desk for tests that are unused or have the demo's own limits in force."""
    remedy = "give the demo a topic prefix of its own"

    def has_limits() -> bool:
        _, in_force = limits_in_force(connection) if connection.partitions("control") else (0, None)
        if in_force is not None and in_force.text != limits:
            control = connection.settings.topic("control")
            raise ShieldError(f"the limits in force on {control} are not those of this demo: {remedy}")
        return in_force is not None

    if not any(map(connection.partitions, TOPICS)):
        create_test_topics(connection, None)
    elif not allow_live_desk:
        require_test_desk(connection)
    if not has_limits():
        for topic in TOPICS:
            if any(connection.end_offset(topic, partition) for partition in range(connection.partitions(topic))):
                raise ShieldError(f"topic {connection.settings.topic(topic)} is in use: {remedy}")
    set_up(connection, limits, by="demo")
    has_limits()  # Someone else's may have come first.
