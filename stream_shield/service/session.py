"""One spell of owning a partition: fence the last owner, restore, then turn its lanes into transactions."""

import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any

from stream_shield.engine.entries import Source
from stream_shield.kafka.connection import Connection, UnreachableError
from stream_shield.kafka.lanes import BATCH, Lane, Reader
from stream_shield.kafka.topics import Layout
from stream_shield.model.exact import SECOND
from stream_shield.model.messages import Quote
from stream_shield.service.batch import Report, Witness
from stream_shield.service.committer import Committer
from stream_shield.service.control import Control
from stream_shield.service.partition import Partition
from stream_shield.service.quotes import Quotes
from stream_shield.service.restore import Restored, take_over
from stream_shield.service.transactor import Transactor
from stream_shield.telemetry.tracing import Tracing

log = logging.getLogger(__name__)

SAVE_INTERVAL = 0.1
"""Changes that send no message, such as fills and marks, wait this long for a transaction to share."""
MANY_WAITING = 500
"""With this many proposals waiting for quotes that are on their way, no more are read."""
IDLE_AFTER = 60 * SECOND


@dataclass
class Instance:
    """What the partitions of one process share."""

    connection: Connection
    layout: Layout
    control: Control
    quotes: Quotes
    proposals: Reader
    executions: Reader
    tracing: Tracing
    membership: Callable[[], Any]
    on_done: Callable[[], None]
    witnesses: Sequence[Witness]
    skip_lost: bool


class Owner:
    """Any `KafkaException` or `UnreachableError` ends the spell. Close it, and start another from the stored state."""

    def __init__(self, instance: Instance, number: int) -> None:
        self._instance = instance
        self.number = number
        self.partition: Partition | None = None
        self.is_ready = False
        self.restore_seconds = 0.0
        self.in_flight: deque[tuple[Future[None], list[Report]]] = deque()
        self.was_commanded = False
        self._is_closed = False
        self._proposals: Lane | None = None
        self._executions: Lane | None = None
        self._ends: dict[Source, int] = {}
        self._saved_at = self._started_at = time.monotonic()
        self._saved_offsets: tuple[int, int | None, int] | None = None
        self._transactor: Transactor | None = None
        self._committer = Committer(f"partition-{number}", instance.on_done)
        self._restoring: Future[Restored] | None = self._committer.submit(self._take_over)

    def _take_over(self) -> Restored:
        instance = self._instance
        self._transactor = Transactor(instance.connection, self.number, self._generation)
        self._transactor.fence()
        return take_over(instance.connection, self.number, instance.layout, instance.skip_lost)

    def _generation(self) -> Any:
        """An instance that has rejoined the group must not lend its new generation to a spell that is over."""
        metadata = self._instance.membership()
        if self._is_closed:
            raise UnreachableError("the partition was given up")
        return metadata

    def start_if_restored(self, now: int) -> bool:
        if self._restoring is None or not self._restoring.done():
            return False
        instance, restored, self._restoring = self._instance, self._restoring.result(), None
        self.partition = Partition(instance.connection, restored, instance.quotes.market, instance.tracing, now)
        progress, self._ends = restored.progress, restored.ends
        self._proposals = instance.proposals.open(self.number, progress.proposals)
        if progress.executions is not None:
            self._executions = instance.executions.open(self.number, progress.executions)
        instance.control.rewind(progress.control)
        return True

    def see(self, news: list[Quote], now: int) -> None:
        """A position is not marked before the fills that moved it have been read."""
        if self.partition is not None and self.is_ready:
            self.partition.engine.see(news, now)

    def work(self, now: int) -> bool:
        """Executions, then proposals, then timers, into one transaction. True if there is more to do at once."""
        self._reap()
        partition, proposals, executions = self.partition, self._proposals, self._executions
        if partition is None or proposals is None:
            return False
        if proposals.cut_off or (executions is not None and executions.cut_off):
            raise UnreachableError("an input no longer holds the next offset")
        # While a transaction commits, only a full batch or a command is worth preparing behind it.
        backlog = len(proposals.records) >= BATCH or (executions is not None and len(executions.records) >= BATCH)
        if len(self.in_flight) > (1 if backlog or self.was_commanded else 0):
            return False
        taken, engine = 0, partition.engine
        # A command commits by itself, so that a halt is not kept waiting by the batch that it overtook.
        if not self.was_commanded and not self._instance.control.is_behind and self._has_read("control"):
            if executions is not None and executions.records:
                taken = executions.take(lambda records: partition.report(records, now))
            if not (executions and executions.records) and self._may_decide(partition, now):
                engine.join.release(now)
                if proposals.records and not (engine.join.count >= MANY_WAITING and self._instance.quotes.is_behind()):
                    taken += proposals.take(lambda records: partition.propose(records, now))
                engine.tick(now)
        more = self.was_commanded or taken >= BATCH
        if engine.ledger.out or more or time.monotonic() - self._saved_at >= SAVE_INTERVAL:
            self.save(now)
        return more

    def _has_read(self, source: Source) -> bool:
        lane = self._instance.control.lane if source == "control" else self._executions
        return self.is_ready or lane is None or lane.position() >= self._ends[source]

    def _may_decide(self, partition: Partition, now: int) -> bool:
        """Not before the stops, fills and quotes that were already on the topics at the takeover."""
        if not self.is_ready and self._has_read("executions") and not self._instance.quotes.is_starting:
            partition.engine.start_marking(now)
            self.is_ready, self.restore_seconds = True, time.monotonic() - self._started_at
            log.info("partition %d is served, %.2f s after taking it", self.number, self.restore_seconds)
        return self.is_ready

    def save(self, now: int) -> None:
        """Start a transaction, if anything has changed."""
        partition, transactor = self.partition, self._transactor
        if partition is None or transactor is None or self._proposals is None:
            return
        progress, self._saved_at, self.was_commanded = partition.progress, time.monotonic(), False
        progress.proposals = self._proposals.position()
        progress.executions = None if self._executions is None else self._executions.position()
        offsets = progress.proposals, progress.executions, progress.control
        if partition.engine.entries or offsets != self._saved_offsets:
            self._saved_offsets, batch = offsets, partition.seal(now, self._instance.witnesses)
            self.in_flight.append((self._committer.submit(lambda: transactor.commit(batch)), batch.reports))

    def _reap(self) -> None:
        while self.in_flight and self.in_flight[0][0].done():
            committed, reports = self.in_flight.popleft()
            committed.result()
            for report in reports:
                report()

    def reached(self, now: int) -> int | None:
        """The date that the proposals have been read up to: `now` if there are no more, or None if none came lately."""
        if self.partition is None or self._proposals is None:
            return 0
        if self._proposals.lag(self._ends["proposals"]):
            return self.partition.proposals_reached
        return now if now - self.partition.proposals_reached < IDLE_AFTER else None

    def lags(self) -> dict[Source, int]:
        """How many offsets of each input are still to be read."""
        lanes: dict[Source, Lane | None] = {"proposals": self._proposals, "executions": self._executions}
        return {source: lane.lag() for source, lane in lanes.items() if lane is not None}

    def finish(self, seconds: float) -> None:
        """Wait for the transactions under way."""
        wait([committed for committed, _ in self.in_flight], seconds)
        self._reap()

    def close(self) -> None:
        self._is_closed = True
        self._committer.cancel(self._drop_producer)
        for lane in self._proposals, self._executions:
            if lane is not None:
                lane.close()

    def _drop_producer(self) -> None:
        if self._transactor is not None:
            self._transactor.close()
