"""Admission: whether a proposal may be judged at all, and what it tells of its episode."""

from math import inf

from stream_shield.engine.controls.ticket import Code
from stream_shield.engine.entries import Joined
from stream_shield.engine.handlers.parents import is_active, record_parent
from stream_shield.engine.handlers.proposals.admission_codes import (
    DATA_INTEGRITY,
    DUPLICATE,
    EPISODE_CONFLICT,
    HALTED,
    NOT_OWN_ORDER,
    NOT_TRADING,
    PARENT_INACTIVE,
    PARENT_REQUIRED,
    PARENT_UNKNOWN,
    POSITION_UNKNOWN,
    QUOTE_MISSING,
    REPLACE_TIMED_OUT,
    SESSION_CLOSED,
    STALE_PROPOSAL,
    STALE_QUOTE,
    SUSPECT_QUOTE,
)
from stream_shield.engine.handlers.reassess import reassess
from stream_shield.engine.ledger.book import Book
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.engine.ledger.orders.tracked import TrackedOrder
from stream_shield.engine.ledger.parent import ParentOrder
from stream_shield.model.exact import exact, is_sane, micros, seconds
from stream_shield.model.messages import Check, Proposal, Quote
from stream_shield.model.quotes import is_fresh, is_trading, is_usable, price_range


def veto(code: Code, proposal: Proposal, limit: float | None = None, seen: float | None = None) -> Check:
    return Check(code.name, limit, seen, proposal.proposed_qty, 0.0)


def admit(ledger: Ledger, book: Book, parent: ParentOrder | None, joined: Joined) -> Check | None:
    """The first veto that applies to a permitted proposal, in the manual's order, or None.

    `parent` is the one that it names, if that is its policy's to work here. Only a proposal that is admitted opens an
    episode or moves a deadline, and one that only asks for the range changes nothing.
    """
    proposal, cited, latest, now = joined.proposal, joined.cited, joined.latest, joined.at
    limits, episode, is_question = book.limits, book.episode, proposal.asks_range
    has_quote = cited is not None and is_fresh(cited, now, limits.max_quote_age)
    is_replacing = proposal.cancel_order_id is not None and awaits_old_order(book, proposal)
    if proposal.cancel_order_id is not None and own_order(book, proposal.policy_id, proposal.cancel_order_id) is None:
        return veto(NOT_OWN_ORDER, proposal)

    # Time spent waiting for what never came is not counted, so that the veto names that and not the age.
    age = (now if has_quote and not is_replacing else now - joined.waited) - proposal.sent_at
    if abs(age) > limits.max_proposal_age:
        return veto(STALE_PROPOSAL, proposal, seconds(limits.max_proposal_age), seconds(age))
    if proposal.parent_id is not None:
        if parent is None:
            return veto(PARENT_UNKNOWN, proposal)
        if not is_active(book, parent, now):
            return veto(PARENT_INACTIVE, proposal)
        episode = parent.run
    elif book.account.limits.parents_only:
        return veto(PARENT_REQUIRED, proposal)
    elif episode is not None and episode.episode_id != proposal.episode_id:
        episode = None
    if episode is not None and not is_question:
        last_step = episode.steps.get(proposal.policy_id)
        if last_step is not None and proposal.step <= last_step:
            return veto(DUPLICATE, proposal, float(last_step), float(proposal.step))

    halt = book.stop("HALT", proposal.policy_id) if book.stops else None
    is_sound = _is_sound(proposal)
    # A proposal that is broken, or whose policy is halted by name, states no inventory.
    if (
        book.account.limits.trusts_proposals
        and is_sound
        and not is_question
        and (halt is None or halt.policy_id is None)
    ):
        _adopt_inventory(ledger, book, proposal, now)

    refusal: Check | None
    if episode is None and not _may_open(book, proposal, now):
        refusal = veto(EPISODE_CONFLICT, proposal)
    elif halt is not None:
        refusal = veto(HALTED, proposal)
    elif limits.session is not None and not limits.session.is_open(now):
        refusal = veto(SESSION_CLOSED, proposal)
    elif is_replacing:
        refusal = veto(REPLACE_TIMED_OUT, proposal, seconds(limits.max_proposal_age), seconds(joined.waited))
    elif cited is None or latest is None:
        refusal = veto(QUOTE_MISSING, proposal, seconds(limits.max_quote_wait), seconds(joined.waited))
    elif not has_quote:
        refusal = veto(STALE_QUOTE, proposal, seconds(limits.max_quote_age), seconds(now - cited.sent_at))
    elif latest.status is not None and not is_trading(latest):
        refusal = veto(NOT_TRADING, proposal)
    elif not is_sound:
        refusal = veto(DATA_INTEGRITY, proposal)
    else:
        refusal = _judge_quotes(book, proposal, cited, latest)
        if refusal is None and not book.position.is_known:
            refusal = veto(POSITION_UNKNOWN, proposal)

    if is_question:
        return refusal
    if refusal is None and parent is None:
        episode = episode or book.open_episode(proposal.episode_id, now)
        deadline = proposal.sent_at + micros(proposal.time_remaining_sec)
        episode.accept(proposal.policy_id, proposal.step, proposal.sent_at, deadline, now)
    elif episode is not None:
        episode.note_step(proposal.policy_id, proposal.step)
    reassess(ledger, book, now)
    return refusal


