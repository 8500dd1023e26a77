"""Readings of the ledgers and the market. They are taken beside the loop, so they copy what they walk through."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence

from stream_shield.engine.book import Account
from stream_shield.engine.ledger import Ledger
from stream_shield.engine.market import Market
from stream_shield.engine.portfolio import equity_of
from stream_shield.model.exact import MONEY, SCALE, SECOND
from stream_shield.telemetry.counts import OTHER

OLDEST_SYMBOLS = 100
ALL_ACCOUNTS = "(all)"
MOST_UTILISATION = 10
"""What a limit with no room at all, such as one of zero, shows when anything counts against it."""


def utilisation(ledgers: Sequence[Ledger], now: int) -> dict[tuple[str, str], float]:
    """By account and limit, where 1 is at the limit. A book's limit shows the account's fullest book."""
    shares: dict[tuple[str, str], float] = {}
    for ledger in ledgers:
        for name, account in ledger.accounts.copy().items():
            for limit, used, allowed in _uses(account, now):
                share = used / allowed if used < allowed * MOST_UTILISATION else MOST_UTILISATION * bool(used)
                shares[name, limit] = max(share, shares.get((name, limit), 0.0))
    return shares


def _uses(account: Account, now: int) -> Iterator[tuple[str, int, int]]:
    for book in account.books.copy().values():
        limits, episode = book.limits, book.episode
        if book.listed:
            yield "max_inventory", max(book.committed(1), book.committed(-1)), limits.max_inventory
            if limits.max_cumulative_qty is not None:
                is_open = episode is not None and now < episode.deadline
                yield "max_cumulative_qty", episode.spent if episode and is_open else 0, limits.max_cumulative_qty
            if limits.max_daily_qty is not None:
                yield "max_daily_qty", book.spent_today if now < book.day_ends_at else 0, limits.max_daily_qty
    own, equity = account.limits, max(0, equity_of(account))
    largest = max((book.exposure for book in account.books.copy().values()), default=0) if own.has_portfolio else 0
    fall = account.peak_profit - account.profit
    for name, ratio, used, of in (
        ("max_gross_exposure", own.max_gross_exposure, account.gross * SCALE, MONEY),
        ("max_leverage", own.max_leverage, account.gross * SCALE, equity),
        ("max_concentration", own.max_concentration, largest * SCALE, equity),
        ("max_expected_shortfall", own.max_expected_shortfall, account.shortfall, equity),
        ("max_drawdown", own.max_drawdown, fall * SCALE, equity_of(account) + fall),
    ):
        if ratio is not None:
            yield name, max(0, used), ratio * of


def stops(ledgers: Sequence[Ledger]) -> Counter[tuple[str, str]]:
    """By account and kind. A stop that several partitions hold counts once."""
    scopes = {scope for ledger in ledgers for scope in ledger.stops.copy()}
    known = {name for ledger in ledgers for name in ledger.accounts.copy()}
    counts = Counter({(ALL_ACCOUNTS, "HALT"): 0, (ALL_ACCOUNTS, "REDUCE_ONLY"): 0})
    for kind, account, _, _ in scopes:
        counts[ALL_ACCOUNTS if account is None else account if account in known else OTHER, kind] += 1
    return counts


def quote_ages(market: Market, now: int, started_at: int) -> dict[str, float]:
    """Seconds, for the symbols with the oldest quotes. One that has had none counts from the start."""
    latest = {symbol: tape.latest for symbol, tape in market.tapes.copy().items()}
    dates = [(started_at if quote is None else quote.sent_at, symbol) for symbol, quote in latest.items()]
    return {symbol: (now - date) / SECOND for date, symbol in heapq.nsmallest(OLDEST_SYMBOLS, dates)}
