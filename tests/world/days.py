"""Seeded days: several accounts trade for two minutes while the market, the feed, the OMS and risk all misbehave."""

import random
from functools import cache
from math import inf, nan

from tests.world.terms import MIDNIGHT, SECOND, Terms

SECONDS = 120
PRICES = {"AAA": 100.0, "BBB": 80.0, "CCC": 60.0}
SOURCES = {"long": "executions", "short": "executions", "stated": "proposal"}
HOLDINGS = {("long", "AAA"): 230, ("long", "BBB"): 520, ("short", "AAA"): -175, ("stated", "BBB"): -40}


def changeable_limits(draw, has_portfolio_limits):
    pick = draw.choice
    book = {
        "max_order_size": pick([60, 100]),
        "max_inventory": pick([250, 400, 600]),
        "max_cumulative_qty": pick([1800, 6000]),
        "max_daily_qty": pick([3200, 20_000]),
        "max_order_value": pick([5500, 9000]),
    }
    account = {"max_orders_per_sec": pick([10, 30])}
    if has_portfolio_limits:
        account |= {"max_gross_exposure": pick([65_000, inf]), "max_leverage": pick([0.7, 2])}
        account |= {"max_concentration": pick([0.3, 1]), "max_expected_shortfall": pick([0.016, 0.04])}
    return book, account


def terms(seed):
    draw, has_portfolio_limits = random.Random(seed), seed % 2
    pick = draw.choice
    book, account = changeable_limits(draw, has_portfolio_limits)
    book |= {"max_spread": 0.1, "tick_size": 0.01, "lot_size": pick([1, 0.1, 10]), "price_band_bps": pick([500, 900])}
    book |= {"terminal_horizon_sec": 9, "clearance_interval_sec": 0.25, "clearance_grace_sec": 2}
    book |= {"max_carry": pick([0, 0, 50]), "max_quote_age_sec": 2, "shortfall_long": 0.02, "shortfall_short": 0.03}
    book |= {"max_mark_age_sec": 4, "clear_holdings": seed % 5 == 4}
    account |= {"policies": ["rl", "rl2"], "max_unacked_sec": 1, "max_rejects_per_min": 6}
    account |= {"equity": 100_000, "max_drawdown": pick([0.015, 0.03])} if seed % 4 else {}
    opens_at = MIDNIGHT - pick([100, 10_000]) * SECOND
    return Terms(book, account, SOURCES, PRICES, holdings=HOLDINGS, opens_at=opens_at, seed=seed)


@cache
def script(seed):
    return Script(seed).moves()


