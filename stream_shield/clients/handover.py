"""Hands each order to the OMS at most once, whatever restarts, and loses sight of none.

Just before an order is handed over, the group commits a checkpoint that lists it as unfinished. It stays listed until
Kafka has the OMS's report on it. So the next owner of the partition knows exactly which orders may have been sent.
"""

import logging
import time
import uuid
from collections import OrderedDict, deque
from collections.abc import Callable

from confluent_kafka import Message

from stream_shield.clients.checkpoint import MAX_METADATA, Checkpoint
from stream_shield.clients.order_group import OrderGroup
from stream_shield.clients.order_partition import OrderPartition, TakenOrder, has_expired
from stream_shield.clients.outbox import Outbox
from stream_shield.errors import ShieldError
from stream_shield.kafka.connection import Connection, now
from stream_shield.kafka.scan import offset_of
from stream_shield.kafka.tail import messages_of
from stream_shield.model.messages import Order
from stream_shield.wire.codec import UnreadableError

log = logging.getLogger(__name__)

BATCH = 500
REMEMBERED = 100_000
IDLE_SEC = 0.05
"""With no order for this long, the client commits what has been finished since the last one."""


class Handover:
    def __init__(
        self,
        connection: Connection,
        name: str,
        outbox: Outbox,
        *,
        on_doubt: Callable[[Order], None],
        on_expiry: Callable[[Order], None],
    ) -> None:
        connection.require("orders")
        connection.codec("orders").warm_up()
        self._connection, self._outbox, self._on_doubt, self._on_expiry = connection, outbox, on_doubt, on_expiry
        self._client_id = uuid.uuid4().hex
        self._partitions: dict[int, OrderPartition] = {}
        """Also those that have been revoked: one that comes back untouched carries on where it was."""
        self._undecoded: list[Message] = []
        self._first_offsets: OrderedDict[tuple[str, int | None], int] = OrderedDict()
        self._to_resolve: deque[TakenOrder] = deque()
        """Doubts to ask about, and expired orders to reject."""
        self._to_hand_over: deque[TakenOrder] = deque()
        self._in_hand: list[TakenOrder] = []
        self._unreported: dict[str, TakenOrder] = {}
        self._oms_reports = False
        """Whether the OMS has ever reported. One that never does has finished with an order when it asks for more."""
        self._group = OrderGroup(connection, name, on_revoke=self._commit)

    @property
    def is_ready(self) -> bool:
        group = self._group
        is_recovering = self._to_resolve or any(partition.inherited for partition in self._owned().values())
        return group.has_joined and group.positioned == group.assigned and not is_recovering

    @property
    def has_more(self) -> bool:
        return bool(self._to_hand_over) or any(partition.waiting for partition in self._owned().values())

    @property
    def doubts(self) -> list[Order]:
        unfinished = (taken for partition in self._owned().values() for taken in partition.unfinished.values())
        return [taken.order for taken in unfinished if taken.is_in_doubt and taken.awaits_report]

    def take(self, most: int, timeout: float) -> list[Order]:
        """Up to `most` orders and cancels, which the caller must give to the OMS all at once."""
        self.let_go()
        deadline = time.monotonic() + timeout
        while True:
            self._outbox.poll()
            if not (self._to_resolve or self._to_hand_over):
                self._position()
                self._read(0 if self.has_more else min(IDLE_SEC, max(0, deadline - time.monotonic())))
            self._resolve()
            if not self._to_hand_over:
                self._take_waiting(most)
                self._resolve()
            if orders := self._hand_over(most):
                return orders
            if time.monotonic() >= deadline:
                return []

    def let_go(self) -> None:
        """The OMS has asked for more, so it has made its first reports on what it was last given, or will later."""
        for taken in self._in_hand:
            taken.is_in_hand = False
            if not self._oms_reports and taken.awaits_report:
                self._stop_awaiting(taken.order.order_id)
        self._in_hand.clear()

    def note_report(self, order_id: str | None) -> None:
        self._oms_reports = True
        if order_id is not None:
            self._stop_awaiting(order_id)

    def close(self) -> None:
        try:
            self._commit()
        finally:
            self._group.close()

    def _owned(self) -> dict[int, OrderPartition]:
        return {number: self._partitions[number] for number in self._group.positioned}

    def _position(self) -> None:
        """Start reading the partitions that are newly assigned, or on which a commit has failed."""
        if not (numbers := self._group.assigned - self._group.positioned):
            return
        for number, committed in self._group.committed(numbers).items():
            partition = self._partitions.get(number)
            # No client hands over an order without committing first, so if no other has committed, none has been here.
            if partition is None or not (committed.client_id == self._client_id or committed == partition.committed):
                for taken in partition.unfinished.values() if partition else ():
                    self._stop_awaiting(taken.order.order_id)
                partition = self._partitions[number] = OrderPartition(committed)
            partition.committed = committed
            partition.read_again()
            self._undecoded = [record for record in self._undecoded if record.partition() != number]
            self._group.seek(number, partition.read_offset)

    def _read(self, timeout: float) -> None:
        held = len(self._undecoded) + sum(len(partition.waiting) for partition in self._owned().values())
        if held < BATCH:
            self._undecoded += self._group.fetch(BATCH - held, timeout)
        owned = self._owned()
        records = [record for record in self._undecoded if record.partition() in owned]
        with_orders = [record for record in records if record.error() is None]
        # While a Schema Registry is down, the orders stop short of the records.
        orders = iter(messages_of(self._connection, "orders", with_orders, timeout) if with_orders else ())
        self._undecoded = records
        for count, record in enumerate(records):
            number, offset = record.partition() or 0, offset_of(record)
            if record.error() is not None:
                owned[number].skip_to(offset)
            elif (order := next(orders, None)) is None:
                self._undecoded = records[count:]
                return
            elif isinstance(order, UnreadableError):
                raise ShieldError(f"offset {offset} of {self._group.topic} [{number}] is no order: {order}")
            elif offset >= owned[number].read_offset:
                self._read_order(owned[number], offset, order)
        self._undecoded = []
        for number, partition in owned.items():
            # An old doubt can lie millions of offsets below the rest.
            if (needed := partition.first_needed()) > partition.read_offset + BATCH:
                partition.skip_to(needed)
                self._group.seek(number, needed)

    def _read_order(self, partition: OrderPartition, offset: int, order: Order) -> None:
        # The shield sends a cancel again, with a later `sent_at`, until it is answered. That is no mere repeat.
        key = order.order_id, (order.sent_at if order.action == "CANCEL" else None)
        is_repeat = self._first_offsets.setdefault(key, offset) != offset
        if len(self._first_offsets) > REMEMBERED:
            self._first_offsets.popitem(last=False)
        if inherited := partition.read(offset, order, is_repeat):
            self._queue(inherited)

    def _take_waiting(self, most: int) -> None:
        """Take up to `most` orders, with the expired ones before them. With nothing waiting, it only commits."""
        moment = now()
        busy = [partition for partition in self._owned().values() if partition.waiting]
        before = {partition: partition.next_offset for partition in busy}
        taken: list[TakenOrder] = []
        # The oldest order first, so that a backlog on one partition does not hold up another.
        for partition in sorted(busy, key=lambda partition: partition.waiting[0][1].sent_at):
            while partition.waiting and most:
                taken.append(partition.take(moment))
                most -= not taken[-1].is_expired
        # A cancel is safe to repeat, so it need not wait for a commit.
        may_go = bool(taken) and all(each.order.action == "CANCEL" for each in taken)
        try:
            may_go = may_go or self._commit(always=bool(taken))
        finally:
            if not may_go and taken:
                for partition, offset in before.items():
                    partition.give_back(offset)
                self._group.positioned.clear()
        for each in taken if may_go else ():
            self._queue(each)

    def _queue(self, taken: TakenOrder) -> None:
        if taken.order.action == "NEW" and not taken.is_expired and self._outbox.has_topic:
            taken.awaits_report = True
            self._unreported[taken.order.order_id] = taken
        (self._to_resolve if taken.is_expired or taken.is_in_doubt else self._to_hand_over).append(taken)

    def _resolve(self) -> None:
        """If a callback raises, it is called for the same order again at the next `take`."""
        while self._to_resolve:
            taken = self._to_resolve[0]
            (self._on_expiry if taken.is_expired else self._on_doubt)(taken.order)
            self._to_resolve.popleft().is_in_hand = False

    def _hand_over(self, most: int) -> list[Order]:
        moment = now()
        while self._to_hand_over and len(self._in_hand) < most:
            taken = self._to_hand_over.popleft()
            if has_expired(taken.order, moment):  # While the commit was under way.
                taken.is_expired = True
                self._stop_awaiting(taken.order.order_id)
                self._to_resolve.append(taken)
            else:
                self._in_hand.append(taken)
        return [taken.order for taken in self._in_hand]

    def _stop_awaiting(self, order_id: str) -> None:
        if taken := self._unreported.pop(order_id, None):
            taken.awaits_report = False

    def _commit(self, always: bool = False) -> bool:
        """Commit each checkpoint that has changed. Returns whether Kafka now has them all."""
        checkpoints: dict[int, Checkpoint] = {}
        for number, partition in self._owned().items():
            if not partition.is_recovering:
                if (checkpoint := self._checkpoint_that_fits(partition)) is None:
                    return False
                if checkpoint != partition.committed or (always and partition.unfinished):
                    checkpoints[number] = checkpoint
        if checkpoints and not self._group.commit(checkpoints):
            return False
        for number, checkpoint in checkpoints.items():
            self._partitions[number].committed = checkpoint
        return True

    def _checkpoint_that_fits(self, partition: OrderPartition) -> Checkpoint | None:
        """None while too many of the partition's reports wait for Kafka."""
        while True:
            partition.drop_finished(self._outbox.is_confirmed)
            checkpoint = partition.checkpoint(self._client_id)
            if len(checkpoint.metadata()) <= MAX_METADATA:
                return checkpoint
            if not self._outbox.is_empty:
                if not self._outbox.wait(1):
                    return None
            elif dropped := partition.drop_unreported():
                names = [taken.order.order_id for taken in dropped]
                for order_id in names:
                    self._stop_awaiting(order_id)
                log.error("too many orders have had no report, so a restart will not ask about %s", ", ".join(names))
            else:
                return None
