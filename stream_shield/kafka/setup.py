"""Makes a cluster ready for the shield."""

from stream_shield.kafka.connection import Connection, now
from stream_shield.kafka.control_log import limits_in_force
from stream_shield.kafka.publisher import Publisher
from stream_shield.kafka.topics import check_topics, create_topics
from stream_shield.limits.file import parse_limits
from stream_shield.limits.versions import limits_command


def set_up(connection: Connection, limits: str, partitions: int | None = None, by: str = "init") -> list[str]:
    """Create the missing topics, check them all, and publish `limits` if there are none yet. Returns what it did."""
    done = create_topics(connection, partitions)
    check_topics(connection)
    version, in_force = limits_in_force(connection)
    if in_force is None:
        publisher = Publisher(connection)
        publisher.send("control", limits_command(parse_limits(limits), by, "the first limits", now(), based_on=0))
        publisher.flush()
        return [*done, "published the limits as version 1"]
    if in_force.text == limits:
        return [*done, f"these limits are in force, as version {version}"]
    return [*done, f"other limits are in force, as version {version}, and stay: use `stream-shield limits apply`"]
