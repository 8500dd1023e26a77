"""Drops a flood's stale proposals without reading them, so that the partition's other accounts are reached.

Even a veto has to be decoded, journalled and written twice, so a flood can come faster than it can be vetoed. A record
is shed by its key and its Kafka timestamp alone, and only if it is already too old to become an order.
"""

from confluent_kafka import Message

from stream_shield.engine.entries import ProposalsShed
from stream_shield.limits.resolved import Limits
from stream_shield.model.offset_runs import OffsetRuns, runs_of

MIN_BACKLOG = 20_000
"""A backlog of fewer records is soon decided, so nothing of it is shed."""
STALE_PER_SECOND = 2000
"""Of the stale proposals that an account sent in any one second, at least this many get their decisions."""


class _Sender:
    """An account, or all the keys that name none."""

    __slots__ = ("account", "allowed", "max_age", "second", "shed", "stale")

    def __init__(self, account: str | None, max_age: int, allowed: int) -> None:
        self.account = account
        self.max_age = max_age
        self.allowed = allowed
        self.second = 0
        self.stale = 0
        """How many stale records were stamped in that second."""
        self.shed: list[int] = []


class Shedder:
    """For one partition, under one version of the limits."""

    def __init__(self, limits: Limits, accounts: list[str]) -> None:
        self.limits = limits
        self._senders: dict[bytes | None, _Sender] = {}
        for name in accounts:
            max_age = max((book.max_proposal_age for book in limits.books[name].values()), default=0)
            # An account that may route that many orders a second is not flooding when it proposes them.
            allowed = max(STALE_PER_SECOND, limits.accounts[name].max_orders_per_sec)
            self._senders[name.encode()] = _Sender(name, max_age, allowed)
        ages = [sender.max_age for sender in self._senders.values()]
        self._strangers = _Sender(None, max(ages, default=0), STALE_PER_SECOND)
        self._shortest_age = min(ages, default=0)

    def sift(self, records: list[Message], now: int) -> tuple[list[Message], list[ProposalsShed]]:
        """The records to decide, and an entry for each account that has had any shed."""
        if now - records[0].timestamp()[1] * 1000 <= self._shortest_age:
            return records, []
        kept: list[Message] = []
        flooders: list[_Sender] = []
        sender_of, strangers = self._senders.get, self._strangers
        for record in records:
            sender, (_, millis) = sender_of(record.key(), strangers), record.timestamp()
            # A timestamp is rounded down to the millisecond, and is negative if the record has none.
            if millis < 0 or now - (millis + 1) * 1000 <= sender.max_age:
                kept.append(record)
                continue
            if millis // 1000 > sender.second:
                sender.second, sender.stale = millis // 1000, 0
            sender.stale += 1
            if sender.stale <= sender.allowed:
                kept.append(record)
            else:
                if not sender.shed:
                    flooders.append(sender)
                sender.shed.append(record.offset() or 0)
        topic, partition = records[0].topic() or "", records[0].partition() or 0
        return kept, [ProposalsShed(now, each.account, topic, partition, _take_shed(each)) for each in flooders]


def _take_shed(sender: _Sender) -> OffsetRuns:
    offsets, sender.shed = sender.shed, []
    return runs_of(offsets)
