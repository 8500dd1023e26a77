"""Admission: whether a proposal may be judged at all, and what it tells of its episode."""

from math import inf

from stream_shield.engine.book import Book
from stream_shield.engine.codes import Reason
from stream_shield.engine.entries import Joined
from stream_shield.engine.ledger import Ledger
from stream_shield.engine.orders import settle_through
from stream_shield.engine.records import Episode
from stream_shield.engine.review import review
from stream_shield.model.exact import exact, is_sane, micros, seconds
from stream_shield.model.messages import Check, Proposal, Quote
from stream_shield.model.quotes import is_fresh, is_usable


def veto(code: str, proposal: Proposal, limit: float | None = None, seen: float | None = None) -> Check:
    return Check(str(code), limit, seen, proposal.proposed_qty, 0.0)


def admit(ledger: Ledger, book: Book, joined: Joined) -> Check | None:
    """The first veto that applies to a permitted proposal, in the contract's order, or None."""
    proposal, cited, latest, now = joined.proposal, joined.cited, joined.latest, joined.at
    limits, episode = book.limits, book.episode
    has_quote = cited is not None and is_fresh(cited, now, limits.max_quote_age)

    # A proposal that grew old waiting for a quote that never came is told so, not that it is old.
    age = (now if has_quote else now - joined.waited) - proposal.sent_at
    if abs(age) > limits.max_proposal_age:
        return veto(Reason.STALE_PROPOSAL, proposal, seconds(limits.max_proposal_age), seconds(age))
    if episode is not None and episode.episode_id != proposal.episode_id:
        episode = None
    if episode is not None:
        last_step = episode.steps.get(proposal.policy_id)
        if last_step is not None and proposal.step <= last_step:
            return veto(Reason.DUPLICATE, proposal, float(last_step), float(proposal.step))

    halt = book.stop("HALT", proposal.policy_id) if book.stops else None
    sound = _is_sound(proposal)
    believed = sound and (halt is None or halt.policy_id is None)
    if believed and book.account.limits.trusts_proposals:
        _adopt_inventory(ledger, book, proposal)
    conflicts = episode is None and not _may_open(book, proposal, now)
    if not conflicts:
        _record(book, episode, proposal, believed, now)
    review(ledger, book, now)

    if conflicts:
        return veto(Reason.EPISODE_CONFLICT, proposal)
    if halt is not None:
        return veto(Reason.HALTED, proposal)
    if cited is None or latest is None:
        return veto(Reason.QUOTE_MISSING, proposal, seconds(limits.max_quote_wait), seconds(joined.waited))
    if not has_quote:
        return veto(Reason.STALE_QUOTE, proposal, seconds(limits.max_quote_age), seconds(now - cited.sent_at))
    if not (sound and _is_usable(book, cited) and _is_usable(book, latest)):
        return veto(Reason.DATA_INTEGRITY, proposal)
    if not book.known:
        return veto(Reason.POSITION_UNKNOWN, proposal)
    return None


def _is_usable(book: Book, quote: Quote) -> bool:
    return is_usable(quote.bid, quote.ask, book.limits.allow_nonpositive_prices)


def _is_sound(proposal: Proposal) -> bool:
    price, inventory = proposal.limit_price, proposal.current_inventory
    return (
        abs(proposal.proposed_qty) < inf
        and abs(proposal.time_remaining_sec) < inf
        and (price is None or is_sane(price))
        and (inventory is None or is_sane(inventory))
    )


def _adopt_inventory(ledger: Ledger, book: Book, proposal: Proposal) -> None:
    """An inventory from before an order that is already settled would lose that order's fill, so it is passed over."""
    inventory, sent_at, settled = proposal.current_inventory, proposal.sent_at, proposal.settled_order_no
    if inventory is None or sent_at < book.moved_at or sent_at < book.newest_proposal_at:
        return
    if settled >= book.settled_order_no:
        book.position, book.known, book.moved_at = exact(inventory), True, sent_at
        settle_through(ledger, book, settled)


def _may_open(book: Book, proposal: Proposal, now: int) -> bool:
    old = book.episode
    if old is None:
        return True
    done = abs(book.position) <= book.limits.max_carry and not (book.buying or book.selling)
    return proposal.sent_at > book.newest_proposal_at and (done or now - old.deadline > book.limits.clearance_grace)


def _record(book: Book, episode: Episode | None, proposal: Proposal, believed: bool, now: int) -> None:
    """A proposal that is broken, or whose policy is halted by name, opens no episode and moves no deadline."""
    if believed:
        if episode is None:
            number = 1 if book.episode is None else book.episode.episode_no + 1
            episode = book.episode = Episode(proposal.episode_id, number, now + book.limits.max_episode, {})
        deadline = proposal.sent_at + micros(proposal.time_remaining_sec)
        if deadline < episode.deadline:
            # A deadline long past would skip clearance's grace, and so let the next episode open on a full position.
            episode.deadline = min(episode.deadline, max(deadline, now))
    if episode is not None:
        episode.steps[proposal.policy_id] = proposal.step
        if believed and proposal.sent_at > book.newest_proposal_at:
            book.newest_proposal_at = proposal.sent_at
