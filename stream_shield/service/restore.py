"""Reads a partition's state, and refuses to go on from state or input that has been lost."""

import time
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from confluent_kafka import Message, TopicPartition

from stream_shield.engine.bookkeeper import Bookkeeper
from stream_shield.engine.entries import Source
from stream_shield.engine.records import Record, WaitingProposal
from stream_shield.errors import ShieldError
from stream_shield.kafka.connection import TIMEOUT, Connection, UnreachableError, owns
from stream_shield.kafka.control_log import history
from stream_shield.kafka.scan import QUICK_FAILOVER, scan
from stream_shield.kafka.topics import Layout
from stream_shield.storage.progress import Progress
from stream_shield.storage.state import decode_state

LONGEST_READ = 60.0
"""The least `delete.retention.ms` that the state topic may have, in seconds."""


@dataclass
class Restored:
    bookkeeper: Bookkeeper
    waiting: list[WaitingProposal]
    progress: Progress
    ends: dict[Source, int] = field(default_factory=dict)
    """Where each input ended once the last owner was fenced. Nothing is decided before these have been read."""
    skipped: dict[Source, str] = field(default_factory=dict)


def read_state(connection: Connection, partition: int, end: int | None = None) -> list[Record]:
    stored: dict[bytes, bytes | None] = {}
    started_at = time.monotonic()
    for records in scan(connection, "state", partition, end=end):
        for key, value in zip(map(Message.key, records), map(Message.value, records), strict=True):
            if value is None:
                stored.pop(key or b"", None)
            else:
                stored[key or b""] = value
    if time.monotonic() - started_at > LONGEST_READ:
        raise UnreachableError("the state took so long to read that compaction may have hidden a deletion: try again")
    return decode_state(stored)


def rebuild(records: list[Record], partition: int, partitions: int) -> Restored | None:
    """None if the partition has never committed."""
    progress = next((record for record in records if isinstance(record, Progress)), None)
    if progress is None:
        return None
    if progress.partitions != partitions:
        raise ShieldError(partitions_changed(progress.partitions, partitions))
    waiting = [record for record in records if isinstance(record, WaitingProposal)]
    try:
        return Restored(Bookkeeper(partition, partial(owns, partition, partitions), records), waiting, progress)
    except KeyError as error:
        raise ShieldError(f"the state of partition {partition} has lost {error}: restore the state topic") from None


def partitions_changed(before: int, after: int) -> str:
    return (
        f"an input topic went from {before} to {after} partitions, so accounts would move away from their budgets "
        "and positions: get flat, then `init` under a new topic prefix and load the positions there"
    )


def take_over(connection: Connection, partition: int, layout: Layout, skip_lost: bool) -> Restored:
    """Call this after fencing the last owner, so that the state cannot move."""
    committed = committed_offsets(connection, [partition])[0]
    restored = rebuild(read_state(connection, partition), partition, layout.proposals)
    if restored is None:
        if committed.offset >= 0 or _has_journal(connection, partition):
            raise _state_lost(connection, partition, "is empty though the shield has run here")
        restored = _first_start(connection, partition, layout.proposals)
    progress = restored.progress
    # An offset without metadata was set by hand, and says nothing about the state.
    if committed.metadata and committed.offset > progress.proposals:
        raise _state_lost(connection, partition, "is older than the shield's last commit")
    if restored.bookkeeper.view.limits is None and progress.page_no and _had_limits(connection, progress.control):
        raise _state_lost(connection, partition, "has lost its older records")
    if not layout.executions:
        progress.executions = None
    elif progress.executions is None:
        progress.executions = connection.first_offset("executions", partition)
    sources: dict[Source, int] = {"proposals": partition, "executions": partition, "control": 0}
    for source, number in sources.items():
        if (offset := getattr(progress, source)) is None:
            continue
        first, end = connection.first_offset(source, number), connection.end_offset(source, number)
        if not first <= offset <= end:
            loss = (
                f"{connection.settings.topic(source)} [{number}] was read up to {offset} and now holds {first} to {end}"
            )
            if not skip_lost:
                raise ShieldError(
                    f"{loss}, so records were deleted unread: to go on without them, start once with "
                    "`run --skip-lost-records`, then reconcile positions and stops"
                )
            restored.skipped[source] = f"{loss}. An operator chose to go on: reconcile positions and stops."
            setattr(progress, source, first)
        restored.ends[source] = end
    return restored


def _state_lost(connection: Connection, partition: int, how: str) -> ShieldError:
    return ShieldError(
        f"{connection.settings.topic('state')} [{partition}] {how}, and going on would renew budgets and reuse order "
        "ids: restore that topic in full, or `init` under a new topic prefix"
    )


def _first_start(connection: Connection, partition: int, partitions: int) -> Restored:
    # A partition that was added later is empty too, but its accounts have their state elsewhere.
    for record in read_state(connection, 0) if partition else ():
        if isinstance(record, Progress) and record.partitions != partitions:
            raise ShieldError(partitions_changed(record.partitions, partitions))
    proposals, control = connection.first_offset("proposals", partition), connection.first_offset("control", 0)
    progress = Progress(partitions, proposals, None, control)
    return Restored(Bookkeeper(partition, partial(owns, partition, partitions)), [], progress)


def _had_limits(connection: Connection, offset: int) -> bool:
    return any(item.version for item in history(connection) if item.offset < offset)


def _has_journal(connection: Connection, partition: int) -> bool:
    """A group's offsets expire, so the journal is asked too."""
    if connection.first_offset("journal", partition):
        return True
    with closing(scan(connection, "journal", partition)) as pages:
        return any(pages)


def committed_offsets(connection: Connection, partitions: list[int]) -> list[TopicPartition]:
    """The group's offsets on the proposals topic. The metadata of each is the next control offset to apply.

    librdkafka's admin call for this crashes the process when the coordinator has moved, so a consumer asks.
    """
    topic, group = connection.settings.topic("proposals"), connection.settings.group_id
    with closing(connection.consumer(QUICK_FAILOVER | {"group.id": group})) as consumer:
        return consumer.committed([TopicPartition(topic, partition) for partition in partitions], TIMEOUT)
