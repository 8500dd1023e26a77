"""A partition as its next decision will find it: the stored state, then the commands and fills not yet applied.

It reads topics only, so it works with the shield down.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from stream_shield.engine.apply import apply
from stream_shield.engine.entries import Commanded, Lost, Reported, Unreadable
from stream_shield.engine.ledger import Ledger, Scope
from stream_shield.engine.records import Stop
from stream_shield.kafka.connection import Connection, now, owns
from stream_shield.kafka.control_log import commands
from stream_shield.kafka.decoding import decode
from stream_shield.kafka.scan import scan
from stream_shield.model.messages import Command
from stream_shield.operations.sending import covered_partitions
from stream_shield.service.restore import read_state, rebuild

READERS = 8


@dataclass
class Outlook:
    ledger: Ledger
    next_command: int = 0
    next_execution: int | None = None
    applied_version: int = 0
    applied_stops: dict[Scope, Stop] = field(default_factory=dict)
    pending: dict[int, Command | Unreadable] = field(default_factory=dict)
    """Commands that the partition has not applied, by offset."""
    unbooked: int = 0
    """Executions that it has not booked."""


def read_outlooks(connection: Connection, account: str | None = None) -> list[Outlook]:
    """Of every partition, or of the account's."""
    connection.require("control")
    count = connection.require("proposals")
    with ThreadPoolExecutor(READERS) as pool:
        outlooks = list(pool.map(partial(_stored, connection, count), covered_partitions(connection, account)))
    _take_commands(connection, outlooks)
    if connection.partitions("executions"):
        with ThreadPoolExecutor(READERS) as pool:
            list(pool.map(partial(_take_executions, connection), outlooks))
    return outlooks


def _stored(connection: Connection, count: int, partition: int) -> Outlook:
    # A partition's state has one writer, so all below its open transaction is whole, and a dead owner delays nothing.
    records = read_state(connection, partition, connection.end_offset("state", partition, stable=True))
    restored = rebuild(records, partition, count)
    if restored is None:
        return Outlook(Ledger(partition, partial(owns, partition, count)))
    ledger, progress = restored.ledger, restored.progress
    return Outlook(ledger, progress.control, progress.executions, ledger.limits_version, dict(ledger.stops))


def _take_commands(connection: Connection, outlooks: list[Outlook]) -> None:
    start, at = min(outlook.next_command for outlook in outlooks), now()
    for offset, command in commands(connection, start or None, now=at):
        for outlook in outlooks:
            if offset >= outlook.next_command:
                outlook.pending[offset] = command
                apply(outlook.ledger, command if isinstance(command, Unreadable) else Commanded(at, command))


def _take_executions(connection: Connection, outlook: Outlook) -> None:
    ledger = outlook.ledger
    end, at = connection.end_offset("executions", ledger.partition, stable=True), now()
    first = connection.first_offset("executions", ledger.partition)
    start = first if outlook.next_execution is None else outlook.next_execution
    if start < first:
        # They were deleted unread, so the stored positions are no longer known to be right.
        apply(ledger, Lost(at, "executions", ""))
    for records in scan(connection, "executions", ledger.partition, max(first, start), end):
        for report in decode(connection, "executions", records, at):
            apply(ledger, report if isinstance(report, Unreadable) else Reported(at, report))
        outlook.unbooked += len(records)
        ledger.out.clear()
