"""Limits as commands, the state and the journal store them: resolved, with every account's and book's keys."""

import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec

from stream_shield.errors import NewerFormatError, RLSafetyError
from stream_shield.limits.firm import FirmTable
from stream_shield.limits.first_defaults import FIRST_ACCOUNT_DEFAULTS, FIRST_BOOK_DEFAULTS
from stream_shield.limits.keys import REQUIRED, AccountTable, ResolvedBookTable, Table
from stream_shield.limits.resolved import AccountLimits, BookLimits, Limits
from stream_shield.limits.sessions import Calendar, ExchangeSession

MAX_BYTES = 200_000_000
"""Before compression. 100,000 accounts, each with a book of its own kind, take about half of this."""


class StoredLimits(msgspec.Struct, forbid_unknown_fields=True):
    """Books with the same limits share one item of `book_settings`. `books` gives its index, by account and symbol."""

    accounts: dict[str, dict[str, Any]]
    book_settings: list[dict[str, Any]]
    books: dict[str, dict[str, int]]
    calendars: dict[str, Calendar] = msgspec.field(default_factory=dict)
    firm: dict[str, Any] = msgspec.field(default_factory=dict)


def pack_limits(limits: Limits) -> bytes:
    """MessagePack, compressed with zlib. The file's text is not in it."""
    indexes: dict[BookLimits, int] = {}
    books = {
        name: {symbol: indexes.setdefault(book, len(indexes)) for symbol, book in own.items()}
        for name, own in limits.books.items()
    }
    accounts = {name: dict(account.settings) for name, account in limits.accounts.items()}
    calendars = {mic: exchange.calendar for mic, exchange in sorted(limits.exchanges.items())}
    stored = StoredLimits(accounts, [dict(book.settings) for book in indexes], books, calendars, dict(limits.firm))
    return zlib.compress(msgspec.msgpack.encode(stored))


@lru_cache(maxsize=2)
def unpack_limits(packed: bytes, text: str) -> Limits:
    """`text` is kept for people to read, and is not parsed."""
    try:
        stored = msgspec.msgpack.decode(zlib.decompressobj().decompress(packed, MAX_BYTES), type=StoredLimits)
        exchanges = {mic: ExchangeSession(calendar) for mic, calendar in stored.calendars.items()}
        shared = [book_limits(settings, exchanges) for settings in stored.book_settings]
        accounts = {name: account_limits(settings) for name, settings in stored.accounts.items()}
        books = {name: {symbol: shared[index] for symbol, index in stored.books[name].items()} for name in accounts}
        firm = _checked(FirmTable, stored.firm)
        if not accounts or not all(key in book.settings for book in shared for key in REQUIRED):
            raise ValueError("an account or a required limit is missing")
    except (zlib.error, ValueError, LookupError) as error:
        raise RLSafetyError(f"their resolved form is damaged: {error!s:.300}") from None
    return Limits(text, accounts, books, exchanges, firm)


def book_limits(settings: Mapping[str, Any], exchanges: Mapping[str, ExchangeSession]) -> BookLimits:
    return BookLimits(_checked(ResolvedBookTable, FIRST_BOOK_DEFAULTS | dict(settings)), exchanges)


def account_limits(settings: Mapping[str, Any]) -> AccountLimits:
    return AccountLimits(_checked(AccountTable, FIRST_ACCOUNT_DEFAULTS | dict(settings)))


def _checked(table: type[Table], settings: dict[str, Any]) -> dict[str, Any]:
    if unknown := sorted(settings.keys() - table.model_fields.keys()):
        raise NewerFormatError(
            f"the limits set {', '.join(unknown):.200}, which this release cannot enforce: upgrade stream-shield"
        )
    return table.model_validate(settings).model_dump(exclude_unset=True, exclude_none=True)
