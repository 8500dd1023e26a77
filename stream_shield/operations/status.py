"""The desk at a glance, from the topics and the consumer group."""

from typing import Literal

from confluent_kafka import KafkaException
from msgspec import Struct

from stream_shield.engine.book import Book
from stream_shield.engine.entries import Unreadable
from stream_shield.engine.records import Stop
from stream_shield.errors import InputError
from stream_shield.kafka.connection import TIMEOUT, Connection, now
from stream_shield.operations.projection import Outlook, read_outlooks
from stream_shield.operations.scope import Scope
from stream_shield.operations.status_rows import BookRow, OrderRow, PortfolioRow, book_row, order_rows, portfolio_row


class PartitionRow(Struct):
    """`served` is None if this login may not describe the group."""

    partition: int
    served: bool | None
    instance: str | None
    limits_version: int
    pending_commands: int
    unbooked_executions: int


class StopRow(Struct):
    kind: str
    account: str | None
    symbol: str | None
    policy_id: str | None
    by: str
    reason: str
    since: int
    state: Literal["applied", "pending", "resume pending"]


class PendingRow(Struct):
    offset: int
    kind: str
    scope: str | None
    by: str | None
    reason: str
    partitions: list[int]


class Status(Struct):
    at: int
    limits_version: int
    partitions: list[PartitionRow]
    books: list[BookRow]
    portfolios: list[PortfolioRow]
    working_orders: list[OrderRow]
    stops: list[StopRow]
    pending: list[PendingRow]


def read_status(connection: Connection, account: str | None = None, symbol: str | None = None) -> Status:
    outlooks, instances = read_outlooks(connection, account), _instances(connection)
    status = Status(now(), max(outlook.ledger.limits_version for outlook in outlooks), [], [], [], [], [], [])
    for outlook in outlooks:
        ledger, number = outlook.ledger, outlook.ledger.partition
        served, instance = None if instances is None else number in instances, (instances or {}).get(number)
        status.partitions.append(
            PartitionRow(number, served, instance, outlook.applied_version, len(outlook.pending), outlook.unbooked)
        )
        for book in ledger.books(account, symbol):
            if book.listed or book.is_held or book.lost:
                status.books.append(book_row(book, number, served, _labels(book, outlook), status.at))
                status.working_orders += order_rows(book)
        owners = [each for name, each in sorted(ledger.accounts.items()) if account in (None, name)]
        status.portfolios += [portfolio_row(each) for each in owners if each.limits.has_portfolio]
    scope = Scope(account, symbol)
    if not status.books and scope != Scope():
        raise InputError(f"no book matches {str(scope)!r}: run `stream-shield status` alone to list them")
    status.books.sort(key=lambda row: row.account)
    status.stops, status.pending = _stops(outlooks, scope), _pending(outlooks, scope)
    return status


def _instances(connection: Connection) -> dict[int, str] | None:
    """The host and member id that holds each partition."""
    group = connection.settings.group_id
    try:
        members = connection.admin.describe_consumer_groups([group], request_timeout=TIMEOUT)[group].result().members
    except KafkaException:
        return None
    return {
        place.partition: f"{member.host.lstrip('/')} {member.member_id[-8:]}"
        for member in members
        for place in member.assignment.topic_partitions
    }


def _labels(book: Book, outlook: Outlook) -> list[str]:
    labels = []
    for stop in book.stops:
        applied = (stop.kind, *Scope.of(stop)) in outlook.applied_stops
        labels.append(stop.kind + (f" of {stop.policy_id}" if stop.policy_id else "") + " (pending)" * (not applied))
    return labels


def _stops(outlooks: list[Outlook], scope: Scope) -> list[StopRow]:
    """A stop is applied only once it is so on every partition that it covers."""
    rows: dict[object, StopRow] = {}
    for outlook in outlooks:
        before, after = outlook.applied_stops, outlook.ledger.stops
        for key, stop in (before | after).items():
            if scope.overlaps(Scope.of(stop)):
                row = rows.setdefault(key, _stop_row(stop))
                if key not in before or key not in after:
                    row.state = "pending" if key in after else "resume pending"
    return sorted(rows.values(), key=lambda row: row.since)


def _stop_row(stop: Stop) -> StopRow:
    return StopRow(stop.kind, stop.account, stop.symbol, stop.policy_id, stop.by, stop.reason, stop.since, "applied")


def _pending(outlooks: list[Outlook], scope: Scope) -> list[PendingRow]:
    rows: dict[int, PendingRow] = {}
    for outlook in outlooks:
        for offset, command in outlook.pending.items():
            covers = Scope()
            if isinstance(command, Unreadable):
                row = PendingRow(offset, "UNREADABLE", str(covers), None, "it halts the firm", [])
            elif command.kind == "SET_LIMITS":
                row = PendingRow(offset, command.kind, None, command.by, command.reason, [])
            else:
                covers = Scope.of(command)
                row = PendingRow(offset, command.kind, str(covers), command.by, command.reason, [])
            if scope.overlaps(covers) and (covers.account is None or outlook.ledger.owns(covers.account)):
                rows.setdefault(offset, row).partitions.append(outlook.ledger.partition)
    return [rows[offset] for offset in sorted(rows)]
