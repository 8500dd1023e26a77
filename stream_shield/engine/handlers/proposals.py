"""From a joined proposal to its one decision, and to its order if it has one."""

from math import inf
from typing import Final

from stream_shield.engine.controls.admission_codes import DATA_FAILURES, NOT_PERMITTED, WRONG_PARTITION
from stream_shield.engine.controls.budgets import budget_left
from stream_shield.engine.controls.chain import CHAIN, run_chain
from stream_shield.engine.controls.message_rate import MESSAGE_RATE
from stream_shield.engine.controls.ticket import Ticket
from stream_shield.engine.entries import Joined
from stream_shield.engine.events import AccountValued
from stream_shield.engine.handlers.admission import admit, veto
from stream_shield.engine.handlers.cancels import make_room_for_exit
from stream_shield.engine.handlers.clearance_risk import held_back_by, warn
from stream_shield.engine.ledger.book import Book
from stream_shield.engine.ledger.episode import Episode
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.engine.ledger.order import TrackedOrder
from stream_shield.engine.records import Anchor
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import MONEY, SCALE, SECOND, double, exact, micros, plain, seconds
from stream_shield.model.messages import Alert, Check, Decision, Order, Proposal, Quote
from stream_shield.model.quotes import is_usable

PARTITIONER_REMEDY: Final = (
    "Key records by account and partition as Java does: in librdkafka clients set partitioner=murmur2_random."
)
DEADLINE_SETTLES_IN: Final = 10 * SECOND
"""No slice crosses a wide spread this soon after a policy has set or shortened the deadline."""


def decide(ledger: Ledger, joined: Joined) -> None:
    proposal, cited, latest, now = joined.proposal, joined.cited, joined.latest, joined.at
    book = ledger.find(proposal.account, proposal.symbol)
    if book is None or not book.permits(proposal.policy_id):
        _refuse(ledger, None, joined, _veto_stranger(ledger, proposal, now))
    elif (refusal := admit(ledger, book, joined)) is not None:
        _refuse(ledger, book, joined, refusal)
    else:
        episode = book.episode
        assert cited is not None and latest is not None and episode is not None
        ticket = open_ticket(book, episode, proposal, cited, latest, now)
        if episode.anchor is None:
            _anchor(ticket, episode)
        run_controls(ledger, ticket)
        decision = route(ledger, ticket, episode, joined)
        decision.is_trainable = abs(proposal.base_reward) < inf
        if ticket.is_penalised:
            decision.penalty_applied = book.limits.penalty_lambda
            decision.shaped_reward = proposal.base_reward - book.limits.penalty_lambda
        if ticket.is_slice:
            _watch_clearance(ledger, ticket)


def _anchor(ticket: Ticket, episode: Episode) -> None:
    """At the latest quote if that is narrow, or else at the book's reference if a narrow quote has ever set it."""
    mark = ticket.book.mark
    if not ticket.is_one_sided and ticket.ask - ticket.bid <= ticket.book.limits.max_spread:
        episode.anchor_at(Anchor(ticket.bid, ticket.ask, ticket.now))
    elif mark.price is not None and mark.firm_at is not None:
        episode.anchor_at(Anchor(mark.price, mark.price, ticket.now))


