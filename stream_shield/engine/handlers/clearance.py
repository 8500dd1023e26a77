"""The shield's own slices, for an episode or a parent that is not being cleared in time."""

from typing import Final

from stream_shield.engine.entries import Joined
from stream_shield.engine.handlers.clearance_risk import alert_on, held_back_by, unsent, warn
from stream_shield.engine.handlers.parents import is_active
from stream_shield.engine.handlers.proposals.admission import can_exit_on, is_suspect
from stream_shield.engine.handlers.proposals.routing import route, run_controls
from stream_shield.engine.handlers.proposals.tickets import open_ticket
from stream_shield.engine.ledger.book import Book
from stream_shield.engine.ledger.episode import Episode
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.engine.ledger.parent import ParentOrder
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import SECOND, plain
from stream_shield.model.messages import SHIELD, Proposal, Quote
from stream_shield.model.quotes import is_fresh, is_trading, is_usable

LOOK_AGAIN_IN: Final = SECOND
"""When a slice is not yet needed, or is held back."""


def clearance_due(book: Book) -> int | None:
    episode, limits = book.episode, book.limits
    if episode is None:
        return None
    uncleared = book.uncleared
    if episode.is_abandoned or not limits.clears or not (uncleared or _may_be_uncleared(book)):
        return None if episode.has_expired else episode.deadline
    ends = episode.deadline + limits.clearance_grace + 1 if episode.has_expired else episode.deadline
    begins = episode.deadline - limits.terminal_horizon
    if not uncleared:
        return ends
    return min(ends, episode.next_slice_at if book.is_clearing else begins)


def clear(ledger: Ledger, book: Book, parent: ParentOrder | None, latest: Quote | None, now: int) -> None:
    """The episode, or that parent."""
    episode, limits = book.episode if parent is None else parent.run, book.limits
    if episode is None or episode.is_abandoned or not limits.clears:
        return
    if parent is None and now - episode.deadline > limits.clearance_grace:
        if book.uncleared or _may_be_uncleared(book):
            _abandon(ledger, book, episode, now)
    elif episode.reserved_rate is not None and now >= episode.next_slice_at:
        # An order that is in the way may end at any moment.
        is_waiting = bool(book.working.by_id) and episode.time_left(now) <= book.urgent_from(parent)
        episode.put_off_slice(now + (min(LOOK_AGAIN_IN, limits.clearance_interval) if is_waiting else LOOK_AGAIN_IN))
        obstacle = _try_slice(ledger, book, episode, parent, latest, now)
        if obstacle is not None:
            warn(ledger, book, parent, obstacle, now)


def _may_be_uncleared(book: Book) -> bool:
    """Where proposals state the position, the last orders of a policy that has gone silent may have filled unseen."""
    if not book.account.limits.trusts_proposals or not book.working.by_id:
        return False
    built, working = book.built, book.working
    return max(built + working.for_episodes(1), working.for_episodes(-1) - built) > book.limits.max_carry


def _abandon(ledger: Ledger, book: Book, episode: Episode, now: int) -> None:
    episode.abandon()
    book.advance(now)
    unsettled = ", and orders whose fills are not known" if _may_be_uncleared(book) else ""
    message = (
        f"Episode {episode.episode_id} is past its deadline and grace with {plain(book.built)} still to clear"
        f"{unsettled}. The shield has stopped clearing it: close it by hand, or let a new episode take it on."
    )
    ledger.alert(alert_on(book, episode, None, AlertKind.RESIDUAL_INVENTORY, message, now))


def _try_slice(
    ledger: Ledger, book: Book, episode: Episode, parent: ParentOrder | None, latest: Quote | None, now: int
) -> str | None:
    """Returns what would keep the rest from being cleared in time, if anything would."""
    is_urgent = episode.time_left(now) <= book.urgent_from(parent)
    if parent is not None and not is_active(book, parent, now):
        return "the account's parents are stopped"
    if not book.is_open(now):
        return "the session is closed"
    if latest is not None and not is_trading(latest):
        return "the market is not trading"
    if book.stop("HALT", SHIELD) is not None:
        return "the book is halted"
    if not book.position.is_known:
        return "the position is unknown"
    # One bad quote with time to spare is no risk to clearance.
    quoted_at = book.mark.quoted_at
    has_lasted = is_urgent or quoted_at is None or now - quoted_at > book.limits.max_quote_age
    if latest is None or not is_fresh(latest, now, book.limits.max_quote_age) or not _can_price(book, parent, latest):
        return "there is no fresh, usable quote" if has_lasted else None
    if is_suspect(book, latest):
        return "the latest quote is suspect" if has_lasted else None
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
        parent_id=None if parent is None else parent.terms.parent_id,
    )
    joined = Joined(now, proposal, latest, latest)
    ticket = open_ticket(book, episode, parent, joined)
    run_controls(ledger, ticket)
    if not ticket.size:
        if not book.working.cancelling:
            return held_back_by(ticket) or (None if ticket.codes[1:] else "less than a lot is left")
        is_unanswered = any(now - (order.cancel_sent_at or 0) >= SECOND for order in book.working.cancelling)
        return held_back_by(ticket) or ("the OMS has not ended an order that was cancelled" if is_unanswered else None)
    if not is_urgent:
        return None
    episode.count_slice()
    route(ledger, ticket, episode, joined)
    slices = max(0, episode.deadline - now) // book.limits.clearance_interval
    size = max(ticket.size, book.slice_size)
    return (
        f"only {slices} slices of {plain(size)} fit before the deadline"
        if unsent(book, parent) > slices * size
        else None
    )


def _can_price(book: Book, parent: ParentOrder | None, quote: Quote) -> bool:
    if parent is None:
        return can_exit_on(book, quote)
    return is_usable(quote.bid, quote.ask, book.limits.allow_nonpositive_prices)
