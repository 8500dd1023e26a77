"""A shield with its health and metrics."""

import time
from collections import Counter
from contextlib import suppress
from weakref import WeakSet

from confluent_kafka import KafkaException

from stream_shield.engine.ledger import Ledger
from stream_shield.kafka.connection import Connection, now
from stream_shield.service.batch import Report, Sealed, Witness
from stream_shield.service.loop import Shield
from stream_shield.service.session import Owner
from stream_shield.telemetry import gauges
from stream_shield.telemetry.counts import Counts, Tally
from stream_shield.telemetry.metrics import Instrument, Metrics
from stream_shield.telemetry.tracing import Tracing

STUCK_AFTER = 60.0
SAMPLE_INTERVAL = 0.25


class Monitor:
    """It exists before its shield does, so that an instance that is still starting is live, and not ready."""

    def __init__(self) -> None:
        self._shield: Shield | None = None
        self._started_at = now()
        self._partitions = 0
        self._lags: dict[tuple[str, int], int] = {}
        self._restored: WeakSet[Owner] = WeakSet()
        self._restores: Counter[tuple[()]] = Counter({(): 0})
        self._counts = Counts()
        self.metrics = Metrics(self._instruments(), [self._counts.latency, self._counts.join_wait])

    def shield(self, connection: Connection, tracing: Tracing, skip_lost: bool, witnesses: list[Witness]) -> Shield:
        sample = self._sample

        class Sampled(Shield):
            """A Kafka consumer is for one thread, so the lags are read between the loop's turns."""

            sampled_at = 0.0

            def turn(self) -> bool:
                busy = super().turn()
                if self.turned_at - self.sampled_at >= SAMPLE_INTERVAL:
                    self.sampled_at = self.turned_at
                    with suppress(KafkaException):
                        sample(self)
                return busy

        self._partitions = connection.require("proposals")
        self._shield = Sampled(connection, tracing, skip_lost, witnesses=[self._count, *witnesses])
        return self._shield

    def _count(self, sealed: Sealed) -> Report:
        tally = Tally.of(sealed.accounts, sealed.entries, sealed.decisions, sealed.alerts)
        return lambda: self._counts.add(tally, now())

    def is_live(self) -> bool:
        """The loop turns while Kafka is down, so an outage restarts nothing."""
        return self._shield is None or time.monotonic() - self._shield.turned_at < STUCK_AFTER

    def is_ready(self) -> bool:
        return self._shield is not None and self._shield.is_ready and self.is_live()

    def _sample(self, shield: Shield) -> None:
        owners = shield.owners.values()
        lags: dict[tuple[str, int], int] = {
            (source, owner.number): lag for owner in owners for source, lag in owner.lags().items()
        }
        self._lags = lags | {("quotes", number): lane.lag() for number, lane in shield.quotes.reader.lanes.items()}
        for owner in owners:
            if owner.is_ready and owner not in self._restored:
                self._restored.add(owner)
                self._restores[()] += 1

    def _served(self) -> list[Owner]:
        return [owner for owner in self._shield.owners.copy().values() if owner.is_ready] if self._shield else []

    def _ledgers(self) -> list[Ledger]:
        return [owner.partition.engine.ledger for owner in self._served() if owner.partition is not None]

    def _quote_ages(self) -> dict[str, float]:
        return gauges.quote_ages(self._shield.quotes.market, now(), self._started_at) if self._shield else {}

    def _instruments(self) -> list[Instrument]:
        counts = self._counts
        return [
            Instrument("shield.decisions", "Committed decisions.", ("account", "outcome"), counts.decisions.copy, True),
            Instrument("shield.reasons", "Their reason codes.", ("account", "reason"), counts.reasons.copy, True),
            Instrument("shield.alerts", "Committed alerts.", ("kind",), counts.alerts.copy, True),
            Instrument("shield.restores", "Partitions restored from the state topic.", (), self._restores.copy, True),
            Instrument(
                "shield.restore.duration",
                "From taking a partition to deciding on it.",
                ("partition",),
                lambda: {owner.number: owner.restore_seconds for owner in self._served()},
                unit="s",
            ),
            Instrument(
                "shield.limit.utilisation",
                "The share of a limit in use, working orders included.",
                ("account", "limit"),
                lambda: gauges.utilisation(self._ledgers(), now()),
            ),
            Instrument(
                "shield.limits.version",
                "The version of the limits in force.",
                ("partition",),
                lambda: {ledger.partition: ledger.limits_version for ledger in self._ledgers()},
            ),
            Instrument("shield.stops", "Stops in force.", ("account", "kind"), lambda: gauges.stops(self._ledgers())),
            Instrument("shield.lag", "Offsets still to be read.", ("input", "partition"), lambda: self._lags),
            Instrument("shield.quote.age", "The age of the latest quote.", ("symbol",), self._quote_ages, unit="s"),
            Instrument("shield.ready", "1 if the instance is ready.", (), lambda: {(): int(self.is_ready())}),
            Instrument("shield.partitions", "Partitions of the proposals topic.", (), lambda: {(): self._partitions}),
            Instrument("shield.partitions.served", "Those decided here.", (), lambda: {(): len(self._served())}),
        ]
