"""The keys of the limits file, each with its range, the way that it tightens, and its default."""

import datetime as dt
import zoneinfo
from math import inf
from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from stream_shield.limits.tightening import Rule, executions, fewer, higher, higher_but_finite, lower, neither
from stream_shield.model.exact import LARGEST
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


def _not_shield(policy: str) -> str:
    if policy == SHIELD:
        raise ValueError(f'"{SHIELD}" is the name of the shield\'s own orders')
    return policy


Limit: TypeAlias = Annotated[float, Field(ge=0)]
Finite: TypeAlias = Annotated[float, Field(ge=0), AfterValidator(_finite)]
Positive: TypeAlias = Annotated[float, Field(ge=1e-9), AfterValidator(_finite)]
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
    tick_size: Annotated[Limit | None, neither] = None
    lot_size: Annotated[Limit | None, neither] = None
    # It scales profit as well as exposure, so a larger one can raise equity.
    multiplier: Annotated[Positive, neither] = 1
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


class AccountTable(Table):
    """`[accounts.A]`."""

    policies: Annotated[list[Policy], fewer]
    inventory_source: Annotated[Literal["executions", "proposal"], executions] = "executions"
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


BOOK_DEFAULTS = BookTable().model_dump(exclude_none=True)
ACCOUNT_DEFAULTS = AccountTable(policies=[]).model_dump(exclude_none=True, exclude={"policies"})
SHORTFALL_RATES = ("shortfall_long", "shortfall_short")
REQUIRED = tuple(key for key in BookTable.model_fields if key not in BOOK_DEFAULTS and key not in SHORTFALL_RATES)
RATIOS_TO_EQUITY = ("max_leverage", "max_concentration", "max_expected_shortfall", "max_drawdown")
RULES: dict[str, Rule] = {
    key: field.metadata[-1] for key, field in (BookTable.model_fields | AccountTable.model_fields).items()
}
