"""What code outside the engine may read of a ledger, and how it asks the controls how much of each limit is in use.

Views only read, and each copies what it walks through, so another thread may use one while the engine runs.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from stream_shield.engine.controls.chain import CHAIN
from stream_shield.engine.controls.portfolio import ratios
from stream_shield.engine.events import AccountValued
from stream_shield.engine.handlers.marks import mark_expires_at
from stream_shield.engine.handlers.stops import LOSS_STOPS
from stream_shield.engine.ledger.account import Account
from stream_shield.engine.ledger.book import NO_LIMITS, Book, empty_book
from stream_shield.engine.ledger.orders.tracked import TrackedOrder
from stream_shield.engine.ledger.parent import ParentOrder
from stream_shield.engine.records import Cause, Stop, StopKey
from stream_shield.engine.usage import Figures, Usage, Valuation
from stream_shield.limits.resolved import AccountLimits, BookLimits, Limits
from stream_shield.model.exact import MONEY, SCALE, double, exact
from stream_shield.model.messages import Decision, Order, Side

if TYPE_CHECKING:
    from stream_shield.engine.ledger.ledger import Ledger


def usage(figures: Figures, limits: BookLimits, account: AccountLimits) -> list[Usage]:
    """Every control's answer, in the order of the chain."""
    return [each for control in CHAIN for each in control.usage(figures, limits, account)]


def figures_of(decision: Decision, limits: BookLimits) -> Figures:
    """The book as an admitted proposal found it, with the quantity that it asked for and the quote that it cited."""
    return Figures(
        position=None if decision.position is None else exact(decision.position),
        buying=exact(decision.working_buy_qty or 0.0),
        selling=exact(decision.working_sell_qty or 0.0),
        spent_in_episode=_spent(limits.max_cumulative_qty, decision.episode_budget_left),
        spent_today=_spent(limits.max_daily_qty, decision.daily_budget_left),
        qty=exact(decision.proposed_qty),
        bid=None if decision.bid is None else exact(decision.bid),
        ask=None if decision.ask is None else exact(decision.ask),
    )


def _spent(budget: int | None, left: float | None) -> int | None:
    return None if budget is None or left is None else budget - exact(left)


def valuation_of(event: AccountValued) -> Valuation:
    return Valuation(
        equity=exact(event.equity) * SCALE**2,
        gross_exposure=exact(event.gross_exposure) * SCALE**2,
        exposure=exact(event.exposure) * SCALE**2,
        expected_shortfall=exact(event.expected_shortfall) * SCALE**3,
    )


def is_loss_stop(cause: Cause) -> bool:
    """Whether only a resume with a second name lifts it."""
    return cause.alert_kind in LOSS_STOPS


class OrderView:
    """One of the shield's orders. Quantities are in plain units. `message` is what the OMS was sent."""

    def __init__(self, order: TrackedOrder) -> None:
        self.order_id, self.symbol = order.order_id, order.symbol
        self.side: Side = "BUY" if order.side > 0 else "SELL"
        self.message: Order = order.sent
        self.qty, self.filled, self.unfilled = double(order.qty or 0), double(order.filled), double(order.unfilled)
        self.has_ended = order.state == "ENDED"
        self.is_acknowledged, self.is_cancelling = order.is_acknowledged, order.is_cancelling
        self.has_cancel_failed = order.has_cancel_alert
        """Whether a cancel of it was rejected, or has gone unanswered for `max_unacked_sec`."""