class Script:
    """Moves are drawn with the time at which they happen, and then put in order with waits between them."""

    def __init__(self, seed):
        self._draw, self._timed = random.Random(f"script {seed}"), []
        self._has_portfolio_limits = seed % 2
        for account in SOURCES:
            for symbol in PRICES:
                self._policy(account, symbol)
        for plan, count in (self._drift, 200), (self._market, 7), (self._feed, 4), (self._ticks, 12):
            self._at_random(plan, count)
        for plan, count in (self._oms, 16), (self._back_office, 24), (self._risk, 9), (self._parent, 4):
            self._at_random(plan, count)
        for at in range(5, SECONDS, 5):
            for account in SOURCES:
                self._add(at, "command", "RESUME", account, None, None, self._draw.choice([None, "head of risk"]))

    def moves(self):
        moves, now = [], 0
        for at, move in sorted(self._timed, key=lambda timed: timed[0]):
            moves += [("wait", round(at - now, 6)), move]
            now = at
        return moves

    def _add(self, at, *move):
        self._timed.append((at, move))

    def _at_random(self, plan, count):
        for _ in range(count):
            plan(self._draw.uniform(1, SECONDS), self._draw.choice([*PRICES]))

    def _rarely(self, chance, odd, usual):
        return self._draw.choice(odd) if self._draw.random() < chance else usual

    def _policy(self, account, symbol):
        draw, at, number = self._draw, 0, 0
        while at < SECONDS:
            number, lean, deadline = number + 1, draw.choice([-14, 14]), at + draw.uniform(35, 80)
            falls_silent_at = deadline - draw.choice([12, 12, 5, -1])
            prices = draw.choice([[None] * 20 + [0, 20, 90, -60]] * 2 + [[None, -60, -20, -8, -3, -1, 0, 0, 20]])
            while (at := at + draw.expovariate(1.5)) < min(falls_silent_at, SECONDS):
                if draw.random() < 0.002:
                    deadline = falls_silent_at = at + draw.choice([0, 3])
                qty = self._rarely(0.03, [nan, inf, 1e300, -5000, 0, 1e-12, 0.05], round(draw.gauss(lean, 50), 1))
                how = self._manner(prices) | {"episode": self._rarely(0.01, ["other", f"e{number - 1}"], f"e{number}")}
                # A proposal that will be vetoed asks for no time at all, which must change nothing.
                is_vetoed = how["cites"] == 900 or abs(how["age"]) == 5
                how["left"] = 0 if is_vetoed else 15 if how["episode"] == "other" else round(deadline - at, 6)
                self._add(at, "propose", account, symbol, 0 if how["replaces"] and draw.random() < 0.4 else qty, how)
            at = max(at, deadline + 2.5)

    def _manner(self, prices):
        return {
            "policy": self._draw.choice(["rl", "rl", "rl", "rl2"]),
            "bps": self._draw.choice(prices),
            "cites": self._rarely(0.04, [-30, -2, -1, 1, 900], 0),
            "age": self._rarely(0.01, [5, -5, 0.5], 0),
            "steps": self._rarely(0.01, [0], 1),
            "replaces": self._draw.random() < 0.1,
        }

    def _parent(self, at, symbol):
        draw, pick, name = self._draw, self._draw.choice, f"p{len(self._timed)}"
        book, side, lasts = (pick(["long", "short"]), symbol), pick([-1, 1]), draw.uniform(12, 20)
        qty, how = (
            side * pick([150, 275, 600]),
            {"lasts": lasts, "bps": pick([None, 5, 30]), "must_complete": pick([False, True])},
        )
        how |= pick([{}, {}, {"starts_in": 2}, {"max_participation": 0.1}])
        self._add(at, "parent", *book, name, qty, how)
        later, moment = how | {"revision": 2, "lasts": lasts / 2, "starts_in": None}, at + lasts / 2
        revisions = [(qty, how), (qty / 5, later), (qty, later | {"cancelled": True}), (qty, later | {"bps": -40})]
        self._add(moment, "parent", *book, name, *pick([*revisions, (qty * 2, later), (-qty, later)]))
        self._add(moment + 1, "parent", *book, name, qty, how)
        for _ in range(14):
            manner = self._manner([None, None, -20, -3, 20]) | {"parent": name, "left": pick([0, 3600])}
            self._add(at + draw.uniform(-0.2, lasts + 1), "propose", *book, round(draw.gauss(side * 50, 35)), manner)

    def _drift(self, at, symbol):
        self._add(at, "move", symbol, round(self._draw.gauss(0, 12)))

    def _market(self, at, symbol):
        draw = self._draw
        lasts, bps = draw.uniform(1, 9), draw.choice([-1, 1]) * draw.choice([300, 450, 700, 1100])
        match draw.choice(["gap", "slide", "wide", "wide slide"]):
            case "gap":
                self._add(at, "move", symbol, bps)
                self._add(at + lasts, "move", symbol, round(-bps / (1 + bps / 10_000)))
            case kind:
                if "wide" in kind:
                    self._add(at, "spread", symbol, draw.choice([0.11, 0.11, 1, 6]))
                    self._add(at + lasts, "spread", symbol, 0.02)
                for step in range(10 if "slide" in kind else 0):
                    self._add(at + step * lasts / 10, "move", symbol, bps // 10)
                    self._add(at + lasts + 2 + step / 5, "move", symbol, -bps // 10)

    def _feed(self, at, symbol):
        draw = self._draw
        state, scale = draw.choice([("stuck", 1), ("dead", 1), ("dead", 1), ("true", 10), ("true", 0.1)])
        lasts = draw.uniform(0.5, 7)
        self._add(at, "feed", symbol, state, scale)
        self._add(at + lasts, "feed", symbol, "true")
        if state == "stuck":
            self._add(at + 0.1, "move", symbol, -1200)
            self._add(at + lasts, "move", symbol, 1364)

    def _ticks(self, at, symbol):
        spikes = [("bad_tick", symbol, factor) for factor in (0.01, 0.1, 0.8, 1.2, 10, 100)]
        ahead = [("bad_tick", symbol, factor, seconds) for factor, seconds in ((1.01, 1.9), (0.99, 1), (1.04, 3600))]
        self._add(
            at, *self._draw.choice([*spikes, *ahead, ("broken_tick", symbol, True), ("broken_tick", symbol, False)])
        )

    def _oms(self, at, _):
        pick = self._draw.choice
        usual = {"lag": pick([0, 0, 50_000, 400_000]), "repeats": pick([0, 0.2]), "depth": pick([inf, inf, 20, 35])}
        usual |= {"slippage": pick([0, 0.0005]), "omits_prices": pick([False] * 7 + [True])}
        usual |= {"sends_pending_states": pick([False, False, True]), "loses_cancels": pick([False, False, True])}
        self._add(at, "oms", usual | pick([{}, {}, {}, {"lag": 4_000_000}, {"rejects": True}]))
        self._add(at + self._draw.uniform(1, 3), "oms", usual)

    def _back_office(self, at, symbol):
        draw = self._draw
        book = draw.choice(["long", "short"]), symbol
        moves = [("position_report", *book, delay) for delay in (0, 0, 0.3, 2)]
        moves += [("trade_by_hand", *book, draw.choice([-130, -40, 40, 130])), ("false_cancel", *book)]
        moves += [("bust", *book, draw.choice([0.5, 1]), status) for status in ("CORRECTED",) * 2]
        self._add(at, *self._rarely(0.05, [("bust", *book, 1, "CANCELED")], draw.choice(moves)))
        for later in 0.5, 2.5, 4:
            self._add(at + later, "position_report", *book)

    def _risk(self, at, symbol):
        draw = self._draw
        match draw.choice(["limits", "limits", "stop", "stop", "policy", "alone"]):
            case "limits":
                self._add(at, "set_limits", *changeable_limits(draw, self._has_portfolio_limits))
            case "stop":
                scope = draw.choice([None, *SOURCES]), draw.choice([None, symbol]), draw.choice([None, "rl2"])
                self._add(at, "command", draw.choice(["HALT", "REDUCE_ONLY"]), *scope)
                self._add(at + draw.uniform(0.5, 4), "command", "RESUME", *scope)
            case "policy":
                self._add(at, "set_limits", {}, {"policies": ["rl"]})
                self._add(at + 2, "set_limits", {}, {"policies": ["rl", "rl2"]})
            case "alone":
                self._add(at, "loosen_alone")
