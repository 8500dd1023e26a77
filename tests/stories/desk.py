"""A desk round the shield: a market, a feed that can lie, and a venue that keeps the true position."""

import math
from collections import Counter, defaultdict

from tests.limits import table
from tests.stories.mirror import Mirror
from tests.stories.shield import Shield

SECOND = 1_000_000
START = 1_767_711_600 * SECOND  # Tuesday 2026-01-06, 10:00 in New York.
LIMITS = {
    "max_order_size": 100,
    "max_inventory": 500,
    "max_spread": 0.05,
    "max_cumulative_qty": 2000,
    "max_daily_qty": 50_000,
    "max_order_value": 25_000,
    "tick_size": 0.01,
    "lot_size": 1,
}


class Desk:
    """It starts flat, after two seconds of quotes. The venue fills at the true touch, up to `depth` an order."""

    def __init__(self, limits, account, side, is_mirrored, symbols=None, prices=None, tables=""):
        self.side = side
        self.limits, self.account = LIMITS | limits, {"policies": ["rl", "rl2"]} | account
        self.symbols, self.tables = symbols or {"AAA": {}, "BBB": {}}, tables
        self.market = dict.fromkeys(self.symbols, (100.0, 100.02)) | (prices or {})
        self.shown = {}  # What the feed shows instead of the market; None for nothing.
        self.extra = defaultdict(dict)  # Further fields of a symbol's quotes.
        self.now, self.seq, self.steps, self.deadlines = START, Counter(), 0, {}
        self.held, self.cash, self.traded, self.path = Counter(), 0.0, 0.0, [0]
        self.orders, self.resting, self.cancels, self.alerts, self.decisions = [], [], [], [], []
        self.depth, self.reports, self.answers_cancels, self.rejects = math.inf, True, True, False
        self.shield = Shield(self.limits_text())
        self._wire = Mirror(self.shield, self.market) if side < 0 and is_mirrored else self.shield
        self.execution("*", "POSITION", position=0)
        if self.states_inventory:
            # These cite no quote, so they are vetoed and open no episode.
            for symbol in self.symbols:
                self.propose(0, symbol, episode="opening")
        self.wait(2)

    @property
    def states_inventory(self):
        return self.account["inventory_source"] == "proposal"

    def limits_text(self):
        books = [table(f"accounts.desk.symbols.{symbol}", values) for symbol, values in self.symbols.items()]
        return "\n".join([table("defaults", self.limits), table("accounts.desk", self.account), *books, self.tables])

    def send(self, kind, /, **fields):
        """One line in, and the venue's answer to all that comes out."""
        output = self._wire.send({"type": kind, "at": self.now, **fields})
        self.decisions += [m for m in output if m["type"] == "decision"]
        self.alerts += [m for m in output if m["type"] == "alert"]
        for order in [m for m in output if m["type"] == "order"]:
            (self._take if order["action"] == "NEW" else self._cancel)(order)

    # The feed.

    def show(self, bid, ask, symbol="AAA", **fields):
        """One quote, true or not."""
        self.seq[symbol] += 1
        self.send("quote", symbol=symbol, seq=self.seq[symbol], bid=bid, ask=ask, **self.extra[symbol] | fields)

    def move(self, bid, ask=None, symbol="AAA"):
        """The market moves at once."""
        self.market[symbol] = (bid, round(bid + 0.02, 4) if ask is None else ask)
        self.wait(0.001)

    def slide(self, to, spread=0.02, symbol="AAA"):
        """The market moves by 0.5% every quarter of a second."""
        while (bid := self.market[symbol][0]) != to:
            bid = min(to, round(bid * 1.005, 2)) if to > bid else max(to, round(bid * 0.995, 2))
            self.market[symbol] = (bid, round(bid + spread, 4))
            self.wait(0.25)

    def wait(self, seconds, every=0.25):
        until = self.now + round(seconds * SECOND)
        while self.now < until:
            self.now = min(until, self.now + round(every * SECOND))
            for symbol, true in self.market.items():
                if (quote := self.shown.get(symbol, true)) is not None:
                    self.show(*quote, symbol)
            for order in list(self.resting):
                self._match(order)
            if all(self.shown.get(symbol, True) is None for symbol in self.market):
                self.send("tick")

    # The policy, the portfolio manager and risk.

    def propose(self, qty, symbol="AAA", left=None, episode="e1", policy="rl", price=None, seq=None, **fields):
        """Returns the decision, or an empty one while it waits. `left` sets the deadline: at first, an hour."""
        self.now, self.steps, key = self.now + 1000, self.steps + 1, (symbol, episode)
        if left is not None or key not in self.deadlines:
            self.deadlines[key] = self.now + round((3600 if left is None else left) * SECOND)
        if self.states_inventory:
            working = [order["order_no"] for order in self.resting if order["symbol"] == symbol]
            settled = min(working) - 1 if working else len(self.orders)
            fields = {"current_inventory": self.held[symbol], "settled_order_no": settled} | fields
        self.send(
            "proposal",
            account="desk",
            symbol=symbol,
            policy_id=policy,
            episode_id=episode,
            step=self.steps,
            quote_seq=self.seq[symbol] if seq is None else seq,
            proposed_qty=qty,
            limit_price=price,
            time_remaining_sec=(self.deadlines[key] - self.now) / SECOND,
            **fields,
        )
        mine = (m for m in reversed(self.decisions) if (m["policy_id"], m["step"]) == (policy, self.steps))
        return next(mine, {"safe_qty": 0, "reason_codes": [], "order_id": None, "penalty_applied": 0})

    def routes(self, qty, **how):
        return self.propose(qty, **how)["safe_qty"]

    def build(self, qty, **how):
        """Trade to a position in orders of 100, which must all pass."""
        for _ in range(abs(qty) // 100):
            assert self.routes(math.copysign(100, qty), **how) == math.copysign(100, qty), (
                "an ordinary order was held back"
            )
            how.pop("left", None)
        if self.states_inventory:
            # Only a further proposal tells the shield of the last fill.
            self.propose(0, **how)

    def until(self, left, symbol="AAA", episode="e1"):
        self.wait((self.deadlines[symbol, episode] - self.now) / SECOND - left)

    def parent(self, name, qty, lasts, policy="rl", revision=1, **fields):
        self.send(
            "parent",
            account="desk",
            symbol="AAA",
            parent_id=name,
            revision=revision,
            policy_id=policy,
            by="pm",
            side="BUY" if qty > 0 else "SELL",
            qty=abs(qty),
            end_at=self.now + round(lasts * SECOND),
            **fields,
        )

    def command(self, kind, **fields):
        self.send("command", kind=kind, by="risk", reason="a story", **fields)

    def change(self, limits=None, account=None):
        self.limits, self.account = self.limits | (limits or {}), self.account | (account or {})
        self.command("SET_LIMITS", limits=self.limits_text(), approved_by="head of risk")

    # The OMS and the venue.

    def execution(self, symbol, status, **fields):
        self.send("execution", account="desk", symbol=symbol, status=status, **fields)

    def report(self, order, status, cum_qty=None, **fields):
        cum_qty = order["cum"] if cum_qty is None else cum_qty
        self.execution(
            order["symbol"],
            status,
            order_id=order["order_id"],
            side=order["side"],
            cum_qty=cum_qty,
            **{"avg_price": order.get("price") if cum_qty else None} | fields,
        )

    def holds(self, qty, symbol="AAA"):
        self.held[symbol], self.path = qty, [qty]
        self.execution(symbol, "POSITION", position=qty)
        self.alerts.clear()

    def trade_by_hand(self, qty, symbol="AAA"):
        order = {"symbol": symbol, "order_id": f"hand-{len(self.path)}", "side": "BUY" if qty > 0 else "SELL", "cum": 0}
        self.fill(order, abs(qty), self.market[symbol][qty > 0])
        self.report(order, "FILLED")

    def fill(self, order, qty, price):
        signed = qty if order["side"] == "BUY" else -qty
        order["cum"], order["price"] = order["cum"] + qty, price
        self.held[order["symbol"]] = round(self.held[order["symbol"]] + signed, 9)
        self.cash, self.traded = self.cash - signed * price, self.traded + qty
        self.path.append(self.position)

    def _take(self, order):
        self.orders.append(order := order | {"cum": 0})
        if self.rejects:
            self.report(order, "REJECTED")
            return
        self.resting.append(order)
        if self.reports:
            self.report(order, "NEW")
        self._match(order)

    def _match(self, order):
        if order not in self.resting:
            return
        buys = order["side"] == "BUY"
        touch, filled = self.market[order["symbol"]][buys], order["cum"]
        if touch > 0 and (order["limit_price"] >= touch if buys else order["limit_price"] <= touch):
            self.fill(order, min(self.depth, order["qty"] - order["cum"]), touch)
        status = (
            "FILLED"
            if order["cum"] == order["qty"]
            else "CANCELED"
            if order["time_in_force"] == "IOC"
            else "PARTIALLY_FILLED"
        )
        if status != "PARTIALLY_FILLED":
            self.resting.remove(order)
        if self.reports and (status != "PARTIALLY_FILLED" or order["cum"] > filled):
            self.report(order, status)

    def _cancel(self, cancel):
        self.cancels.append(cancel["order_id"])
        order = next(order for order in self.orders if order["order_id"] == cancel["order_id"])
        if self.answers_cancels and order in self.resting:
            self.resting.remove(order)
            self.report(order, "CANCELED")

    # What happened.

    @property
    def position(self):
        return self.held["AAA"]

    @property
    def own_orders(self):
        """Those that the shield made itself."""
        return [order for order in self.orders if order["policy_id"] == "shield"]

    def alerted(self, word=""):
        return any(word in f"{alert['kind']} {alert['symbol']} {alert['message']}" for alert in self.alerts)
