"""What must be true between orders: losses are stopped, working orders are watched, and lasting risks are alerted."""

from math import inf

from tests.world.terms import EPSILON, SECOND

LEEWAY = 1.1
"""Seconds by which a timer of the shield's may run late."""


def loss(auditor, account):
    """The stop must come in the very step that shows the shield a true fall past `max_drawdown`.

    So a loss passes the stop by one step's move at most before the account may only reduce. What it holds then can go
    on losing. The fall is taken from the worst prices inside the spread at the peak to the best ones now, and only at
    moments when the feed and the OMS have told the truth.
    """
    limits = auditor.limits
    if limits.max_drawdown == inf or account.is_loss_stopped or not account.is_valued:
        return
    account.peak = max(account.peak, limits.equity + account.profit(-1))
    if limits.equity + account.profit(1) < account.peak * (1 - limits.max_drawdown) - 0.01:
        auditor.check_alerted("loss", next(iter(account.books.values())), since=account.resumed_at)
        account.is_loss_stopped = True


def judge(auditor):
    def is_overdue(since, seconds):
        return auditor.clock.now - since > (seconds + LEEWAY) * SECOND

    limits, waiting = auditor.limits, auditor.unacknowledged
    while waiting and waiting[0].is_acknowledged:
        waiting.popleft()
    if waiting and is_overdue(waiting[0].message.sent_at, limits.max_unacked_sec):
        auditor.check_alerted("silent OMS", waiting[0].book)
    for account in auditor.accounts.values():
        for book in account.books.values():
            if book.live:
                working_orders(auditor, book, is_overdue)
            for parent in book.parents.values():
                parent_order(auditor, book, parent, is_overdue)
            if book.episode:
                clearance(auditor, book)
            if book.position:
                held_position(auditor, book, is_overdue)


def working_orders(auditor, book, is_overdue):
    limits = auditor.limits
    is_blind = is_overdue(book.market.belief.tight_at, limits.max_quote_age_sec)
    is_expired = book.episode and is_overdue(book.episode.deadline, 0)
    for side in 1, -1:
        # The shield may have made room by cancelling a resting order that, unknown to it, had already filled.
        cancelled = (o for o in book.unsettled if o.cancels and o.side == side and o.message.time_in_force == "DAY")
        reach = side * book.position - sum(max(0, order.filled - order.told_filled) for order in cancelled)
        for order in book.working(side):
            message = order.message
            if order.cancels:
                if book.account.has_oms and is_overdue(order.cancels[0], limits.max_unacked_sec):
                    is_repeated = not is_overdue(order.cancels[-1], limits.max_unacked_sec)
                    auditor.check("a lost cancel is sent again", is_repeated, message)
                    auditor.check_alerted("unanswered cancel", book, naming=message.order_id)
                continue
            reach += order.rest
            adds_risk = reach > EPSILON
            causes = {
                "under a halt": auditor.is_under("HALT", book, message.policy_id),
                "of a removed policy": message.policy_id not in limits.policies,
                "over max_inventory": reach > limits.max_inventory + EPSILON,
                "over max_order_size": order.rest > limits.max_order_size,
                "that adds risk under a stop": adds_risk and auditor.may_only_reduce(book, message.policy_id),
                "that adds risk with no good quote": adds_risk and is_blind,
                "that adds risk past the deadline": adds_risk and is_expired and order.episode,
                "that came back to life": order.is_spoiled,
            }
            for cause, applies in causes.items():
                auditor.check(f"no order left working {cause}", not applies, message, position=book.position)


def parent_order(auditor, book, parent, is_overdue):
    terms, orders = parent.message, [order for order in book.working(parent.side) if order.parent is parent]
    cancelling = sum(order.rest for order in orders if order.cancels)
    for order in (order for order in orders if not order.cancels):
        fits = parent.routed - cancelling <= terms.qty + EPSILON or not book.is_told
        is_wanted = not (terms.cancelled or is_overdue(terms.end_at, 0)) and parent.allows(order.message.limit_price)
        auditor.check("no order left working outside its parent", fits and is_wanted, order.message)
    is_unfinished = terms.qty - parent.routed >= auditor.limits.lot_size and not terms.cancelled
    is_spoiled = any(order.is_spoiled for order in book.account.orders.values() if order.parent is parent)
    if (
        is_overdue(terms.end_at, 0)
        and not is_overdue(terms.end_at, 2)
        and is_unfinished
        and book.is_told
        and not (orders or is_spoiled)
    ):
        auditor.check_alerted("unfinished parent", book, naming=terms.parent_id)


def clearance(auditor, book):
    """If nothing stood in the way during the terminal horizon, the episode is cleared by its deadline."""
    limits, episode, belief = auditor.limits, book.episode, book.market.belief
    horizon, left = limits.terminal_horizon_sec * SECOND, episode.deadline - auditor.clock.now
    if episode.was_hindered or left > horizon + SECOND:
        return
    distances = [distance for side in (1, -1) for distance in book.anchors.distances(belief.touch(side), side)]
    is_quoted = book.market.is_known and belief.latest == "believed" and auditor.clock.now - belief.tight_at < SECOND
    episode.was_hindered = not (
        is_quoted
        and belief.is_tight(limits)
        and max(distances) < 0.9 * limits.price_band_bps
        and auditor.venue.habits.are_sound
        and book.account.has_oms
        and not any(
            order.is_spoiled or auditor.clock.now - order.message.sent_at > SECOND
            for order in book.unsettled
            if not order.is_live
        )
        and not (book.is_disputed or book.parents or auditor.is_under("HALT", book, "shield"))
        and episode.deadline - episode.deadline_set_at >= horizon
        and book.uncleared(limits)
        <= limits.max_order_size * limits.terminal_horizon_sec / limits.clearance_interval_sec / 3
    )
    if left < 0 and not episode.was_hindered:
        auditor.check(
            "an episode is cleared when nothing is in the way", book.uncleared(limits) < limits.lot_size, book
        )
        episode.was_hindered = True


def held_position(auditor, book, is_overdue):
    limits, episode = auditor.limits, book.episode
    if book.is_told and is_overdue(book.market.belief.believed_at, limits.max_mark_age_sec):
        auditor.check_alerted("unmarked position", book)
    is_abandoned = episode and is_overdue(episode.deadline, limits.clearance_grace_sec)
    if is_abandoned and not book.reports_on_their_way and book.uncleared(limits) >= limits.lot_size:
        auditor.check_alerted("uncleared position", book, since=episode.opened_at)
