"""Gathers the facts that the controls read."""

from typing import Final

from stream_shield.engine.controls.ticket import Ticket
from stream_shield.engine.entries import Joined
from stream_shield.engine.ledger.book import Book
from stream_shield.engine.ledger.episode import Episode
from stream_shield.engine.ledger.parent import ParentOrder
from stream_shield.engine.records import Anchor
from stream_shield.model.exact import SECOND, exact, micros
from stream_shield.model.messages import Quote
from stream_shield.model.quotes import is_usable, volume_of

DEADLINE_SETTLES_IN: Final = 10 * SECOND
"""No slice crosses a wide spread this soon after a policy has set or shortened the deadline."""


def open_ticket(book: Book, episode: Episode, parent: ParentOrder | None, joined: Joined) -> Ticket:
    """With a parent, `episode` is that parent's run. It is anchored here if it has no anchor yet."""
    proposal, cited, latest, now = joined.proposal, joined.cited, joined.latest, joined.at
    assert cited is not None and latest is not None
    limits, time_left = book.limits, episode.time_left(now)
    if now >= book.day.ends_at:
        book.day.turn(min(now, proposal.sent_at, latest.sent_at), book.account.limits)
    nonpositive, qty = limits.allow_nonpositive_prices, exact(proposal.proposed_qty)
    if is_usable(cited.bid, cited.ask, nonpositive) and is_usable(latest.bid, latest.ask, nonpositive):
        ticket = Ticket(book, proposal.policy_id, qty, exact(latest.bid), exact(latest.ask), time_left, now)
        if cited.bid != latest.bid or cited.ask != latest.ask:
            ticket.cited_bid, ticket.cited_ask = exact(cited.bid), exact(cited.ask)
    else:
        bid, ask = _both_sides(book, latest)
        ticket = Ticket(book, proposal.policy_id, qty, bid, ask, time_left, now)
        (ticket.cited_bid, ticket.cited_ask), ticket.is_one_sided = _both_sides(book, cited), True
    ticket.episode = episode
    if parent is not None:
        ticket.parent, ticket.volume = parent, volume_of(latest)
    if proposal.cancel_order_id is not None:
        ticket.replaced = book.account.orders.own.get(proposal.cancel_order_id)
    if limits.spread_share is not None:
        ticket.max_spread = limits.spread_limit(ticket.bid, ticket.ask)
    if episode.anchor is None:
        _anchor(ticket, episode)
    if time_left <= limits.terminal_horizon:
        is_settled = episode.deadline_set_at is None or now - episode.deadline_set_at > DEADLINE_SETTLES_IN
        ticket.may_cross = is_settled and time_left <= book.urgent_from(parent)
        if parent is None:
            ticket.own_time_left = micros(proposal.time_remaining_sec)
    if proposal.limit_price is not None:
        ticket.limit_price = exact(proposal.limit_price)
    if book.stops or not book.is_listed:
        ticket.is_reduce_only = book.is_reduce_only(proposal.policy_id)
    return ticket


def _both_sides(book: Book, quote: Quote) -> tuple[int, int]:
    """The reference stands in for a missing side. So the spread says how far from it an exit would trade."""
    if is_usable(quote.bid, quote.ask, book.limits.allow_nonpositive_prices):
        return exact(quote.bid), exact(quote.ask)
    touch = exact(quote.bid if book.position.qty > 0 else quote.ask)
    other = touch if book.mark.price is None else book.mark.price
    return (touch, max(touch, other)) if book.position.qty > 0 else (min(touch, other), touch)


def _anchor(ticket: Ticket, episode: Episode) -> None:
    """At the latest quote if that is narrow, or else at the book's reference if a narrow quote has ever set it."""
    mark = ticket.book.mark
    if not ticket.is_one_sided and ticket.ask - ticket.bid <= ticket.max_spread:
        episode.anchor_at(Anchor(ticket.bid, ticket.ask, ticket.now))
    elif mark.price is not None and mark.firm_at is not None:
        episode.anchor_at(Anchor(mark.price, mark.price, ticket.now))
