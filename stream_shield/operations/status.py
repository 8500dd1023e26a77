"""The desk at a glance, from the topics and the consumer group."""

from confluent_kafka import KafkaException
from msgspec import Struct

from stream_shield.engine.entries import Unreadable
from stream_shield.engine.views import BookView
from stream_shield.errors import InputError
from stream_shield.kafka.connection import TIMEOUT, Connection, now
from stream_shield.operations.attention import Attention, find_attention
from stream_shield.operations.parents import ParentRow, parent_row
from stream_shield.operations.projection import Projection, read_projections
from stream_shield.operations.scope import Scope, Scopes
from stream_shield.operations.status_rows import (
    AccountRow,
    BookRow,
    OrderRow,
    PortfolioRow,
    StopRow,
    account_row,
    book_row,
    order_rows,
    portfolio_row,
    stop_rows,
)


class PartitionRow(Struct):
    """`served` is None if this login may not describe the group."""

    partition: int
    served: bool | None
    instance: str | None
    limits_version: int
    pending_commands: int
    unbooked_executions: int


class PendingRow(Struct):
    offset: int
    kind: str
    scope: str | None
    by: str | None
    reason: str
    partitions: list[int]
    order_id: str | None = None


class Status(Struct):
    at: int
    limits_version: int
    partitions: list[PartitionRow] = []
    books: list[BookRow] = []
    accounts: list[AccountRow] = []
    portfolios: list[PortfolioRow] = []
    working_orders: list[OrderRow] = []
    stops: list[StopRow] = []
    pending: list[PendingRow] = []
    parents: list[ParentRow] = []
    limits_until: int | None = None
    attention: list[Attention] = []


def read_status(connection: Connection, account: str | None = None, symbol: str | None = None) -> Status:
    projections, instances = read_projections(connection, account), _instances(connection)
    status = Status(now(), max(projection.ledger.limits_version for projection in projections))
    for projection in projections:
        ledger, number = projection.ledger, projection.ledger.partition
        served, instance = None if instances is None else number in instances, (instances or {}).get(number)
        status.partitions.append(
            PartitionRow(
                number, served, instance, projection.applied_version, len(projection.pending), projection.unbooked
            )
        )
        for book in ledger.books(account, symbol):
            if book.is_listed or book.is_held or book.is_lost:
                status.books.append(book_row(book, number, served, _labels(book, projection), status.at))
                status.working_orders += order_rows(book)
        owners = [each for name, each in ledger.accounts().items() if account in (None, name)]
        status.accounts += [account_row(each, served, status.at) for each in owners]
        parents = (parent for each in owners for parent in each.parents() if symbol in (None, parent.terms.symbol))
        status.parents += [parent_row(parent, status.at) for parent in parents]
        if ledger.limits_version == status.limits_version:
            status.limits_until = ledger.limits_until
        status.portfolios += [portfolio_row(each) for each in owners if each.limits.has_portfolio]
    scope = Scope(account, symbol)
    if not status.books and scope != Scope():
        raise InputError(f"no book matches {str(scope)!r}: run `stream-shield status` alone to list them")
    status.books.sort(key=lambda row: row.account)
    status.accounts.sort(key=lambda row: row.account)
    status.stops, status.pending = _stops(projections, scope), _pending(projections, scope)
    status.attention = find_attention(status.books, status.working_orders, status.parents, status.at)
    if unserved := [str(row.partition) for row in status.partitions if row.served is False]:
        status.attention.insert(0, Attention(None, "NOT SERVED", "partitions with no instance", unserved))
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


def _labels(book: BookView, projection: Projection) -> list[str]:
    labels = []
    for stop in book.stops:
        applied = stop.key in projection.applied_stops
        labels.append(stop.kind + (f" of {stop.policy_id}" if stop.policy_id else "") + " (pending)" * (not applied))
    return labels


def _stops(projections: list[Projection], scope: Scope) -> list[StopRow]:
    """A stop is applied only once it is so on every partition that it covers."""
    rows: dict[object, StopRow] = {}
    for projection in projections:
        before, after = stop_rows(projection.applied_stops.values()), stop_rows(projection.ledger.stops().values())
        for key, row in (after | before).items():
            if scope.overlaps(row.scope):
                shown = rows.setdefault(key, row)
                if key not in before or key not in after:
                    shown.state = "pending" if key in after else "resume pending"
    return sorted(rows.values(), key=lambda row: (row.since, row.symbol or ""))


def _pending(projections: list[Projection], scope: Scope) -> list[PendingRow]:
    rows: dict[int, PendingRow] = {}
    for projection in projections:
        for offset, command in projection.pending.items():
            covers = Scopes()
            if isinstance(command, Unreadable):
                row = PendingRow(offset, "UNREADABLE", str(covers), None, "it halts the firm", [])
            elif command.kind == "SET_LIMITS":
                row = PendingRow(offset, command.kind, None, command.by, command.reason, [])
            else:
                covers = Scopes.of(command)
                row = PendingRow(offset, command.kind, str(covers), command.by, command.reason, [], command.order_id)
            if covers.overlaps(scope) and (covers.account is None or projection.ledger.owns(covers.account)):
                rows.setdefault(offset, row).partitions.append(projection.ledger.partition)
    return [rows[offset] for offset in sorted(rows)]
