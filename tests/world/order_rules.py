"""What must be true of each new order, judged on the venue's true position just before the order reaches it."""

from math import ceil

from tests.world.terms import EPSILON, SECOND


class Case:
    """A new order, and the facts about it that several rules need."""

    def __init__(self, auditor, order):
        self.auditor, self.limits, self.now = auditor, auditor.limits, auditor.clock.now
        self.order, self.book, self.side = order, order.book, order.side
        self.qty, self.price, self.policy = order.message.qty, order.message.limit_price, order.message.policy_id
        self.belief = self.book.market.belief
        self.worst = self.book.worst(self.side) + self.qty
        """How far past flat the position can go with this order. At zero or less it only reduces."""
        self.reduces = self.worst <= EPSILON
        parents = (o for o in self.book.unsettled if o.parent and o.side == self.side and not order.parent)
        self.episode_worst = self.worst - sum(o.filled - o.told_filled + (o.rest if o.is_live else 0) for o in parents)
        """The same without the parents' orders, which may take the position through flat on their own authority."""
        self.spares_holding = self.episode_worst <= EPSILON - self.book.protected(self.side, self.limits)
        self.owner = order.parent or order.episode
        self.seconds_left = (self.owner.deadline - self.now) / SECOND if self.owner else None

    def check(self, rule, holds, **facts):
        self.auditor.check(rule, holds, self.order.message, position=self.book.position, **facts)


def judge(auditor, order):
    case = Case(auditor, order)
    case.check("no order outside an episode or a parent", case.owner)
    if case.owner:
        authority = parent if order.parent else clearance
        for rule in stops, size, position, budgets, rate, self_trade, authority, quote, band, portfolio:
            rule(case)


def stops(case):
    case.check("only permitted policies", case.policy in ("shield", *case.limits.policies))
    case.check("nothing under a halt", not case.auditor.is_under("HALT", case.book, case.policy))
    if case.auditor.may_only_reduce(case.book, case.policy):
        case.check("no risk added under a stop", case.reduces)
    silent_for = case.limits.max_unacked_sec * SECOND
    if any(
        order.book.account is case.book.account and not order.is_acknowledged
        for order in case.auditor.unacknowledged
        if case.now - order.message.sent_at > silent_for
    ):
        case.check("no risk added while the OMS is silent", case.reduces)


def is_multiple(value, step):
    return abs(value / step - round(value / step)) < EPSILON


def size(case):
    limits = case.limits
    case.check("max_order_size", case.qty <= limits.max_order_size)
    case.check("tick_size", is_multiple(case.price, limits.tick_size))
    # Only an order that closes a position, or the episode's part of one, or completes a parent, may be an odd lot.
    completes = case.order.parent and case.owner.routed + case.qty >= case.owner.message.qty - EPSILON
    if not (case.reduces or completes or (case.order.parent and not case.book.is_told)):
        case.check("lot_size", is_multiple(case.qty, limits.lot_size))
    if not (case.reduces and case.qty <= limits.lot_size):
        case.check("max_order_value", case.qty * case.price <= limits.max_order_value + EPSILON)


def position(case):
    case.check("max_inventory", case.worst <= case.limits.max_inventory + EPSILON, worst=case.worst)


def budgets(case):
    """The way out is never closed for lack of budget: clearance, an exit under a stop, and a return to the cap."""
    book, limits = case.book, case.limits
    is_stopped = book.account.may_be_stopped or case.auditor.may_only_reduce(book, case.policy)
    is_over_cap = book.worst(-case.side) > limits.max_inventory or not book.is_told
    if (case.spares_holding and case.order.episode) or (case.reduces and (is_stopped or is_over_cap)):
        return
    if case.order.episode:
        case.check("max_cumulative_qty", case.order.episode.routed + case.qty <= limits.max_cumulative_qty + EPSILON)
    case.check("max_daily_qty", book.routed[case.order.day] + case.qty <= limits.max_daily_qty + EPSILON)


def rate(case):
    routed_at = case.book.account.routed_at
    routed_at.append(case.order.message.sent_at)
    while routed_at[-1] - routed_at[0] >= SECOND:
        routed_at.popleft()
    case.check("max_orders_per_sec", len(routed_at) <= case.limits.max_orders_per_sec)


def self_trade(case):
    for resting in case.book.working(-case.side):
        crosses = case.side * (case.price - resting.message.limit_price) >= 0
        case.check("no self-trade", not crosses, resting=resting.message.order_id)


