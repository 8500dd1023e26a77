"""Makes a cluster ready for the shield."""

from stream_shield.kafka.connection import Connection, now
from stream_shield.kafka.control_log import limits_in_force
from stream_shield.kafka.publisher import Publisher
from stream_shield.kafka.topics import check_topics, create_topics
from stream_shield.model.messages import Command


def set_up(connection: Connection, limits: str, partitions: int | None = None, by: str = "init") -> list[str]:
    """Create the missing topics, check them all, and publish `limits` if there are none yet. Returns what it did."""
    done = create_topics(connection, partitions)
    check_topics(connection)
    version, in_force = limits_in_force(connection)
    if in_force is None:
        publisher = Publisher(connection)
        publisher.send("control", Command("SET_LIMITS", by, "the first limits", now(), limits, based_on=0))
        publisher.flush()
        return [*done, "published the limits as version 1"]
    if in_force.text == limits:
        return [*done, f"these limits are in force, as version {version}"]
    return [*done, f"other limits are in force, as version {version}, and stay: use `stream-shield limits apply`"]
