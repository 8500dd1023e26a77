"""The guard chain. Each guard is a pure function that may shrink a ticket and record why."""

from collections.abc import Callable
from typing import Final, TypeAlias

from stream_shield.engine.codes import Reason
from stream_shield.engine.portfolio import portfolio_limits
from stream_shield.engine.pricing import order_value, price
from stream_shield.engine.ticket import Ticket
from stream_shield.model.exact import double, seconds

Guard: TypeAlias = Callable[[Ticket], None]

MAX_WORKING_ORDERS: Final = 10_000
"""Per book. Orders towards flat may take as many again."""


def terminal_clearance(t: Ticket) -> None:
    """Near the deadline the order is a slice towards flat, whatever was proposed. Only this guard can raise a size."""
    book = t.book
    limits = book.limits
    if t.time_left <= limits.terminal_horizon and book.needs_clearing:
        proposed = t.side * t.size
        t.clearing = True
        t.limit_price = None
        t.side = -1 if book.position > 0 else 1
        t.committed = book.committed(t.side)
        t.size = max(0, min(t.room_to_flat - limits.max_carry, limits.max_order_size))
        if t.side * t.size != proposed:
            t.record(Reason.TERMINAL_CLEARANCE, seconds(limits.terminal_horizon), seconds(t.time_left), proposed)


def spread(t: Ticket) -> None:
    limits = t.book.limits
    if t.clearing and limits.clearance_overrides_spread:
        return
    if t.cited_spread > limits.max_spread:
        t.clip(Reason.SPREAD_VETO, 0, double(limits.max_spread), double(t.cited_spread))
    elif t.ask - t.bid > limits.max_spread:
        t.clip(Reason.MARKET_MOVED, 0, double(limits.max_spread), double(t.ask - t.bid))


def order_size(t: Ticket) -> None:
    limit = t.book.limits.max_order_size
    if t.size > limit:
        t.clip(Reason.MAX_ORDER_SIZE, limit, double(limit), double(t.size))


def position_cap(t: Ticket) -> None:
    """At the deadline the cap falls to zero."""
    cap = t.book.limits.max_inventory if t.time_left > 0 else 0
    if t.committed + t.size > cap:
        code = Reason.POSITION_CAP if t.time_left > 0 else Reason.HORIZON_EXPIRED
        t.clip(code, cap - t.committed, double(cap), double(t.committed + t.size))


def budgets(t: Ticket) -> None:
    book = t.book
    episode, limit = book.episode, book.limits.max_cumulative_qty
    if limit is not None and episode is not None and episode.spent + t.size > limit:
        _clip_to_budget(t, Reason.CUMULATIVE_BUDGET, limit, episode.spent)
    limit = book.limits.max_daily_qty
    if limit is not None and book.spent_today + t.size > limit:
        _clip_to_budget(t, Reason.DAILY_BUDGET, limit, book.spent_today)


def _clip_to_budget(t: Ticket, code: str, limit: int, spent: int) -> None:
    """A spent budget must not trap exposure, so what a limit or a stop demands is free."""
    free = t.room_to_flat if t.clearing or t.reduce_only else t.room_to_flat - t.book.limits.max_inventory
    t.clip(code, max(0, limit - spent, free), double(limit), double(spent + t.size))


def reduce_only(t: Ticket) -> None:
    if t.reduce_only:
        t.clip(Reason.REDUCE_ONLY, t.room_to_flat, 0.0, double(t.committed + t.size))
    account = t.book.account
    if account.unacked and not account.limits.trusts_proposals:
        silence = t.now - next(iter(account.unacked.values()))
        if silence > account.limits.max_unacked:
            t.clip(Reason.OMS_SILENT, t.room_to_flat, seconds(account.limits.max_unacked), seconds(silence))
    working = len(t.book.working)
    if working >= MAX_WORKING_ORDERS:
        allowed = t.room_to_flat if working < 2 * MAX_WORKING_ORDERS else 0
        t.clip(Reason.WORKING_ORDERS, allowed, float(MAX_WORKING_ORDERS), float(working))


def round_to_lot(t: Ticket) -> None:
    """An odd lot may still be closed."""
    if t.size != -t.committed:
        t.size -= t.size % t.book.limits.lot_size


def message_rate(t: Ticket) -> None:
    account = t.book.account
    routed = account.routed.count(t.now)
    if routed >= account.limits.max_orders_per_sec:
        t.clip(Reason.MESSAGE_RATE, 0, float(account.limits.max_orders_per_sec), float(routed))


QUANTITY_GUARDS: Final[tuple[Guard, ...]] = (terminal_clearance, spread, order_size, position_cap, budgets)
"""The guards that need no OMS, and so also run in process."""

CHAIN: Final[tuple[Guard, ...]] = (
    *QUANTITY_GUARDS,
    reduce_only,
    price,
    order_value,
    portfolio_limits,
    round_to_lot,
    message_rate,
)


def run_chain(ticket: Ticket, chain: tuple[Guard, ...]) -> None:
    for guard in chain:
        guard(ticket)
        if not ticket.size:
            return
