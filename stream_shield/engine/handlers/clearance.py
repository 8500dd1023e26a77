"""The shield's own slices, for an episode that is not being cleared in time."""

from typing import Final

from stream_shield.engine.entries import Joined
from stream_shield.engine.handlers.admission import can_exit_on, is_suspect
from stream_shield.engine.handlers.clearance_risk import held_back_by, unsent, warn
from stream_shield.engine.handlers.proposals import open_ticket, route, run_controls
from stream_shield.engine.ledger.book import Book
from stream_shield.engine.ledger.episode import Episode
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import SECOND, double, plain
from stream_shield.model.messages import SHIELD, Alert, Proposal, Quote
from stream_shield.model.quotes import is_fresh

LOOK_AGAIN_IN: Final = SECOND
"""When a slice is not yet needed, or is held back."""


def clearance_due(book: Book) -> int | None:
    episode, limits = book.episode, book.limits
    if episode is None:
        return None
    if episode.is_abandoned or not limits.clears or not book.uncleared:
        return None if episode.has_expired else episode.deadline
    ends = episode.deadline + limits.clearance_grace + 1 if episode.has_expired else episode.deadline
    begins = episode.deadline - limits.terminal_horizon
    return min(ends, episode.next_slice_at if book.is_clearing else begins)


def clear(ledger: Ledger, book: Book, latest: Quote | None, now: int) -> None:
    episode, limits = book.episode, book.limits
    if episode is None or not book.is_clearing:
        return
    if now - episode.deadline > limits.clearance_grace:
        _abandon(ledger, book, episode, now)
    elif now >= episode.next_slice_at:
        # An order that is in the way may end at any moment.
        is_waiting = bool(book.working.by_id) and book.time_left(now) <= book.urgent_from
        episode.put_off_slice(now + (min(LOOK_AGAIN_IN, limits.clearance_interval) if is_waiting else LOOK_AGAIN_IN))
        obstacle = _try_slice(ledger, book, episode, latest, now)
        if obstacle is not None:
            warn(ledger, book, obstacle, now)


def _abandon(ledger: Ledger, book: Book, episode: Episode, now: int) -> None:
    episode.abandon()
    book.advance(now)
    message = (
        f"Episode {episode.episode_id} is past its deadline and grace with {plain(book.built)} still to clear. "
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
    if latest is None or not is_fresh(latest, now, book.limits.max_quote_age) or not can_exit_on(book, latest):
        return "there is no fresh, usable quote" if _has_lasted(book, now) else None
    if is_suspect(book, latest):
        return "the latest quote is suspect" if _has_lasted(book, now) else None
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
        if not book.working.cancelling:
            return held_back_by(ticket) or (None if ticket.codes[1:] else "less than a lot is left")
        is_unanswered = any(now - (order.cancel_sent_at or 0) >= SECOND for order in book.working.cancelling)
        return held_back_by(ticket) or ("the OMS has not ended an order that was cancelled" if is_unanswered else None)
    if ticket.time_left > book.urgent_from:
        return None
    episode.count_slice()
    route(ledger, ticket, episode, Joined(now, proposal, latest, latest))
    slices = max(0, episode.deadline - now) // book.limits.clearance_interval
    size = max(ticket.size, book.slice_size)
    return f"only {slices} slices of {plain(size)} fit before the deadline" if unsent(book) > slices * size else None


def _has_lasted(book: Book, now: int) -> bool:
    """One bad quote with time to spare is no risk to clearance."""
    quoted_at = book.mark.quoted_at
    return quoted_at is None or now - quoted_at > book.limits.max_quote_age or book.time_left(now) <= book.urgent_from
