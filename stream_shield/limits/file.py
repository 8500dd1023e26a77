"""Parses the text of a limits file, and lists every fault that refuses it. It opens no file."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from math import inf
from typing import Any

from pydantic import ValidationError

from stream_shield.errors import InputError, RLSafetyError
from stream_shield.files.toml import close_name, faults_of, parse_toml, unknown_key
from stream_shield.limits.calendars import load_calendar
from stream_shield.limits.firm import FirmTable, firm_faults, with_fixed_rates
from stream_shield.limits.first_defaults import FIRST_ACCOUNT_DEFAULTS, FIRST_BOOK_DEFAULTS
from stream_shield.limits.keys import (
    ACCOUNT_DEFAULTS,
    BOOK_DEFAULTS,
    RATIOS_TO_EQUITY,
    REQUIRED,
    SHORTFALL_RATES,
    AccountTable,
    BookTable,
    Table,
)
from stream_shield.limits.rates import Rates
from stream_shield.limits.resolved import AccountLimits, BookLimits, Limits
from stream_shield.limits.sessions import MIC, ExchangeSession
from stream_shield.model.exact import LARGEST
from stream_shield.model.messages import MAX_BOOKS, MAX_NAME

SECTIONS = ("defaults", "symbols", "accounts", "rates", "instruments", "firm")
FIRM_CAP = "firm_max_inventory"
"""An instrument's way to give `firm.symbols.S.max_inventory`."""
EVERY_INSTRUMENT = "all"
"""The list that every instrument is on."""

_NAME_RULE = f"a name has 1 to {MAX_NAME} visible characters, and is not *"
_BOOKS_RULE = f"accounts: must permit 1 to {MAX_BOOKS:,} books, each as [accounts.A.symbols.S] or by a list"
_TOO_FINE = "is finer than the nine decimal places that the shield counts in"


@lru_cache(maxsize=2)
def parse_limits(text: str, first_defaults: bool = False, is_strict: bool = False) -> Limits:
    """Raises `RLSafetyError` with every fault of the file, each by its key.

    With `first_defaults`, a key that the file leaves out takes the default that it was first released with, so that a
    stored text means the same in every release. Unless `is_strict`, such a text may also have limits finer than nine
    places, which 0.2.0 rounded.
    """
    try:
        document = parse_toml(text, "the limits file")
    except InputError as error:
        raise RLSafetyError(str(error)) from None
    reading = _Reading(FIRST_ACCOUNT_DEFAULTS if first_defaults else ACCOUNT_DEFAULTS, is_strict or not first_defaults)
    reading.faults += [f"{key}: {unknown_key(key, SECTIONS)}" for key in document if key not in SECTIONS]
    defaults = FIRST_BOOK_DEFAULTS if first_defaults else BOOK_DEFAULTS
    defaults = defaults | reading.book_table(document.get("defaults", {}), "defaults")
    symbols = reading.instruments(document.get("instruments", {}), defaults)
    for symbol, table in reading.named_tables(document.get("symbols", {}), "symbols").items():
        symbols[symbol] = symbols.get(symbol, defaults) | reading.book_table(table, f"symbols.{symbol}")
    for name, table in reading.named_tables(document.get("accounts", {}), "accounts").items():
        reading.account(name, table, symbols, defaults)
    reading.convert(Rates(document.get("rates", {}), reading.faults))
    firm = reading.firm(document.get("firm", {}), symbols)
    if not reading.faults:
        firm = with_fixed_rates(firm, document.get("rates", {}))
    limits = reading.finish(text, firm, may_look_up=not first_defaults)
    if faults := firm_faults(limits):
        raise _refusal(faults)
    return limits


def instrument_faults(symbol: str, row: dict[str, Any]) -> list[str]:
    """What `parse_limits` would find wrong with this one instrument, so that a reader can say which row it is on."""
    reading = _Reading(ACCOUNT_DEFAULTS, is_strict=True)
    if not _is_name(symbol):
        reading.faults.append(f"symbol: {_NAME_RULE}")
    reading.exchanges([reading.instrument(symbol, dict(row), path="")], may_look_up=True)
    return reading.faults


def _refusal(faults: list[str]) -> RLSafetyError:
    return RLSafetyError("\n  ".join(["the limits are refused:", *faults]))


def _is_name(name: str) -> bool:
    return 0 < len(name) <= MAX_NAME and name != "*" and name == name.strip() and name.isprintable()


