"""Runs the controls on a ticket, and sends its decision and its order."""

from stream_shield.engine.controls.budgets import budget_left
from stream_shield.engine.controls.chain import CHAIN, run_chain
from stream_shield.engine.controls.message_rate import MESSAGE_RATE
from stream_shield.engine.controls.self_trade import SELF_TRADE
from stream_shield.engine.controls.ticket import Ticket
from stream_shield.engine.entries import Joined
from stream_shield.engine.events import AccountValued
from stream_shield.engine.handlers.cancels import cancel_in_the_way, make_room_for_exit
from stream_shield.engine.handlers.clearance_risk import alert_on, title_of
from stream_shield.engine.ledger.book import Book
from stream_shield.engine.ledger.episode import Episode
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.engine.ledger.orders.tracked import TrackedOrder
from stream_shield.engine.ledger.parent import ParentOrder
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import MONEY, SCALE, double, plain, seconds
from stream_shield.model.messages import Check, Decision, Order, Proposal


def run_controls(ledger: Ledger, ticket: Ticket) -> None:
    run_chain(ticket, CHAIN)
    if ticket.codes:
        for alert in ticket.alerts:
            ledger.alert_once(alert)
        if ticket.codes[-1] is SELF_TRADE and ticket.is_slice:
            cancel_in_the_way(ledger, ticket)
        elif ticket.codes[-1] is MESSAGE_RATE:
            # If the clock has stepped back, a full rate window would otherwise stay full until it had caught up.
            ticket.book.account.order_rate.advance(ticket.now)


def route(ledger: Ledger, ticket: Ticket, episode: Episode, joined: Joined) -> Decision:
    """Send the decision, and the order if anything is left of it."""
    book = ticket.book
    decision = send_decision(ledger, book, ticket.parent, joined, ticket.checks)
    if ticket.wanted_room and not ticket.is_slice and book.working.resting[ticket.side]:
        make_room_for_exit(ledger, ticket)
    if ticket.size:
        decision.safe_qty = double(ticket.size if ticket.side > 0 else -ticket.size)
        book.day.spend(ticket.size, ticket.now)
        book.account.order_rate.add(ticket.now)
        if not book.account.limits.is_observed:
            order = _place(ticket, episode, joined.proposal)
            decision.order_id = order.order_id
            ledger.out.append(order)
        # An order that is only observed spends the budgets, but fills no parent.
        if ticket.parent is None or decision.order_id is not None:
            episode.spend(ticket.size)
        if ticket.parent is not None:
            decision.parent_qty_left = double(ticket.parent.unsent)
        if ticket.is_slice:
            _note_slice(ledger, ticket, episode)
    if book.account.limits.has_portfolio:
        book.revalue()
        _record_valuation(ledger, book, ticket.now)
    return decision


def _note_slice(ledger: Ledger, ticket: Ticket, episode: Episode) -> None:
    book, spread = ticket.book, ticket.ask - ticket.bid
    episode.put_off_slice(ticket.now + book.limits.clearance_interval)
    if spread > ticket.max_spread and not episode.has_crossed and not book.account.limits.is_observed:
        episode.flag_crossed()
        message = (
            f"{title_of(episode, ticket.parent)} is being cleared through a spread of {plain(spread)}, since it "
            "can wait no longer. To keep the position instead, halt the book."
        )
        alert = alert_on(book, episode, ticket.parent, AlertKind.WIDE_SPREAD_CROSSED, message, ticket.now)
        alert.limit, alert.seen = double(ticket.max_spread), double(spread)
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
    if side < 0 and ticket.committed + size > 0:
        message.short_qty = double(min(size, ticket.committed + size))
    if ticket.parent is not None:
        message.parent_id = ticket.parent.terms.parent_id
    if book.limits.session is not None and (stretch := book.limits.session.stretch_after(now)) is not None:
        message.send_by = min(message.send_by, stretch[1])
    # Where proposals state the position, the OMS's reports are not read, so none is waited for.
    order = TrackedOrder(
        order_id, book.symbol, side, "WORKING" if account.limits.trusts_proposals else "SENT", size, message
    )
    order.episode_no = episode.number if ticket.parent is None else None
    order.day_ends_at, order.is_slice = book.day.ends_at, ticket.is_slice
    order.limit_price, order.touch = ticket.price, ticket.ask if side > 0 else ticket.bid
    account.orders.place(order, book.working, now)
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


def send_decision(
    ledger: Ledger, book: Book | None, parent: ParentOrder | None, joined: Joined, checks: tuple[Check, ...]
) -> Decision:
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
    if proposal.parent_id is not None or proposal.cancel_order_id is not None:
        decision.parent_id, decision.cancel_order_id = proposal.parent_id, proposal.cancel_order_id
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
        if parent is not None:
            decision.time_remaining_sec = seconds(parent.run.time_left(now))
            decision.parent_qty_left = double(parent.unsent)
        elif episode is not None and proposal.parent_id is None:
            decision.time_remaining_sec = seconds(episode.time_left(now))
            decision.episode_budget_left = budget_left(limits.max_cumulative_qty, episode.spent)
    ledger.out.append(decision)
    return decision
