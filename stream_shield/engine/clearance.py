"""A book's timers: the deadline, and clearing the position of a policy that has gone silent."""

from typing import Final

from stream_shield.engine.at_risk import held_back_by, uncleared, warn
from stream_shield.engine.book import Book
from stream_shield.engine.codes import AlertKind
from stream_shield.engine.decisions import open_ticket, route, run_guards
from stream_shield.engine.entries import Joined
from stream_shield.engine.ledger import Ledger
from stream_shield.engine.records import Episode
from stream_shield.engine.review import review
from stream_shield.model.exact import plain
from stream_shield.model.messages import SHIELD, Proposal, Quote
from stream_shield.model.quotes import is_fresh, is_usable

UNANSWERED: Final = "the OMS has not ended an order that was cancelled"


def next_wake(book: Book, lacks_quote: bool) -> int | None:
    """When `wake` next has something to do. A slice that is held back waits for a resume or a quote, not for time."""
    episode, limits = book.episode, book.limits
    if episode is None:
        return None
    due = None if episode.expired else episode.deadline
    if episode.abandoned or not book.needs_clearing:
        return due
    times = [episode.deadline + limits.clearance_grace + 1 if due is None else due]
    if not episode.clearing:
        times.append(episode.deadline - limits.terminal_horizon)
    held_back = lacks_quote or not book.known or book.stop("HALT", SHIELD) is not None
    if not held_back or (not episode.at_risk and uncleared(book)):
        times.append(max(episode.deadline - limits.terminal_horizon, episode.active_at + limits.clearance_interval))
    return min(times)


def can_price(book: Book, quote: Quote | None, now: int) -> bool:
    return (
        quote is not None
        and is_fresh(quote, now, book.limits.max_quote_age)
        and is_usable(quote.bid, quote.ask, book.limits.allow_nonpositive_prices)
    )


def wake(ledger: Ledger, book: Book, latest: Quote | None, now: int) -> None:
    episode, limits = book.episode, book.limits
    was_clearing = episode is not None and episode.clearing
    review(ledger, book, now)
    if episode is None or not episode.clearing or episode.abandoned:
        return
    if now - episode.deadline > limits.clearance_grace:
        episode.abandoned = True
        message = (
            f"Episode {episode.episode_id} is past its deadline and grace with a position of {plain(book.position)}. "
            "The shield has stopped clearing it: close it by hand, or let a new episode take it on."
        )
        ledger.alert(now, AlertKind.RESIDUAL_INVENTORY, book.account.name, book.symbol, message)
    elif now - episode.active_at >= limits.clearance_interval:
        obstacle = _try_slice(ledger, book, episode, latest, now)
        # Cancels that went out just now have had no time to be answered.
        if obstacle and (was_clearing or obstacle != UNANSWERED):
            warn(ledger, book, obstacle, now)


def _try_slice(ledger: Ledger, book: Book, episode: Episode, latest: Quote | None, now: int) -> str:
    """What would keep the rest from being cleared in time, if anything would."""
    if book.stop("HALT", SHIELD) is not None:
        return "the book is halted"
    if not book.known:
        return "the position is unknown"
    if latest is None or not can_price(book, latest, now):
        return "there is no fresh, usable quote"
    step = episode.slices + 1
    proposal = Proposal(book.account.name, book.symbol, SHIELD, episode.episode_id, step, latest.seq, 0.0, 0.0, now)
    ticket = open_ticket(book, proposal, latest, latest, now)
    run_guards(ledger, ticket)
    if not ticket.size:
        return held_back_by(ticket) or (UNANSWERED if book.cancelling else "less than a lot is left")
    episode.slices = step
    route(ledger, ticket, Joined(now, proposal, latest, latest, 0), 0.0, False)
    limits = book.limits
    slices = max(0, episode.deadline - now) // limits.clearance_interval
    size = ticket.size if len(ticket.codes) > 1 else limits.max_order_size - limits.max_order_size % limits.lot_size
    return f"only {slices} slices of {plain(size)} fit before the deadline" if uncleared(book) > slices * size else ""
