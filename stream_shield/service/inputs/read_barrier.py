"""Holds a partition's decisions back until it has read the reports and commands that came before them.

Kafka gives no order between topics, and a consumer that has stopped fetching does not know how far behind it is. So the
barrier asks the brokers where those topics end. Once the lanes have reached these offsets, the proposals that had been
fetched before the question may be decided. The offsets stand still, so later reports cannot starve those proposals.

A question costs a round trip. While the lanes show no lag, one recent answer therefore serves all proposals.
"""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from math import inf
from typing import Any, NamedTuple

from confluent_kafka import IsolationLevel

from stream_shield.kafka.connection import LATEST, Connection
from stream_shield.kafka.lanes import Lane

log = logging.getLogger(__name__)

MAX_LAG = 1.0
"""Nothing is decided unless all that Kafka had acknowledged this many seconds ago has been read."""
ASK_INTERVAL = 0.25
ASK_TIMEOUT = 2.0
UNCOMMITTED = IsolationLevel.READ_UNCOMMITTED
"""A report that Kafka has acknowledged can lie above another producer's open transaction."""


class Question(NamedTuple):
    asked_at: float
    proposals_end: int
    """The proposals below this offset had been fetched by then."""
    ends: dict[str, Future[Any]]
    """By topic."""


class ReadBarrier:
    def __init__(self, connection: Connection, partition: int, monotonic: Callable[[], float]) -> None:
        self._connection = connection
        self._partition = partition
        self._monotonic = monotonic
        self._question: Question | None = None
        self._next_question_at = -inf
        self._last_failed = False
        self._caught_up_at = -inf
        self._cleared_below = 0
        self._shut_since: float | None = None
        self._has_warned = False

    def update(self, proposals: Lane, inputs: list[Lane], has_waiting: bool) -> int | None:
        """The offset below which proposals may be decided now, or None if nothing may be, not even by a timer.

        `inputs` are the lanes of commands, reports and parents. With `has_waiting`, something waits for the answer, so
        the brokers are asked at once and not at the next interval.
        """
        now = self._monotonic()
        has_just_caught_up = self._check_answer(inputs)
        cleared_below = None
        if now - self._caught_up_at <= MAX_LAG:
            # A burst can fill a reader's prefetch queue. It then stops fetching, and its watermarks grow old.
            if not any(lane.lag() or now - lane.reader.burst_at <= MAX_LAG for lane in inputs):
                cleared_below = proposals.end
            elif has_just_caught_up or proposals.offset < self._cleared_below:
                cleared_below = self._cleared_below
        is_urgent = has_waiting and cleared_below is None and not self._last_failed
        if self._question is None and (is_urgent or now >= self._next_question_at):
            self._ask(now, proposals, inputs)
        self._log(now, is_open=cleared_below is not None)
        return cleared_below

    def _ask(self, now: float, proposals: Lane, inputs: list[Lane]) -> None:
        asked = {lane.place: LATEST for lane in inputs}
        answers = self._connection.admin.list_offsets(asked, isolation_level=UNCOMMITTED, request_timeout=ASK_TIMEOUT)
        self._question = Question(now, proposals.end, {place.topic: answer for place, answer in answers.items()})
        self._next_question_at = now + ASK_INTERVAL

    def _check_answer(self, inputs: list[Lane]) -> bool:
        """True if the lanes have now reached the ends that the brokers gave."""
        question = self._question
        if question is None or not all(answer.done() for answer in question.ends.values()):
            return False
        # librdkafka gives a negative offset, and no error, when a broker dies with the question in hand.
        self._last_failed = any(answer.exception() or answer.result().offset < 0 for answer in question.ends.values())
        if self._last_failed:
            self._question = None
            return False
        for lane in inputs:
            end = question.ends[lane.place.topic].result().offset
            lane.known_end = max(lane.known_end, end)
        if any(lane.position() < question.ends[lane.place.topic].result().offset for lane in inputs):
            return False
        self._question, self._caught_up_at, self._cleared_below = None, question.asked_at, question.proposals_end
        return True

    def _log(self, now: float, is_open: bool) -> None:
        if is_open:
            if self._has_warned and self._shut_since is not None:
                log.info("partition %d decides again, after %.1f s", self._partition, now - self._shut_since)
            self._shut_since, self._has_warned = None, False
        elif self._shut_since is None:
            self._shut_since = now
        elif not self._has_warned and now - self._shut_since > MAX_LAG:
            self._has_warned = True
            log.warning(
                "partition %d decides nothing until it has read the latest reports, parents and commands: look for "
                "a burst, an open transaction or a broker that is down on those topics",
                self._partition,
            )
