"""The health and metrics of a running loop."""

import time
from collections import Counter
from contextlib import suppress
from weakref import WeakSet

from confluent_kafka import KafkaException

from stream_shield.engine.views import LedgerView
from stream_shield.kafka.connection import Connection, now
from stream_shield.service.batch import AfterCommit, BatchContents, Observer
from stream_shield.service.loop import Loop
from stream_shield.service.session import Session
from stream_shield.telemetry import gauges
from stream_shield.telemetry.counts import BatchCounts, Counts
from stream_shield.telemetry.metrics import Instrument, Metrics
from stream_shield.telemetry.tracing import Tracing

STUCK_AFTER = 60.0
SAMPLE_INTERVAL = 0.25


class Monitor:
    """It exists before its loop does, so that an instance that is still starting is live, and not ready."""

    def __init__(self) -> None:
        self._loop: Loop | None = None
        self._started_at = now()
        self._sampled_at = 0.0
        self._partitions = 0
        self._lags: dict[tuple[str, int], int] = {}
        self._restored: WeakSet[Session] = WeakSet()
        self._restores: Counter[tuple[()]] = Counter({(): 0})
        self._counts = Counts()
        self.metrics = Metrics(self._instruments(), [self._counts.latency, self._counts.join_wait])

    def make_loop(self, connection: Connection, tracing: Tracing, skip_lost: bool, observers: list[Observer]) -> Loop:
        self._partitions = connection.require("proposals")
        observers = [self._count, *observers]
        self._loop = Loop(connection, tracing, skip_lost=skip_lost, observers=observers, after_turn=self._after_turn)
        return self._loop

    def _after_turn(self, loop: Loop) -> None:
        """The lags come from the loop's consumers, which only the loop's thread may use."""
        if loop.turned_at - self._sampled_at >= SAMPLE_INTERVAL:
            self._sampled_at = loop.turned_at
            with suppress(KafkaException):
                self._sample(loop)

    def _count(self, contents: BatchContents) -> AfterCommit:
        batch = BatchCounts.of(contents.accounts, contents.entries, contents.decisions, contents.alerts)
        return lambda: self._counts.add(batch, now())

    def is_live(self) -> bool:
        """The loop turns while Kafka is down, so an outage restarts nothing."""
        return self._loop is None or time.monotonic() - self._loop.turned_at < STUCK_AFTER

    def is_ready(self) -> bool:
        return self._loop is not None and self._loop.is_ready and self.is_live()

    def _sample(self, loop: Loop) -> None:
        sessions = loop.sessions.values()
        lags: dict[tuple[str, int], int] = {
            (source, session.number): lag for session in sessions for source, lag in session.lags().items()
        }
        self._lags = lags | {("quotes", number): lane.lag() for number, lane in loop.quotes.reader.lanes.items()}
        for session in sessions:
            if session.is_ready and session not in self._restored:
                self._restored.add(session)
                self._restores[()] += 1

    def _served(self) -> list[Session]:
        return [session for session in self._loop.sessions.copy().values() if session.is_ready] if self._loop else []

    def _ledgers(self) -> list[LedgerView]:
        return [session.partition.engine.view for session in self._served() if session.partition is not None]

    def _quote_ages(self) -> dict[str, float]:
        return gauges.quote_ages(self._loop.quotes.market, now(), self._started_at) if self._loop else {}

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
                lambda: {session.number: session.restore_seconds for session in self._served()},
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
            Instrument(
                "shield.books.unmarked",
                "Held books with no recent price.",
                ("account",),
                lambda: gauges.unmarked_books(self._ledgers()),
            ),
            Instrument(
                "shield.cancels.unanswered",
                "Working orders whose cancel was rejected or is overdue.",
                ("account",),
                lambda: gauges.unanswered_cancels(self._ledgers()),
            ),
            Instrument(
                "shield.parents",
                "Parents that have some left.",
                ("account", "state"),
                lambda: gauges.open_parents(self._ledgers()),
            ),
            Instrument(
                "shield.profit.today",
                "Profit and loss since the day started, in the account's currency.",
                ("account",),
                lambda: gauges.profit_today(self._ledgers(), now()),
            ),
            Instrument("shield.lag", "Offsets still to be read.", ("input", "partition"), lambda: self._lags),
            Instrument("shield.quote.age", "The age of the latest quote.", ("symbol",), self._quote_ages, unit="s"),
            Instrument("shield.ready", "1 if the instance is ready.", (), lambda: {(): int(self.is_ready())}),
            Instrument("shield.partitions", "Partitions of the proposals topic.", (), lambda: {(): self._partitions}),
            Instrument("shield.partitions.served", "Those decided here.", (), lambda: {(): len(self._served())}),
        ]
