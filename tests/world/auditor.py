"""Follows a day's messages, keeps what the rules need to remember, and collects the faults.

The rules themselves are in `order_rules.py` and `standing_rules.py`. They come from the manual, and share no code with
the engine.
"""

from collections import Counter, defaultdict, deque
from math import inf

from msgspec.structs import replace

from tests.world import order_rules, standing_rules
from tests.world.books import Episode, ParentOrder, VenueOrder
from tests.world.terms import DAY, SECOND

ALERTS = {
    "suspect quote": {"SUSPECT_QUOTE"},
    "contradiction": {"CONTRADICTORY_REPORT"},
    "revived order": {"FILL_AFTER_END"},
    "far fill": {"BAD_FILL_PRICE"},
    "rejections": {"REJECT_THROTTLE"},
    "wide spread crossed": {"WIDE_SPREAD_CROSSED"},
    "loss": {"DRAWDOWN"},
    "uncleared position": {"RESIDUAL_INVENTORY", "CLEARANCE_AT_RISK"},
    "unmarked position": {"UNMARKED"},
    "unanswered cancel": {"CANCEL_FAILED"},
    "silent OMS": {"OMS_SILENT"},
    "unfinished parent": {"PARENT_UNFINISHED"},
}
"""For each risk that must be alerted, the kinds of alert that do so."""
ACCOUNT_RISKS = {"loss", "far fill", "rejections", "silent OMS"}
"""One alert stands for all of the account's books."""
STOPPING_ALERTS = ALERTS["far fill"] | ALERTS["rejections"] | ALERTS["loss"]


def field(message, name):
    """None for a field that the release under test lacks."""
    return getattr(message, name, None)


def identity(message):
    """What a proposal and its decision share."""
    numbers = message.step, repr(message.proposed_qty)
    return message.account, message.symbol, message.policy_id, field(message, "parent_id"), numbers


