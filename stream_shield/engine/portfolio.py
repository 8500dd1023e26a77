"""An account's exposure, kept as running sums so that a decision never visits the other books."""

from stream_shield.engine.book import Account, Book
from stream_shield.engine.codes import Reason
from stream_shield.engine.ticket import Ticket
from stream_shield.model.exact import MONEY, SCALE, double


def equity_of(account: Account) -> int:
    return account.limits.equity * SCALE * SCALE + account.profit


def revalue(book: Book) -> None:
    """Bring the account's sums up to date with this book."""
    account, limits = book.account, book.limits
    exposure = shortfall = 0
    if book.mark is not None:
        unit = abs(book.mark) * limits.multiplier
        if (long := book.committed(1)) > 0:
            exposure = long * unit
            shortfall = exposure * limits.shortfall_long
        if (short := book.committed(-1)) > 0:
            exposure, shortfall = max(exposure, short * unit), max(shortfall, short * unit * limits.shortfall_short)
    blind = (not book.known and (book.listed or book.lost)) or (book.mark is None and book.is_held)
    account.gross += exposure - book.exposure
    account.shortfall += shortfall - book.shortfall
    if blind != book.blind:
        account.blind_books += 1 if blind else -1
    book.exposure, book.shortfall, book.blind = exposure, shortfall, blind


def portfolio_limits(t: Ticket) -> None:
    book = t.book
    account = book.account
    limits = account.limits
    if not limits.has_portfolio:
        return
    if account.blind_books or book.mark is None:
        t.clip(Reason.PORTFOLIO_UNKNOWN, t.room_to_flat, 0.0, float(account.blind_books))
        return
    unit = abs(book.mark) * book.limits.multiplier
    others, own = (account.gross - book.exposure) * SCALE, unit * SCALE
    equity = max(0, equity_of(account))
    if limits.max_gross_exposure is not None:
        _hold_within(t, Reason.GROSS_EXPOSURE, limits.max_gross_exposure, MONEY, others, own)
    if limits.max_leverage is not None:
        _hold_within(t, Reason.LEVERAGE, limits.max_leverage, equity, others, own)
    if limits.max_concentration is not None:
        _hold_within(t, Reason.CONCENTRATION, limits.max_concentration, equity, 0, own)
    if limits.max_expected_shortfall is not None:
        rate = book.limits.shortfall_long if t.side > 0 else book.limits.shortfall_short
        others = account.shortfall - book.shortfall
        _hold_within(t, Reason.EXPECTED_SHORTFALL, limits.max_expected_shortfall, equity, others, unit * rate)


def _hold_within(t: Ticket, code: str, ratio: int, of: int, others: int, unit: int) -> None:
    """Keep `others` plus `unit` for each unit of this side within `ratio` x `of`, or else allow only room to flat."""
    held = t.committed + t.size
    total = others + held * unit if held > 0 else others
    if total > ratio * of:
        fits = max(0, ratio * of - others) // unit if unit else 0
        t.clip(code, max(0, fits - t.committed), double(ratio), total / (of * SCALE) if of else None)