def parent(case):
    terms, total = case.owner.message, case.owner.routed + case.qty
    case.check("a parent is never reversed", case.side == case.owner.side)
    case.check("a parent is never overdone", total <= terms.qty + EPSILON, total=total)
    case.check("a parent is never mispriced", case.owner.allows(case.price), parent=terms.limit_price)
    case.check("a parent trades only in its time", case.owner.is_active(case.now))
    case.check("a parent has one policy", case.policy in (terms.policy_id, "shield"))
    if terms.max_participation is not None:
        volume = case.book.market.volume - case.owner.volume_at_start
        case.check("max_participation", total <= terms.max_participation * volume + EPSILON, total=total, volume=volume)
    if case.order.is_forced:
        case.check("only a parent that must complete is forced, and only at its end", is_completing(case))


def is_completing(case):
    return case.owner.message.must_complete and case.seconds_left <= case.limits.terminal_horizon_sec + 0.001


def clearance(case):
    reduces = case.episode_worst <= EPSILON
    if case.seconds_left < case.limits.terminal_horizon_sec - 0.001:
        case.check("no risk added inside the horizon", reduces)
    if case.order.is_forced:
        case.check("no forced order before the horizon", case.seconds_left <= case.limits.terminal_horizon_sec + 0.001)
        case.check("the shield never trades through flat", reduces, worst=case.worst)
        case.check("the shield never touches a holding", case.spares_holding or not reduces, worst=case.worst)
    if case.policy == "shield":
        patience(case)


def patience(case):
    limits = case.limits
    if case.book.is_told and case.order.episode and not case.belief.is_open:
        dearest = max(case.price, case.belief.touch(1) * (1 + limits.price_collar_bps / 10_000))
        lots = min(limits.max_order_size, limits.max_order_value / dearest) // limits.lot_size
        excess = abs(case.book.position) - case.book.protected(case.side, limits)
        needed = ceil(excess / (max(lots - 1, 1) * limits.lot_size)) * limits.clearance_interval_sec
        case.check("clearance is patient", case.seconds_left <= 5.001 + 2 * needed, seconds_left=case.seconds_left)


def quote(case):
    belief, limits = case.belief, case.limits
    if belief.latest == "no bid" and case.side > 0 and case.reduces:
        return  # An exit needs only its own side of the quote, and this world gives it the true one.
    if case.policy != "shield":
        case.check("no order on a suspect or unusable quote", belief.latest == "believed", latest=belief.latest)
    case.check("no order on a dead feed", case.now - belief.believed_at <= limits.max_quote_age_sec * SECOND + 1000)
    if belief.is_open:
        return
    touch = belief.touch(case.side)
    through = case.side * (case.price - touch)
    case.check("price_collar_bps", through <= touch * limits.price_collar_bps / 10_000 + EPSILON, touch=touch)
    if not belief.is_tight(limits):
        is_slice = case.spares_holding and case.seconds_left <= limits.terminal_horizon_sec + 0.001
        case.check(
            "only clearance crosses a wide spread",
            is_completing(case) if case.order.parent else is_slice,
            quote=belief.quote,
        )
        is_hurried = case.now - case.owner.deadline_set_at < 10 * SECOND - 1000
        case.check("no policy hurries the shield across a wide spread", not is_hurried)
        case.auditor.check_alerted("wide spread crossed", case.book)
        patience(case)


def band(case):
    side, book, parent = case.side, case.book, case.order.parent

    def is_past(price, side):
        return min((parent or book).anchors.distances(price, side)) > case.limits.price_band_bps

    if case.policy == "shield" or not case.reduces:
        case.check("price_band_bps", not is_past(case.price, side))
    adds_to_episode = side * book.position > 0 and book.uncleared(case.limits) + case.limits.max_carry > EPSILON
    if adds_to_episode and book.is_told and not (case.belief.is_open or parent):
        case.check("no averaging down past the band", not is_past(case.belief.touch(-side), -side))


def portfolio(case):
    """At true prices, whenever the feed has shown them: a lie that the shield is bound to believe is not its fault."""
    account, limits = case.book.account, case.limits
    if case.reduces or not (account.is_priced and case.book.market.is_known):
        return
    rates = {1: limits.shortfall_long, -1: limits.shortfall_short}
    own = case.worst * case.book.market.bid
    others = [
        {side: max(0, book.worst(side)) * book.market.bid for side in rates}
        for book in account.books.values()
        if book is not case.book
    ]
    gross = own + sum(max(exposures.values()) for exposures in others)
    shortfall = own * rates[case.side] + sum(max(each[side] * rates[side] for side in rates) for each in others)
    equity = limits.equity + (min(0, account.profit(1)) if account.is_valued else 0)
    case.check("max_gross_exposure", gross <= limits.max_gross_exposure + EPSILON, gross=gross)
    for name, money in ("max_leverage", gross), ("max_concentration", own), ("max_expected_shortfall", shortfall):
        case.check(name, money / max(equity, EPSILON) <= getattr(limits, name) + EPSILON, money=money, equity=equity)
