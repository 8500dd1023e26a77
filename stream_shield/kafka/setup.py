"""Makes a cluster ready for the shield."""

from stream_shield.kafka.connection import Connection, now
from stream_shield.kafka.control_log import ControlLog, commands
from stream_shield.kafka.publisher import Publisher
from stream_shield.kafka.topics import check_topics, create_topics
from stream_shield.limits.file import parse_limits
from stream_shield.limits.resolved import Limits
from stream_shield.limits.versions import limits_command


def set_up(connection: Connection, limits: str, partitions: int | None = None, by: str = "init") -> list[str]:
    """Create the missing topics, check them all, and publish `limits` if there are none yet. Returns what it did."""
    done = create_topics(connection, partitions)
    check_topics(connection)
    control, version = ControlLog(), 0
    for offset, command in commands(connection):
        version = control.add(offset, command).version
    if control.limits is None:
        _publish(connection, parse_limits(limits), by, "the first limits", based_on=0)
        return [*done, "published the limits as version 1"]
    if not control.is_strict:
        # These are of release 0.2.0. Until they are stored resolved, looser ones need no second name.
        _publish(connection, control.limits, by, "the same limits, in this release's form", based_on=version)
        version += 1
        done.append("published the limits in force again, unchanged, so that looser ones need a second name")
    if control.limits.text == limits:
        return [*done, f"these limits are in force, as version {version}"]
    return [*done, f"other limits are in force, as version {version}, and stay: use `stream-shield limits apply`"]


def _publish(connection: Connection, limits: Limits, by: str, reason: str, based_on: int) -> None:
    publisher = Publisher(connection)
    publisher.send("control", limits_command(limits, by, reason, now(), based_on))
    publisher.flush()
