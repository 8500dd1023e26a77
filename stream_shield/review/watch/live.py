"""Decisions, alerts and commands as they are committed."""

from contextlib import ExitStack
from typing import Any, Self

from stream_shield.kafka.connection import Connection
from stream_shield.kafka.control_log import history
from stream_shield.kafka.settings import MessageTopic
from stream_shield.kafka.tail import Tail
from stream_shield.limits.resolved import Limits
from stream_shield.model.messages import Alert, Command, Decision
from stream_shield.review.selection import Selection, time_of

VERSIONS_KEPT = 20


class LiveFeed:
    """From the selection's start, or else from now. It joins no group and stores no offsets."""

    def __init__(self, connection: Connection, selection: Selection, only_intercepted: bool) -> None:
        self._connection = connection
        self._selection = selection
        self._limits: dict[int, Limits] = {}
        self._newest = 0
        topics: tuple[MessageTopic, ...] = "control", "alerts", "interceptions" if only_intercepted else "decisions"
        with ExitStack() as opened:
            self._tails: list[Tail[Any]] = [
                opened.enter_context(Tail(connection, topic, since=selection.since or None)) for topic in topics
            ]
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def poll(self, timeout: float) -> list[Decision | Alert | Command]:
        control, alerts, decisions = self._tails
        selection = self._selection
        news: list[Decision | Alert | Command] = [*filter(selection.covers, decisions.poll(timeout))]
        rare: list[Alert | Command] = [*filter(selection.covers_command, control.poll(0))]
        rare += [each for each in alerts.poll(0) if selection.overlaps(each.account, each.symbol)]
        return sorted(news + rare, key=time_of) if rare else news

    def limits(self, version: int) -> Limits | None:
        """None for a version that is `VERSIONS_KEPT` or more behind the newest."""
        if version > self._newest:
            for item in history(self._connection):
                if item.limits is not None and item.version not in self._limits:
                    self._limits[item.version] = item.limits
                    if item.fallback is not None:
                        self._limits[item.version + 1] = item.fallback
                    self._limits = {n: each for n, each in self._limits.items() if n > item.version - VERSIONS_KEPT}
            self._newest = max([version, *self._limits])
        return self._limits.get(version)