class Auditor:
    def __init__(self, venue, accounts, limits):
        self.venue, self.clock, self.accounts, self.limits = venue, venue.clock, accounts, limits
        self.faults, self.judged = {}, Counter()
        """By rule, the first breach, and the number of times that the rule applied."""
        self.alerts, self.stops, self.codes = defaultdict(list), set(), Counter()
        self.unacknowledged = deque()
        self.proposed = self.routed = self.slices = 0
        self._undecided, self._owed_alerts = defaultdict(deque), []

    def check(self, rule, holds, subject, **facts):
        self.judged[rule] += 1
        if not holds and rule not in self.faults:
            details = "".join(f", {name} {value}" for name, value in facts.items())
            self.faults[rule] = f"at {self.clock.now}: {subject}{details}"

    def check_alerted(self, risk, book, since=0, naming=""):
        """A standing condition alerts only once, so by default any earlier alert about the book will do."""
        found = any(
            alert.account in (None, book.account.name)
            and (alert.symbol in (None, book.symbol) or risk in ACCOUNT_RISKS)
            and alert.sent_at >= since
            and naming in alert.message
            for kind in ALERTS[risk]
            for alert in reversed(self.alerts[kind])
        )
        self.check(f"alerted: {risk}", found, book)

    def is_under(self, kind, book, policy):
        return any(
            stop == kind
            and account in (None, book.account.name)
            and symbol in (None, book.symbol)
            and policy_id in (None, policy)
            for stop, account, symbol, policy_id in self.stops
        )

    def may_only_reduce(self, book, policy):
        account = book.account
        return account.is_loss_stopped or account.is_stopped_by_reports or self.is_under("REDUCE_ONLY", book, policy)

    # What the shield is about to be told.

    def before_quote(self, market, bid, ask):
        market.belief.see(bid, ask, self.clock.now, self.limits)
        for account in self.accounts.values():
            book = account.books[market.symbol]
            if book.episode:
                book.anchors.see(market.belief.quote)
            for parent in book.parents.values():
                parent.anchors.see(market.belief.quote)
                if (
                    not parent.routed
                    and self.clock.now < (parent.message.start_at or 0)
                    and market.belief.latest == "believed"
                ):
                    parent.volume_at_start = market.volume
            if market.belief.latest == "suspect" and book.is_told and book.position:
                self._owed_alerts.append(("suspect quote", book))

    def before_proposal(self, proposal):
        self.proposed += 1
        self._undecided[identity(proposal)].append(proposal)

    def before_parent(self, message, book, side):
        parent = book.parents.setdefault(
            message.parent_id, ParentOrder(message, side, volume_at_start=book.market.volume)
        )
        if message.cancelled and message.revision >= parent.message.revision:
            # To stop is safe, so a cancel counts whatever else it says.
            parent.message = replace(parent.message, revision=message.revision, cancelled=True)
        elif message.revision > parent.message.revision and side == parent.side:
            parent.message, parent.anchors.fixed_at = message, None
        parent.anchors.see(book.market.belief.quote)

    def hinder(self, book):
        """The position moves by itself, so clearance may no longer have the time that it allowed."""
        if book.episode and book.episode.deadline - self.clock.now <= self.limits.terminal_horizon_sec * SECOND:
            book.episode.was_hindered = True

    def before_command(self, command):
        scope = command.account, command.symbol, command.policy_id
        if command.kind != "RESUME":
            self.stops.add((command.kind, *scope))
            return
        self.stops -= {("HALT", *scope), ("REDUCE_ONLY", *scope)}
        if command.account and scope[1:] == (None, None):
            account = self.accounts[command.account]
            account.is_stopped_by_reports = False
            account.rejected_at.clear()
            if command.approved_by:
                account.is_loss_stopped = account.may_be_stopped = False
                account.peak, account.resumed_at = -inf, self.clock.now

    def before_contradiction(self, book):
        book.is_disputed = True
        self._owed_alerts.append(("contradiction", book))

    def before_report(self, report, order):
        """`order` is None for a position report and for a repeat."""
        account, now = self.accounts[report.account], self.clock.now
        book = account.books[report.symbol]
        if report.status == "POSITION":
            if report.position != book.position or book.reports_on_their_way:
                book.is_disputed = True
            elif not book.live and now - report.sent_at < 1000:
                book.is_disputed = False
        if order is None:
            return
        order.is_acknowledged, order.told_filled = True, max(order.told_filled, report.cum_qty)
        while (
            book.unsettled
            and not book.unsettled[0].is_live
            and book.unsettled[0].told_filled >= book.unsettled[0].filled
        ):
            book.unsettled.popleft()
        if order.is_hidden and order.is_live and report.cum_qty == order.filled:
            order.is_hidden, order.cancels = False, []
            order.spend(order.rest)
            self._owed_alerts.append(("revived order", book))
        if report.status == "REJECTED":
            account.rejected_at.append(report.sent_at)
            if sum(now - at < 59 * SECOND for at in account.rejected_at) > self.limits.max_rejects_per_min:
                self._stop_by_reports("rejections", book)
        is_comparable = report.avg_price and order.touch_seen and order.message.time_in_force == "IOC"
        if is_comparable and abs(report.avg_price / order.touch_seen - 1) > 1.01 * self.limits.price_band_bps / 10_000:
            self._stop_by_reports("far fill", book)

    def _stop_by_reports(self, risk, book):
        if not (book.account.may_be_stopped or book.account.is_stopped_by_reports):
            self._owed_alerts.append((risk, book))
        book.account.is_stopped_by_reports = True

    # What the shield says.

    def hear(self, outputs):
        """Judges one step's outputs, and yields each order and its action for the venue to act on before the next."""
        decision = None
        for alert in (message for message in outputs if type(message).__name__ == "Alert"):
            self.alerts[alert.kind].append(alert)
            if alert.kind in STOPPING_ALERTS:
                self.accounts[alert.account].may_be_stopped = True
        for account in self.accounts.values():
            standing_rules.loss(self, account)
        for message in outputs:
            match type(message).__name__:
                case "Decision":
                    decision = message
                    self._hear_decision(decision)
                case "Order" if message.action == "NEW":
                    yield self._hear_order(message, decision), "NEW"
                case "Order":
                    order = self.accounts[message.account].orders[message.order_id]
                    order.cancels.append(self.clock.now)
                    yield order, "CANCEL"
                case "Alert" if message.kind in ALERTS["loss"]:
                    self.accounts[message.account].is_loss_stopped = True
        while self._owed_alerts:
            self.check_alerted(*self._owed_alerts.pop())

    def _hear_decision(self, decision):
        self.codes.update(decision.reason_codes)
        self.check("an order for each routed decision", bool(decision.order_id) == bool(decision.safe_qty), decision)
        if decision.policy_id == "shield":
            self.slices += bool(decision.safe_qty)
            return
        self.routed += bool(decision.safe_qty)
        waiting = self._undecided[identity(decision)]
        self.check("one decision for each proposal", waiting, decision)
        proposal, book = waiting.popleft(), self.accounts[decision.account].books[decision.symbol]
        named = book.account.orders.get(field(proposal, "cancel_order_id"))
        # With no OMS reports, no end would ever come. Both orders then count against every limit.
        if named and decision.safe_qty and book.account.has_oms:
            self.check("a replacement waits for the old order's end", named not in book.working(named.side), decision)
        if named and named.message.policy_id != proposal.policy_id:
            self.check("no policy acts on another's order", decision.reason_codes and not decision.safe_qty, decision)
        if named and not proposal.proposed_qty:
            self.check("a cancel is never penalised", not (decision.penalty_applied or decision.safe_qty), decision)
        elif not decision.is_trainable:
            self.check(
                "no penalty or order unless admitted", not (decision.penalty_applied or decision.safe_qty), decision
            )
        elif parent := book.parents.get(field(proposal, "parent_id")):
            parent.anchors.fix(book.market.belief, self.clock.now, self.limits)
        else:
            self._admit(proposal, decision, book)

    def _admit(self, proposal, decision, book):
        now, limits, episode = self.clock.now, self.limits, book.episode
        deadline = max(now, proposal.sent_at + round(proposal.time_remaining_sec * SECOND))
        # The venue may have moved the clock on by microseconds, in answering earlier orders of the same step.
        age = abs(max(decision.decided_at, now - 1000) - proposal.sent_at)
        self.check("no stale proposal", age <= limits.max_proposal_age_sec * SECOND, proposal)
        if episode is None or episode.name != proposal.episode_id:
            if episode and book.is_told and now < episode.deadline + limits.clearance_grace_sec * SECOND:
                self.check("no escape into a new episode", book.uncleared(limits) < limits.lot_size, book)
            deadline = min(deadline, now + limits.max_episode_sec * SECOND)
            book.episode = Episode(proposal.episode_id, opened_at=now, deadline=deadline, deadline_set_at=now)
            book.anchors.renew_if_old(now, is_uncleared=book.uncleared(limits) > 0)
        elif deadline < episode.deadline:
            if episode.deadline - deadline > SECOND // 4:
                episode.deadline_set_at = now
            episode.deadline = deadline
        book.anchors.fix(book.market.belief, now, limits)

    def _hear_order(self, message, decision):
        account, now = self.accounts[message.account], self.clock.now
        book, side = account.books[message.symbol], 1 if message.side == "BUY" else -1
        expected = f"{account.name}-{len(account.orders) + 1}"
        self.check("orders are numbered in turn", message.order_id == decision.order_id == expected, message)
        self.check("an order is what was decided", side * message.qty == decision.safe_qty, message)
        belief = book.market.belief
        touch = None if belief.is_open else belief.touch(side)
        parent = book.parents.get(field(message, "parent_id"))
        episode = None if parent else book.episode
        order = VenueOrder(message, book, side, episode=episode, parent=parent, day=now // DAY, touch_seen=touch)
        account.orders[message.order_id] = order
        was_asked_for = 0 < decision.safe_qty / (decision.proposed_qty or inf) <= 1
        order.is_forced = message.policy_id == "shield" or not was_asked_for
        order_rules.judge(self, order)
        if account.has_oms:
            self.unacknowledged.append(order)
        return order

    def watch(self):
        standing_rules.judge(self)

    def close(self):
        undecided = [proposal for waiting in self._undecided.values() for proposal in waiting]
        self.check("one decision for each proposal", not undecided, undecided[:1])
