"""The rows of `status`, in plain units. None is a position that is unknown, or a limit that is off."""

from msgspec import Struct

from stream_shield.engine.views import AccountView, BookView, usage
from stream_shield.model.exact import MONEY, double
from stream_shield.model.messages import Side


class BookRow(Struct):
    """Headroom is under `max_inventory`, with working orders taken as filled. Other guards may allow less."""

    account: str
    symbol: str
    partition: int
    served: bool | None
    listed: bool
    position: float | None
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


class PortfolioRow(Struct):
    """At the last marks. The ratios are those that the limits of the same names bound."""

    account: str
    equity: float | None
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
    )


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
        )
        for order in book.working_orders()
    ]


def portfolio_row(account: AccountView) -> PortfolioRow:
    valuation, has_equity = account.valuation(), bool(account.limits.equity)
    ratios = account.ratios() if has_equity else {}
    return PortfolioRow(
        account=account.name,
        equity=valuation.equity / MONEY if has_equity else None,
        gross_exposure=valuation.gross_exposure / MONEY,
        leverage=ratios.get("max_leverage"),
        concentration=ratios.get("max_concentration"),
        expected_shortfall=ratios.get("max_expected_shortfall"),
        drawdown=ratios.get("max_drawdown"),
        books_not_valued=len(account.symbols_not_valued),
    )
