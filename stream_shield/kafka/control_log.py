"""The one reader of the control topic: its commands, and the limits in force after each."""

from collections.abc import Iterator
from typing import NamedTuple

from confluent_kafka import Message

from stream_shield.engine.entries import Unreadable
from stream_shield.errors import RLSafetyError
from stream_shield.kafka.connection import Connection, UnreachableError
from stream_shield.kafka.decoding import decode
from stream_shield.kafka.scan import offset_of, scan
from stream_shield.limits.resolved import Limits
from stream_shield.limits.versions import LimitsVersion, next_version
from stream_shield.model.messages import Command


class Item(NamedTuple):
    """A record of the control topic, with the limits in force after it. `refusal` says why limits were not taken."""

    offset: int
    command: Command | Unreadable
    version: int
    limits: Limits | None
    refusal: str | None
    fallback: Limits | None = None
    """If `limits` are temporary, those that follow them, as the next version. No command marks that moment."""


class ControlLog:
    """The limits in force after the commands added so far, judged by the same rule as in each partition's ledger."""

    def __init__(self) -> None:
        self._in_force: LimitsVersion | None = None

    @property
    def limits(self) -> Limits | None:
        return None if self._in_force is None else self._in_force.limits

    @property
    def is_strict(self) -> bool:
        """Whether looser limits need a second name. They do once any have been published resolved."""
        return self._in_force is not None and self._in_force.is_strict

    def add(self, offset: int, command: Command | Unreadable) -> Item:
        """Add each record once, in order, from the start of the topic."""
        refusal = None
        if isinstance(command, Command) and command.kind == "SET_LIMITS":
            try:
                self._in_force = next_version(self._in_force, command)
            except RLSafetyError as error:
                refusal = str(error)
        if (in_force := self._in_force) is None:
            return Item(offset, command, 0, None, refusal)
        fallback = None if in_force.fallback is None else in_force.fallback.limits
        return Item(offset, command, in_force.number, in_force.limits, refusal, fallback)


def read_command(connection: Connection, record: Message, now: int) -> Command | Unreadable | None:
    """None while the record's schema has not come. Raises `NewerCommandError` for a later release's command."""
    return next(iter(decode(connection, "control", [record], now)), None)


def commands(
    connection: Connection, start: int | None = None, end: int | None = None, now: int = 0
) -> Iterator[tuple[int, Command | Unreadable]]:
    """The commands between two offsets, by default all, each with its offset. `now` dates the unreadable ones."""
    connection.require("control")
    for records in scan(connection, "control", 0, start, end):
        for record in records:
            command = read_command(connection, record, now)
            if command is None:
                raise UnreachableError("the commands cannot be read without the Schema Registry: check that it is up")
            yield offset_of(record), command


def history(connection: Connection) -> Iterator[Item]:
    log = ControlLog()
    return (log.add(offset, command) for offset, command in commands(connection))


def limits_in_force(connection: Connection) -> tuple[int, Limits | None]:
    """The version, which is 0 before the first limits, and the limits."""
    version, limits = 0, None
    for item in history(connection):
        version, limits = item.version, item.limits
    return version, limits
