"""Tells a desk for tests from a live one, so that recorded prices and paper fills never reach real money.

Kafka cannot label a topic, so a mark is an empty topic beside it, with the marked topic's id in its name. A test desk
that reads a live feed therefore cannot publish to that feed, and a topic that is deleted and made again has no mark.
"""

import time
from collections.abc import Iterable

from confluent_kafka import KafkaException, TopicCollection
from confluent_kafka.admin import NewTopic  # type: ignore[attr-defined]

from stream_shield.demo.broker.server_properties import CLUSTER_ID
from stream_shield.errors import ShieldError
from stream_shield.kafka.connection import TIMEOUT, Connection
from stream_shield.kafka.settings import Topic
from stream_shield.kafka.topics import TOPICS, create_topics

MARKED: tuple[Topic, ...] = ("quotes", "executions")
"""The topics whose records the shield takes for the truth about the market and the positions."""


def require_test_desk(connection: Connection, topics: Iterable[Topic] = MARKED) -> None:
    for topic in topics:
        if not _is_for_tests(connection, topic):
            raise ShieldError(
                f"{connection.settings.topic(topic)} at {connection.settings.bootstrap_servers} is not marked for "
                "tests, and a shield would take made-up records on it for real: make a desk with `stream-shield init "
                "--for-tests` under a topic prefix of its own, or insist with --allow-live-desk (allow_live_desk=True)"
            )


def create_test_topics(connection: Connection, partitions: int | None) -> list[str]:
    """Create the missing topics and mark them, and return a line about each. A topic that existed is never marked."""
    existing = [topic for topic in TOPICS if connection.partitions(topic)]
    if set(existing) - {"quotes"} and not ("executions" in existing and _is_for_tests(connection, "executions")):
        raise ShieldError(
            "these topics exist and may be a live desk's: give a desk for tests a topic prefix of its own"
        )
    done = create_topics(connection, partitions)
    for topic in MARKED:
        if topic not in existing and not _is_for_tests(connection, topic):
            _create(connection, mark := _mark_of(connection, topic))
            done.append(f"marked {connection.settings.topic(topic)} for tests, until {mark.topic} is deleted")
    return done


def _is_for_tests(connection: Connection, topic: Topic) -> bool:
    connection.require(topic)
    name = _mark_of(connection, topic).topic
    try:
        cluster = connection.admin.list_topics(name, timeout=TIMEOUT)
    except KafkaException as error:
        raise connection.unreachable(error) from None
    return cluster.cluster_id == CLUSTER_ID or cluster.topics[name].error is None


def _mark_of(connection: Connection, topic: Topic) -> NewTopic:
    name = connection.settings.topic(topic)
    try:
        found = connection.admin.describe_topics(TopicCollection([name]), request_timeout=TIMEOUT)[name].result()
    except KafkaException as error:
        raise connection.unreachable(error) from None
    # A topic id is random, and half of it is enough to tell this topic from an earlier one of the same name.
    digits = f"{found.topic_id.get_least_significant_bits() % 2**64:016x}"
    return NewTopic(f"{name}.for-tests-{digits}", 1, len(found.partitions[0].replicas))


def _create(connection: Connection, mark: NewTopic) -> None:
    try:
        connection.admin.create_topics([mark], operation_timeout=60, request_timeout=60)[mark.topic].result()
        # Brokers learn of a new topic a moment after the controller has made it.
        for _ in range(100):
            if connection.admin.list_topics(mark.topic, timeout=TIMEOUT).topics[mark.topic].error is None:
                break
            time.sleep(0.1)
    except KafkaException as error:
        raise ShieldError(f"topic {mark.topic} could not be created: {error.args[0].str()}") from None
