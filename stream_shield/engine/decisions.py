"""From a joined proposal to its one decision, and its order if it has one."""

from math import inf

from stream_shield.engine.admission import admit, veto
from stream_shield.engine.at_risk import held_back_by, warn
from stream_shield.engine.book import Book
from stream_shield.engine.codes import DATA_FAILURES, AlertKind, Reason
from stream_shield.engine.entries import Joined
from stream_shield.engine.guards import CHAIN, run_chain
from stream_shield.engine.ledger import Ledger
from stream_shield.engine.orders import place
from stream_shield.engine.portfolio import revalue
from stream_shield.engine.ticket import Ticket
from stream_shield.model.exact import SECOND, double, exact, seconds
from stream_shield.model.messages import Check, Decision, Proposal, Quote

PARTITIONER_REMEDY = (
    "Key records by account and partition as Java does: in librdkafka clients set partitioner=murmur2_random."
)


def decide(ledger: Ledger, joined: Joined) -> None:
    proposal, cited, latest, now = joined.proposal, joined.cited, joined.latest, joined.at
    book = ledger.find(proposal.account, proposal.symbol)
    if book is None or not book.permits(proposal.policy_id):
        _refuse(ledger, None, joined, _stranger(ledger, proposal, now))
    elif (refusal := admit(ledger, book, joined)) is not None:
        _refuse(ledger, book, joined, refusal)
    else:
        episode = book.episode
        assert cited is not None and latest is not None and episode is not None
        ticket = open_ticket(book, proposal, cited, latest, now)
        if episode.arrival_mid is None and ticket.ask - ticket.bid <= book.limits.max_spread:
            episode.arrival_mid = (ticket.bid + ticket.ask) // 2
        run_guards(ledger, ticket)
        penalty = book.limits.penalty_lambda if ticket.at_fault else 0.0
        route(ledger, ticket, joined, penalty, abs(proposal.base_reward) < inf)
        if ticket.clearing:
            _watch_clearance(ledger, ticket)


def _watch_clearance(ledger: Ledger, ticket: Ticket) -> None:
    """A policy that is still proposing sets its own pace, so only a veto or the last moment shows it falling short."""
    if obstacle := held_back_by(ticket):
        warn(ledger, ticket.book, obstacle, ticket.now)
    elif ticket.time_left <= min(SECOND, ticket.book.limits.terminal_horizon // 10):
        warn(ledger, ticket.book, "the deadline has all but come", ticket.now)


def open_ticket(book: Book, proposal: Proposal, cited: Quote, latest: Quote, now: int) -> Ticket:
    assert book.episode is not None
    book.episode.active_at = now
    if now >= book.day_ends_at:
        book.turn_day(min(now, proposal.sent_at, latest.sent_at))
    bid, ask = exact(latest.bid), exact(latest.ask)
    cited_spread = exact(cited.ask) - exact(cited.bid)
    ticket = Ticket(book, exact(proposal.proposed_qty), book.time_left(now), cited_spread, bid, ask, now)
    if proposal.limit_price is not None:
        ticket.limit_price = exact(proposal.limit_price)
    if book.stops or not book.listed:
        ticket.reduce_only = book.is_reduce_only(proposal.policy_id)
    return ticket


def run_guards(ledger: Ledger, ticket: Ticket) -> None:
    """Run the chain, and alert on the vetoes that only a person can lift."""
    run_chain(ticket, CHAIN)
    for check in ticket.checks:
        account, symbol = ticket.book.account.name, ticket.book.symbol
        if check.code == "PRICE_BAND":
            message = (
                f"The touch {check.seen} is past the price band at {check.limit}, so nothing trades on this side, "
                "clearance included. If the move is real, widen price_band_bps."
            )
            ledger.alert_once(ticket.now, AlertKind.PRICE_BAND, account, symbol, message)
        elif check.code == "OMS_SILENT":
            message = (
                f"Order {next(iter(ticket.book.account.unacked))} has had no report for {check.seen} s, so the account "
                "may only reduce. Check the OMS; if the report is lost, use `stream-shield orders release`."
            )
            ledger.alert_once(ticket.now, AlertKind.OMS_SILENT, account, None, message)


def route(ledger: Ledger, ticket: Ticket, joined: Joined, penalty: float, trainable: bool) -> None:
    book, safe_qty = ticket.book, double(ticket.size if ticket.side > 0 else -ticket.size)
    decision = _decision(ledger, book, joined, safe_qty, ticket.checks, penalty, trainable)
    if ticket.size:
        order = place(ledger, ticket, joined.proposal)
        decision.order_id = order.order_id
        ledger.out.append(order)
        if book.account.limits.has_portfolio:
            revalue(book)


def _stranger(ledger: Ledger, proposal: Proposal, now: int) -> Check:
    if ledger.owns(proposal.account):
        return veto(Reason.NOT_PERMITTED, proposal)
    message = f"A proposal came on partition {ledger.partition}, which is not its account's. {PARTITIONER_REMEDY}"
    ledger.alert_once(now, AlertKind.WRONG_PARTITION, proposal.account, None, message)
    return veto(Reason.WRONG_PARTITION, proposal)


def _refuse(ledger: Ledger, book: Book | None, joined: Joined, refusal: Check) -> None:
    decision = _decision(ledger, book, joined, 0.0, (refusal,), 0.0, False)
    decision.is_data_integrity_failure = refusal.code in DATA_FAILURES


def _decision(
    ledger: Ledger,
    book: Book | None,
    joined: Joined,
    safe_qty: float,
    checks: tuple[Check, ...],
    penalty: float,
    trainable: bool,
) -> Decision:
    """Send the decision, with the book as it stood before any order."""
    proposal, cited, latest, now = joined.proposal, joined.cited, joined.latest, joined.at
    position: float | None = None
    buying: float | None = None
    selling: float | None = None
    episode_budget: float | None = None
    daily_budget: float | None = None
    time_left: float | None = None
    if book is not None:
        limits, episode = book.limits, book.episode
        position = double(book.position) if book.known else None
        buying, selling = double(book.buying), double(book.selling)
        if limits.max_daily_qty is not None:
            daily_budget = _left(limits.max_daily_qty, book.spent_today)
        if episode is not None:
            time_left = seconds(book.time_left(now))
            if limits.max_cumulative_qty is not None:
                episode_budget = _left(limits.max_cumulative_qty, episode.spent)
    ledger.decision_no += 1
    reward = proposal.base_reward
    decision = Decision(
        proposal.account,
        proposal.symbol,
        proposal.policy_id,
        proposal.episode_id,
        proposal.step,
        proposal.quote_seq,
        proposal.proposed_qty,
        safe_qty,
        bool(checks),
        tuple([check.code for check in checks]) if checks else (),
        checks,
        False,
        trainable,
        reward,
        penalty,
        reward - penalty,
        ledger.limits_version,
        ledger.partition,
        ledger.decision_no,
        now,
        None,
        None if cited is None else cited.bid,
        None if cited is None else cited.ask,
        None if latest is None else latest.bid,
        None if latest is None else latest.ask,
        position,
        buying,
        selling,
        episode_budget,
        daily_budget,
        time_left,
        proposal.trace,
    )
    ledger.out.append(decision)
    return decision


def _left(budget: int, spent: int) -> float:
    return double(budget - spent) if spent < budget else 0.0
