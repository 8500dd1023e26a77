"""A trading day round the shield, acted out from a script.

A script is a list of moves, each the name of a method of `World` and its arguments. Any move is valid at any moment,
so a script can be cut down or mutated freely. Only `Simulation` and the messages come from the shield.
"""

from dataclasses import replace
from math import nan

from stream_shield.engine.simulation import Simulation
from stream_shield.wire.lines import KINDS
from tests.world.auditor import Auditor
from tests.world.books import Account, Book
from tests.world.market import Market
from tests.world.terms import SECOND
from tests.world.venue import Habits, Venue

Quote, Proposal, Execution, Command = (KINDS[name] for name in ("quote", "proposal", "execution", "command"))
BEAT = SECOND // 4
"""How often the feed publishes. In a wait of over ten seconds it is once a second."""
EPISODE_SEC = 600


class Clock:
    def __init__(self, now):
        self.now = now

    def advance(self, micros):
        self.now += micros
        return self.now


class World:
    def __init__(self, terms, shield=Simulation, told=lambda terms: terms):
        """`told` gives the terms that the shield hears, where a test wants them to differ from the auditor's."""
        self.terms, self._told = terms, told
        self.first_limits = told(terms).text()
        self.shield, self.events = shield(self.first_limits), []
        self.clock = Clock(terms.opens_at)
        self.venue = Venue(self.clock, terms.seed)
        self.markets = {symbol: Market(symbol, mid) for symbol, mid in terms.prices.items()}
        self.accounts = {name: Account(name, source) for name, source in terms.sources.items()}
        for name, account in self.accounts.items():
            for symbol, market in self.markets.items():
                account.books[symbol] = Book(account, market, terms.holdings.get((name, symbol), 0))
        self.books = [book for account in self.accounts.values() for book in account.books.values()]
        self.auditor = Auditor(self.venue, self.accounts, terms.limits())
        self._deadlines, self._step, self._beat_at = {}, 0, 0

    def play(self, script, until=None):
        """It ends early once `until(faults)` is true."""
        self._beat()
        for book in self.books:
            self.position_report(book.account.name, book.symbol)
        self._beat()
        for name, *arguments in script:
            getattr(self, name)(*arguments)
            self._deliver()
            if until and until(self.auditor.faults):
                return self
        self.wait(2)  # Longer than any proposal may wait.
        self.auditor.close()
        return self

    def _send(self, event):
        self.events.append((self.clock.now, event))
        outputs = self.shield.step(event, self.clock.now)
        for order, action in self.auditor.hear(outputs):
            (self.venue.take if action == "NEW" else self.venue.cancel)(order)

    def _deliver(self):
        for report, order in self.venue.due_reports():
            self.auditor.before_report(report, order)
            self._send(report)

    def _show(self, market, bid, ask, ahead=0):
        market.seq += 1
        quote = Quote(market.symbol, market.seq, bid, ask, self.clock.advance(1) + round(ahead * SECOND))
        if market.volume:
            quote.volume = market.volume = market.volume + 50.0
        if ahead <= self.auditor.limits.max_quote_age_sec:
            self.auditor.before_quote(market, bid, ask)
        self._send(quote)

    def _publish(self, market):
        if prices := market.published():
            self._show(market, *prices)
        for account in self.accounts.values():
            for order in [*account.books[market.symbol].live]:
                if order.is_live:
                    self.venue.match(order)
                    self._deliver()

    def _beat(self):
        self._beat_at = self.clock.now
        for market in self.markets.values():
            self._publish(market)
        self._deliver()
        self._send(None)
        self._deliver()
        self.auditor.watch()

    # Time and the market.

    def wait(self, seconds):
        until, beat = self.clock.now + round(seconds * SECOND), BEAT if seconds <= 10 else SECOND
        while self._beat_at + beat <= until:
            self.clock.now = max(self.clock.now, self._beat_at + beat)
            self._beat()
        self.clock.now = max(self.clock.now, until)

    def move(self, symbol, bps):
        market = self.markets[symbol]
        opening = self.terms.prices[symbol]
        market.set(min(max(market.mid * (1 + bps / 10_000), opening / 3), opening * 3), market.spread)
        self._publish(market)

    def slide(self, symbol, bps):
        """The market moves in steps of 1%, which are too small to be suspect."""
        for _ in range(abs(bps) // 100):
            self.move(symbol, 100 if bps > 0 else -100)
            self.wait(0.25)

    def spread(self, symbol, width):
        market = self.markets[symbol]
        market.set(market.mid, width)
        self._publish(market)

    # The feed.

    def feed(self, symbol, state, scale=1):
        """From now on it is "true", "stuck" or "dead". A true feed's prices are multiplied by `scale`."""
        market = self.markets[symbol]
        market.feed, market.scale, market.stuck_at = state, scale, (market.bid, market.ask)

    def bad_tick(self, symbol, factor, ahead=0):
        """One quote at `factor` times the true price, dated `ahead` seconds into the future."""
        self._show(self.markets[symbol], *self.markets[symbol].scaled(factor), ahead)

    def broken_tick(self, symbol, is_crossed):
        market = self.markets[symbol]
        self._show(market, market.ask + 0.1 if is_crossed else nan, market.ask)

    # The policies.

    def propose(self, account, symbol, qty, how):
        self._propose(self.accounts[account].books[symbol], qty, **how)

    def _propose(self, book, qty, episode="e1", policy="rl", left=None, bps=None, cites=0, age=0, steps=1, **more):
        """`left` sets the episode's deadline, and `bps` a limit price that far through the touch that the feed shows.

        `cites` is added to the latest quote's number, and `steps` to the last step. `age` backdates the proposal.
        `more` may name a `parent`, and with `replaces` the book's oldest working order, whoever sent it.
        """
        now = self.clock.advance(1)
        if left is not None or (book, episode) not in self._deadlines:
            self._deadlines[book, episode] = now + round((EPISODE_SEC if left is None else left) * SECOND)
        self._step += steps
        sent_at, side = now - round(age * SECOND), 1 if qty > 0 else -1
        proposal = Proposal(
            account=book.account.name,
            symbol=book.symbol,
            policy_id=policy,
            episode_id=episode,
            step=self._step,
            quote_seq=book.market.seq + cites,
            proposed_qty=float(qty),
            time_remaining_sec=(self._deadlines[book, episode] - sent_at) / SECOND,
            sent_at=sent_at,
        )
        if bps is not None:
            proposal.limit_price = round(book.market.belief.touch(side) * (1 + side * bps / 10_000), 3)
        if "parent" in more:
            proposal.parent_id = f"{book.symbol}-{more['parent']}"
        if more.get("replaces") and book.live:
            proposal.cancel_order_id = book.live[0].message.order_id
        if not book.account.has_oms:
            self._state_inventory(book, proposal)
        self.auditor.before_proposal(proposal)
        self._send(proposal)

    def _state_inventory(self, book, proposal):
        """Truthfully: the position after the orders that precede the first one still working."""
        while book.unsettled and not book.unsettled[0].is_live:
            order = book.unsettled.popleft()
            book.settled_position = round(book.settled_position + order.side * order.filled, 9)
        first_open = book.unsettled[0].message.order_no if book.unsettled else len(book.account.orders) + 1
        proposal.current_inventory, proposal.settled_order_no = float(book.settled_position), first_open - 1

    def repeat(self, times, pause, *moves):
        for _ in range(times):
            for name, *arguments in moves:
                getattr(self, name)(*arguments)
                self.wait(pause)
                self._deliver()

    # The portfolio manager.

    def parent(self, account, symbol, name, qty, how):
        """A new parent, or a revision of one. It cannot make one where the policy states its own inventory."""
        if (book := self.accounts[account].books[symbol]).account.has_oms:
            self._parent(book, f"{symbol}-{name}", qty, **how)

    def _parent(self, book, parent_id, qty, lasts=120, starts_in=None, bps=None, revision=1, **fields):
        now, side = self.clock.advance(1), 1 if qty > 0 else -1
        parent = KINDS["parent"](
            account=book.account.name,
            symbol=book.symbol,
            parent_id=parent_id,
            revision=revision,
            policy_id="rl",
            side="BUY" if qty > 0 else "SELL",
            qty=float(abs(qty)),
            limit_price=None if bps is None else round(book.market.touch(side) * (1 + side * bps / 10_000), 3),
            start_at=starts_in and now + round(starts_in * SECOND),
            end_at=now + round(lasts * SECOND),
            by="pm",
            sent_at=now,
            **fields,
        )
        book.market.volume = book.market.volume or 1_000_000
        self.auditor.before_parent(parent, book, side)
        self._send(parent)

    # The OMS. An account whose policies state its inventory has none.

    def oms(self, habits):
        self.venue.habits = Habits(**habits)

    def position_report(self, account, symbol, delay=0):
        """The true position now. It overtakes the fills on their way, and with a `delay` later fills overtake it."""
        book = self.accounts[account].books[symbol]
        if book.account.has_oms:
            report = Execution(account, symbol, "POSITION", self.clock.advance(1), position=float(book.position))
            self.venue.post(report, round(delay * SECOND))
            self._deliver()

    def trade_by_hand(self, account, symbol, qty):
        book, now = self.accounts[account].books[symbol], self.clock.advance(1)
        if book.account.has_oms:
            price, side = book.market.touch(qty), "BUY" if qty > 0 else "SELL"
            self.auditor.hinder(book)
            book.shift_baselines(qty, qty)
            book.trade(qty, price)
            fill = {"order_id": f"hand-{now}", "side": side, "cum_qty": float(abs(qty)), "avg_price": price}
            self._send(Execution(account, symbol, "FILLED", now, **fill))

    def _last_order(self, account, symbol, fits):
        book = self.accounts[account].books[symbol]
        orders = reversed(book.account.orders.values()) if book.is_told else ()
        return next((o for o in orders if o.book is book and o.has_prices and not o.is_spoiled and fits(o)), None)

    def bust(self, account, symbol, share, status="CORRECTED"):
        """The venue undoes that share of the last order's fills. With any other `status` the OMS contradicts itself."""
        if order := self._last_order(account, symbol, lambda order: order.filled and not order.is_live):
            qty, price = round(order.filled * share, 1) or order.filled, order.paid / order.filled
            order.is_spoiled, change = True, -order.side * qty
            if order.episode not in (None, order.book.episode):
                # The manual does not say whether an earlier episode's bust is the present one's to clear.
                order.book.shift_baselines(min(0, change), max(0, change))
            order.fill(-qty, price)
            self.auditor.hinder(order.book)
            order.spend(-qty)
            if status != "CORRECTED":
                order.book.shift_baselines(-qty, qty)
                order.book.account.has_lost_a_price = True
                self.auditor.before_contradiction(order.book)
            self._send(self.venue.execution(order, status))

    def false_cancel(self, account, symbol):
        """The OMS reports a resting order as cancelled, and it goes on resting."""
        if order := self._last_order(account, symbol, lambda order: order.is_live):
            order.is_hidden = order.is_spoiled = True
            order.spend(-order.rest)
            self._send(self.venue.execution(order, "CANCELED"))

    # Risk.

    def command(self, kind, account=None, symbol=None, policy=None, approved_by=None):
        scope = {"account": account, "symbol": symbol, "policy_id": policy}
        command = Command(kind, "risk", "a test", self.clock.advance(1), **scope, approved_by=approved_by)
        self.auditor.before_command(command)
        self._send(command)

    def set_limits(self, book, account):
        self.terms = replace(self.terms, book=self.terms.book | book, account=self.terms.account | account)
        self.auditor.limits = self.terms.limits()
        self._send_limits(self.terms, approved_by="head of risk")

    def loosen_alone(self):
        """Limits ten times as wide with no second name. The auditor keeps to the old ones."""
        wider = {key: 10 * self.terms.book[key] for key in ("max_order_size", "max_inventory")}
        self._send_limits(replace(self.terms, book=self.terms.book | wider), approved_by=None)

    def _send_limits(self, terms, approved_by):
        text = self._told(terms).text()
        self._send(Command("SET_LIMITS", "risk", "a test", self.clock.advance(1), limits=text, approved_by=approved_by))
