"""A partition as its next decision will find it: the stored state, then the commands, fills and parents to come.

It reads topics only, so it works with the shield down.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from stream_shield.engine.bookkeeper import Bookkeeper
from stream_shield.engine.entries import Commanded, Entry, ParentReceived, RecordsLost, Reported, Source, Unreadable
from stream_shield.engine.records import Stop, StopKey
from stream_shield.engine.views import AccountView, LedgerView
from stream_shield.kafka.connection import Connection, now, owns
from stream_shield.kafka.control_log import commands
from stream_shield.kafka.decoding import decode
from stream_shield.kafka.scan import scan
from stream_shield.kafka.settings import OMS_TOPICS, OmsTopic
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.messages import Alert, Command, Execution, Parent
from stream_shield.operations.sending import covered_partitions
from stream_shield.service.state.restore import read_state, rebuild

READERS = 8


@dataclass
class Projection:
    bookkeeper: Bookkeeper
    next_command: int = 0
    next_offsets: dict[Source, int] = field(default_factory=dict)
    applied_version: int = 0
    applied_stops: dict[StopKey, Stop] = field(default_factory=dict)
    pending: dict[int, Command | Unreadable] = field(default_factory=dict)
    """Commands that the partition has not applied, by offset."""
    unbooked: int = 0
    """Executions and parents that it has not booked."""
    pending_splits: list[Alert] = field(default_factory=list)
    """The alert of each split among those executions."""

    @property
    def ledger(self) -> LedgerView:
        return self.bookkeeper.view


def read_projections(connection: Connection, account: str | None = None) -> list[Projection]:
    """Of every partition, or of the account's."""
    connection.require("control")
    count = connection.require("proposals")
    with ThreadPoolExecutor(READERS) as pool:
        projections = list(pool.map(partial(_stored, connection, count), covered_partitions(connection, account)))
    _take_commands(connection, projections)
    for topic in filter(connection.partitions, OMS_TOPICS):
        with ThreadPoolExecutor(READERS) as pool:
            list(pool.map(partial(_take_unbooked, connection, topic), projections))
    return projections


def read_accounts(connection: Connection, account: str | None = None) -> dict[str, AccountView]:
    """Every account, or only that one, by name."""
    ledgers = [projection.ledger for projection in read_projections(connection, account)]
    return {name: each for ledger in ledgers for name, each in ledger.accounts().items() if account in (None, name)}


def _stored(connection: Connection, count: int, partition: int) -> Projection:
    # Read up to the last stable offset. A partition's state has one writer, so that is a whole state, and the read
    # does not wait for a transaction that a dead instance left open.
    records = read_state(connection, partition, connection.end_offset("state", partition, stable=True))
    restored = rebuild(records, partition, count)
    if restored is None:
        return Projection(Bookkeeper(partition, partial(owns, partition, count)))
    view, progress = restored.bookkeeper.view, restored.progress
    offsets = progress.input_offsets()
    return Projection(restored.bookkeeper, progress.control, offsets, view.limits_version, view.stops())


def _take_commands(connection: Connection, projections: list[Projection]) -> None:
    start, at = min(projection.next_command for projection in projections), now()
    for offset, command in commands(connection, start or None, now=at):
        for projection in projections:
            if offset >= projection.next_command:
                projection.pending[offset] = command
                projection.bookkeeper.apply(command if isinstance(command, Unreadable) else Commanded(at, command))


def _take_unbooked(connection: Connection, topic: OmsTopic, projection: Projection) -> None:
    ledger = projection.ledger
    end, at = connection.end_offset(topic, ledger.partition, stable=True), now()
    first = connection.first_offset(topic, ledger.partition)
    start = projection.next_offsets.get(topic, first)
    if not first <= start <= end:
        # Records were deleted unread, or the topic was made again. What is stored is no longer known to be right.
        projection.bookkeeper.apply(RecordsLost(at, topic, ""))
        start = first
    for records in scan(connection, topic, ledger.partition, start, end):
        for message in decode(connection, topic, records, at):
            projection.bookkeeper.apply(_entry_of(message, at))
        projection.unbooked += len(records)
        alerts = [output for output in projection.bookkeeper.take_outputs() if isinstance(output, Alert)]
        projection.pending_splits += [alert for alert in alerts if alert.kind == AlertKind.SPLIT_BOOKED]


def _entry_of(message: Execution | Parent | Unreadable, at: int) -> Entry:
    if isinstance(message, Parent):
        return ParentReceived(at, message, None)
    return Reported(at, message) if isinstance(message, Execution) else message
