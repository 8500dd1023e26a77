"""What differs between two sets of limits, as the books see it: after inheritance."""

from collections.abc import Iterator, Mapping
from math import inf
from typing import Any, TypeAlias

from msgspec import Struct

from stream_shield.limits.firm import MONEY_CAPS, has_money_caps, position_cap
from stream_shield.limits.keys import ACCOUNT_DEFAULTS, BOOK_DEFAULTS, RULES
from stream_shield.limits.resolved import Limits
from stream_shield.limits.tightening import Direction, lower

Place: TypeAlias = tuple[str, str | None]
"""An account, and a symbol unless the limit is the account's own. The account of a firm's cap is `EVERY_ACCOUNT`."""
_Settings: TypeAlias = Mapping[str, Any]
_Difference: TypeAlias = tuple[Direction, str, Any, Any]

EVERY_ACCOUNT = "*"
PERMITTED = "permitted"
_UNREMARKABLE = BOOK_DEFAULTS | ACCOUNT_DEFAULTS


class Change(Struct):
    """One change, with every place that it reaches. `limit` is `book` or `account` when one comes or goes."""

    direction: Direction
    limit: str
    before: Any
    after: Any
    places: list[Place]


def compare(old: Limits | None, new: Limits) -> list[Change]:
    """The changes that need an approver come first."""
    places: dict[_Difference, list[Place]] = {}
    # Books that inherit everything share their settings, so a changed default is compared once.
    compared: dict[tuple[int, int], list[_Difference]] = {}
    before, after = settings_by_place(old) if old else {}, settings_by_place(new)
    for place in before | after:
        was, now = before.get(place), after.get(place)
        pair = id(was), id(now)
        if pair not in compared:
            compared[pair] = list(_differences("account" if place[1] is None else "book", was, now))
        for difference in compared[pair]:
            places.setdefault(difference, []).append(place)
    for symbol, difference in _firm_differences(old.firm if old else {}, new.firm):
        places.setdefault(difference, []).append((EVERY_ACCOUNT, symbol))
    changes = [Change(*difference, where) for difference, where in places.items()]
    return sorted(changes, key=lambda change: change.direction == "tighter")


def needs_approver(changes: list[Change]) -> bool:
    return any(change.direction != "tighter" for change in changes)


def name_some(places: list[Place], most: int = 3) -> str:
    named = [("the firm" if account == EVERY_ACCOUNT else account, symbol) for account, symbol in places[:most]]
    names = ", ".join(account if symbol is None else f"{account}/{symbol}" for account, symbol in named)
    return names if len(places) <= most else f"{names} and {len(places) - most:,} more"


def settings_by_place(limits: Limits) -> dict[Place, _Settings]:
    found: dict[Place, _Settings] = {}
    for name, account in limits.accounts.items():
        found[name, None] = account.settings
        found |= {(name, symbol): book.settings for symbol, book in limits.books[name].items()}
    return found


def _differences(kind: str, was: _Settings | None, now: _Settings | None) -> Iterator[_Difference]:
    if now is None:
        yield "tighter", kind, PERMITTED, None
    elif was is None:
        yield "looser", kind, None, PERMITTED
        # The approver of a new book signs for its limits too, which may come from a default that nothing used yet.
        yield from (("looser", key, None, _value(v)) for key, v in now.items() if v != _UNREMARKABLE.get(key))
    else:
        for key, rule in RULES.items():
            if (old := _value(was.get(key))) != (new := _value(now.get(key))):
                yield rule(old, new), key, old, new


def _firm_differences(was: _Settings, now: _Settings) -> Iterator[tuple[str | None, _Difference]]:
    for key in *MONEY_CAPS, "max_inventory":
        if (old := was.get(key, inf)) != (new := now.get(key, inf)):
            yield None, (lower(old, new), f"firm.{key}", old, new)
    for symbol in was.get("symbols", {}) | now.get("symbols", {}):
        if (old := position_cap(was, symbol)) != (new := position_cap(now, symbol)):
            yield symbol, (lower(old, new), "firm.max_inventory", old, new)
    if has_money_caps(was) and has_money_caps(now):
        # The same number in another currency, or at another rate, is another cap.
        if was.get("currency") != now.get("currency"):
            yield None, ("either", "firm.currency", was.get("currency"), now.get("currency"))
        old_rates, new_rates = was.get("rates", {}), now.get("rates", {})
        for pair in old_rates | new_rates:
            if old_rates.get(pair) != new_rates.get(pair):
                yield None, ("either", f"firm.rates.{pair}", old_rates.get(pair), new_rates.get(pair))


def _value(value: Any) -> Any:
    """The order of policies means nothing. A tick table is a tuple, and stays as it is."""
    return tuple(sorted(set(value))) if isinstance(value, list) else value
