"""A seeded trading day, with a venue and an auditor that share no code with the engine.

Policies propose anything, quotes gap and break, and the venue fills late and in part, then reports late, twice and out
of order. Risk changes limits and stops at random moments. The auditor works in fractions from the venue's own facts.
"""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from fractions import Fraction
from math import inf, nan

from stream_shield.model.messages import Command, Decision, Execution, Order, Proposal, Quote
from tests.engine.desk import START
from tests.limits import limits_text

SYMBOLS = ("AAA", "BBB")
DAY = 86_400_000_000


def fraction(value):
    return Fraction(repr(float(value)))


@dataclass
class Live:
    order: Order
    qty: Fraction
    side: int
    episode: tuple
    day: tuple
    filled: Fraction = Fraction(0)
    ended: bool = False
    cancelled: bool = False

    @property
    def at_stake(self):
        return self.filled if self.ended else self.qty


class World:
    def __init__(self, seed, portfolio=False, risk_acts=False, source="executions"):
        self.draw = random.Random(seed)
        self.portfolio, self.risk_acts, self.source = portfolio, risk_acts, source
        self.now = START + 50_390_000_000
        self.book, self.account = self._limits()
        self.mid = dict.fromkeys(SYMBOLS, 100.0)
        self.latest, self.seq = {}, Counter()
        self.position = defaultdict(Fraction)
        self.orders, self.open, self.reports, self.routed_at = {}, [], [], []
        self.stops = set()
        self.episode = dict.fromkeys(SYMBOLS, (0, 0))
        self.step = 0
        self.proposed, self.decided, self.codes = Counter(), Counter(), Counter()
        self.routed = self.slices = 0

    def _limits(self):
        pick = self.draw.choice
        book = {
            "max_order_size": pick([60, 100]),
            "max_inventory": pick([250, 400]),
            "max_spread": 0.5,
            "max_cumulative_qty": pick([3500, 5000]),
            "max_daily_qty": pick([4500, 13_000]),
            "max_order_value": pick([5500, 9000]),
            "lot_size": pick([1, 0.1]),
            "terminal_horizon_sec": 0.6,
            "clearance_interval_sec": 0.1,
            "clearance_grace_sec": 0.3,
        }
        account = {"max_orders_per_sec": pick([35, 45]), "inventory_source": self.source}
        if self.portfolio:
            book |= {"shortfall_long": 0.02, "shortfall_short": 0.03}
            account |= {"equity": 50_000, "max_gross_exposure": pick([42_000, inf]), "max_leverage": pick([0.85, 2])}
            account |= {"max_concentration": pick([0.6, 1]), "max_expected_shortfall": pick([0.02, 0.04])}
        return book, account

    @property
    def limits(self):
        return limits_text(account=self.account, **self.book)

    def events(self, count):
        """Give each event's outputs to `audit` before taking the next."""
        yield Execution("desk", "*", "POSITION", self.now, position=0.0)
        yield from map(self._quote, SYMBOLS)
        for _ in range(count):
            self.now += self.draw.randrange(8000)
            self._work_orders()
            roll = self.draw.random()
            if self.reports and roll < 0.5:
                yield self._report()
            elif roll < 0.75:
                yield self._quote(self.draw.choice(SYMBOLS))
            elif self.risk_acts and roll < 0.755:
                yield self._command()
            else:
                yield self._proposal(self.draw.choice(SYMBOLS))

    def _quote(self, symbol):
        draw = self.draw
        self.seq[symbol] += draw.choice([1, 1, 1, 3])
        # With portfolio limits prices stand still, so that only an order can pass one.
        self.mid[symbol] += 0 if self.portfolio else draw.gauss(0, 0.03)
        half = 0.01 if len(self.latest) < 2 or draw.random() < 0.94 else draw.choice([0.25, 0.6, -0.1, nan, 100])
        bid, ask = round(self.mid[symbol] - half, 2), round(self.mid[symbol] + half, 2)
        quote = self.latest[symbol] = Quote(symbol, self.seq[symbol], bid, ask, self.now)
        return quote

    def _proposal(self, symbol):
        draw = self.draw
        number, deadline = self.episode[symbol]
        if self.now > deadline + 400_000:
            number, deadline = self.episode[symbol] = number + 1, self.now + draw.randrange(3, 8) * 1_000_000
        if deadline - 1_000_000 < self.now and number % 3 == 0:
            return None
        self.step += draw.random() > 0.01
        odd = draw.choice([nan, inf, 1e300, -5000.0, 0.0, 1e-12, 0.05])
        qty = odd if draw.random() < 0.04 else round(draw.gauss(12 if number % 2 else -12, 50), 1)
        seq = self.seq[symbol] + (draw.choice([-1, 1, 2]) if draw.random() < 0.04 else 0)
        price = round(self.mid[symbol] + draw.gauss(0, 0.5), 3) if draw.random() < 0.2 else None
        sent_at = self.now - (5_000_000 if draw.random() < 0.01 else 0)
        left = (deadline - sent_at) / 1e6
        proposal = Proposal(
            "desk", symbol, draw.choice(["rl", "rl2"]), f"e{number}", self.step, seq, qty, left, sent_at, 1.0, price
        )
        if self.source == "proposal":
            # Orders after the first one still open are left out of the inventory, fills and all.
            own = [live for live in self.orders.values() if live.order.symbol == symbol]
            first_open = min((live.order.order_no for live in own if not live.ended), default=len(self.orders) + 1)
            settled = [live for live in own if live.order.order_no < first_open]
            proposal.current_inventory = float(sum(live.side * live.filled for live in settled))
            proposal.settled_order_no = first_open - 1
        self.proposed[symbol, proposal.policy_id, proposal.episode_id, proposal.step] += 1
        return proposal

    def _command(self):
        draw = self.draw
        if self.stops:
            _, symbol, policy = min(self.stops, key=repr)
            self.stops -= {(kind, symbol, policy) for kind in ("HALT", "REDUCE_ONLY")}
            return Command("RESUME", "risk", "", self.now, symbol=symbol, policy_id=policy)
        if draw.random() < 0.6:
            self.book, self.account = self._limits()
            return Command("SET_LIMITS", "risk", "", self.now, self.limits)
        kind, symbol, policy = stop = (
            draw.choice(["HALT", "REDUCE_ONLY"]),
            draw.choice([None, *SYMBOLS]),
            draw.choice([None, "rl2", "rl2"]),
        )
        self.stops.add(stop)
        return Command(kind, "risk", "", self.now, symbol=symbol, policy_id=policy)

    def _work_orders(self):
        draw = self.draw
        for live in [live for live in self.open if draw.random() < 0.08]:
            rest = live.qty - live.filled
            fill = 0 if live.cancelled and draw.random() < 0.7 else min(rest, draw.choice([0, 20, rest, rest, rest]))
            live.filled += fill
            self.position[live.order.symbol] += live.side * fill
            live.ended = fill == rest or live.cancelled or draw.random() < 0.4
            status = ("FILLED" if fill == rest else "CANCELED") if live.ended else "PARTIALLY_FILLED"
            order = live.order
            report = Execution("desk", order.symbol, status, self.now, order.order_id, order.side, float(live.filled))
            self.reports += [report] * draw.choice([1, 1, 1, 2])
        self.open = [live for live in self.open if not live.ended]

    def _report(self):
        return self.reports.pop(self.draw.randrange(min(4, len(self.reports))))

    def audit(self, outputs):
        decision = None
        for message in outputs:
            if isinstance(message, Decision):
                decision = message
                self._audit_decision(decision)
            elif isinstance(message, Order) and message.action == "CANCEL":
                assert not self.orders[message.order_id].cancelled, "one cancel each"
                self.orders[message.order_id].cancelled = True
            elif isinstance(message, Order):
                assert message.order_id == decision.order_id == f"desk-{len(self.orders) + 1}"
                self._audit_order(message, decision)
        for live in self.open:
            assert live.cancelled or live.filled == live.qty or not self._stopped("HALT", live.order)

    def _audit_decision(self, decision):
        if decision.policy_id == "shield":
            self.slices += 1
        else:
            self.decided[decision.symbol, decision.policy_id, decision.episode_id, decision.step] += 1
            self.routed += bool(decision.safe_qty)
        self.codes.update(decision.reason_codes)
        assert (decision.order_id is not None) == bool(decision.safe_qty)
        if "TERMINAL_CLEARANCE" not in decision.reason_codes and decision.safe_qty:
            assert 0 < decision.safe_qty / decision.proposed_qty <= 1, "a proposal only shrinks"

    def _stopped(self, kind, order):
        return any((kind, s, p) in self.stops for s in (None, order.symbol) for p in (None, order.policy_id))

    def _worst(self, symbol, side):
        """How far the true position can go in this direction, if the venue fills all that it still holds."""
        rests = (live.qty - live.filled for live in self.open if (live.order.symbol, live.side) == (symbol, side))
        return side * self.position[symbol] + sum(rests)

    def _audit_order(self, order, decision):
        book, symbol, quote = self.book, order.symbol, self.latest[order.symbol]
        side, qty = (1 if order.side == "BUY" else -1), fraction(order.qty)
        assert side * qty == fraction(decision.safe_qty)
        live = Live(order, qty, side, (symbol, order.episode_id), (symbol, self.now // DAY))
        self.orders[order.order_id] = live
        self.open.append(live)
        self.routed_at.append(self.now)
        worst, clearing = self._worst(symbol, side), decision.time_remaining_sec <= 0.6 and decision.position != 0

        assert not self._stopped("HALT", order)
        assert 0 < quote.bid <= quote.ask
        assert clearing or fraction(quote.ask) - fraction(quote.bid) <= fraction(book["max_spread"])
        assert qty <= book["max_order_size"]
        assert qty * fraction(order.limit_price) <= book["max_order_value"]
        assert fraction(order.limit_price) % Fraction(1, 100) == 0
        touch = fraction(quote.ask if side > 0 else quote.bid)
        assert side * (fraction(order.limit_price) - touch) <= touch / 200
        assert worst <= book["max_inventory"], "the true position could pass the cap"
        assert sum(self.now - at < 1_000_000 for at in self.routed_at[-60:]) <= self.account["max_orders_per_sec"]
        if clearing or decision.time_remaining_sec <= 0 or self._stopped("REDUCE_ONLY", order):
            assert worst <= 0, "this order may only bring the position towards flat"
        elif worst > -book["max_inventory"]:
            own = self.orders.values()
            assert sum(o.at_stake for o in own if o.episode == live.episode) <= book["max_cumulative_qty"]
            assert sum(o.at_stake for o in own if o.day == live.day) <= book["max_daily_qty"]
        if self.portfolio and worst > 0:
            self._audit_portfolio(symbol, side, worst)

    def _audit_portfolio(self, symbol, side, worst):
        account, rates = self.account, {1: Fraction(2, 100), -1: Fraction(3, 100)}
        (other,) = set(SYMBOLS) - {symbol}
        own, others = worst * 100, {d: max(0, self._worst(other, d)) * 100 for d in rates}
        assert own + max(others.values()) <= account["max_gross_exposure"]
        assert own + max(others.values()) <= fraction(account["max_leverage"]) * 50_000
        assert own <= fraction(account["max_concentration"]) * 50_000
        shortfall = own * rates[side] + max(others[d] * rates[d] for d in rates)
        assert shortfall <= fraction(account["max_expected_shortfall"]) * 50_000
