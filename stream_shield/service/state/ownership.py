"""Keeps one group on a desk's topics, and one desk in a group.

A second group on the same topics would decide every proposal again. So the state names its group, with every commit.
Until partition 0 has such a commit, the topics go to the first claim in that partition's log.

Two desks in one group would share their transactional ids, and fence each other without end. So an instance looks at
the group before it joins, and again before it fences anything, since another may have joined at the same moment.
"""

import logging
import uuid
from contextlib import closing

from confluent_kafka import ConsumerGroupState, ConsumerGroupTopicPartitions, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from stream_shield.errors import ShieldError
from stream_shield.kafka.connection import QUICK_FAILOVER, TIMEOUT, Connection, UnreachableError
from stream_shield.kafka.scan import DENIED, scan
from stream_shield.service.state.restore import committed_offsets, owned_by_another
from stream_shield.service.state.stored_state import last_progress

log = logging.getLogger(__name__)

ADMIN_TIMEOUT = 60.0
"""Longer than a coordinator takes to fail over."""
CLAIM = b"claim "
"""A claim is a tombstone whose key is this, the group, a space and a random word. Restores skip tombstones."""


class Ownership:
    def __init__(self, connection: Connection) -> None:
        """Raises `ShieldError` if the topics or the group are another's. It writes nothing and joins nothing."""
        self._connection = connection
        self._group = connection.settings.group_id
        self._is_confirmed = False
        try:
            self._needs_claim = self._check_topics()
            self._has_group_to_itself()
        except KafkaException as failure:
            raise self._explained(failure) from None

    def confirm(self) -> bool:
        """Call this once in the group, and fence nothing until it returns True. It raises as the constructor does."""
        try:
            if not self._is_confirmed and self._has_group_to_itself():
                if self._needs_claim:
                    self._claim()
                self._is_confirmed = True
        except (KafkaException, UnreachableError) as failure:
            error = self._explained(failure) if isinstance(failure, KafkaException) else failure
            if not isinstance(error, UnreachableError):
                raise error from None
            log.warning("not deciding yet: %s", error)
        return self._is_confirmed

    def _check_topics(self) -> bool:
        """True if the topics have no owner yet, and this group may claim them."""
        connection, progress = self._connection, last_progress(self._connection, 0)
        if progress is not None and progress.group is not None:
            self._require_owner(progress.group)
            return False
        if progress is None:
            self._refuse_group_with_other_offsets()
            return True
        # Release 0.2.0 did not name its group, but the group's offsets were committed together with the state.
        (committed,) = committed_offsets(connection, [0])
        if not committed.metadata or committed.offset < progress.proposals:
            raise ShieldError(
                f"{connection.settings.topic('state')} was written by an older release, and the offsets of group "
                f"{self._group} do not show that it was this group: start with the group that ran here. If the offsets "
                "have expired, or to change the group, run `stream-shield repair owner --from GROUP`"
            )
        return True

    def _claim(self) -> None:
        """Kafka puts all claims in one order, so every instance that reads them finds the same winner."""
        errors: list[KafkaError | None] = []
        producer = self._connection.producer({"message.timeout.ms": int(TIMEOUT * 1000)})
        key = CLAIM + f"{self._group} {uuid.uuid4().hex}".encode()
        name = self._connection.settings.topic("state")
        producer.list_topics(name, timeout=TIMEOUT)
        producer.produce(name, None, key, 0, on_delivery=lambda error, _: errors.append(error))
        producer.flush()
        if errors[0] is not None:
            raise KafkaException(errors[0])
        # The winner may have committed meanwhile, or an operator may have named an owner. Either outranks a claim.
        progress = last_progress(self._connection, 0)
        if progress is not None and progress.group is not None:
            self._require_owner(progress.group)
            return
        for records in scan(self._connection, "state", 0):
            for record in records:
                if (found := record.key() or b"").startswith(CLAIM):
                    self._require_owner(found.split()[1].decode())
                    return
        raise UnreachableError(f"{name} does not show this instance's claim yet")

    def _require_owner(self, owner: str) -> None:
        if owner != self._group:
            raise owned_by_another(self._connection, owner)

    def _has_group_to_itself(self) -> bool:
        """False during a rebalance, when the coordinator does not say what its members read."""
        admin = self._new_admin()
        group = admin.describe_consumer_groups([self._group], request_timeout=ADMIN_TIMEOUT)[self._group].result()
        for member in group.members:
            for place in member.assignment.topic_partitions:
                if place.topic != self._connection.settings.topic("proposals"):
                    raise self._shared_with(f"{place.topic}, from {member.host.lstrip('/')}")
        return bool(group.state == ConsumerGroupState.STABLE)

    def _refuse_group_with_other_offsets(self) -> None:
        """A new desk must not take the group of one that is only stopped, and so lock that one out."""
        admin, asked = self._new_admin(), [ConsumerGroupTopicPartitions(self._group)]
        found = admin.list_consumer_group_offsets(asked, request_timeout=ADMIN_TIMEOUT)[self._group].result()
        for place in found.topic_partitions:
            # A shield's offsets on its proposals topic have metadata.
            if place.metadata and place.topic != self._connection.settings.topic("proposals"):
                raise self._shared_with(place.topic)

    def _new_admin(self) -> AdminClient:
        """An admin client for one question about the group.

        librdkafka crashes the process if such a question times out, or goes to a coordinator that has moved. So a
        consumer first waits until the coordinator answers, and the admin client is new and remembers no other.
        """
        properties = QUICK_FAILOVER | {"group.id": self._group}
        with closing(self._connection.consumer(properties, "read_uncommitted")) as consumer:
            consumer.committed([TopicPartition(self._connection.settings.topic("proposals"), 0)], TIMEOUT)
        return Connection(self._connection.settings).admin

    def _shared_with(self, other: str) -> ShieldError:
        return ShieldError(
            f"group {self._group} already serves {other}, and two desks in one group would fence each other: "
            f"give the desk on {self._connection.settings.topic('proposals')} a `group` of its own"
        )

    def _explained(self, failure: KafkaException) -> ShieldError:
        error = failure.args[0]
        kind, remedy = (
            (ShieldError, "this login's ACLs") if error.code() in DENIED else (UnreachableError, "the brokers")
        )
        return kind(f"cannot tell whose topics and group these are ({error.str()}): check {remedy}")
