"""Which changes of limits the journal cannot evaluate exactly, and how a review words them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from stream_shield.limits.changes import EVERY_ACCOUNT, compare, settings_by_place
from stream_shield.limits.resolved import Limits

_JOIN = "the journal holds the quote at hand when each recorded wait ended, and a wait could now end at another time"
_TIMERS = "slices are tried and marks expire only when the recorded timers fired"
_PRICE = "the order's price or lifetime changes, and its recorded fills are assumed all the same"
_NO_MARKS = "the account had no portfolio limits, so the marks of its other books may be some seconds old"
_REFERENCES = "the journal holds the reference prices that the recorded limits gave, not the quotes behind them"
_FEW_MARKS = "between proposals, the journal holds only the marks that mattered under the recorded limit"
_NO_QUOTES = "the journal holds no quotes for a book that was not permitted"

INEXACT = {
    **dict.fromkeys(("max_quote_wait_sec", "max_quote_age_sec", "max_proposal_age_sec", "policies"), _JOIN),
    **dict.fromkeys(("terminal_horizon_sec", "max_carry", "max_episode_sec"), _TIMERS),
    **dict.fromkeys(
        ("clearance_interval_sec", "clearance_grace_sec", "clear_holdings", "max_mark_age_sec", "session"), _TIMERS
    ),
    **dict.fromkeys(("max_spread", "max_jump_bps", "jump_confirm_sec"), _REFERENCES),
    **dict.fromkeys(("max_drawdown", "max_daily_loss", "price_band_bps"), _FEW_MARKS),
    **dict.fromkeys(("price_collar_bps", "tick_size", "max_order_age_sec"), _PRICE),
    **dict.fromkeys(("currency", "rate", "rate_is_inverse"), "the journal holds only the rates that were in use"),
    "mode": "an observed account has no orders, and so no twins to take fills from",
    "allow_nonpositive_prices": "the journal holds the one quote of each number that the recorded limits chose",
    "inventory_source": "the journal holds positions only from the source that was in use",
}
PORTFOLIO = ("max_gross_exposure", "max_leverage", "max_concentration", "max_expected_shortfall")


class LimitChange(NamedTuple):
    """`key` is `permitted` for a book that only one side lists. `inexact` says why a what-if is an estimate.

    `account` is None for a cap of the firm's.
    """

    account: str | None
    symbol: str | None
    key: str
    before: Any
    after: Any
    inexact: str | None

    def __str__(self) -> str:
        return f"{self.key} from {_shown(self.before)} to {_shown(self.after)}"


def limit_changes(old: Limits, new: Limits) -> Iterator[LimitChange]:
    in_both = settings_by_place(old).keys() & settings_by_place(new).keys()
    for change in compare(old, new):
        for account, symbol in change.places:
            if account == EVERY_ACCOUNT:
                yield LimitChange(None, symbol, change.limit, change.before, change.after, None)
            elif change.limit == "book":
                is_new = change.before is None
                yield LimitChange(account, symbol, "permitted", not is_new, is_new, _NO_QUOTES if is_new else None)
            elif (account, symbol) in in_both:
                is_first_portfolio_limit = change.limit in PORTFOLIO and not old.accounts[account].has_portfolio
                inexact = _NO_MARKS if is_first_portfolio_limit else INEXACT.get(change.limit)
                yield LimitChange(account, symbol, change.limit, change.before, change.after, inexact)


def described(changes: list[LimitChange]) -> list[str]:
    """One phrase for each distinct change, with the books that it applies to."""
    places: dict[str, list[str]] = {}
    for change in changes:
        places.setdefault(str(change), []).append(" ".join(filter(None, (change.account or "the firm", change.symbol))))
    return [
        f"{change} for {', '.join(where[:3])}{f' and {len(where) - 3:,} more' if where[3:] else ''}"
        for change, where in places.items()
    ]


def _shown(value: Any) -> str:
    if value is None or value == float("inf"):
        return "off"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return ", ".join(map(str, value)) or "none"
    return f"{value:,.15g}" if isinstance(value, int | float) else str(value)
