"""How far each partition has got, by the offsets that its transactions commit for the group."""

import time
from collections.abc import Iterable, Mapping
from typing import Literal, Self

from confluent_kafka import KafkaException, TopicPartition

from stream_shield.errors import ShieldError
from stream_shield.kafka.connection import Connection
from stream_shield.kafka.scan import DENIED
from stream_shield.kafka.settings import OmsTopic

ASK_SECONDS = 2.0
POLL_SECONDS = 0.005
SLOWEST_POLL_SECONDS = 0.2


class CommittedOffsets:
    """Reads the group's offsets through a consumer that never joins the group.

    The admin client has a call for this, but librdkafka crashes in it when the group's coordinator has moved.
    """

    def __init__(self, connection: Connection, source: Literal["control", "proposals", OmsTopic]) -> None:
        self._source = source
        self._topic = connection.settings.topic("proposals" if source == "control" else source)
        # Only committed offsets are ever returned. `read_committed` would also wait for a gap between transactions.
        self._consumer = connection.consumer({"group.id": connection.settings.group_id}, "read_uncommitted")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._consumer.close()

    def next_offsets(self, partitions: Iterable[int]) -> dict[int, int]:
        """Every partition reads the control topic, so each keeps that offset in its proposals offset's metadata."""
        places = self._consumer.committed([TopicPartition(self._topic, number) for number in partitions], ASK_SECONDS)
        if self._source != "control":
            return {place.partition: place.offset for place in places}
        return {place.partition: int(note) for place in places if (note := place.metadata or "").isdecimal()}

    def wait_past(self, offsets: Mapping[int, int], seconds: float) -> list[int]:
        """The partitions that have not got past their offset in time."""
        deadline, pause = time.monotonic() + seconds, POLL_SECONDS
        found: dict[int, int] = {}
        while True:
            try:
                found = self.next_offsets(offsets)
            except KafkaException as error:
                # Any other error may be brief, as when the group's coordinator moves, so the loop tries again.
                if error.args[0].code() in DENIED:
                    raise ShieldError(
                        f"it was sent, but this login may not see the shield's progress ({error.args[0].str()}): "
                        "check `status`, and the group's ACLs"
                    ) from None
            late = sorted(partition for partition, offset in offsets.items() if found.get(partition, 0) <= offset)
            if not late or time.monotonic() >= deadline:
                return late
            time.sleep(pause)
            pause = min(pause * 1.2, SLOWEST_POLL_SECONDS)
