"""Follows the control topic for every partition of an instance."""

from collections import deque
from contextlib import suppress

from confluent_kafka import Message

from stream_shield.engine.entries import Unreadable
from stream_shield.errors import RLSafetyError, ShieldError
from stream_shield.kafka.connection import Connection, UnreachableError
from stream_shield.kafka.decoding import decode
from stream_shield.kafka.lanes import Reader
from stream_shield.kafka.scan import offset_of, scan
from stream_shield.limits.file import parse_limits
from stream_shield.limits.resolved import Limits
from stream_shield.model.messages import Command

COMMANDS_AT_ONCE = 100
RECENT_LIMITS = 20


class Control:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._texts: deque[str] = deque(maxlen=RECENT_LIMITS)
        self._newest = connection.end_offset("control", 0)
        for records in scan(connection, "control", 0, end=self._newest):
            commands = decode(connection, "control", records, 0)
            if len(commands) < len(records):
                raise UnreachableError("the commands cannot be read without the Schema Registry: check that it is up")
            for command in commands:
                self._note(command)
        if not self._texts:
            raise ShieldError("no limits have been published yet: run `stream-shield init --limits FILE`")
        self.reader = Reader(connection, "control")
        self.lane = self.reader.open(0, self._newest)

    def recent_limits(self) -> Limits | None:
        """The newest valid limits, to keep quotes ready for a takeover. What is in force is for each ledger to say."""
        for text in reversed(self._texts):
            with suppress(RLSafetyError):
                return parse_limits(text)
        return None

    @property
    def is_behind(self) -> bool:
        """A command is known to be unread. It could be a halt."""
        lane = self.lane
        return bool(lane.records) or (lane.offset < self._newest and lane.position() < self._newest)

    def rewind(self, offset: int) -> None:
        """A partition that was restored may be further behind than the others."""
        if offset < self.lane.position():
            self.lane.close()
            self.lane = self.reader.open(0, offset)

    def take(self, now: int) -> list[tuple[int, Command | Unreadable]]:
        """The next commands, with their offsets."""
        self.reader.fetch()
        if self.lane.cut_off:
            raise ShieldError(f"{self.reader.topic} has lost unread commands: check it, then start the shield again")
        if not self.lane.records:
            return []
        commands: list[tuple[int, Command | Unreadable]] = []

        def read(records: list[Message]) -> int:
            commands.extend(
                zip(map(offset_of, records), decode(self._connection, "control", records, now), strict=False)
            )
            return len(commands)

        self.lane.take(read, COMMANDS_AT_ONCE)
        for offset, command in commands:
            if offset >= self._newest:
                self._newest = offset + 1
                self._note(command)
        return commands

    def _note(self, command: Command | Unreadable) -> None:
        if isinstance(command, Command) and command.kind == "SET_LIMITS":
            self._texts.append(command.limits or "")
