"""The `[firm]` table: caps that the accounts' own caps must add up under.

Accounts are decided on different partitions, so no order is checked against the firm's total. The firm's caps hold
because no limits file is accepted whose accounts could together pass them.
"""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from math import inf
from typing import Any

from pydantic import Field

from stream_shield.limits.keys import Currency, Limit, Positive, Table
from stream_shield.limits.resolved import Limits
from stream_shield.model.exact import exact_limit, plain

MONEY_CAPS = ("max_gross_exposure", "max_daily_loss")
MAX_SYMBOLS_NAMED = 50


class FirmSymbolTable(Table):
    """`[firm.symbols.S]`."""

    max_inventory: Limit


class FirmTable(Table):
    """`[firm]`. `max_inventory` is for each symbol that has no cap of its own in `symbols`."""

    currency: Currency | None = None
    max_gross_exposure: Limit = inf
    max_daily_loss: Limit = inf
    max_inventory: Limit = inf
    symbols: dict[str, FirmSymbolTable] = Field(default_factory=dict)
    rates: dict[str, Positive] = Field(default_factory=dict)


def has_money_caps(firm: Mapping[str, Any]) -> bool:
    return any(firm.get(key, inf) != inf for key in MONEY_CAPS)


def position_cap(firm: Mapping[str, Any], symbol: str) -> float:
    return float(firm.get("symbols", {}).get(symbol, firm).get("max_inventory", inf))


def with_fixed_rates(firm: dict[str, Any], rates: Mapping[str, Any]) -> dict[str, Any]:
    """The firm's settings with the numbers that it borrows from `[rates]`, so that a change in one shows as its own."""
    own = firm.get("rates", {})
    borrowed = {
        pair: float(rate)
        for pair, rate in rates.items()
        if firm.get("currency") in pair.split("/") and not isinstance(rate, str) and _inverse(pair) not in own
    }
    return firm | {"rates": borrowed | own} if borrowed else firm


def firm_faults(limits: Limits) -> list[str]:
    return [*_money_faults(limits), *_position_faults(limits)]


def _inverse(pair: str) -> str:
    return "/".join(reversed(pair.split("/")))


def _as_written(number: float) -> Fraction:
    """So that caps of 0.1 and 0.2 fit under 0.3."""
    return Fraction(repr(number))


def _money_faults(limits: Limits) -> Iterator[str]:
    firm = limits.firm
    if not has_money_caps(firm):
        return
    home, pairs = firm.get("currency"), firm.get("rates", {})
    currencies = {name: account.settings.get("currency") for name, account in limits.accounts.items()}
    if home is None and any(currencies.values()):
        yield "firm.currency: is required, since an account names its own"
        return
    rates = {home: Fraction(1)}
    for currency, name in {currency: name for name, currency in currencies.items() if currency != home}.items():
        direct, inverse = pairs.get(f"{currency}/{home}"), pairs.get(f"{home}/{currency}")
        if currency is None:
            yield f"accounts.{name}.currency: is required, since the firm names its own"
        elif (direct is None) == (inverse is None):
            yield (
                f'firm.rates: needs a number for one of "{currency}/{home}" and "{home}/{currency}", '
                f"to add up the caps of account {name}"
            )
        else:
            rates[currency] = _as_written(direct) if direct else 1 / _as_written(inverse)
    if rates.keys() < {home, *currencies.values()}:
        return
    for key in (key for key in MONEY_CAPS if firm.get(key, inf) != inf):
        caps = {name: _account_cap(account.settings, key) for name, account in limits.accounts.items()}
        shares = {name: cap * rates[currencies[name]] for name, cap in caps.items() if cap is not None}
        for name in (name for name in caps if name not in shares):
            yield f"accounts.{name}.{key}: is required, and cannot be inf, since the firm has such a cap"
        if (total := sum(shares.values())) > _as_written(firm[key]):
            largest = sorted(shares, key=lambda name: -shares[name])
            yield (
                f"firm.{key}: is {firm[key]:,.15g}, but the accounts' caps add up to {float(total):,.15g} "
                f"({_some([f'{name} {float(shares[name]):,.15g}' for name in largest])})"
            )


def _account_cap(settings: Mapping[str, Any], key: str) -> Fraction | None:
    """None if it is off. Profit never raises `equity`, so `max_leverage` caps gross exposure too."""
    caps = [] if settings[key] == inf else [_as_written(settings[key])]
    if key == "max_gross_exposure" and settings["max_leverage"] != inf:
        caps.append(_as_written(settings["max_leverage"]) * _as_written(settings["equity"]))
    return min(caps, default=None)


def _position_faults(limits: Limits) -> Iterator[str]:
    """Every account may be long at once, or short at once, so each side is added up by itself."""
    if "max_inventory" not in limits.firm and "symbols" not in limits.firm:
        return
    holders: dict[str, list[str]] = {}
    for name, books in limits.books.items():
        for symbol in books:
            holders.setdefault(symbol, []).append(name)
    faults = []
    for symbol, names in holders.items():
        if (cap := position_cap(limits.firm, symbol)) == inf:
            continue
        longs = {name: limits.books[name][symbol].max_long for name in names}
        shorts = {name: limits.books[name][symbol].max_short for name in names}
        side, shares = ("long", longs) if sum(longs.values()) >= sum(shorts.values()) else ("short", shorts)
        if (total := sum(shares.values())) > exact_limit(cap):
            faults.append(
                f"firm.max_inventory: is {cap:,.15g} for {symbol}, but the accounts may be {side} {plain(total)} "
                f"together ({_some([f'{name} {plain(share)}' for name, share in shares.items()])})"
            )
    yield from faults[:MAX_SYMBOLS_NAMED]
    if len(faults) > MAX_SYMBOLS_NAMED:
        yield f"firm.max_inventory: is passed for {len(faults) - MAX_SYMBOLS_NAMED:,} more symbols"


def _some(shares: list[str], most: int = 5) -> str:
    return "; ".join(shares[:most]) + f"; and {len(shares) - most:,} more" * (len(shares) > most)
