"""The keys of the limits file, each with its range, the way that it tightens, and its default."""

import datetime as dt
import zoneinfo
from itertools import pairwise
from math import inf
from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from stream_shield.limits.sessions import MIC, HoursSession
from stream_shield.limits.tightening import Rule, executions, fewer, higher, higher_but_finite, lower, neither
from stream_shield.model.exact import LARGEST, exact
from stream_shield.model.messages import MAX_NAME, SHIELD


def _finite(value: float) -> float:
    if value > LARGEST:
        raise ValueError(f"cannot be switched off: it must be a finite number, at most {LARGEST:g}")
    return value


def _time_of_day(value: object) -> str:
    try:
        return dt.datetime.strptime(str(value) + ":00" * (str(value).count(":") == 1), "%H:%M:%S").time().isoformat()
    except ValueError:
        raise ValueError('must be a 24-hour time such as "17:00"') from None


def _zone(name: str) -> str:
    try:
        return zoneinfo.ZoneInfo(name).key
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError('must be an IANA time zone such as "America/New_York"') from None


def _session(text: str) -> str:
    if MIC.fullmatch(text.strip().upper()):
        return text.strip().upper()
    HoursSession(text)
    return text.strip()


def _ticks(value: object) -> object:
    if isinstance(value, list | tuple):
        rows = [row for row in value if isinstance(row, list | tuple) and len(row) == 2]
        is_numbers = 0 < len(rows) == len(value) <= 100 and all(type(n) in (int, float) for row in rows for n in row)
        if not is_numbers or rows[0][0] != 0 or not all(1e-9 <= tick <= LARGEST for _, tick in rows):
            raise ValueError("must be a number, or rows of from-price and tick such as [[0, 0.0001], [1, 0.01]]")
        if not all(
            low[0] < high[0] <= LARGEST and exact(high[0]) % exact(high[1]) == 0 for low, high in pairwise(rows)
        ):
            raise ValueError("must have from-prices that rise, each a whole number of its own ticks")
        return tuple((float(start), float(tick)) for start, tick in rows)
    is_number = isinstance(value, float) or (type(value) is int and value <= LARGEST)
    if value is not None and not (is_number and isinstance(value, int | float) and value >= 0):
        raise ValueError("must be a number of 0 or more, or a table such as [[0, 0.0001], [1, 0.01]]")
    return value if value is None else float(value)


def _not_shield(policy: str) -> str:
    if policy == SHIELD:
        raise ValueError(f'"{SHIELD}" is the name of the shield\'s own orders')
    return policy


Limit: TypeAlias = Annotated[float, Field(ge=0)]
Finite: TypeAlias = Annotated[float, Field(ge=0), AfterValidator(_finite)]
Positive: TypeAlias = Annotated[float, Field(ge=1e-9), AfterValidator(_finite)]
Currency: TypeAlias = Annotated[str, Field(pattern=r"^[A-Za-z0-9]{2,10}$")]
Policy: TypeAlias = Annotated[str, Field(min_length=1, max_length=MAX_NAME), AfterValidator(_not_shield)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, validate_default=True)


