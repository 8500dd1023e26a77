"""The consumer group, used only to share out partitions. Their records are read outside it, from stored offsets."""

from collections.abc import Callable
from typing import Any

from confluent_kafka import OFFSET_END, Consumer, TopicPartition

from stream_shield.kafka.connection import GROUP_MEMBER, Connection
from stream_shield.kafka.scan import note_error


class Membership:
    def __init__(self, connection: Connection, give_up: Callable[[list[int], bool], None]) -> None:
        """`give_up(partitions, lost)` runs inside `poll`. With `lost`, another instance may own them already."""
        self._give_up = give_up
        self.assigned: set[int] = set()
        self.has_joined = False
        self._consumer = connection.consumer(GROUP_MEMBER | {"group.id": connection.settings.group_id})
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

    def metadata(self) -> Any:
        """The member and generation that fence a transaction. Any thread may ask."""
        return self._consumer.consumer_group_metadata()

    def _assigned(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        consumer.incremental_assign([TopicPartition(place.topic, place.partition, OFFSET_END) for place in places])
        consumer.pause(places)
        self.assigned |= {place.partition for place in places}
        self.has_joined = True

    def _taken(self, places: list[TopicPartition], lost: bool) -> None:
        numbers = [place.partition for place in places]
        self.assigned -= set(numbers)
        self.has_joined &= not lost
        self._give_up(numbers, lost)

    def leave(self) -> None:
        self._consumer.close()
