"""Compares a replay with the decisions and orders that were committed."""

import heapq
from collections import Counter
from dataclasses import dataclass, field

from stream_shield.model.messages import Alert, Decision, Order
from stream_shield.review.archive.base import all_committed
from stream_shield.review.replay.replay import Replay
from stream_shield.review.selection import time_of
from stream_shield.wire.schemas import wire_names

MAX_UNMATCHED = 200_000
"""The comparison stops once this many messages have no counterpart, which bounds its memory."""

Identity = tuple[int, int] | tuple[str, str]


@dataclass
class Difference:
    """`field` is None where one side has no such message at all."""

    at: int
    subject: str
    field: str | None
    replayed: object
    committed: object

    @property
    def finding(self) -> str:
        if self.field is not None:
            return f"{self.field} is {self.replayed!r} in the replay and {self.committed!r} as committed"
        if self.committed is None:
            return "the replay gives it, and it was not committed or has expired from its topic"
        return "it was committed, and the replay does not give it, or gives it only once"


@dataclass
class Verdict:
    decisions: int = 0
    orders: int = 0
    differences: int = 0
    first: Difference | None = None
    is_complete: bool = True
    other_releases: list[str] = field(default_factory=list)
    """Those that made some of the journal. Their rules may differ from this release's."""


@dataclass
class _Matching:
    """The two sides advance together through time, so a message waits only briefly for its counterpart."""

    verdict: Verdict = field(default_factory=Verdict)
    first: Decision | Order | None = None
    replayed: dict[Identity, Decision | Order] = field(default_factory=dict)
    committed: dict[Identity, Decision | Order] = field(default_factory=dict)

    def add_replayed(self, message: Decision | Order) -> None:
        identity = _identity(message)
        if (committed := self.committed.pop(identity, None)) is None:
            self.replayed[identity] = message
        else:
            self._compare(message, committed)

    def add_committed(self, message: Decision | Order) -> None:
        identity = _identity(message)
        if (replayed := self.replayed.pop(identity, None)) is not None:
            self._compare(replayed, message)
        elif self.committed.setdefault(identity, message) is not message:
            self.note(message, None, None, "present")

    def _compare(self, replayed: Decision | Order, committed: Decision | Order) -> None:
        # The trace travels in headers, and is no field of the message.
        committed.trace = replayed.trace
        if replayed != committed:
            for name in wire_names(type(replayed)):
                ours, theirs = getattr(replayed, name), getattr(committed, name)
                # NaN is not equal to itself, so values that differ are also compared as text.
                if ours != theirs and repr(ours) != repr(theirs):
                    self.note(replayed, name, ours, theirs)
                    return

    def note(self, message: Decision | Order, name: str | None, replayed: object, committed: object) -> None:
        self.verdict.differences += 1
        if self.first is None or _rank(message) < _rank(self.first):
            self.first = message
            self.verdict.first = Difference(time_of(message), _subject(message), name, replayed, committed)


def verify(replay: Replay) -> Verdict:
    archive, matching, counts = replay.archive, _Matching(), Counter[type]()
    verdict = matching.verdict
    streams = (all_committed(archive, topic, replay.selection) for topic in ("decisions", "orders"))
    committed = heapq.merge(*streams, key=time_of)
    for outputs in replay.outputs():
        counts.update(map(type, outputs))
        for output in outputs:
            if not isinstance(output, Alert):
                matching.add_replayed(output)
        reached = time_of(outputs[-1])
        for message in committed:
            matching.add_committed(message)
            if time_of(message) > reached or not matching.replayed or len(matching.committed) > MAX_UNMATCHED:
                break
        if len(matching.replayed) + len(matching.committed) > MAX_UNMATCHED:
            verdict.is_complete = False
            break
    else:
        for message in committed:
            if _identity(message) in matching.replayed:
                matching.add_committed(message)
            elif not archive.came_later(message):
                matching.note(message, None, None, "present")
    for message in matching.replayed.values():
        matching.note(message, None, "present", None)
    for message in matching.committed.values():
        if not (verdict.is_complete and archive.came_later(message)):
            matching.note(message, None, None, "present")
    verdict.decisions, verdict.orders = counts[Decision], counts[Order]
    verdict.other_releases = sorted(replay.other_releases)
    if not (verdict.decisions or verdict.orders or verdict.differences):
        raise replay.nothing_found()
    return verdict


def _identity(message: Decision | Order) -> Identity:
    if isinstance(message, Decision):
        return message.partition, message.decision_no
    return message.order_id, message.action


def _rank(message: Decision | Order) -> tuple[int, bool, int]:
    """By time. At the same time a decision comes before an order, since the order follows from it."""
    if isinstance(message, Decision):
        return message.decided_at, False, message.decision_no
    return message.sent_at, True, message.order_no


def _subject(m: Decision | Order) -> str:
    if isinstance(m, Decision):
        name = f"decision {m.decision_no} of partition {m.partition}"
    else:
        name = f"order {m.order_id} ({m.action})"
    return f"{name}: {m.account} {m.symbol}, policy {m.policy_id}, episode {m.episode_id}, step {m.step}"
