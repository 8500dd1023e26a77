"""The topics: what each needs, creating those that are missing, and refusing those that would lose state."""

import time
from contextlib import suppress
from typing import NamedTuple, get_args

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import ConfigResource, NewTopic, ResourceType  # type: ignore[attr-defined]

from stream_shield.errors import ShieldError
from stream_shield.kafka.connection import MAX_MESSAGE_BYTES, TIMEOUT, Connection, UnreachableError
from stream_shield.kafka.scan import DENIED
from stream_shield.kafka.settings import Topic

TOPICS: tuple[Topic, ...] = get_args(Topic)
DEFAULT_PARTITIONS = 4
DAY_MS = 86_400_000
PRODUCER_BATCH_BYTES = 1_000_000

FOR_EVER = {"retention.ms": -1, "retention.bytes": -1}
LARGE = {"max.message.bytes": MAX_MESSAGE_BYTES}
# Small segments let compaction keep up, and each order leaves a tombstone. Both decide how long a restore takes.
COMPACTED = {
    "cleanup.policy": "compact",
    "segment.bytes": 8 * 2**20,
    "segment.ms": 600_000,
    "min.cleanable.dirty.ratio": 0.2,
    "delete.retention.ms": 120_000,
}
CONFIG: dict[Topic, dict[str, str | int | float]] = {
    "proposals": {"retention.ms": 7 * DAY_MS, "retention.bytes": -1},
    "quotes": {"retention.ms": DAY_MS},
    "executions": {"retention.ms": 30 * DAY_MS, "retention.bytes": -1},
    "control": {**FOR_EVER, **LARGE},
    "orders": {**FOR_EVER},
    "decisions": {**FOR_EVER},
    "interceptions": {**FOR_EVER},
    "alerts": {**FOR_EVER},
    "state": {**COMPACTED, **LARGE},  # type: ignore[dict-item]
    "journal": {**FOR_EVER, **LARGE},
}


class Layout(NamedTuple):
    """The partition counts of the inputs. A missing topic has 0."""

    proposals: int
    executions: int
    quotes: int


def read_layout(connection: Connection) -> Layout:
    return Layout(connection.require("proposals"), connection.partitions("executions"), connection.require("quotes"))


def create_topics(connection: Connection, partitions: int | None) -> list[str]:
    """Create the missing topics, with three replicas where the cluster has them, and return their names."""
    counts = {topic: connection.partitions(topic) for topic in TOPICS}
    if partitions and counts["proposals"] not in (0, partitions):
        raise ShieldError(
            f"{connection.settings.topic('proposals')} has {counts['proposals']} partitions, and that cannot change "
            "without moving accounts away from their state: leave out --partitions, or use a new topic prefix"
        )
    count = counts["proposals"] or partitions or counts["executions"] or DEFAULT_PARTITIONS
    replicas = min(3, _brokers(connection))
    safe = {
        "cleanup.policy": "delete",
        "min.insync.replicas": min(2, replicas),
        "unclean.leader.election.enable": "false",
    }
    missing = [
        NewTopic(
            connection.settings.topic(topic),
            1 if topic == "control" else count,
            replicas,
            config={name: str(value) for name, value in (safe | CONFIG[topic]).items()},
        )
        for topic in TOPICS
        if not counts[topic]
    ]
    for name, created in connection.admin.create_topics(missing, request_timeout=60).items() if missing else ():
        try:
            created.result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise ShieldError(f"topic {name} could not be created: {error.args[0].str()}") from None
    # Brokers learn of a new topic a moment after the controller has made it.
    for _ in range(100):
        with suppress(ShieldError):
            for topic in TOPICS:
                connection.offsets_since(topic, [*range(connection.require(topic))], 0)
            break
        time.sleep(0.1)
    return [topic.topic for topic in missing]


def _brokers(connection: Connection) -> int:
    return len(connection.admin.list_topics(connection.settings.topic("control"), timeout=TIMEOUT).brokers)


def check_topics(connection: Connection) -> Layout:
    """Raises `ShieldError` with every setting that could lose a budget, a command or an order."""
    layout, name = read_layout(connection), connection.settings.topic
    topics = [topic for topic in TOPICS if topic != "quotes" and (topic != "executions" or layout.executions)]
    if len({name(topic) for topic in TOPICS}) < len(TOPICS):
        raise ShieldError("two topic settings have the same name: give each topic its own")
    faults = []
    for topic in topics:
        count, needed = connection.require(topic), 1 if topic == "control" else layout.proposals
        if count != needed:
            faults.append(f"{name(topic)} has {count} partitions and must have {needed}")
    resources = {topic: ConfigResource(ResourceType.TOPIC, name(topic)) for topic in topics}
    answers = connection.admin.describe_configs(list(resources.values()), request_timeout=TIMEOUT)
    for topic, resource in resources.items():
        try:
            config = {key: entry.value for key, entry in answers[resource].result().items()}
            listed = connection.admin.list_topics(name(topic), timeout=TIMEOUT / 2).topics[name(topic)]
        except KafkaException as error:
            kind = ShieldError if error.args[0].code() in DENIED else UnreachableError
            raise kind(f"the settings of {name(topic)} cannot be read: {error.args[0].str()}") from None
        replicas = max((len(partition.replicas) for partition in listed.partitions.values()), default=0)
        faults += [f"{name(topic)} must have {need}" for need in _unmet(topic, config, replicas)]
    if faults:
        raise ShieldError("\n  ".join(["these topic settings could lose state or records; change them:", *faults]))
    return layout


def _unmet(topic: Topic, config: dict[str, str], replicas: int) -> list[str]:
    needs = {"cleanup.policy": "compact" if topic == "state" else "delete", "unclean.leader.election.enable": "false"}
    if topic == "control":
        needs |= {key: str(value) for key, value in FOR_EVER.items()}
    unmet = [f"{key}={value}, not {config[key]}" for key, value in needs.items() if config.get(key, value) != value]
    least = {"min.insync.replicas": 2} if replicas >= 3 else {}
    if topic in ("orders", "decisions", "interceptions", "alerts"):
        # The broker would refuse a full batch, and so the same transaction for ever.
        least["max.message.bytes"] = PRODUCER_BATCH_BYTES
    if topic in ("state", "journal"):
        least |= LARGE
    if topic == "state":
        # A restore that took longer than this could miss a deletion, and bring back an order that has ended.
        least["delete.retention.ms"] = 60_000
    return unmet + [f"{key} of at least {value}" for key, value in least.items() if int(config.get(key, value)) < value]
