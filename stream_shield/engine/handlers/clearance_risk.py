"""Tells risk, once in an episode, that its position may not be cleared by the deadline."""

from stream_shield.engine.controls.clearance import TERMINAL_CLEARANCE
from stream_shield.engine.controls.ticket import Ticket
from stream_shield.engine.ledger.book import Book
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import double, plain
from stream_shield.model.messages import Alert


def uncleared(book: Book) -> int:
    """What no slice is clearing yet. An order being cancelled clears nothing, though it counts until it ends."""
    side = -1 if book.position.qty > 0 else 1
    orders = book.working.by_id.values() if book.working.cancelling else ()
    cancelling = sum([order.unfilled for order in orders if order.is_cancelling and order.side == side])
    return max(0, cancelling - book.committed(side) - book.limits.max_carry)


def held_back_by(ticket: Ticket) -> str | None:
    """Names the control that left nothing of a slice, if one did."""
    if ticket.size or not ticket.codes or ticket.codes[-1] == TERMINAL_CLEARANCE.name:
        return None
    return f"slices are held back by {ticket.codes[-1]}"


def warn(ledger: Ledger, book: Book, obstacle: str, now: int) -> None:
    episode = book.episode
    if episode is not None and not episode.is_at_risk and (left := uncleared(book)):
        episode.flag_at_risk()
        message = (
            f"Episode {episode.episode_id} has {plain(left)} still to clear, and {obstacle}. "
            "Remove the cause, or close the position by hand."
        )
        alert = Alert(AlertKind.CLEARANCE_AT_RISK, message, now, book.account.name, book.symbol)
        alert.episode_id, alert.position, alert.seen = episode.episode_id, double(book.position.qty), double(left)
        ledger.alert(alert)
