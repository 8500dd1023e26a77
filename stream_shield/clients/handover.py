"""Hands each order over once, whatever restarts.

A partition's committed offset says which orders have been claimed. Its metadata says which of those are known to have
been dealt with; those in between are in doubt after a crash.
"""

import logging
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition

from stream_shield.errors import ShieldError
from stream_shield.kafka.connection import GROUP_MEMBER, TIMEOUT, Connection
from stream_shield.kafka.scan import note_error, offset_of
from stream_shield.kafka.tail import messages_of
from stream_shield.kafka.trimming import trim
from stream_shield.model.messages import Order
from stream_shield.wire.codec import UnreadableError

log = logging.getLogger(__name__)

CLAIM = 500
LOOK_BACK = 10_000
"""After a restart, this many offsets before the claim are read again, to know a repeat that is written later."""
REMEMBERED = 100_000


@dataclass
class Marks:
    claimed: int
    done: int
    read: int
    inherited: int
    """What was claimed before this client had the partition."""
    stored: tuple[int, int]


class Claims:
    def __init__(
        self, connection: Connection, name: str, on_doubt: Callable[[Order], None], flush: Callable[[], None]
    ) -> None:
        connection.require("orders")
        connection.codec("orders").warm_up()
        self._connection, self._on_doubt, self._flush = connection, on_doubt, flush
        self._topic = connection.settings.topic("orders")
        self._marks: dict[int, Marks] = {}
        self._seen: OrderedDict[tuple[str, str], None] = OrderedDict()
        self._claimed: deque[tuple[int, int, Order]] = deque()
        self._in_hand: tuple[int, int] | None = None
        self.has_joined = False
        group = {"group.id": connection.settings.topic_prefix + name, "auto.offset.reset": "earliest"}
        self._consumer = connection.consumer(GROUP_MEMBER | group | {"max.poll.interval.ms": 300_000})
        self._consumer.subscribe([self._topic], on_assign=self._assigned, on_revoke=self._revoked)

    def take(self, timeout: float) -> Iterator[Order]:
        """Asking for the next order says that the last has been dealt with."""
        self._let_go()
        if not self._claimed:
            self._claim(timeout)
        while self._claimed:
            partition, offset, order = self._claimed[0]
            # A cancel is safe to repeat, and the shield sends it only once, so it is never merely in doubt.
            in_doubt = offset < self._marks[partition].inherited and order.action == "NEW"
            if in_doubt and (order.order_id, order.action) not in self._seen:
                self._on_doubt(order)
            self._claimed.popleft()
            self._in_hand = partition, offset
            if self._is_new(order) and not in_doubt:
                yield order
            self._let_go()

    def close(self, last_is_done: bool) -> None:
        """Orders that were claimed and never handed over are given back."""
        if last_is_done:
            self._let_go()
        for partition, offset, _ in reversed(self._claimed):
            self._marks[partition].claimed = max(offset, self._marks[partition].inherited)
        self._claimed.clear()
        try:
            self._flush()
        finally:
            self._consumer.close()

    def _let_go(self) -> None:
        if self._in_hand is not None:
            (partition, offset), self._in_hand = self._in_hand, None
            self._marks[partition].done = offset + 1

    def _is_new(self, order: Order) -> bool:
        key = order.order_id, order.action
        if key in self._seen:
            return False
        self._seen[key] = None
        if len(self._seen) > REMEMBERED:
            self._seen.popitem(last=False)
        return True

    def _claim(self, timeout: float) -> None:
        first = self._consumer.poll(timeout)
        records = [] if first is None else [first, *self._consumer.consume(CLAIM, 0)]
        before = {partition: marks.claimed for partition, marks in self._marks.items()}
        is_whole = False
        try:
            trim(records)
            is_whole = self._claim_all([record for record in records if self._is_ours(record)], timeout)
        finally:
            # Whatever went wrong, what was read and not claimed must be read again.
            if not is_whole:
                for partition, marks in self._marks.items():
                    marks.claimed = max(before[partition], min(marks.claimed, marks.read))
                self._rewind()

    def _claim_all(self, records: list[Message], timeout: float) -> bool:
        decoded, due = messages_of(self._connection, "orders", records, timeout), []
        for record, order in zip(records, decoded, strict=False):
            partition, offset = record.partition() or 0, offset_of(record)
            marks = self._marks[partition]
            if isinstance(order, UnreadableError):
                raise ShieldError(f"offset {offset} of {self._topic} [{partition}] is no order: {order}")
            if offset < marks.done:
                self._is_new(order)
            else:
                due.append((partition, offset, order))
                marks.claimed = max(marks.claimed, offset + 1)
        if not self._store():
            return False
        self._claimed += due
        for record in records[: len(decoded)]:
            self._marks[record.partition() or 0].read = offset_of(record) + 1
        return len(decoded) == len(records)

    def _is_ours(self, record: Message) -> bool:
        if (error := record.error()) is None:
            return record.partition() in self._marks
        note_error(error, self._topic)
        return False

    def _store(self) -> bool:
        """The group's generation fences this commit, so a client that has lost a partition claims nothing on it."""
        moved = {p: marks for p, marks in self._marks.items() if marks.stored != (marks.claimed, marks.done)}
        if not moved:
            return True
        # An order counts as dealt with only once its reports are safe.
        self._flush()
        offsets = [TopicPartition(self._topic, p, marks.claimed, str(marks.done)) for p, marks in moved.items()]
        try:
            stored = self._consumer.commit(offsets=offsets, asynchronous=False)
        except KafkaException as error:
            log.warning("could not record the orders as taken, so they are read again: %s", error.args[0].str())
            return False
        if any(place.error for place in stored):
            return False
        for marks in moved.values():
            marks.stored = marks.claimed, marks.done
        return True

    def _rewind(self) -> None:
        places = [TopicPartition(self._topic, partition, marks.read) for partition, marks in self._marks.items()]
        self._consumer.incremental_unassign(places)
        self._consumer.incremental_assign(places)

    def _assigned(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        starts = []
        for place in consumer.committed(places, TIMEOUT) if places else []:
            claimed = max(0, place.offset)
            done = int(place.metadata) if (place.metadata or "").isdigit() else claimed  # type: ignore[arg-type]
            start = max(0, min(done, claimed - LOOK_BACK))
            self._marks[place.partition] = Marks(claimed, done, start, claimed, (claimed, done))
            starts.append(TopicPartition(self._topic, place.partition, start))
        consumer.incremental_assign(starts)
        self.has_joined = True

    def _revoked(self, _: Consumer, places: list[TopicPartition]) -> None:
        self._store()
        for place in places:
            self._marks.pop(place.partition, None)
