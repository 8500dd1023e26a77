"""Writes messages to the shield's input topics: framed, keyed, and never silently dropped."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from stream_shield.errors import InputError, ShieldError
from stream_shield.kafka.connection import Connection
from stream_shield.kafka.decoding import COMMAND_HEADER
from stream_shield.kafka.settings import MessageTopic
from stream_shield.model.messages import Command, Execution, Proposal, Quote
from stream_shield.telemetry.headers import Headers
from stream_shield.wire.reshaping import OWN_SHAPE

Input = Quote | Proposal | Execution | Command

DELIVERY_TIMEOUT_MS = 30_000


def produce(producer: Producer, topic: str, value: bytes | None, key: str | bytes | None, **options: Any) -> None:
    """Wait for room when the producer's queue is full."""
    while True:
        try:
            return producer.produce(topic, value, key, **options)
        except BufferError:
            producer.poll(0.01)


@contextmanager
def unmasked() -> Iterator[None]:
    """When a producer's fatal error meets another callback, confluent-kafka raises it as the cause of a SystemError."""
    try:
        yield
    except SystemError as error:
        if isinstance(error.__cause__, KafkaException):
            raise error.__cause__ from None
        raise


class Publisher:
    """A failed delivery raises `ShieldError` from the next call."""

    def __init__(self, connection: Connection, properties: dict[str, Any] | None = None) -> None:
        self._connection = connection
        self._failures: list[str] = []
        failures = self._failures

        def failed(error: KafkaError, record: Any) -> None:
            failures[:] = [f"a record for {record.topic()} was not delivered: {error.str()}"]

        reports = {"on_delivery": failed, "delivery.report.only.error": True}
        self.producer = connection.producer({"message.timeout.ms": DELIVERY_TIMEOUT_MS} | reports | (properties or {}))
        self._names: dict[MessageTopic, str] = {}

    def prepare(self, topic: MessageTopic) -> str:
        """Check that the topic exists and fetch its metadata, which a first send could wait a second for."""
        if topic not in self._names:
            if topic == "quotes" and self._connection.settings.quote_shape != OWN_SHAPE:
                raise InputError("the quote_* settings describe someone else's feed: publish to a topic without them")
            self._connection.require(topic)
            self._connection.codec(topic).prepare_to_write()
            if topic == "quotes":
                self._connection.codec(topic).warm_up()
            name = self._connection.settings.topic(topic)
            try:
                # librdkafka asks for its producer id when metadata comes, or else every half second. The first metadata
                # often comes just as the bootstrap connection is dropped.
                for _ in range(2):
                    self.producer.list_topics(name, timeout=10)
            except KafkaException as error:
                raise self._connection.unreachable(error) from None
            self._names[topic] = name
        return self._names[topic]

    def send(self, topic: MessageTopic, message: Input, headers: Headers | None = None) -> None:
        self.send_all(topic, [message], headers)

    def send_all(self, topic: MessageTopic, messages: Sequence[Input], headers: Headers | None = None) -> None:
        name, codec = self.prepare(topic), self._connection.codec(topic)
        if topic == "control":
            headers = [*(headers or ()), COMMAND_HEADER]
        try:
            values = codec.encode_all(messages)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"a {codec.kind.__name__} has a field of the wrong type: {error}") from None
        if max(map(len, values), default=0) > codec.max_bytes:
            raise InputError(f"a {codec.kind.__name__} may have {codec.max_bytes:,} bytes at most: shorten its names")
        try:
            with unmasked():
                for message, value in zip(messages, values, strict=True):
                    produce(self.producer, name, value, _key(message), headers=headers)
                self.producer.poll(0)
        except KafkaException as error:
            raise _refused(error) from None
        self._raise_failure()

    def flush(self) -> None:
        """Return once the broker has everything that was sent."""
        try:
            with unmasked():
                self.producer.flush()
        except KafkaException as error:
            raise _refused(error) from None
        self._raise_failure()

    def _raise_failure(self) -> None:
        if self._failures:
            raise ShieldError(self._failures.pop())


def _refused(error: KafkaException) -> ShieldError:
    return ShieldError(f"Kafka takes no record from this client ({error.args[0].str()}): check this login's ACLs")


def _key(message: Input) -> bytes | None:
    if isinstance(message, Command):
        return None
    return (message.symbol if isinstance(message, Quote) else message.account).encode()
