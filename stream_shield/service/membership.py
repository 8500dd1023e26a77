"""The consumer group, used only to share out partitions. Their records are read outside it, from stored offsets."""

from collections.abc import Callable
from typing import Any

from confluent_kafka import OFFSET_END, Consumer, TopicPartition

from stream_shield.kafka.connection import GROUP_MEMBER, Connection
from stream_shield.kafka.scan import note_error
from stream_shield.service.runtime import SYSTEM_CLOCK, Clock

REFRESH_INTERVAL = 0.02


class Membership:
    def __init__(
        self, connection: Connection, give_up: Callable[[list[int], bool], None], clock: Clock = SYSTEM_CLOCK
    ) -> None:
        """`give_up(partitions, lost)` runs inside `poll`. With `lost`, another instance may own them already."""
        self._give_up = give_up
        self.assigned: set[int] = set()
        self.has_joined = False
        self._consumer = connection.consumer(GROUP_MEMBER | {"group.id": connection.settings.group_id})
        self._clock = clock
        self._refresh()
        self._consumer.subscribe(
            [connection.settings.topic("proposals")],
            on_assign=self._assigned,
            on_revoke=lambda _, places: self._taken(places, False),
            on_lost=lambda _, places: self._taken(places, True),
        )

    def poll(self) -> None:
        record = self._consumer.poll(0)
        if record is not None and (error := record.error()) is not None:
            note_error(error, "the shield's group")
        # The generation can move on without a callback. Asking also wakes librdkafka, which would otherwise send its
        # heartbeats, and so learn of a rebalance, up to half a second late.
        if self._clock.monotonic() - self._refreshed_at >= REFRESH_INTERVAL:
            self._refresh()

    def metadata(self) -> Any:
        """The member and generation that fence a transaction. Any thread may ask.

        It is a copy, because a consumer blocks other threads while it runs a callback, and `give_up` waits in one for
        the partition's last transaction.
        """
        return self._metadata

    def _refresh(self) -> None:
        self._metadata, self._refreshed_at = self._consumer.consumer_group_metadata(), self._clock.monotonic()

    def _assigned(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        self._refresh()
        consumer.incremental_assign([TopicPartition(place.topic, place.partition, OFFSET_END) for place in places])
        consumer.pause(places)
        self.assigned |= {place.partition for place in places}
        self.has_joined = True

    def _taken(self, places: list[TopicPartition], lost: bool) -> None:
        self._refresh()
        numbers = [place.partition for place in places]
        self.assigned -= set(numbers)
        self.has_joined &= not lost
        self._give_up(numbers, lost)

    def leave(self) -> None:
        self._consumer.close()
