"""The contents of one transaction."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from stream_shield.engine.entries import Entry
from stream_shield.kafka.settings import Topic
from stream_shield.model.messages import Alert, Decision
from stream_shield.telemetry.headers import Headers

Report: TypeAlias = Callable[[], None]
"""Called on the loop's thread once its batch has committed."""


@dataclass(slots=True)
class Writes:
    """Records for one topic. With no `partition`, their keys decide."""

    topic: Topic
    keys: Sequence[str | bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[Headers | None] | None = None
    partition: int | None = None

    def copy_to(self, topic: Topic, places: list[int]) -> "Writes":
        headers = None if self.headers is None else [self.headers[place] for place in places]
        return Writes(topic, [self.keys[p] for p in places], [self.values[p] for p in places], headers)


@dataclass(slots=True)
class Batch:
    writes: list[Writes]
    proposals_offset: int
    executions_offset: int | None
    control_offset: int
    reports: list[Report]


class Sealed(NamedTuple):
    """What a batch is made of."""

    partition: int
    accounts: Container[str]
    entries: list[Entry]
    decisions: list[Decision]
    alerts: list[Alert]


Witness: TypeAlias = Callable[[Sealed], Report]
"""Takes what it needs when a batch is sealed, so that the messages can be freed while they are still in the cache."""
