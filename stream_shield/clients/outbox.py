"""Keeps each of an OMS's reports until Kafka has confirmed it, or the OMS has been handed it back."""

import logging
import time
from contextlib import suppress
from functools import partial

from confluent_kafka import KafkaError, Message

from stream_shield.errors import InputError, ShieldError
from stream_shield.kafka.connection import QUICK_FAILOVER, Connection
from stream_shield.kafka.publisher import Publisher
from stream_shield.model.messages import Execution
from stream_shield.telemetry.headers import Headers

log = logging.getLogger(__name__)

MAX_REPORTS = 100_000
PATIENCE_SEC = 30.0
"""How long a report waits for room in a full outbox, and how long closing waits for Kafka."""
NAMED_IN_ERROR = 10
PRODUCER = QUICK_FAILOVER | {
    "message.timeout.ms": 0,  # Retry for ever.
    "queue.buffering.max.messages": MAX_REPORTS,
    "delivery.report.only.error": False,
    "linger.ms": 1,  # A request for every report would cost as much as all the rest. `flush` does not wait for this.
}


class UndeliveredError(ShieldError):
    """The client has stopped trying to deliver `reports`, which are oldest first. Sending one again is safe."""

    def __init__(self, reports: list[Execution], cause: str) -> None:
        names = list(dict.fromkeys(report.order_id or f"{report.account} {report.symbol}" for report in reports))
        more = f" and {len(names) - NAMED_IN_ERROR:,} more" if len(names) > NAMED_IN_ERROR else ""
        super().__init__(
            f"Kafka has not confirmed {len(reports):,} of the reports, on {', '.join(names[:NAMED_IN_ERROR])}{more} "
            f"({cause}): send this error's `reports` again"
        )
        self.reports = reports


class Outbox:
    def __init__(self, connection: Connection) -> None:
        self._publisher = Publisher(connection, PRODUCER)
        self.has_topic = bool(connection.partitions("executions"))
        """A desk whose policies state their own inventory may have no executions topic."""
        if self.has_topic:
            self._publisher.prepare("executions")
        self._count = 0
        self._queued: dict[int, Execution] = {}
        """By their numbers, which count up in the order of sending."""
        self._failed: dict[int, Execution] = {}
        self._cause = ""
        self._last_unconfirmed: dict[str | None, int] = {}
        """For each order, the number of its last report, until Kafka confirms that."""

    def send(self, report: Execution, headers: Headers | None = None) -> None:
        number = self._count = self._count + 1
        earlier = self._last_unconfirmed.get(report.order_id)
        self._queued[number], self._last_unconfirmed[report.order_id] = report, number
        try:
            if len(self._queued) > MAX_REPORTS:
                self._wait_for_room()
            self._publisher.send("executions", report, headers, partial(self._on_delivery, number))
        except InputError:
            del self._queued[number], self._last_unconfirmed[report.order_id]
            if earlier in self._queued:
                self._last_unconfirmed[report.order_id] = earlier
            raise
        except ShieldError as error:
            self._fail(number, str(error))
        self._hand_back_failed()

    @property
    def is_empty(self) -> bool:
        return not self._queued

    def is_confirmed(self, order_id: str) -> bool:
        """Whether Kafka has the last report that was sent on the order."""
        return order_id not in self._last_unconfirmed

    def poll(self) -> None:
        """Hear Kafka's answers."""
        self._publisher.poll()
        self._hand_back_failed()

    def wait(self, timeout: float) -> bool:
        """Send what is queued at once. Returns whether Kafka has answered for all of it in that time."""
        self._publisher.wait(timeout)
        return self.is_empty

    def flush(self, timeout: float) -> None:
        is_answered = self.wait(timeout)
        self._hand_back_failed()
        if not is_answered:
            raise ShieldError(
                f"Kafka has not confirmed {len(self._queued):,} of the reports in {timeout:g} s. "
                "They stay queued: check the brokers"
            )

    def close(self) -> None:
        try:
            with suppress(ShieldError):  # The producer has failed for good, and what it held is handed back below.
                self.wait(PATIENCE_SEC)
        finally:
            for number in list(self._queued):
                self._fail(number, "the client was closed first")
            self._publisher.producer.purge()
            self._hand_back_failed()

    def _wait_for_room(self) -> None:
        deadline = time.monotonic() + PATIENCE_SEC
        while len(self._queued) > MAX_REPORTS:
            if time.monotonic() >= deadline:
                raise ShieldError(f"{MAX_REPORTS:,} earlier reports are still waiting for the brokers")
            self._publisher.poll(0.1)

    def _on_delivery(self, number: int, error: KafkaError | None, _: Message) -> None:
        if error is not None:
            self._fail(number, error.str())
        elif (report := self._queued.pop(number, None)) and self._last_unconfirmed.get(report.order_id) == number:
            del self._last_unconfirmed[report.order_id]

    def _fail(self, number: int, cause: str) -> None:
        if report := self._queued.pop(number, None):
            self._failed[number], self._cause = report, cause

    def _hand_back_failed(self) -> None:
        if self._failed:
            reports = [self._failed.pop(number) for number in sorted(self._failed)]
            # Logged in full, since a program that does not catch the error would leave no other trace of them.
            for report in reports:
                log.error("undelivered: %r", report)
            raise UndeliveredError(reports, self._cause)