def parent_named(book: Book, proposal: Proposal) -> ParentOrder | None:
    """The parent that the proposal names, if it is in this book and is that policy's."""
    parent = None if proposal.parent_id is None else book.account.parents.by_id.get(proposal.parent_id)
    is_its_own = parent is not None and (parent.terms.symbol, parent.terms.policy_id) == (
        book.symbol,
        proposal.policy_id,
    )
    return parent if is_its_own else None


def own_order(book: Book, policy_id: str, order_id: str) -> TrackedOrder | None:
    """A slice is clearance's, even if it was made from the policy's proposal."""
    order = book.account.orders.own.get(order_id)
    is_own = (
        order is not None and (order.symbol, order.sent.policy_id) == (book.symbol, policy_id) and not order.is_slice
    )
    return order if is_own else None


def awaits_old_order(book: Book, proposal: Proposal) -> bool:
    """Whether it replaces an order that has not ended. Where the OMS's reports are not read, no end would come."""
    order = own_order(book, proposal.policy_id, proposal.cancel_order_id or "")
    return order is not None and order.state != "ENDED" and not book.account.limits.trusts_proposals


def _judge_quotes(book: Book, proposal: Proposal, cited: Quote, latest: Quote) -> Check | None:
    limits, reference = book.limits, book.mark.reference
    nonpositive = limits.allow_nonpositive_prices
    if not (is_usable(cited.bid, cited.ask, nonpositive) and is_usable(latest.bid, latest.ask, nonpositive)):
        is_exit = proposal.proposed_qty * book.position.qty < 0 or (book.is_clearing and proposal.parent_id is None)
        if not (is_exit and can_exit_on(book, cited) and can_exit_on(book, latest)):
            return veto(DATA_INTEGRITY, proposal)
    if reference is not None:
        for quote in cited, latest:
            # Most quotes are plainly close, which is quicker to tell.
            if not abs(quote.bid - reference) <= limits.max_jump * reference and is_suspect(book, quote):
                seen = quote.ask if quote.ask < reference else quote.bid
                return veto(SUSPECT_QUOTE, proposal, reference, seen)
    return None


def can_exit_on(book: Book, quote: Quote) -> bool:
    """An exit needs only its own side: the bid to sell a long, and the offer to cover a short."""
    shown = price_range(quote.bid, quote.ask, book.limits.allow_nonpositive_prices)
    return shown is not None and abs(shown[book.position.qty < 0]) < inf


def is_suspect(book: Book, quote: Quote) -> bool:
    """A believed quote has moved the mark to within its range. So one that is far from the mark was not believed."""
    shown, reference = price_range(quote.bid, quote.ask, book.limits.allow_nonpositive_prices), book.mark.reference
    return shown is not None and reference is not None and book.limits.is_jump(shown[0], shown[1], reference)


def _is_sound(proposal: Proposal) -> bool:
    price, inventory = proposal.limit_price, proposal.current_inventory
    return (
        abs(proposal.proposed_qty) < inf
        and (abs(proposal.time_remaining_sec) < inf or proposal.parent_id is not None)
        and (price is None or is_sane(price))
        and (inventory is None or is_sane(inventory))
    )


def _adopt_inventory(ledger: Ledger, book: Book, proposal: Proposal, now: int) -> None:
    """Take `current_inventory` as the position, and stop counting the orders that it includes.

    An inventory that is older than the last, or includes fewer orders, could leave out a fill, and is passed over.
    The proposal does not say how much of each order filled, so no budget comes back, and a parent's order counts as
    filled in full at its limit.
    """
    inventory, sent_at, through = proposal.current_inventory, proposal.sent_at, proposal.settled_order_no
    position, episode = book.position, book.episode
    if inventory is None or sent_at < position.moved_at or through < position.settled_order_no:
        return
    if episode is not None and sent_at < episode.newest_proposal_at:
        return
    for_parents = 0
    for order in book.working.through(through):
        assert order.message is not None
        position.settle(order.message.order_no)
        if order.parent_id is not None and (parent := book.parent_of(order)) is not None:
            parent.fill(order.unfilled, order.unfilled * (order.limit_price or 0))
            for_parents += order.side * order.unfilled
            record_parent(ledger, parent, now)
        book.account.orders.settle(order, book.working)
    if for_parents:
        position.count_for_parent(for_parents)
    position.adopt_inventory(exact(inventory), sent_at)


def _may_open(book: Book, proposal: Proposal, now: int) -> bool:
    old = book.episode
    if old is None:
        return True
    is_done = not (book.uncleared or book.working.for_episodes(1) or book.working.for_episodes(-1))
    return proposal.sent_at > old.newest_proposal_at and (is_done or now - old.deadline > book.limits.clearance_grace)
