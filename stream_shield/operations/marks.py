"""Changes to a book's mark that an operator makes: a price given by hand, and a split."""

from typing import Literal

from msgspec import Struct

from stream_shield.engine.entries import Reported
from stream_shield.engine.views import BookView
from stream_shield.errors import InputError, ShieldError
from stream_shield.kafka.connection import Connection, now
from stream_shield.kafka.scan import scan
from stream_shield.kafka.tail import messages_of
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import SECOND, exact, is_sane, plain
from stream_shield.model.messages import Alert, Execution, Output
from stream_shield.operations.projection import Projection, read_projections
from stream_shield.operations.sending import submit_reports

REPEAT_DAYS = 7
"""A second split of a book within this many days is taken for the same one, entered twice."""


class BookValue(Struct):
    """`holding` is the part of the position that clearance leaves alone, and `profit` is the whole account's."""

    position: float | None
    holding: float | None
    mark: float | None
    profit: float


class MarkChange(Struct):
    """`after` is what the engine makes of `report`, on the state as it was read."""

    report: Execution
    before: BookValue
    after: BookValue
    imposes_stop: bool
    """Whether the loss that it books passes a loss limit."""
    outcome: Literal["booked", "refused", "pending"] | None = None
    refusal: str | None = None


def price_fault(book: BookView, price: float) -> str | None:
    """The shield halts an account over a report with such a price, so none may be sent."""
    if not is_sane(price):
        return "is not a finite number"
    return None if exact(price) > 0 or book.limits.allow_nonpositive_prices else "is not above zero"


def plan_mark(connection: Connection, account: str, symbol: str, price: float, by: str, reason: str) -> MarkChange:
    projection, book = _read_book(connection, account, symbol)
    if fault := price_fault(book, price):
        raise InputError(f"--price {fault}")
    return _preview(projection, Execution(account, symbol, "MARK", now(), price=price, by=by, reason=reason))


def plan_split(
    connection: Connection,
    account: str,
    symbol: str,
    *,
    ratio: float,
    position: float,
    by: str,
    reason: str,
    is_repeat_meant: bool,
) -> MarkChange:
    """`ratio` is new shares for each old one, and `position` is the broker's, after the split."""
    # The shield refuses the split if the position moves after this moment, as by a colleague's split of the same book.
    read_at = now()
    projection, book = _read_book(connection, account, symbol)
    if not is_repeat_meant and (earlier := _recent_split(connection, projection, book)) is not None:
        raise ShieldError(
            f"nothing was changed, since {account}/{symbol} has had a split in the last {REPEAT_DAYS} days "
            f"({earlier.message}). If this is another one, add --again"
        )
    if book.position is None:
        raise ShieldError("the position is unknown: load it as it is after the split, with `positions load`, first")
    # A broker pays cash for a fraction of a share.
    if not (
        is_sane(position) and (exact(position) == exact(book.position) or abs(position - book.position * ratio) < 1)
    ):
        held, expected = plain(exact(book.position)), plain(exact(book.position * ratio))
        raise InputError(
            f"the ledger has {held}, so --position must be {expected}, or {held} if the OMS has restated it already. "
            "Check --ratio, which is new shares to old, or correct the position with `positions load` first"
        )
    report = Execution(account, symbol, "SPLIT", read_at, position=position, split_ratio=ratio, as_of=read_at)
    report.by, report.reason = by, reason
    return _preview(projection, report)


def submit_change(connection: Connection, change: MarkChange, seconds: float) -> list[int]:
    """Send its report, and set its outcome. Returns the partition if it has not answered."""
    alerts, late = submit_reports(connection, [change.report], seconds)
    change.refusal = None if late else _refusal(change.report, alerts)
    change.outcome = "pending" if late else "booked" if change.refusal is None else "refused"
    return late


def _read_book(connection: Connection, name: str, symbol: str) -> tuple[Projection, BookView]:
    (projection,) = read_projections(connection, name)
    account = projection.ledger.accounts().get(name)
    if account is None or symbol not in account.symbols():
        raise InputError(f"there is no book {name}/{symbol}: `stream-shield status` lists them")
    return projection, account.book(symbol)


def _preview(projection: Projection, report: Execution) -> MarkChange:
    ledger = projection.ledger

    def value() -> BookValue:
        account = ledger.accounts()[report.account]
        book = account.book(report.symbol)
        return BookValue(book.position, None if book.position is None else book.target, book.mark, account.profit)

    before, stops = value(), ledger.stops()
    projection.bookkeeper.take_outputs()
    projection.bookkeeper.apply(Reported(now(), report))
    if (refusal := _refusal(report, projection.bookkeeper.take_outputs())) is not None:
        raise ShieldError(f"nothing was changed. {refusal}")
    return MarkChange(report, before, value(), imposes_stop=ledger.stops() != stops)


def _refusal(report: Execution, outputs: list[Alert] | list[Output]) -> str | None:
    """None if the alerts show that the report was booked."""
    booked = AlertKind.MARKED_BY_HAND if report.status == "MARK" else AlertKind.SPLIT_BOOKED
    identity = report.account, report.symbol, report.by, report.position, report.price
    answers = [
        a for a in outputs if isinstance(a, Alert) and (a.account, a.symbol, a.by, a.position, a.seen) == identity
    ]
    if not answers:
        return "The shield read it and did not book it: see the alerts."
    return None if answers[-1].kind == booked else answers[-1].message


def _recent_split(connection: Connection, projection: Projection, book: BookView) -> Alert | None:
    """One that the shield has booked, or that waits for it."""
    partition = projection.ledger.partition
    start = connection.offsets_since("alerts", [partition], now() - REPEAT_DAYS * 86_400 * SECOND)[partition]
    raised = (
        each
        for page in scan(connection, "alerts", partition, start)
        for each in messages_of(connection, "alerts", page)
    )
    wanted = AlertKind.SPLIT_BOOKED, book.account, book.symbol
    for alerts in projection.pending_splits, raised:
        for alert in alerts:
            if isinstance(alert, Alert) and (alert.kind, alert.account, alert.symbol) == wanted:
                return alert
    return None
