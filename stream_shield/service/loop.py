"""The loop of one instance: commands first, then quotes, then each partition's executions, proposals and timers."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from stream_shield.engine.codes import AlertKind
from stream_shield.engine.entries import Noticed
from stream_shield.engine.market import Market
from stream_shield.errors import ShieldError
from stream_shield.kafka.connection import KINDS, Connection, UnreachableError, now
from stream_shield.kafka.lanes import BATCH, Reader
from stream_shield.kafka.topics import Layout, check_topics
from stream_shield.model.messages import Command
from stream_shield.service.batch import Witness
from stream_shield.service.control import Control
from stream_shield.service.membership import Membership
from stream_shield.service.quotes import Quotes
from stream_shield.service.restore import partitions_changed
from stream_shield.service.session import Instance
from stream_shield.service.sessions import RETRY_AFTER, Owners
from stream_shield.service.topic_watch import LayoutWatch
from stream_shield.telemetry.tracing import Tracing

log = logging.getLogger(__name__)

IDLE_WAIT = 0.02
"""A proposal ends this wait at once. Commands, executions and timers are seen when it ends."""
SHORT_WAIT = 0.001
START_WAIT = 60.0
# The partitions share one prefetch queue. A short one keeps a quiet partition's proposal from queuing behind a flood.
SHORT_QUEUE = {"queued.min.messages": 2 * BATCH, "max.partition.fetch.bytes": 65_536}
REPORTS_QUEUE = {"queued.min.messages": 4 * BATCH, "max.partition.fetch.bytes": 131_072}


class Shield:
    def __init__(
        self,
        connection: Connection,
        tracing: Tracing,
        skip_lost: bool = False,
        clock: Callable[[], int] = now,
        witnesses: Sequence[Witness] = (),
    ) -> None:
        self._clock = clock
        self._stopping = False
        self._committed = threading.Event()
        self.owners = Owners()
        self.turned_at = time.monotonic()
        connection.require("proposals")
        for topic in KINDS:
            connection.codec(topic).warm_up()
        # Kafka has answered, so what fails now is most likely one broker, whose partitions will get new leaders.
        deadline = time.monotonic() + START_WAIT
        while True:
            try:
                self._open(connection)
                break
            except UnreachableError as error:
                if time.monotonic() > deadline:
                    raise
                log.warning("not started yet: %s", error)
                time.sleep(RETRY_AFTER)
        # From here on the loop waits for nothing: a record whose schema has not come stays in its lane.
        connection.schema_wait = 0
        self._instance = Instance(
            connection,
            self._layout,
            self._control,
            self.quotes,
            self._proposals,
            self._executions,
            tracing,
            self._membership.metadata,
            self._committed.set,
            witnesses,
            skip_lost,
        )

    def _open(self, connection: Connection) -> None:
        with ExitStack() as opened:
            self._layout = check_topics(connection)
            self._control = Control(connection)
            opened.callback(self._control.reader.close)
            self.quotes = Quotes(connection, Market())
            self._proposals = Reader(connection, "proposals", SHORT_QUEUE)
            self._executions = Reader(connection, "executions", REPORTS_QUEUE)
            for reader in self.quotes.reader, self._proposals, self._executions:
                opened.callback(reader.close)
            self._follow_limits()
            limits = self._control.recent_limits()
            if limits is None:
                raise ShieldError("no valid limits have been published: run `stream-shield limits apply FILE`")
            if not all(account.trusts_proposals for account in limits.accounts.values()):
                connection.require("executions")
            self.quotes.start(self._layout.quotes, self._clock())
            self._watch = opened.enter_context(LayoutWatch(connection, self._layout))
            self._membership = Membership(connection, self._give_up)
            opened.callback(self._membership.leave)
            self._opened = opened.pop_all()

    @property
    def is_ready(self) -> bool:
        """In the group, in touch with Kafka, and deciding on every partition that it was given."""
        owners, membership = self.owners.copy(), self._membership
        served = all(number in owners and owners[number].is_ready for number in membership.assigned.copy())
        readers = self._control.reader, self.quotes.reader, self._proposals, self._executions
        stalled = any(lane.is_stalled for reader in readers for lane in reader.lanes.copy().values())
        return served and not stalled and membership.has_joined and self._watch.is_in_touch and not self._stopping

    def stop(self) -> None:
        """Finish the transactions under way and leave. Safe in a signal handler or another thread."""
        self._stopping = True

    def run(self) -> None:
        with self._opened:
            try:
                busy = False
                while not self._stopping:
                    if not busy:
                        self._wait()
                    busy = self.turn()
            except ShieldError:
                self._give_up(list(self.owners), lost=False)
                raise
            except BaseException:
                # The engine may have stopped halfway through an entry, so nothing more may be saved.
                self._give_up(list(self.owners), lost=True)
                raise
            self._give_up(list(self.owners), lost=False)

    def _wait(self) -> None:
        """Sleep on whatever the next decision is most likely to need."""
        owners = self.owners.values()
        if any(owner.in_flight for owner in owners):
            self._committed.wait(IDLE_WAIT if all(owner.in_flight for owner in owners) else SHORT_WAIT)
            self._committed.clear()
        elif any(owner.partition is not None and owner.partition.engine.join.count for owner in owners):
            self.quotes.reader.fetch(SHORT_WAIT)
        else:
            self._proposals.fetch(IDLE_WAIT)

    def turn(self) -> bool:
        """One pass over every input. True if there is more to do at once."""
        self.turned_at = time.monotonic()
        self._membership.poll()
        self._check_layout()
        if self.owners.start(self._instance, self._membership.assigned, self._clock):
            self._follow_limits()
        # Proposals are fetched first, so that whatever was sent before them has been fetched when they are decided.
        self._proposals.fetch()
        # An order brings several reports, which would fall ever further behind if fetched one for one.
        self._executions.fetch(most=4 * BATCH)
        news = self.quotes.advance(self._clock, self._lagging_at)
        busy = self.quotes.is_busy
        for owner in list(self.owners.values()):
            self._obey()
            with self.owners.retrying(owner):
                owner.see(news, self._clock())
                while owner.number == 0 and owner.partition is not None and self.quotes.faults:
                    owner.partition.quote_fault(self.quotes.faults.popleft())
                busy |= owner.work(self._clock())
        self._obey()
        if 0 not in self._membership.assigned and self._membership.has_joined:
            self.quotes.faults.clear()
        return busy or any(owner.was_commanded and not owner.in_flight for owner in self.owners.values())

    def _obey(self) -> None:
        at = self._clock()
        commands = self._control.take(at)
        for offset, command in commands:
            for owner in self.owners.values():
                if owner.partition is not None and owner.partition.command(command, offset, at):
                    owner.was_commanded = True
        if any(isinstance(command, Command) and command.kind == "SET_LIMITS" for _, command in commands):
            self._follow_limits()

    def _follow_limits(self) -> None:
        ledgers = [owner.partition.engine.ledger for owner in self.owners.values() if owner.partition is not None]
        limits = self._control.recent_limits()
        self.quotes.market.follow(limits, ledgers)
        books = [book for books in limits.books.values() for book in books.values()] if limits else []
        self._patience = min((book.max_quote_wait for book in books), default=0) // 2

    def _lagging_at(self) -> int | None:
        """Quotes wait for the slowest partition, but not for so long that the foremost would miss its own."""
        at = self._clock()
        dates = [date for owner in self.owners.values() if (date := owner.reached(at)) is not None]
        if not self._membership.has_joined or len(self.owners) < len(self._membership.assigned):
            dates.append(0)
        return None if min(dates, default=at) == at else max(min(dates), max(dates) - self._patience)

    def _give_up(self, numbers: list[int], lost: bool) -> None:
        self.owners.give_up(numbers, lost, self._clock)

    def _check_layout(self) -> None:
        if self._watch.replaced:
            self._give_up(list(self.owners), lost=True)
            raise ShieldError(
                f"topic {self._watch.replaced} was deleted and made again while the shield ran: "
                "start the shield again, and it will say what was lost"
            )
        before, after = self._layout, self._watch.layout
        if after == before:
            return
        if after.proposals != before.proposals or after.executions not in (0, before.proposals):
            self._stop_trading(before, after)
        self.quotes.reader.widen(after.quotes)
        if after.executions != before.executions:
            self._give_up(list(self.owners), lost=False)
        self._layout = self._instance.layout = after

    def _stop_trading(self, before: Layout, after: Layout) -> None:
        why = partitions_changed(before.proposals, max(after.proposals, after.executions))
        for owner in self.owners.values():
            if owner.partition is not None:
                owner.partition.engine.apply(Noticed(self._clock(), AlertKind.PARTITIONS_CHANGED.value, None, why))
        raise ShieldError(why)