def _at(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key


def _is_too_fine(key: str, value: object) -> bool:
    """Rounding could switch such a limit off, as with a `lot_size` of 1e-10. The penalty is never rounded."""
    if isinstance(value, list):
        return any(_is_too_fine(key, each) for each in value)
    return isinstance(value, float) and key != "penalty_lambda" and 0 < value < inf and round(value, 9) != value


class _Reading:
    """Gathers the settings of a file, and its faults."""

    def __init__(self, account_defaults: dict[str, Any], is_strict: bool) -> None:
        self.is_strict = is_strict
        self.account_defaults = account_defaults
        self.faults: list[str] = []
        self.accounts: dict[str, dict[str, Any]] = {}
        self.books: dict[str, dict[str, dict[str, Any]]] = {}
        self.missing: defaultdict[str, list[str]] = defaultdict(list)
        self.book_count = 0
        self.lists: dict[str, list[str]] = {}
        self.firm_caps: dict[str, float] = {}

    def named_tables(self, tables: object, path: str) -> dict[str, dict[str, Any]]:
        if not isinstance(tables, dict):
            self.faults.append(f"{path}: must be tables, written [{path}.NAME]")
            return {}
        for name, table in tables.items():
            if not isinstance(table, dict):
                self.faults.append(f"{path}.{name}: must be a table, written [{path}.{name}]")
            elif not _is_name(name):
                self.faults.append(f"{path}.{name}: {_NAME_RULE}")
        return {name: table for name, table in tables.items() if isinstance(table, dict)}

    def book_table(self, table: object, path: str) -> dict[str, Any]:
        if table == {}:
            return {}
        if not isinstance(table, dict):
            self.faults.append(f"{path}: must be a table, written [{path}]")
            return {}
        for key in [key for key, value in table.items() if isinstance(value, dict) and path != "defaults"]:
            self.faults.append(f'{path}.{key}: is no limit; a name with a dot needs quotes, as in "BRK.B"')
            del table[key]
        return self._validated(BookTable, table, path).model_dump(exclude_unset=True, warnings=False)

    def instruments(self, tables: object, defaults: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """Each instrument's settings. Those with the same keys share them, which keeps the stored form small."""
        if isinstance(tables, str):
            self.faults.append("instruments: names a file, which is read only when a command is given the limits' path")
            return {}
        shared: dict[str, dict[str, Any]] = {}
        symbols = {}
        for symbol, table in self.named_tables(tables, "instruments").items():
            own = self.instrument(symbol, table, f"instruments.{symbol}")
            symbols[symbol] = shared.setdefault(repr(own), defaults | own)
        return symbols

    def instrument(self, symbol: str, table: dict[str, Any], path: str) -> dict[str, Any]:
        for name in {EVERY_INSTRUMENT, *self._names(table.pop("lists", []), _at(path, "lists"))}:
            self.lists.setdefault(name, []).append(symbol)
        if (cap := table.pop(FIRM_CAP, None)) is not None:
            if type(cap) in (int, float) and (0 <= cap <= LARGEST or cap == inf):
                self.firm_caps[symbol] = float(cap)
            else:
                self.faults.append(f"{_at(path, FIRM_CAP)}: must be a number from 0 to {LARGEST:g}, or inf")
        return self.book_table(table, path)

    def _names(self, names: object, path: str) -> list[str]:
        if isinstance(names, list) and all(isinstance(name, str) and _is_name(name) for name in names):
            return names
        self.faults.append(f'{path}: must be names in brackets, such as ["A", "B"]; {_NAME_RULE}')
        return []

    def _permitted(self, table: dict[str, Any], path: str) -> dict[str, dict[str, Any]]:
        """Takes `lists` and `symbols` out of an account's table. Returns each symbol with the account's keys for it."""
        permitted: dict[str, dict[str, Any]] = {}
        for name in dict.fromkeys(self._names(table.pop("lists", []), f"{path}.lists")):
            if name not in self.lists:
                nearest = close_name(name, self.lists)
                advice = f"; the nearest list is {nearest}" if nearest else ""
                self.faults.append(f"{path}.lists: no instrument is on the list {name}{advice}")
            permitted |= {symbol: {} for symbol in self.lists.get(name, ())}
        own = table.pop("symbols", {})
        if isinstance(own, list):
            return permitted | {symbol: {} for symbol in self._names(own, f"{path}.symbols")}
        return permitted | self.named_tables(own, f"{path}.symbols")

    def firm(self, table: object, symbols: dict[str, Any]) -> dict[str, Any]:
        """The keys that `[firm]` sets, with the instruments' own caps."""
        if not isinstance(table, dict):
            self.faults.append("firm: must be a table, written [firm]")
            return {}
        try:
            firm = FirmTable.model_validate(table).model_dump(exclude_unset=True)
        except ValidationError as error:
            self.faults += faults_of(error, FirmTable.model_fields, "firm")
            return {}
        for symbol in firm.get("symbols", ()):
            if symbol not in symbols and not any(symbol in books for books in self.books.values()):
                self.faults.append(f"firm.symbols.{symbol}: is no symbol of this file, so its cap would hold nothing")
        if self.firm_caps:
            firm["symbols"] = {s: {"max_inventory": cap} for s, cap in self.firm_caps.items()} | firm.get("symbols", {})
        return firm

    def account(self, name: str, table: dict[str, Any], symbols: dict[str, Any], defaults: dict[str, Any]) -> None:
        path = f"accounts.{name}"
        own = self._permitted(table, path)
        self.book_count += len(own)
        if self.book_count > MAX_BOOKS:
            raise _refusal([*self.faults, _BOOKS_RULE])
        stated = self._validated(AccountTable, table, path).model_dump(exclude_unset=True, warnings=False)
        settings = self.account_defaults | stated
        ratios = [key for key in RATIOS_TO_EQUITY if settings[key] != inf]
        if ratios and "equity" not in table:
            self.faults.append(f"{path}.equity: is required with {', '.join(ratios)}")
        required = REQUIRED + SHORTFALL_RATES * ("max_expected_shortfall" in ratios)
        self.accounts[name], self.books[name] = settings, {}
        for symbol, given in own.items():
            inherited = symbols.get(symbol, defaults)
            overrides = self.book_table(given, f"{path}.symbols.{symbol}")
            book = self.books[name][symbol] = inherited | overrides if overrides else inherited
            for key in required:
                if key not in book:
                    self.missing[key].append(f"{path}.symbols.{symbol}")

    def convert(self, rates: Rates) -> None:
        """Give each book in another currency than its account's the rate between them."""
        converted: dict[tuple[int, str | None], dict[str, Any]] = {}
        originals = []
        for name, books in self.books.items():
            home = self.accounts[name].get("currency")
            for symbol, book in books.items():
                currency = book.get("currency", home)
                # One that is not text is a fault already, which `_validated` has listed.
                if currency != home and isinstance(currency, str) and isinstance(home, str | None):
                    # Books that share their settings go on sharing them.
                    if (id(book), home) not in converted:
                        originals.append(book)
                        converted[id(book), home] = book | rates.between(currency, home, name)
                    books[symbol] = converted[id(book), home]

    def exchanges(self, distinct: Iterable[dict[str, Any]], may_look_up: bool) -> dict[str, ExchangeSession]:
        exchanges = {}
        names = {session for book in distinct if isinstance(session := book.get("session"), str)}
        for mic in sorted(filter(MIC.fullmatch, names)):
            try:
                if not may_look_up:
                    # Each instance would look it up in its own version of the calendars, on its own day.
                    raise ValueError(
                        f'"{mic}" needs its calendar: publish these limits with `stream-shield limits apply`'
                    )
                exchanges[mic] = ExchangeSession(load_calendar(mic))
            except ValueError as error:
                self.faults.append(f"session: {error}")
        return exchanges

    def _validated(self, model: type[Table], table: dict[str, Any], path: str) -> Table:
        """The table, or after a fault its raw values, so that a wrong limit is not also reported as missing."""
        other = AccountTable if model is BookTable else BookTable
        for key in [key for key in table if key in other.model_fields and key not in model.model_fields]:
            home = "[accounts.A]" if other is AccountTable else "[defaults], [symbols.S] or [accounts.A.symbols.S]"
            self.faults.append(f"{path}.{key}: belongs in {home}")
            del table[key]
        if isinstance(table.get("instruments"), str):
            self.faults.append(f"{path}.instruments: belongs at the top of the file, above every [table]")
            del table["instruments"]
        for key in [key for key, value in table.items() if self.is_strict and _is_too_fine(key, value)]:
            self.faults.append(f"{_at(path, key)}: {_TOO_FINE}")
        try:
            return model.model_validate(table)
        except ValidationError as error:
            self.faults += faults_of(
                error, [*model.model_fields, *["symbols", "lists"] * (model is AccountTable)], path
            )
            return model.model_construct(**{key: value for key, value in table.items() if key in model.model_fields})

    def finish(self, text: str, firm: dict[str, Any], may_look_up: bool) -> Limits:
        for key, (first, *others) in self.missing.items():
            more = f" (and for {len(others)} more)" if others else ""
            self.faults.append(f"{first}.{key}: is required{more}; set it there, under [symbols] or in [defaults]")
        if not self.book_count:
            self.faults.append(_BOOKS_RULE)
        distinct = {id(settings): settings for books in self.books.values() for settings in books.values()}
        exchanges = self.exchanges(distinct.values(), may_look_up)
        if self.faults:
            raise _refusal(self.faults)
        shared = {key: BookLimits(settings, exchanges) for key, settings in distinct.items()}
        return Limits(
            text,
            {name: AccountLimits(settings) for name, settings in self.accounts.items()},
            {name: {s: shared[id(book)] for s, book in books.items()} for name, books in self.books.items()},
            exchanges,
            firm,
        )
