"""A book's timer: the deadline, and clearing the position of a policy that has gone silent."""

from typing import Final

from stream_shield.engine.entries import Joined
from stream_shield.engine.handlers.clearance_risk import held_back_by, uncleared, warn
from stream_shield.engine.handlers.proposals import open_ticket, route, run_controls
from stream_shield.engine.handlers.reassess import reassess
from stream_shield.engine.ledger.book import Book
from stream_shield.engine.ledger.episode import Episode
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import double, plain
from stream_shield.model.messages import SHIELD, Alert, Proposal, Quote
from stream_shield.model.quotes import is_fresh, is_usable

UNANSWERED: Final = "the OMS has not ended an order that was cancelled"


def next_due(book: Book, lacks_quote: bool) -> int | None:
    """When `fire` next has something to do. A slice that is held back waits for a resume or a quote, not for time."""
    episode, limits = book.episode, book.limits
    if episode is None:
        return None
    due = None if episode.has_expired else episode.deadline
    if episode.is_abandoned or not book.needs_clearing:
        return due
    times = [episode.deadline + limits.clearance_grace + 1 if due is None else due]
    if not episode.is_clearing:
        times.append(episode.deadline - limits.terminal_horizon)
    is_held_back = lacks_quote or not book.position.is_known or book.stop("HALT", SHIELD) is not None
    if not is_held_back or (not episode.is_at_risk and uncleared(book)):
        times.append(max(episode.deadline - limits.terminal_horizon, episode.active_at + limits.clearance_interval))
    return min(times)


def can_price(book: Book, quote: Quote | None, now: int) -> bool:
    return (
        quote is not None
        and is_fresh(quote, now, book.limits.max_quote_age)
        and is_usable(quote.bid, quote.ask, book.limits.allow_nonpositive_prices)
    )


def fire(ledger: Ledger, book: Book, latest: Quote | None, now: int) -> None:
    episode, limits = book.episode, book.limits
    was_clearing = episode is not None and episode.is_clearing
    reassess(ledger, book, now)
    if episode is None or not episode.is_clearing or episode.is_abandoned:
        return
    if now - episode.deadline > limits.clearance_grace:
        _abandon(ledger, book, episode, now)
    elif now - episode.active_at >= limits.clearance_interval:
        obstacle = _try_slice(ledger, book, episode, latest, now)
        # Cancels that went out just now have had no time to be answered.
        if obstacle is not None and (was_clearing or obstacle != UNANSWERED):
            warn(ledger, book, obstacle, now)


def _abandon(ledger: Ledger, book: Book, episode: Episode, now: int) -> None:
    episode.abandon()
    message = (
        f"Episode {episode.episode_id} is past its deadline and grace with a position of {plain(book.position.qty)}. "
        "The shield has stopped clearing it: close it by hand, or let a new episode take it on."
    )
    alert = Alert(AlertKind.RESIDUAL_INVENTORY, message, now, book.account.name, book.symbol)
    alert.episode_id, alert.position = episode.episode_id, double(book.position.qty)
    ledger.alert(alert)


def _try_slice(ledger: Ledger, book: Book, episode: Episode, latest: Quote | None, now: int) -> str | None:
    """Returns what would keep the rest from being cleared in time, if anything would."""
    if book.stop("HALT", SHIELD) is not None:
        return "the book is halted"
    if not book.position.is_known:
        return "the position is unknown"
    if latest is None or not can_price(book, latest, now):
        return "there is no fresh, usable quote"
    proposal = Proposal(
        account=book.account.name,
        symbol=book.symbol,
        policy_id=SHIELD,
        episode_id=episode.episode_id,
        step=episode.slices + 1,
        quote_seq=latest.seq,
        proposed_qty=0.0,
        time_remaining_sec=0.0,
        sent_at=now,
    )
    ticket = open_ticket(book, episode, proposal, latest, latest, now)
    run_controls(ledger, ticket)
    if not ticket.size:
        return held_back_by(ticket) or (UNANSWERED if book.working.cancelling else "less than a lot is left")
    episode.count_slice()
    route(ledger, ticket, episode, Joined(now, proposal, latest, latest))
    limits = book.limits
    slices = max(0, episode.deadline - now) // limits.clearance_interval
    size = ticket.size if len(ticket.codes) > 1 else limits.max_order_size - limits.max_order_size % limits.lot_size
    return f"only {slices} slices of {plain(size)} fit before the deadline" if uncleared(book) > slices * size else None
