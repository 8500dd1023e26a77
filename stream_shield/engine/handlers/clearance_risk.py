"""Tells risk, once for an episode or a parent, that it may not be cleared by its deadline."""

from stream_shield.engine.controls.clearance import TERMINAL_CLEARANCE
from stream_shield.engine.controls.message_rate import MESSAGE_RATE
from stream_shield.engine.controls.self_trade import SELF_TRADE
from stream_shield.engine.controls.spread import MARKET_MOVED, ONE_SIDED_QUOTE, SPREAD_VETO
from stream_shield.engine.controls.ticket import Ticket
from stream_shield.engine.ledger.book import Book
from stream_shield.engine.ledger.episode import Episode
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.engine.ledger.parent import ParentOrder
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import double, plain
from stream_shield.model.messages import Alert


def unsent(book: Book, parent: ParentOrder | None) -> int:
    """What no slice is clearing yet. An order being cancelled clears nothing, though it counts until it ends."""
    if parent is not None:
        cancelling = [order.unfilled for order in book.working.cancelling if order.parent_id == parent.terms.parent_id]
        return parent.unsent + sum(cancelling)
    return max(0, book.uncleared - book.working.live_for_episodes(-1 if book.position.qty > 0 else 1))


def held_back_by(ticket: Ticket) -> str | None:
    """Names the control that left nothing of a slice, unless that may well pass in time by itself."""
    code = ticket.codes[-1] if ticket.codes else TERMINAL_CLEARANCE
    # A self-trade is with an order that is being cancelled, and the timer tells if that takes too long.
    if ticket.size or code is TERMINAL_CLEARANCE or code is SELF_TRADE:
        return None
    is_passing = code in (SPREAD_VETO, MARKET_MOVED, ONE_SIDED_QUOTE, MESSAGE_RATE)
    if is_passing and ticket.time_left > ticket.book.urgent_from(ticket.parent):
        return None
    return f"slices are held back by {code.name}"


def warn(ledger: Ledger, book: Book, parent: ParentOrder | None, obstacle: str, now: int) -> None:
    episode = book.episode if parent is None else parent.run
    if episode is not None and not episode.is_at_risk and (left := unsent(book, parent)):
        episode.flag_at_risk()
        remedy = "close the position" if parent is None else "trade the rest"
        message = (
            f"{title_of(episode, parent)} has {plain(left)} still to clear, and {obstacle}. "
            f"Remove the cause, or {remedy} by hand."
        )
        alert = alert_on(book, episode, parent, AlertKind.CLEARANCE_AT_RISK, message, now)
        alert.seen = double(left)
        ledger.alert(alert)


def title_of(episode: Episode, parent: ParentOrder | None) -> str:
    return f"Episode {episode.episode_id}" if parent is None else f"Parent {parent.terms.parent_id}"


def alert_on(book: Book, episode: Episode, parent: ParentOrder | None, kind: str, message: str, now: int) -> Alert:
    alert = Alert(kind, message, now, book.account.name, book.symbol, position=double(book.position.qty))
    if parent is None:
        alert.episode_id = episode.episode_id
    else:
        alert.parent_id = parent.terms.parent_id
    return alert
