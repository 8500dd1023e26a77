"""The account stays within its limits on gross exposure, leverage, concentration, shortfall and loss."""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Code, Ticket
from stream_shield.engine.ledger.account import Account
from stream_shield.engine.usage import Figures, Usage, Valuation
from stream_shield.limits.resolved import AccountLimits, BookLimits
from stream_shield.model.exact import MONEY, SCALE, double

PORTFOLIO_UNKNOWN: Final = Code(
    "PORTFOLIO_UNKNOWN", "a position of the account was unknown or unmarked", is_blameless=True, counts_working=True
)
GROSS_EXPOSURE: Final = Code("GROSS_EXPOSURE", "gross exposure would have passed its limit", counts_working=True)
LEVERAGE: Final = Code("LEVERAGE", "leverage would have passed its limit", counts_working=True)
CONCENTRATION: Final = Code("CONCENTRATION", "one book would have been too much of equity", counts_working=True)
EXPECTED_SHORTFALL: Final = Code(
    "EXPECTED_SHORTFALL", "expected shortfall would have passed its limit", counts_working=True
)


class PortfolioLimits(Control):
    def check(self, t: Ticket) -> None:
        book = t.book
        account = book.account
        limits = account.limits
        if not limits.has_portfolio:
            return
        portfolio, mark, multiplier = account.portfolio, book.mark.price, book.conversion.multiplier
        if portfolio.unvalued or mark is None or multiplier is None:
            if t.clip(PORTFOLIO_UNKNOWN, t.room_to_flat, 0.0, float(len(portfolio.unvalued))):
                t.checks[-1].symbol = min(portfolio.unvalued) if portfolio.unvalued else book.symbol
            return
        unit = abs(mark) * multiplier
        others, own = (portfolio.gross - book.contribution.exposure) * SCALE, unit * SCALE
        equity = max(0, account.equity_at(portfolio.profit))
        if limits.max_gross_exposure is not None:
            _hold_within(t, GROSS_EXPOSURE, limits.max_gross_exposure, MONEY, others, own)
        if limits.max_leverage is not None:
            _hold_within(t, LEVERAGE, limits.max_leverage, equity, others, own)
        if limits.max_concentration is not None:
            _hold_within(t, CONCENTRATION, limits.max_concentration, equity, 0, own)
        if limits.max_expected_shortfall is not None:
            rate = book.limits.shortfall_long if t.side > 0 else book.limits.shortfall_short
            others = portfolio.shortfall - book.contribution.shortfall
            _hold_within(t, EXPECTED_SHORTFALL, limits.max_expected_shortfall, equity, others, unit * rate)

    def recheck(self, t: Ticket) -> None:
        self.check(t)

    def usage(self, figures: Figures, limits: BookLimits, account: AccountLimits) -> list[Usage]:
        """As the valuation stands. The order in `figures` is not added to it."""
        if figures.valuation is None:
            return []
        return [
            Usage(key, amount, limit * base)
            for key, limit, amount, base in ratios(figures.valuation, account)
            if limit is not None
        ]


def ratios(valuation: Valuation, limits: AccountLimits) -> list[tuple[str, int | None, int, int]]:
    """Each portfolio limit's key, its value if it is on, and the amount and base of the ratio it bounds."""
    equity, gross = max(0, valuation.equity), valuation.gross_exposure * SCALE
    found = [
        ("max_gross_exposure", limits.max_gross_exposure, gross, MONEY),
        ("max_leverage", limits.max_leverage, gross, equity),
        ("max_concentration", limits.max_concentration, valuation.exposure * SCALE, equity),
        ("max_expected_shortfall", limits.max_expected_shortfall, valuation.expected_shortfall, equity),
    ]
    if valuation.fall is not None and valuation.peak_equity is not None:
        found.append(("max_drawdown", limits.max_drawdown, valuation.fall * SCALE, valuation.peak_equity))
    if valuation.profit_today is not None:
        loss = limits.max_daily_loss
        limit = None if loss is None else loss // (SCALE * SCALE)
        found.append(("max_daily_loss", limit, max(0, -valuation.profit_today) * SCALE, MONEY))
    return found


def is_overexposed(account: Account) -> bool:
    """Whether its books together, with their working orders, are past a limit."""
    limits, portfolio, equity = account.limits, account.portfolio, max(0, account.equity_at(account.portfolio.profit))
    sums = [
        (limits.max_gross_exposure, portfolio.gross * SCALE, MONEY),
        (limits.max_leverage, portfolio.gross * SCALE, equity),
        (limits.max_expected_shortfall, portfolio.shortfall, equity),
    ]
    return any(limit is not None and amount > limit * base for limit, amount, base in sums)


def has_lost_the_day(account: Account, profit: int) -> bool:
    """Whether that profit would be past `max_daily_loss`."""
    limit = account.limits.max_daily_loss
    return limit is not None and account.portfolio.profit_at_day_start - profit > limit


def is_drawn_down(account: Account, profit: int) -> bool:
    """Whether that profit would be past `max_drawdown`: a fall from the peak, as a share of equity at the peak."""
    limit, peak = account.limits.max_drawdown, account.portfolio.peak_profit
    return limit is not None and profit < peak and (peak - profit) * SCALE > limit * account.equity_at(peak)


def _hold_within(t: Ticket, code: Code, limit: int, base: int, others: int, unit: int) -> None:
    """Keep the other books' amount, plus `unit` for each unit held on this side, within `limit` x `base`.

    An order towards flat always fits.
    """
    held = t.committed + t.size
    total = others + held * unit if held > 0 else others
    if total > limit * base:
        fits = max(0, limit * base - others) // unit if unit else 0
        mark, cited = abs(t.book.mark.price or 0), abs(t.cited_bid + t.cited_ask) // 2
        is_blamed = not mark or others + (total - others) * cited // mark > limit * base
        t.clip(code, max(0, fits - t.committed), double(limit), total / (base * SCALE) if base else None, is_blamed)


PORTFOLIO: Final = PortfolioLimits(
    "Portfolio", PORTFOLIO_UNKNOWN, GROSS_EXPOSURE, LEVERAGE, CONCENTRATION, EXPECTED_SHORTFALL
)
