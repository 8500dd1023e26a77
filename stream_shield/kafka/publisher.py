"""Writes messages to the shield's input topics: framed, keyed, and never silently dropped."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import inf
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from stream_shield.errors import InputError, ShieldError
from stream_shield.kafka.connection import Connection
from stream_shield.kafka.decoding import COMMAND_HEADER
from stream_shield.kafka.scan import DENIED
from stream_shield.kafka.settings import MessageTopic
from stream_shield.model.messages import Command, Execution, Parent, Proposal, Quote
from stream_shield.telemetry.headers import Headers
from stream_shield.wire.reshaping import OWN_SHAPE

log = logging.getLogger(__name__)

Input = Quote | Proposal | Execution | Parent | Command
OnDelivery = Callable[[KafkaError | None, Message], None]

DELIVERY_TIMEOUT_MS = 30_000
TIMEOUTS = (KafkaError._MSG_TIMED_OUT, KafkaError._TIMED_OUT, KafkaError._TIMED_OUT_QUEUE)
WARNING_INTERVAL_SEC = 10.0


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
    """A record that Kafka refuses, or does not confirm in 30 s, raises `ShieldError` from the next call.

    Quotes and proposals are `perishable`: worthless after an outage, which their sender should outlive. One of those
    that times out is logged instead, and only `flush` raises for it.
    """

    def __init__(
        self, connection: Connection, properties: dict[str, Any] | None = None, *, perishable: bool = False
    ) -> None:
        self._connection, self._perishable = connection, perishable
        self._failures = _Failures()
        reports = {"on_delivery": self._failures, "delivery.report.only.error": True}
        self.producer = connection.producer({"message.timeout.ms": DELIVERY_TIMEOUT_MS} | reports | (properties or {}))
        self._names: dict[MessageTopic, str] = {}
        self._next_warning_at = 0.0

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

    def send(
        self, topic: MessageTopic, message: Input, headers: Headers | None = None, on_delivery: OnDelivery | None = None
    ) -> None:
        self.send_all(topic, [message], headers, on_delivery)

    def send_all(
        self,
        topic: MessageTopic,
        messages: Sequence[Input],
        headers: Headers | None = None,
        on_delivery: OnDelivery | None = None,
    ) -> None:
        """With `on_delivery`, the caller deals with the failure of these records."""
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
            for message, value in zip(messages, values, strict=True):
                produce(self.producer, name, value, _key(message), headers=headers, on_delivery=on_delivery)
        except (KafkaException, SystemError) as error:
            raise _refused(error) from None
        self.poll()

    def poll(self, timeout: float = 0) -> None:
        """Hear Kafka's answers, waiting that long at most for a first."""
        try:
            self.producer.poll(timeout)
        except (KafkaException, SystemError) as error:
            raise _refused(error) from None
        failures = self._failures
        if failures.refusal or (failures.timed_out and not self._perishable):
            raise ShieldError(failures.pop())
        if failures.timed_out and time.monotonic() >= self._next_warning_at:
            self._next_warning_at = time.monotonic() + WARNING_INTERVAL_SEC
            log.warning("%s", failures.pop())

    def wait(self, timeout: float) -> int:
        """Send what is queued, and wait that long at most. Returns how many records Kafka has yet to confirm."""
        deadline = time.monotonic() + timeout
        try:
            # In short waits, so that Ctrl-C is heard.
            while (waiting := self.producer.flush(min(0.1, timeout))) and time.monotonic() < deadline:
                pass
        except (KafkaException, SystemError) as error:
            raise _refused(error) from None
        return waiting

    def flush(self, timeout: float = inf) -> None:
        """Return once Kafka has everything that was sent. Past `timeout` it raises, and the records stay queued."""
        waiting = self.wait(timeout)
        if self._failures.refusal or self._failures.timed_out:
            raise ShieldError(self._failures.pop())
        if waiting:
            raise ShieldError(_unconfirmed(waiting, ", ".join(self._names.values())))


class _Failures:
    """The producer's delivery callback. It keeps what the caller has not been told yet."""

    def __init__(self) -> None:
        self.refusal: str | None = None
        self.timed_out = 0
        self._topic: str | None = None

    def __call__(self, error: KafkaError, record: Message) -> None:
        if error.code() in TIMEOUTS:
            self.timed_out, self._topic = self.timed_out + 1, record.topic()
        else:
            self.refusal = f"a record for {record.topic()} was not delivered: {error.str()}"
            self.refusal += ": check this login's ACLs" * (error.code() in DENIED)

    def pop(self) -> str:
        message = self.refusal or _unconfirmed(self.timed_out, self._topic)
        self.refusal, self.timed_out = None, 0
        return message


def _unconfirmed(count: int, topic: str | None) -> str:
    """A broker that was frozen writes what it was sent when it wakes, so a timeout does not mean a loss."""
    return (
        f"Kafka has not confirmed {count:,} of the records for {topic}, which may or may not arrive: check the brokers"
    )


def _refused(error: KafkaException | SystemError) -> Exception:
    cause = error.__cause__ if isinstance(error, SystemError) else error  # See `unmasked`.
    if not isinstance(cause, KafkaException):
        return error
    return ShieldError(f"Kafka takes no record from this client ({cause.args[0].str()}): check this login's ACLs")


def _key(message: Input) -> bytes | None:
    if isinstance(message, Command):
        return None
    return (message.symbol if isinstance(message, Quote) else message.account).encode()
