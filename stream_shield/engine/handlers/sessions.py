"""Tells risk before a book's calendar runs out, after which it would never open."""

from typing import Final

from stream_shield.engine.ledger.book import Book
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import SECOND
from stream_shield.model.messages import Alert

DAY: Final = 86_400 * SECOND
WARNED_FROM: Final = 30 * DAY


def watch_calendar(ledger: Ledger, book: Book, now: int) -> None:
    known_until = None if book.limits.session is None else book.limits.session.known_until
    if known_until is not None and known_until - now < WARNED_FROM:
        days = max(0, (known_until - now) // DAY)
        message = (
            f"The calendar of {book.limits.settings['session']} has {days} days left, and then nothing trades there. "
            "Upgrade exchange-calendars, and publish the limits again with `stream-shield limits apply`."
        )
        ledger.alert_once(Alert(AlertKind.CALENDAR_ENDING, message, now, book.account.name, seen=float(days)))
