"""Tells risk, once in an episode, that its position may not be cleared by the deadline."""

from stream_shield.engine.book import Book
from stream_shield.engine.codes import AlertKind
from stream_shield.engine.ledger import Ledger
from stream_shield.engine.orders import unfilled
from stream_shield.engine.ticket import Ticket
from stream_shield.model.exact import plain


def uncleared(book: Book) -> int:
    """What no slice is clearing yet. A cancelled order clears nothing, though it counts until it ends."""
    side = -1 if book.position > 0 else 1
    orders = book.working.values() if book.cancelling else ()
    going = sum([unfilled(tracked) for tracked in orders if tracked.cancelled and tracked.side == side])
    return max(0, going - book.committed(side) - book.limits.max_carry)


def held_back_by(ticket: Ticket) -> str:
    """The guard that left nothing of a slice, if one did."""
    if ticket.size or not ticket.codes or ticket.codes[-1] == "TERMINAL_CLEARANCE":
        return ""
    return f"slices are held back by {ticket.codes[-1]}"


def warn(ledger: Ledger, book: Book, obstacle: str, now: int) -> None:
    episode = book.episode
    if episode is not None and not episode.at_risk and (left := uncleared(book)):
        episode.at_risk = True
        message = (
            f"Episode {episode.episode_id} has {plain(left)} still to clear, and {obstacle}. "
            "Remove the cause, or close the position by hand."
        )
        ledger.alert(now, AlertKind.CLEARANCE_AT_RISK, book.account.name, book.symbol, message)
