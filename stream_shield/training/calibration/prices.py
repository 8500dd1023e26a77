"""Reads a file of daily prices as simple returns, and refuses a history that would give a wrong daily figure."""

import math
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stream_shield.errors import InputError
from stream_shield.files.table_times import DAY
from stream_shield.files.tables import Column, Table, TableOptions

MIN_RETURNS = 200
"""The fewest returns that put ten days in the worst 5%."""
MAX_PRICES = 50_000
LONG_GAP_DAYS = 10
SUSPECT_RATIO = 1.45
"""A three-for-two split moves the price by more than this."""

_ADJUSTED = ("adj close", "adjusted close", "close adj", "adjusted", "adj price")
_PLAIN = ("close", "close/last", "closing price", "close price", "px last", "last", "last price", "settle", "price")
COLUMNS = (
    Column("date", ("date", "trade date", "observation date", "day", "datetime", "timestamp", "time"), "time"),
    Column("price", (*_ADJUSTED, *_PLAIN, "value"), "number"),
    Column("symbol", ("ticker",), required=False),
)


@dataclass(frozen=True)
class History:
    returns_pct: NDArray[np.float64]
    first: date
    last: date
    column: str | None
    notes: list[str]


def read_history(path: Path, options: TableOptions | None = None) -> History:
    table = Table(path, COLUMNS, options)
    by_time, unpriced = _read_prices(table)
    if len(by_time) <= MIN_RETURNS:
        raise InputError(
            f"{path} has {len(by_time)} prices, too few for a tail estimate: give at least {MIN_RETURNS + 1} days"
        )
    times = sorted(by_time)
    prices = np.array([by_time[time] for time in times])
    # Rounded, since daylight saving moves the time of a close by an hour in UTC.
    gaps = np.rint(np.diff(times) / DAY)
    if gaps.min() == 0:
        raise InputError(f"{path} has several prices on {_day(times[gaps.argmin()])}: give one close a day")
    if np.mean(gaps <= 4) < 0.9:
        raise InputError(
            f"{path} is not daily, as over a tenth of its prices are 5 or more days apart: give daily ones"
        )
    ratios = prices[1:] / prices[:-1]
    if np.ptp(ratios) < 1e-9:
        raise InputError(f"{path} has the same return every day, so it shows no risk: check --columns price=COLUMN")

    notes = [f"Rows without a price, skipped: {unpriced}."] if unpriced else []
    if gaps.max() > LONG_GAP_DAYS:
        notes.append(f"The {gaps.max():.0f} days after {_day(times[gaps.argmax()])} have no price, and count as one.")
    if (still := np.mean(ratios == 1)) > 0.2:
        notes.append(f"The price stands still on {still:.0%} of days. Closed days that were filled in understate risk.")
    largest = int(np.abs(np.log(ratios)).argmax())
    if not 1 / SUSPECT_RATIO < ratios[largest] < SUSPECT_RATIO:
        notes.append(
            f"The price moved {ratios[largest] - 1:+.0%} on {_day(times[largest + 1])}. "
            "If that is a split or a slip, use adjusted or corrected prices."
        )
    return History(100 * (ratios - 1), _day(times[0]), _day(times[-1]), table.heading("price"), notes)


def _read_prices(table: Table) -> tuple[dict[int, float], int]:
    """The prices by time, and the number of dated rows that had none."""
    by_time: dict[int, float] = {}
    unpriced, first_symbol = 0, None
    for time, price, symbol in table:
        if price is None or math.isnan(price):
            unpriced += time is not None
            continue
        if time is None:
            raise table.error("the price has no date: add it, or remove the line")
        if not 1e-15 <= price <= 1e15:
            raise table.error(f"{price:g} is no price to take a return from: correct it, or leave the cell empty")
        first_symbol = first_symbol or symbol
        if symbol and symbol != first_symbol:
            raise table.error(f"{symbol[:30]!r} follows {first_symbol[:30]!r}: give each symbol a file of its own")
        if by_time.setdefault(time, price) != price:
            raise table.error(f"{_day(time)} has a second price: give one close a day, for one symbol")
        if len(by_time) > MAX_PRICES:
            raise table.error(f"the file is past the limit of {MAX_PRICES:,} prices: give one close a day")
    return by_time, unpriced


def _day(time: int) -> date:
    return date(1970, 1, 1) + timedelta(microseconds=time)