class BookTable(Table):
    """`[defaults]`, `[symbols.S]` or `[accounts.A.symbols.S]`. A limit with no default must be in one of the three."""

    max_order_size: Annotated[Positive | None, lower] = None
    max_inventory: Annotated[Finite | None, lower] = None
    max_spread: Annotated[Finite | None, lower] = None
    max_cumulative_qty: Annotated[Limit | None, lower] = None
    max_daily_qty: Annotated[Limit | None, lower] = None
    max_order_value: Annotated[Limit | None, lower] = None
    tick_size: Annotated[float | tuple[tuple[float, float], ...] | None, BeforeValidator(_ticks), neither] = None
    lot_size: Annotated[Limit | None, neither] = None
    # It scales profit as well as exposure, so a larger one can raise equity.
    multiplier: Annotated[Positive, neither] = 1
    currency: Annotated[Currency | None, neither] = None
    session: Annotated[Annotated[str, AfterValidator(_session)] | None, neither] = None
    max_long: Annotated[Limit, lower] = inf
    max_short: Annotated[Limit, lower] = inf
    max_spread_bps: Annotated[Limit, lower] = inf
    min_order_qty: Annotated[Finite, neither] = 0
    min_order_value: Annotated[Finite, neither] = 0
    allow_nonpositive_prices: Annotated[bool, lower] = False
    price_collar_bps: Annotated[Limit, lower] = 50
    price_band_bps: Annotated[Limit, lower] = 500
    max_jump_bps: Annotated[Limit, lower] = 500
    # Longer, a bad feed is believed later. Shorter, a real gap is seen and marked sooner.
    jump_confirm_sec: Annotated[Finite, neither] = 1
    max_mark_age_sec: Annotated[Limit, lower] = 300
    shortfall_long: Annotated[Finite | None, higher] = None
    shortfall_short: Annotated[Finite | None, higher] = None
    terminal_horizon_sec: Annotated[Limit, higher_but_finite] = 60
    # On, clearance pays any spread. Off, a wide spread leaves the position open.
    terminal_clearance_overrides_spread_veto: Annotated[bool, neither] = True
    # On, the shield trades positions that no episode built. Off, it leaves them open.
    clear_holdings: Annotated[bool, neither] = False
    max_carry: Annotated[Limit, lower] = 0
    clearance_interval_sec: Annotated[Limit, lower] = 1
    # Longer, the shield trades on further past the deadline. Shorter, it gives up sooner.
    clearance_grace_sec: Annotated[Limit, neither] = 60
    max_episode_sec: Annotated[Limit, lower] = 86400
    max_proposal_age_sec: Annotated[Limit, lower] = 1
    max_quote_age_sec: Annotated[Limit, lower] = 5
    max_quote_wait_sec: Annotated[Limit, lower] = 0.1
    penalty_lambda: Annotated[Finite, neither] = 10


class ResolvedBookTable(BookTable):
    """With what `[rates]` says of a book in another currency than its account's: a number, or a quoted symbol.

    `rate` is the price of the book's currency in the account's, or with `rate_is_inverse` the other way round.
    """

    rate: Annotated[Positive | str | None, neither] = None
    rate_is_inverse: Annotated[bool | None, neither] = None


class AccountTable(Table):
    """`[accounts.A]`."""

    policies: Annotated[list[Policy], fewer]
    inventory_source: Annotated[Literal["executions", "proposal"], executions] = "executions"
    # An observed account's orders do not pass through the shield, so neither mode is the tighter.
    mode: Annotated[Literal["live", "observe"], neither] = "live"
    parents_only: Annotated[bool, higher] = False
    currency: Annotated[Currency | None, neither] = None
    max_orders_per_sec: Annotated[Limit, lower] = 100
    max_unacked_sec: Annotated[Limit, lower] = 5
    max_fills_per_min: Annotated[Limit, lower] = 6000
    max_rejects_per_min: Annotated[Limit, lower] = 100
    max_order_age_sec: Annotated[Limit, lower] = 1
    # Moving the day can renew the daily budget early.
    day_starts_at: Annotated[str, BeforeValidator(_time_of_day), neither] = "00:00"
    timezone: Annotated[str, AfterValidator(_zone), neither] = "UTC"
    max_gross_exposure: Annotated[Limit, lower] = inf
    equity: Annotated[Positive | None, lower] = None
    max_leverage: Annotated[Limit, lower] = inf
    max_concentration: Annotated[Limit, lower] = inf
    max_expected_shortfall: Annotated[Limit, lower] = inf
    max_drawdown: Annotated[Limit, lower] = inf
    max_daily_loss: Annotated[Limit, lower] = inf


BOOK_DEFAULTS = BookTable().model_dump(exclude_none=True)
ACCOUNT_DEFAULTS = AccountTable(policies=[]).model_dump(exclude_none=True, exclude={"policies"})
SHORTFALL_RATES = ("shortfall_long", "shortfall_short")
OPTIONAL = (*SHORTFALL_RATES, "currency", "session")
REQUIRED = tuple(key for key in BookTable.model_fields if key not in BOOK_DEFAULTS and key not in OPTIONAL)
RATIOS_TO_EQUITY = ("max_leverage", "max_concentration", "max_expected_shortfall", "max_drawdown")
RULES: dict[str, Rule] = {
    key: field.metadata[-1] for key, field in (ResolvedBookTable.model_fields | AccountTable.model_fields).items()
}
