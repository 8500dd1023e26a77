"""Admission: whether a proposal may be judged at all, and what it tells of its episode."""

from math import inf

from stream_shield.engine.controls.admission_codes import (
    DATA_INTEGRITY,
    DUPLICATE,
    EPISODE_CONFLICT,
    HALTED,
    POSITION_UNKNOWN,
    QUOTE_MISSING,
    STALE_PROPOSAL,
    STALE_QUOTE,
)
from stream_shield.engine.controls.ticket import Code
from stream_shield.engine.entries import Joined
from stream_shield.engine.handlers.reassess import reassess
from stream_shield.engine.ledger.book import Book
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.model.exact import exact, is_sane, micros, seconds
from stream_shield.model.messages import Check, Proposal
from stream_shield.model.quotes import is_fresh, is_usable


def veto(code: Code, proposal: Proposal, limit: float | None = None, seen: float | None = None) -> Check:
    return Check(code.name, limit, seen, proposal.proposed_qty, 0.0)


def admit(ledger: Ledger, book: Book, joined: Joined) -> Check | None:
    """The first veto that applies to a permitted proposal, in the manual's order, or None."""
    proposal, cited, latest, now = joined.proposal, joined.cited, joined.latest, joined.at
    limits, episode = book.limits, book.episode
    has_quote = cited is not None and is_fresh(cited, now, limits.max_quote_age)

    # Time spent waiting for a quote that never came is not counted, so that the veto names the quote and not the age.
    age = (now if has_quote else now - joined.waited) - proposal.sent_at
    if abs(age) > limits.max_proposal_age:
        return veto(STALE_PROPOSAL, proposal, seconds(limits.max_proposal_age), seconds(age))
    if episode is not None and episode.episode_id != proposal.episode_id:
        episode = None
    if episode is not None:
        last_step = episode.steps.get(proposal.policy_id)
        if last_step is not None and proposal.step <= last_step:
            return veto(DUPLICATE, proposal, float(last_step), float(proposal.step))

    halt = book.stop("HALT", proposal.policy_id) if book.stops else None
    is_sound = _is_sound(proposal)
    # A proposal that is broken, or whose policy is halted by name, states no inventory and moves no deadline.
    is_believed = is_sound and (halt is None or halt.policy_id is None)
    if is_believed and book.account.limits.trusts_proposals:
        _adopt_inventory(book, proposal)
    conflicts = episode is None and not _may_open(book, proposal, now)
    if is_believed and not conflicts:
        if episode is None:
            episode = book.open_episode(proposal.episode_id, now + limits.max_episode)
        episode.accept(proposal.sent_at, proposal.sent_at + micros(proposal.time_remaining_sec), now)
    if episode is not None:
        episode.note_step(proposal.policy_id, proposal.step)
    reassess(ledger, book, now)

    if conflicts:
        return veto(EPISODE_CONFLICT, proposal)
    if halt is not None:
        return veto(HALTED, proposal)
    if cited is None or latest is None:
        return veto(QUOTE_MISSING, proposal, seconds(limits.max_quote_wait), seconds(joined.waited))
    if not has_quote:
        return veto(STALE_QUOTE, proposal, seconds(limits.max_quote_age), seconds(now - cited.sent_at))
    nonpositive = limits.allow_nonpositive_prices
    if not (
        is_sound and is_usable(cited.bid, cited.ask, nonpositive) and is_usable(latest.bid, latest.ask, nonpositive)
    ):
        return veto(DATA_INTEGRITY, proposal)
    if not book.position.is_known:
        return veto(POSITION_UNKNOWN, proposal)
    return None


def _is_sound(proposal: Proposal) -> bool:
    price, inventory = proposal.limit_price, proposal.current_inventory
    return (
        abs(proposal.proposed_qty) < inf
        and abs(proposal.time_remaining_sec) < inf
        and (price is None or is_sane(price))
        and (inventory is None or is_sane(inventory))
    )


def _adopt_inventory(book: Book, proposal: Proposal) -> None:
    """Take `current_inventory` as the position, and stop counting the orders that it includes.

    An inventory that is older than the last, or includes fewer orders, could leave out a fill, and is passed over.
    The proposal does not say how much of each order filled, so no budget comes back.
    """
    inventory, sent_at, through = proposal.current_inventory, proposal.sent_at, proposal.settled_order_no
    position, episode = book.position, book.episode
    if inventory is None or sent_at < position.moved_at or through < position.settled_order_no:
        return
    if episode is not None and sent_at < episode.newest_proposal_at:
        return
    position.adopt_inventory(exact(inventory), sent_at)
    for order in book.working.through(through):
        assert order.message is not None
        position.settle(order.message.order_no)
        book.account.orders.settle(order, book.working)


def _may_open(book: Book, proposal: Proposal, now: int) -> bool:
    old = book.episode
    if old is None:
        return True
    is_done = abs(book.position.qty) <= book.limits.max_carry and not (book.working.buying or book.working.selling)
    return proposal.sent_at > old.newest_proposal_at and (is_done or now - old.deadline > book.limits.clearance_grace)
