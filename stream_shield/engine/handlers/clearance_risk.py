"""Tells risk, once in an episode, that its position may not be cleared by the deadline."""

from stream_shield.engine.controls.clearance import TERMINAL_CLEARANCE
from stream_shield.engine.controls.message_rate import MESSAGE_RATE
from stream_shield.engine.controls.self_trade import SELF_TRADE
from stream_shield.engine.controls.spread import MARKET_MOVED, ONE_SIDED_QUOTE, SPREAD_VETO
from stream_shield.engine.controls.ticket import Ticket
from stream_shield.engine.ledger.book import Book
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import double, plain
from stream_shield.model.messages import Alert


def unsent(book: Book) -> int:
    """What no slice is clearing yet. An order being cancelled clears nothing, though it counts until it ends."""
    return max(0, book.uncleared - book.working.live(-1 if book.position.qty > 0 else 1))


def held_back_by(ticket: Ticket) -> str | None:
    """Names the control that left nothing of a slice, unless that may well pass in time by itself."""
    code = ticket.codes[-1] if ticket.codes else TERMINAL_CLEARANCE
    # A self-trade is with an order that is being cancelled, and the timer tells if that takes too long.
    if ticket.size or code is TERMINAL_CLEARANCE or code is SELF_TRADE:
        return None
    is_passing = code in (SPREAD_VETO, MARKET_MOVED, ONE_SIDED_QUOTE, MESSAGE_RATE)
    if is_passing and ticket.time_left > ticket.book.urgent_from:
        return None
    return f"slices are held back by {code.name}"


def warn(ledger: Ledger, book: Book, obstacle: str, now: int) -> None:
    episode = book.episode
    if episode is not None and not episode.is_at_risk and (left := unsent(book)):
        episode.flag_at_risk()
        message = (
            f"Episode {episode.episode_id} has {plain(left)} still to clear, and {obstacle}. "
            "Remove the cause, or close the position by hand."
        )
        alert = Alert(AlertKind.CLEARANCE_AT_RISK, message, now, book.account.name, book.symbol)
        alert.episode_id, alert.position, alert.seen = episode.episode_id, double(book.position.qty), double(left)
        ledger.alert(alert)
