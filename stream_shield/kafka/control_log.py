"""What the control topic says, as every partition will come to read it."""

from collections.abc import Iterator
from typing import NamedTuple

from stream_shield.engine.commands import limits_of
from stream_shield.engine.entries import Unreadable
from stream_shield.errors import RLSafetyError
from stream_shield.kafka.connection import Connection
from stream_shield.kafka.decoding import decode
from stream_shield.kafka.scan import offset_of, scan
from stream_shield.limits.resolved import Limits
from stream_shield.model.messages import Command


class Item(NamedTuple):
    """A record of the control topic, with the limits in force after it. `refusal` says why limits were not taken."""

    offset: int
    command: Command | Unreadable
    version: int
    limits: Limits | None
    refusal: str | None


def history(connection: Connection) -> Iterator[Item]:
    connection.require("control")
    version, limits = 0, None
    for records in scan(connection, "control", 0):
        for record, command in zip(records, decode(connection, "control", records, 0), strict=True):
            refusal = None
            if isinstance(command, Command) and command.kind == "SET_LIMITS":
                try:
                    limits, version = limits_of(command, version), version + 1
                except RLSafetyError as error:
                    refusal = str(error)
            yield Item(offset_of(record), command, version, limits, refusal)


def limits_in_force(connection: Connection) -> tuple[int, Limits | None]:
    """The version, which is 0 before the first limits, and the limits."""
    version, limits = 0, None
    for item in history(connection):
        version, limits = item.version, item.limits
    return version, limits
