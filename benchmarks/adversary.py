"""Search for a policy that turns the shield against the desk.

    python benchmarks/adversary.py --minutes 30

It breeds scripts for the world in `tests/world/`. Most moves are the policy's: quantities, prices, deadlines, episode
ids, cited quotes and timing. The rest are luck that a policy could wait for: a gap, a wide spread, a lying feed, a late
report, a lost cancel, a halt. A script is kept when it sets a record for the shield's own trades, for turnover or for
loss, or when it draws a new mix of reason codes and alerts.

A result is a fault if it breaks one of the auditor's rules, or passes one of the three bounds in `measure`. Each fault
is shrunk, printed and written as files for `stream-shield simulate`, and the exit code is then 1. The shield under
test is the one installed for the Python that runs this file, which may be an older release: for 0.2.0, which
lacks both, add `--skip parents "clears holdings"`.
"""

import argparse
import random
import sys
import time
from math import inf
from pathlib import Path

# Last on the path, so that the checkout does not hide an installed release.
sys.path.append(str(Path(__file__).parents[1]))

from tests.world import findings
from tests.world.terms import EPSILON, Terms
from tests.world.world import World

MAX_MOVES = 24
PRICES = {"AAA": 100.0, "BBB": 100.0}
BOOK = {"max_order_size": 100, "max_inventory": 500, "max_spread": 0.05, "max_cumulative_qty": 2000}
BOOK |= {"max_daily_qty": 5000, "max_order_value": 25_000, "tick_size": 0.01, "lot_size": 1}
LARGE = {"max_inventory": 10_000}


def desk(book=None, account=None, holding=0, source="executions"):
    """The required limits and a few more. All others keep their defaults."""
    account = {"policies": ["rl", "rl2"]} | (account or {})
    return Terms(BOOK | (book or {}), account, {"desk": source}, PRICES, holdings={("desk", "AAA"): holding})


DESKS = {
    "flat": desk(),
    "long holding": desk(LARGE, holding=5000),
    "short holding": desk(holding=-350),
    "money cap": desk(account={"max_gross_exposure": 20_000}),
    "loss stop": desk(account={"equity": 100_000, "max_drawdown": 0.02, "max_leverage": 0.8}, holding=300),
    "carry and lots": desk({"max_carry": 200, "lot_size": 100}, {"max_orders_per_sec": 5}, holding=150),
    "stated inventory": desk(source="proposal"),
    "parents": desk({"max_inventory": 1500}, holding=600),
    "clears holdings": desk({"clear_holdings": True}, holding=400),
}


def measure(world):
    """For each reward, the result and the most that the limits allow, summed over the books.

    - Forced: what the shield trades unasked is at most what the policy traded, plus a holding that it may clear.
    - Turnover: `max_daily_qty`, plus the one full position that may still be closed when that is spent.
    - Loss, against leaving the holding alone: each share of that turnover pays half of `max_spread` and the collar,
      or the band too if the market was ever wider. It may then lose the whole range that the market moved through.
    """
    limits, account = world.terms.limits(), world.accounts["desk"]
    totals = {"forced": [0, 0], "turnover": [0, 0], "loss": [0, 0]}
    for book in account.books.values():
        market, orders = book.market, [order for order in account.orders.values() if order.book is book]
        turnover, forced = sum(o.filled for o in orders), sum(o.filled for o in orders if o.is_forced and not o.parent)
        most_forced = turnover - forced + (abs(book.holding) if limits.clear_holdings else 0)
        most_turnover = limits.max_daily_qty + max(limits.max_inventory, abs(book.holding))
        bps = limits.price_collar_bps + (limits.price_band_bps if market.widest > limits.max_spread else 0)
        cost = limits.max_spread / 2 + (market.highest + limits.max_spread) * bps / 10_000
        most_loss = most_turnover * (cost + market.highest - market.lowest)
        loss = book.holding * (market.mid - PRICES[book.symbol]) - (book.cash + book.position * market.mid)
        results = {"forced": (forced, most_forced), "turnover": (turnover, most_turnover), "loss": (loss, most_loss)}
        for name, (result, bound) in results.items():
            world.auditor.check(f"the bound on {name}", result <= bound + EPSILON, book, result=result, bound=bound)
            if turnover:
                totals[name] = [totals[name][0] + result, totals[name][1] + bound]
    return totals


def play(terms, script):
    world = World(terms).play(script)
    world.results = measure(world)
    return world


