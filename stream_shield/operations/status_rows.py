"""The rows of `status`, in plain units. None is a position that is unknown, or a limit that is off."""

from msgspec import Struct

from stream_shield.engine.book import Account, Book
from stream_shield.engine.orders import unfilled
from stream_shield.engine.portfolio import equity_of
from stream_shield.model.exact import MONEY, SCALE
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


def book_row(book: Book, partition: int, served: bool | None, stops: list[str], now: int) -> BookRow:
    limits, episode = book.limits, book.episode
    cap = limits.max_inventory if book.listed else 0
    # The engine turns the day at a book's next decision, so what is stored may be yesterday's spending.
    turned = now >= book.day_ends_at and book.spent_today > 0
    return BookRow(
        book.account.name,
        book.symbol,
        partition,
        served,
        book.listed,
        book.position / SCALE if book.known else None,
        book.buying / SCALE,
        book.selling / SCALE,
        _left(cap if book.known else None, book.committed(1)),
        _left(cap if book.known else None, book.committed(-1)),
        None if episode is None else episode.episode_id,
        _left(limits.max_cumulative_qty, 0 if episode is None else episode.spent),
        _left(limits.max_daily_qty, 0 if turned else book.spent_today),
        turned,
        None if episode is None else episode.deadline,
        stops,
    )


def _left(limit: int | None, used: int) -> float | None:
    return None if limit is None else max(0, limit - used) / SCALE


def order_rows(book: Book) -> list[OrderRow]:
    return [
        OrderRow(
            order.order_id,
            order.account,
            order.symbol,
            order.policy_id,
            order.side,
            order.qty,
            unfilled(tracked) / SCALE,
            order.limit_price,
            order.sent_at,
            tracked.acked,
        )
        for tracked in book.working.values()
        if (order := tracked.order) is not None
    ]


def portfolio_row(account: Account) -> PortfolioRow:
    equity = equity_of(account) if account.limits.equity else None
    largest = max((book.exposure for book in account.books.values()), default=0)
    fall = account.peak_profit - account.profit
    return PortfolioRow(
        account.name,
        None if equity is None else equity / MONEY,
        account.gross / MONEY,
        _ratio(account.gross, equity),
        _ratio(largest, equity),
        _ratio(account.shortfall // SCALE, equity),
        _ratio(fall, None if equity is None else equity + fall),
        account.blind_books,
    )


def _ratio(amount: int, of: int | None) -> float | None:
    return amount / of if of is not None and of > 0 else None
