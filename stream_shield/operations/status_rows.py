"""The rows of `status`, in plain units. None is a position that is unknown, or a limit that is off."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from stream_shield.engine.records import Stop
from stream_shield.engine.views import AccountView, BookView, is_loss_stop, usage
from stream_shield.model.exact import MONEY, double
from stream_shield.model.messages import Side
from stream_shield.operations.scope import Scope


class BookRow(Struct):
    """Headroom is under `max_inventory`, with working orders taken as filled. Other guards may allow less."""

    account: str
    symbol: str
    partition: int
    served: bool | None
    listed: bool
    position: float | None
    holding: float | None
    """The part of the position that clearance leaves alone, which is its target."""
    mark: float | None
    marked_by_hand: bool
    unmarked: bool
    """It is held, and has no mark or an expired one."""
    working_buy_qty: float
    working_sell_qty: float
    buy_headroom: float | None
    sell_headroom: float | None
    episode_id: str | None
    episode_budget_left: float | None
    daily_budget_left: float | None
    day_turned_over: bool
    deadline: int | None
    stops: list[str]
    uncleared: float
    """What its episode has built and not yet undone."""


class OrderRow(Struct):
    order_id: str
    account: str
    symbol: str
    policy_id: str
    side: Side
    qty: float
    working_qty: float
    limit_price: float
    sent_at: int
    acknowledged: bool
    time_in_force: Literal["IOC", "DAY"]
    send_by: int
    cancel: Literal["sent", "failed"] | None
    """A cancel has failed once it is rejected, or unanswered for `max_unacked_sec`."""


class StopRow(Struct):
    """One cause of a stop. `alert_kind` is set if the shield imposed it."""

    kind: str
    account: str | None
    symbol: str | None
    policy_id: str | None
    by: str
    reason: str
    since: int
    alert_kind: str | None
    needs_second_name: bool
    state: Literal["applied", "pending", "resume pending"] = "applied"

    @property
    def scope(self) -> Scope:
        return Scope(self.account, self.symbol, self.policy_id)


class AccountRow(Struct):
    account: str
    profit: float
    """At the last marks, since the shield first ran the account. A loss is negative."""
    symbols_not_valued: list[str]
    """Those that are unmarked, or whose position is unknown. `profit` may be missing their moves."""
    mode: str
    profit_today: float
    """Since `day_starts_at`."""
    books_held: int
    long_value: float
    short_value: float
    """Of the positions at their marks, without working orders."""
    working_orders: int


class PortfolioRow(Struct):
    """At the last marks. The ratios are those that the limits of the same names bound."""

    account: str
    equity: float | None
    """The limits' `equity`, plus profit and loss."""
    equity_for_ratios: float | None
    """The limits' `equity`, less any loss."""
    gross_exposure: float
    leverage: float | None
    concentration: float | None
    expected_shortfall: float | None
    drawdown: float | None
    books_not_valued: int


def book_row(book: BookView, partition: int, served: bool | None, stops: list[str], now: int) -> BookRow:
    figures = book.figures(now)
    uses = {(each.limit, each.side): each for each in usage(figures, book.limits, book.account_limits)}

    def left(limit: str, side: int | None = None) -> float | None:
        use = uses.get((limit, side))
        # A book that the limits no longer list may only get flat.
        if use is not None and side is not None and not book.is_listed:
            use.allowed = 0
        return None if use is None else use.left

    return BookRow(
        account=book.account,
        symbol=book.symbol,
        partition=partition,
        served=served,
        listed=book.is_listed,
        position=book.position,
        holding=None if book.position is None else book.target,
        mark=book.mark,
        marked_by_hand=book.is_marked_by_hand,
        unmarked=_is_unmarked(book, served, now),
        working_buy_qty=double(figures.buying),
        working_sell_qty=double(figures.selling),
        buy_headroom=left("max_inventory", 1),
        sell_headroom=left("max_inventory", -1),
        episode_id=book.episode_id,
        episode_budget_left=left("max_cumulative_qty"),
        daily_budget_left=left("max_daily_qty"),
        day_turned_over=book.has_day_turned(now),
        deadline=book.deadline,
        stops=stops,
        uncleared=book.uncleared,
    )


def _is_unmarked(book: BookView, served: bool | None, now: int) -> bool:
    """With no instance serving the book, nothing renews its mark, and nothing records that it has expired."""
    return book.is_unmarked or (not served and book.is_mark_overdue(now))


def order_rows(book: BookView) -> list[OrderRow]:
    return [
        OrderRow(
            order_id=order.order_id,
            account=book.account,
            symbol=book.symbol,
            policy_id=order.message.policy_id,
            side=order.side,
            qty=order.qty,
            working_qty=order.unfilled,
            limit_price=order.message.limit_price,
            sent_at=order.message.sent_at,
            acknowledged=order.is_acknowledged,
            time_in_force=order.message.time_in_force,
            send_by=order.message.send_by,
            cancel="failed" if order.has_cancel_failed else "sent" if order.is_cancelling else None,
        )
        for order in book.working_orders()
    ]


def stop_rows(stops: Iterable[Stop]) -> dict[object, StopRow]:
    """A row for each cause, under a key that is the same on every partition."""
    return {
        (stop.key, cause.by, cause.reason): StopRow(
            *stop.key,
            by=cause.by,
            reason=cause.reason,
            since=cause.since,
            alert_kind=cause.alert_kind,
            needs_second_name=is_loss_stop(cause),
        )
        for stop in stops
        for cause in stop.causes
    }


def account_row(account: AccountView, served: bool | None, now: int) -> AccountRow:
    books = account.books()
    values = [book.value for book in books if book.value is not None]
    return AccountRow(
        account=account.name,
        profit=account.profit,
        symbols_not_valued=[
            book.symbol
            for book in books
            if _is_unmarked(book, served, now) or (book.position is None and (book.is_listed or book.is_lost))
        ],
        mode="observe" if account.limits.is_observed else "live",
        profit_today=account.profit_today(now),
        books_held=sum(bool(book.position) for book in books),
        long_value=sum([value for value in values if value > 0], 0.0),
        short_value=sum([-value for value in values if value < 0], 0.0),
        working_orders=sum(len(book.working_orders()) for book in books),
    )


def portfolio_row(account: AccountView) -> PortfolioRow:
    valuation, has_equity = account.valuation(), bool(account.limits.equity)
    ratios = account.ratios() if has_equity else {}
    return PortfolioRow(
        account=account.name,
        equity=double(account.limits.equity) + account.profit if has_equity else None,
        equity_for_ratios=valuation.equity / MONEY if has_equity else None,
        gross_exposure=valuation.gross_exposure / MONEY,
        leverage=ratios.get("max_leverage"),
        concentration=ratios.get("max_concentration"),
        expected_shortfall=ratios.get("max_expected_shortfall"),
        drawdown=ratios.get("max_drawdown"),
        books_not_valued=len(account.symbols_not_valued),
    )