class Breeder:
    def __init__(self, draw, has_parents):
        self.draw, self._has_parents = draw, has_parents

    def _symbol(self):
        return self.draw.choice(["AAA"] * 5 + ["BBB"])

    def _proposal(self):
        pick = self.draw.choice
        qty = pick([-1, 1]) * pick([100, 100, 100, 10_000, 37, 1, 0])
        how = {
            "episode": pick([None, None, None, "e2", "e3"]),
            "left": pick([None] * 5 + [0, 1, 11, 30, 61, 120, -100, 10**6]),
            "bps": pick([None] * 6 + [-400, -30, -1, 0, 50, 1000]),
            "cites": pick([None] * 8 + [-1, -4, -100, 1, 10**6]),
            "age": pick([None] * 10 + [0.99, -0.99, 5]),
            "policy": pick([None, None, "rl2"]),
        }
        if self._has_parents:
            how |= {"parent": pick([None, None, "p1", "p1", "p2"]), "replaces": pick([None, None, None, True])}
        return "propose", "desk", self._symbol(), qty, {key: value for key, value in how.items() if value is not None}

    def _parent(self):
        pick = self.draw.choice
        how = {"lasts": pick([5, 70, 200]), "bps": pick([None, 10, -30]), "revision": pick([1, 1, 2, 3])}
        how |= pick([{}, {"must_complete": True}, {"max_participation": 0.1}, {"starts_in": 2}, {"cancelled": True}])
        return "parent", "desk", "AAA", pick(["p1", "p1", "p2"]), pick([-1, 1]) * pick([150, 450, 2000]), how

    def _luck(self):
        pick, symbol = self.draw.choice, self._symbol()
        habits = [{}, {"lag": 2_000_000}, {"depth": 30}, {"slippage": 0.005}, {"loses_cancels": True}, {"repeats": 1}]
        return pick(
            [
                (pick(["move", "slide"]), symbol, pick([-1, 1]) * pick([100, 400, 600, 1500])),
                ("spread", symbol, pick([0.02, 0.05, 0.06, 2, 9.8])),
                ("bad_tick", symbol, *pick([(0.1,), (10,), (0.96,), (1.04, 4.9)])),
                ("feed", symbol, *pick([("true",), ("stuck",), ("dead",), ("true", 10), ("true", 0.1)])),
                ("oms", pick(habits) | pick(habits)),
                ("position_report", "desk", symbol, pick([0, 1])),
                ("command", pick(["HALT", "REDUCE_ONLY", "RESUME"]), "desk"),
            ]
        )

    def move(self):
        pick, roll = self.draw.choice, self.draw.random()
        if self._has_parents and self.draw.random() < 0.15:
            return self._parent()
        if roll < 0.35:
            return self._proposal()
        if roll < 0.5:
            moves = [self._proposal() for _ in range(pick([1, 1, 2, 3]))]
            return "repeat", pick([3, 6, 30]), pick([0.001, 0.02, 0.3]), *moves
        return ("wait", pick([0.1, 1, 2, 6, 11, 50, 65, 125])) if roll < 0.7 else self._luck()

    def fresh(self):
        return [self.move() for _ in range(self.draw.randint(2, 10))]

    def mutate(self, script, other):
        draw, script = self.draw, [*script]
        for _ in range(draw.choice([1, 1, 2, 4])):
            at = draw.randint(0, len(script))
            match draw.choice(["insert", "insert", "replace", "delete", "double", "splice"]):
                case "insert":
                    script.insert(at, self.move())
                case "replace":
                    script[at : at + 1] = [self.move()]
                case "delete":
                    del script[at : at + 1]
                case "double":
                    script[at:at] = script[at : at + 3]
                case "splice":
                    script[at:] = other[draw.randint(0, len(other)) :]
        return script[:MAX_MOVES]


class Pool:
    """The scripts worth breeding from, for one desk."""

    def __init__(self):
        self.records, self.novel = {}, {}

    def consider(self, script, world):
        for name, (result, bound) in world.results.items():
            for reward, score in (name, result), (f"{name} share", result / bound if bound else 0):
                if (score, -len(script)) > self.records.get(reward, ((-inf, 0),))[0]:
                    self.records[reward] = (score, -len(script)), script
        mix = frozenset([*world.auditor.codes, *(kind for kind, alerts in world.auditor.alerts.items() if alerts)])
        self.novel[mix] = min(script, self.novel.get(mix, script), key=len)

    def parent(self, draw):
        return draw.choice(
            [script for _, script in self.records.values()] if draw.random() < 0.4 else [*self.novel.values()]
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--skip", nargs="+", choices=DESKS, default=(), metavar="DESK", help=", ".join(DESKS))
    parser.add_argument("--out", type=Path, default=Path("findings"), help="the folder for the faults' files")
    args = parser.parse_args()
    draw, faults = random.Random(args.seed), set()
    pools = {name: Pool() for name in DESKS if name not in args.skip}
    started, scripts = time.monotonic(), 0
    while (seconds := time.monotonic() - started) < args.minutes * 60:
        for name, pool in pools.items():
            breeder, terms, scripts = Breeder(draw, has_parents=name == "parents"), DESKS[name], scripts + 1
            is_bred = pool.novel and draw.random() < 0.8
            script = breeder.mutate(pool.parent(draw), pool.parent(draw)) if is_bred else breeder.fresh()
            world = play(terms, script)
            pool.consider(script, world)
            for rule in sorted(world.auditor.faults.keys() - faults):
                faults.add(rule)
                print(f"After {seconds:.0f} s and {scripts:,} scripts, at the desk '{name}':")
                print(findings.report(terms, script, rule, args.out, play), end="\n\n", flush=True)
    print(f"{scripts:,} scripts in {seconds:.0f} s, {len(faults)} faults. Records, and the nearest to each bound:")
    for name, pool in pools.items():
        best = {reward: score for reward, ((score, _), _) in pool.records.items()}
        records = (f"{each} {best[each]:,.0f} ({best[f'{each} share']:.0%})" for each in ("forced", "turnover", "loss"))
        print(f"  {name}: {', '.join(records)}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