def _watch_clearance(ledger: Ledger, ticket: Ticket) -> None:
    """A policy that is still proposing sets its own pace. So risk is told only of a veto, or at the last moment."""
    if (obstacle := held_back_by(ticket)) is not None:
        warn(ledger, ticket.book, obstacle, ticket.now)
    elif ticket.size and ticket.time_left <= min(SECOND, ticket.book.limits.terminal_horizon // 10):
        warn(ledger, ticket.book, "the deadline has all but come", ticket.now)


def open_ticket(book: Book, episode: Episode, proposal: Proposal, cited: Quote, latest: Quote, now: int) -> Ticket:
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
    if time_left <= limits.terminal_horizon:
        is_settled = episode.deadline_set_at is None or now - episode.deadline_set_at > DEADLINE_SETTLES_IN
        ticket.may_cross = is_settled and time_left <= book.urgent_from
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


def run_controls(ledger: Ledger, ticket: Ticket) -> None:
    run_chain(ticket, CHAIN)
    if ticket.codes:
        for alert in ticket.alerts:
            ledger.alert_once(alert)
        if ticket.codes[-1] is MESSAGE_RATE:
            # Else a full window would stay full for as long as a clock that had stepped back took to catch up.
            ticket.book.account.order_rate.advance(ticket.now)


def route(ledger: Ledger, ticket: Ticket, episode: Episode, joined: Joined) -> Decision:
    """Send the decision, and the order if anything is left of it."""
    book = ticket.book
    decision = _send_decision(ledger, book, joined, ticket.checks)
    if ticket.wanted_room and not ticket.is_slice and book.working.resting[ticket.side]:
        make_room_for_exit(ledger, ticket)
    if ticket.size:
        order = _place(ticket, episode, joined.proposal)
        decision.safe_qty, decision.order_id = order.qty if ticket.side > 0 else -order.qty, order.order_id
        ledger.out.append(order)
        if ticket.is_slice:
            _note_slice(ledger, ticket, episode)
    if book.account.limits.has_portfolio:
        book.revalue()
        _record_valuation(ledger, book, ticket.now)
    return decision


def _note_slice(ledger: Ledger, ticket: Ticket, episode: Episode) -> None:
    book, spread = ticket.book, ticket.ask - ticket.bid
    episode.put_off_slice(ticket.now + book.limits.clearance_interval)
    if spread > book.limits.max_spread and not episode.has_crossed:
        episode.flag_crossed()
        message = (
            f"Episode {episode.episode_id} is being cleared through a spread of {plain(spread)}, since it can wait no "
            "longer. To keep the position instead, halt the book."
        )
        alert = Alert(AlertKind.WIDE_SPREAD_CROSSED, message, ticket.now, book.account.name, book.symbol)
        alert.episode_id, alert.limit, alert.seen = episode.episode_id, double(book.limits.max_spread), double(spread)
        ledger.alert(alert)


def _place(ticket: Ticket, episode: Episode, proposal: Proposal) -> Order:
    """An order counts against every limit from here on, not from its fill."""
    book, side, size, now = ticket.book, ticket.side, ticket.size, ticket.now
    account = book.account
    order_no = account.orders.last_no + 1
    order_id = f"{account.name}-{order_no}"
    message = Order(
        action="NEW",
        order_id=order_id,
        order_no=order_no,
        account=proposal.account,
        symbol=proposal.symbol,
        side="BUY" if side > 0 else "SELL",
        qty=double(size),
        limit_price=double(ticket.price),
        time_in_force="IOC" if ticket.limit_price is None else "DAY",
        policy_id=proposal.policy_id,
        episode_id=proposal.episode_id,
        step=proposal.step,
        send_by=now + account.limits.max_order_age,
        sent_at=now,
        trace=proposal.trace,
    )
    # Where proposals state the position, the OMS's reports are not read, so none is waited for.
    order = TrackedOrder(
        order_id, book.symbol, side, "WORKING" if account.limits.trusts_proposals else "SENT", size, message
    )
    order.episode_no, order.day_ends_at, order.is_slice = episode.number, book.day.ends_at, ticket.is_slice
    order.limit_price, order.touch = ticket.price, ticket.ask if side > 0 else ticket.bid
    account.orders.place(order, book.working, now)
    episode.spend(size)
    book.day.spend(size, now)
    account.order_rate.add(now)
    return message


def _record_valuation(ledger: Ledger, book: Book, now: int) -> None:
    portfolio = book.account.portfolio
    event = AccountValued(
        at=now,
        decision_no=ledger.decision_no,
        equity=book.account.equity_at(portfolio.profit) / MONEY,
        gross_exposure=portfolio.gross / MONEY,
        exposure=book.contribution.exposure / MONEY,
        expected_shortfall=portfolio.shortfall / (MONEY * SCALE),
    )
    ledger.events.append(event)


def _veto_stranger(ledger: Ledger, proposal: Proposal, now: int) -> Check:
    if ledger.owns(proposal.account):
        return veto(NOT_PERMITTED, proposal)
    message = f"A proposal came on partition {ledger.partition}, which is not its account's. {PARTITIONER_REMEDY}"
    ledger.alert_once(Alert(AlertKind.WRONG_PARTITION, message, now, proposal.account))
    return veto(WRONG_PARTITION, proposal)


def _refuse(ledger: Ledger, book: Book | None, joined: Joined, refusal: Check) -> None:
    decision = _send_decision(ledger, book, joined, (refusal,))
    decision.is_data_integrity_failure = refusal.code in DATA_FAILURES


def _send_decision(ledger: Ledger, book: Book | None, joined: Joined, checks: tuple[Check, ...]) -> Decision:
    """It shows the book as it stood before any order. It has no order and no penalty until the caller sets them."""
    proposal, cited, latest, now = joined.proposal, joined.cited, joined.latest, joined.at
    # Python passes up to 15 keywords quickly, and more through a dictionary. So the other fields are set afterwards.
    decision = Decision(
        account=proposal.account,
        symbol=proposal.symbol,
        policy_id=proposal.policy_id,
        episode_id=proposal.episode_id,
        step=proposal.step,
        quote_seq=proposal.quote_seq,
        proposed_qty=proposal.proposed_qty,
        base_reward=proposal.base_reward,
        shaped_reward=proposal.base_reward,
        limits_version=ledger.limits_version,
        partition=ledger.partition,
        decision_no=ledger.next_decision_no(),
        decided_at=now,
        trace=proposal.trace,
    )
    if checks:
        decision.is_intercepted, decision.checks = True, checks
        decision.reason_codes = tuple([check.code for check in checks])
    if cited is not None:
        decision.bid, decision.ask = cited.bid, cited.ask
    if latest is not None:
        decision.latest_bid, decision.latest_ask = latest.bid, latest.ask
    if book is not None:
        limits, episode, working = book.limits, book.episode, book.working
        if book.position.is_known:
            decision.position = double(book.position.qty)
        decision.working_buy_qty = double(working.buying) if working.buying else 0.0
        decision.working_sell_qty = double(working.selling) if working.selling else 0.0
        decision.daily_budget_left = budget_left(limits.max_daily_qty, book.day.spent)
        if episode is not None:
            decision.time_remaining_sec = seconds(episode.time_left(now))
            decision.episode_budget_left = budget_left(limits.max_cumulative_qty, episode.spent)
    ledger.out.append(decision)
    return decision