class ParentView:
    """Quantities and prices are in plain units. `deadline` is `end_at`, or the close before it."""

    def __init__(self, parent: ParentOrder, account: Account) -> None:
        self.terms, self.state, self.deadline = parent.terms, parent.state, parent.run.deadline
        self.starts_at = max(parent.received_at, parent.terms.start_at or 0)
        self.is_stopped = parent.is_suspended or bool(account.parents.doubted)
        """Whether it waits for a revision that could not be read, or made no sense, to be sent again."""
        self.is_observed = account.limits.is_observed
        self.is_halted = account.books[self.terms.symbol].stop("HALT", self.terms.policy_id) is not None
        self.filled, self.working = double(parent.filled), double(max(0, parent.run.spent - parent.filled))
        self.avg_price = double(parent.paid // parent.filled) if parent.filled else None
        self.arrival_price = None if parent.arrival_price is None else double(parent.arrival_price)


class BookView:
    def __init__(self, book: Book) -> None:
        self._book, episode = book, book.episode
        self.account, self.symbol = book.account.name, book.symbol
        self.limits, self.account_limits = book.limits, book.account.limits
        self.is_listed, self.is_retired, self.is_held = book.is_listed, book.is_retired, book.is_held
        self.position = double(book.position.qty) if book.position.is_known else None
        """In plain units, and None while it is unknown."""
        self.is_lost = book.position.is_lost
        self.stated_at = book.position.stated_at
        """The `sent_at` of the last position report that was adopted."""
        self.target = double(book.target)
        """The position that clearance aims at."""
        self.mark = book.mark.reference
        self.is_marked_by_hand = book.mark.by_hand_until is not None
        self.is_unmarked = book.is_held and (book.mark.price is None or book.mark.has_expired)
        self.episode_id = None if episode is None else episode.episode_id
        self.deadline = None if episode is None else episode.deadline
        self.stops = book.stops
        self.uncleared = double(abs(book.uncleared))
        """What its episode has built and not yet undone."""
        price, multiplier = book.mark.price, book.conversion.multiplier
        self.value = None if price is None or multiplier is None else book.position.qty * price * multiplier / MONEY
        """The position at its mark, in the account's currency. None with no mark or rate."""

    def figures(self, now: int) -> Figures:
        """As a decision at that moment would find them."""
        book = self._book
        return Figures(
            position=book.position.qty if book.position.is_known else None,
            buying=book.working.buying,
            selling=book.working.selling,
            spent_in_episode=0 if book.episode is None else book.episode.spent,
            spent_today=book.day.spent_at(now, book.account.limits),
        )

    def has_day_turned(self, now: int) -> bool:
        """Whether it last traded on an earlier day."""
        return now >= self._book.day.ends_at and self._book.day.spent > 0

    def is_mark_overdue(self, now: int) -> bool:
        """Whether it is held, and its mark is so old that a running shield would have renewed or expired it."""
        expires_at = mark_expires_at(self._book)
        return expires_at is not None and now >= expires_at

    def why_outdated(self, as_of: int) -> str | None:
        """Why a statement of the position at that time would be refused, if it would."""
        return self._book.why_outdated(as_of)

    def working_orders(self) -> list[OrderView]:
        return [OrderView(order) for order in self._book.working.by_id.copy().values()]


class AccountView:
    def __init__(self, account: Account) -> None:
        self._account = account
        self.name, self.limits = account.name, account.limits
        self.symbols_not_valued = sorted(account.portfolio.unvalued.copy())
        """With portfolio limits: those whose position is unknown, or that are held and unmarked."""
        self.profit = account.portfolio.profit / MONEY
        """Profit and loss at the last marks, since the shield first ran the account."""

    def symbols(self) -> list[str]:
        return sorted(self._account.books.copy())

    def books(self) -> list[BookView]:
        return [self.book(symbol) for symbol in self.symbols()]

    def book(self, symbol: str) -> BookView:
        """For a symbol with no book, the one that a report would open."""
        account = self._account
        return BookView(account.books.get(symbol) or Book(account, empty_book(account, symbol), NO_LIMITS, set()))

    def parents(self) -> list[ParentView]:
        return [ParentView(parent, self._account) for _, parent in sorted(self._account.parents.by_id.copy().items())]

    def profit_today(self, now: int) -> float:
        portfolio = self._account.portfolio
        return (portfolio.profit - portfolio.profit_at_day_start) / MONEY if now < portfolio.day_ends_at else 0.0

    def order(self, order_id: str) -> OrderView | None:
        order = self._account.orders.own.get(order_id)
        return None if order is None else OrderView(order)

    def valuation(self) -> Valuation:
        """At the last marks. `exposure` is that of its largest book."""
        portfolio = self._account.portfolio
        return Valuation(
            equity=self._account.equity_at(portfolio.profit),
            gross_exposure=portfolio.gross,
            exposure=max((book.contribution.exposure for book in self._account.books.copy().values()), default=0),
            expected_shortfall=portfolio.shortfall,
            fall=max(0, portfolio.peak_profit - portfolio.profit),
            peak_equity=self._account.equity_at(portfolio.peak_profit),
            profit_today=portfolio.profit - portfolio.profit_at_day_start,
        )

    def usage(self) -> list[Usage]:
        """Of its portfolio limits."""
        return usage(Figures(valuation=self.valuation()), NO_LIMITS, self.limits) if self.limits.has_portfolio else []

    def ratios(self) -> dict[str, float | None]:
        """What each portfolio limit bounds, by its key, whether it is on or not. None where there is no equity."""
        found = ratios(self.valuation(), self.limits)
        return {key: amount / (base * SCALE) if base > 0 else None for key, _, amount, base in found}


class LedgerView:
    def __init__(self, ledger: "Ledger") -> None:
        self._ledger = ledger
        self.partition = ledger.partition

    @property
    def limits(self) -> Limits | None:
        return None if self._ledger.in_force is None else self._ledger.in_force.limits

    @property
    def limits_version(self) -> int:
        return self._ledger.limits_version

    @property
    def limits_until(self) -> int | None:
        """When the limits lapse, if they are temporary."""
        return None if self._ledger.in_force is None else self._ledger.in_force.until

    def owns(self, account: str) -> bool:
        return self._ledger.owns(account)

    def __contains__(self, account: object) -> bool:
        """Whether the limits list the account, or once did, on this partition."""
        return account in self._ledger.accounts

    def accounts(self) -> dict[str, AccountView]:
        return {name: AccountView(account) for name, account in sorted(self._ledger.accounts.copy().items())}

    def books(self, account: str | None = None, symbol: str | None = None) -> Iterator[BookView]:
        return map(BookView, self._ledger.books(account, symbol))

    def stops(self) -> dict[StopKey, Stop]:
        return self._ledger.stops.by_key.copy()

    def symbols(self) -> set[tuple[str, BookLimits]]:
        """Each symbol that needs quotes, with the limits of its books."""
        symbols = {(book.symbol, book.limits) for book in self._ledger.books() if book.has_limits}
        fallback = None if self._ledger.in_force is None else self._ledger.in_force.fallback
        return symbols.union(*(books.items() for books in fallback.limits.books.values())) if fallback else symbols
