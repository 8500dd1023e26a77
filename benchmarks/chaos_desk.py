"""The chaos run's desk: limits that all bind, a market, and policies that push against them."""

import random
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

from stream_shield.kafka.connection import Connection, now
from stream_shield.kafka.publisher import Publisher
from stream_shield.kafka.tail import Tail
from stream_shield.model.messages import Proposal, Quote
from tests.limits import BOOK, table

TICK_SEC = 0.25
MOST_UNDECIDED = 300
"""A policy stops proposing when this many of its account's decisions are outstanding."""
EPISODE_SEC, DEADLINE_SEC = 20, 14

PRICES = {"AAA": 100.0, "BBB": 20.0, "JUMP": 50.0, "PEG1": 10.0, "PEG2": 40.0}
"""The pegged symbols are locked at one price, so that the audit knows every exposure and the equity exactly."""
DEFAULTS = BOOK | {"max_inventory": 2000, "max_spread": 0.05, "max_order_value": 9000}
DEFAULTS |= {"shortfall_long": 0.05, "shortfall_short": 0.1, "price_collar_bps": 50, "price_band_bps": 500}
# Three brokers, three instances and the desk share one small machine, where the default ages would veto most proposals.
DEFAULTS |= {"max_proposal_age_sec": 5, "max_quote_age_sec": 15, "max_quote_wait_sec": 2}
MOVING, PEGGED = ("AAA", "BBB"), ("PEG1", "PEG2")


def accounts(proposals):
    """Each account's symbols, book limits and account limits."""
    desk = {f"roomy{n}": (MOVING, {"max_inventory": 20_000}, {}) for n in range(18)} | {
        "capped": (MOVING, {}, {}),
        "episodes": (MOVING, {"max_cumulative_qty": 3000, "max_carry": 2000}, {}),
        "daily": (MOVING, {"max_daily_qty": proposals // 20}, {}),
        "deadline": (MOVING, {"terminal_horizon_sec": 3, "clearance_grace_sec": 4}, {}),
        "rate": (MOVING, {}, {"max_orders_per_sec": 50}),
        "band": (("JUMP",), {}, {}),
        "gross": (PEGGED, {}, {"max_gross_exposure": 50_000}),
        "leverage": (PEGGED, {}, {"equity": 20_000, "max_leverage": 2.5}),
        "concentration": (PEGGED, {}, {"equity": 100_000, "max_concentration": 0.4}),
        "shortfall": (PEGGED, {}, {"equity": 100_000, "max_expected_shortfall": 0.04}),
    }
    far_off = (datetime.now(UTC) + timedelta(hours=12)).strftime("%H:%M")
    usual = {"policies": ["rl"], "max_orders_per_sec": 5000, "max_fills_per_min": 10**6, "day_starts_at": far_off}
    usual |= {"max_order_age_sec": 5, "max_unacked_sec": 15}
    return {name: (symbols, DEFAULTS | book, usual | own) for name, (symbols, book, own) in desk.items()}


def limits_of(desk):
    tables = []
    for name, (symbols, book, own) in desk.items():
        tables += [table(f"accounts.{name}", own), *(table(f"accounts.{name}.symbols.{s}", book) for s in symbols)]
    return "\n".join(tables)


class Floor:
    """Publishes quotes and proposals, and watches the decisions as a policy would."""

    def __init__(self, settings, desk, rate, seed):
        connection = Connection(settings)
        self._publisher = Publisher(connection, {"message.timeout.ms": 300_000, "socket.timeout.ms": 3000})
        self._decisions = Tail(connection, "decisions")
        self._desk, self._burst = desk, max(1, round(rate * TICK_SEC / len(desk)))
        self._random = random.Random(seed)
        self._started_at, self._seq = time.monotonic(), 0
        self._sent_at = {}
        self.sent, self.decided = Counter(), Counter()
        self.is_proposing = False
        self.waits = []
        """For each wait of over two seconds until a decision could be read: when it ended, and how long it was."""

    def run(self, stopping):
        with self._decisions:
            while not stopping.wait(-time.monotonic() % TICK_SEC):
                elapsed = time.monotonic() - self._started_at
                self._seq += 1
                self._publisher.send_all("quotes", [self._quote(symbol, elapsed) for symbol in PRICES])
                self._hear()
                if self.is_proposing and self._seq > 1:
                    names = [name for name in self._desk if self.sent[name] - self.decided[name] < MOST_UNDECIDED]
                    proposals = [self._propose(name, elapsed) for name in names for _ in range(self._burst)]
                    self._publisher.send_all("proposals", proposals)
        self._publisher.flush()

    def _hear(self):
        decisions, heard_at, longest = self._decisions.poll(0), now(), 0
        for decision in decisions:
            if decision.policy_id == "rl":
                self.decided[decision.account] += 1
                longest = max(longest, heard_at - self._sent_at.pop((decision.account, decision.step), heard_at))
        if longest > 2e6:
            self.waits.append((time.time(), longest / 1e6))

    def _quote(self, symbol, elapsed):
        price = PRICES[symbol]
        if symbol in PEGGED:
            return Quote(symbol, self._seq, price, price, now())
        has_jumped = symbol == "JUMP" and elapsed > 60 and elapsed % 15 < 2
        bid = round(price * (1.08 if has_jumped else 1) + self._random.randint(-2, 2) / 100, 2)
        return Quote(symbol, self._seq, bid, round(bid + (0.08 if self._random.random() < 0.02 else 0.02), 2), now())

    def _propose(self, name, elapsed):
        luck, step, sent_at = self._random, self.sent[name] + 1, now()
        symbol = luck.choice(self._desk[name][0])
        # A lean that changes sides drives the position from one cap to the other.
        qty = luck.randint(1, 110) * (1 if luck.random() < (0.58 if step // 2500 % 2 else 0.42) else -1)
        episode, left = "all-day", 80_000.0
        if name in ("episodes", "deadline"):
            episode = f"e{int(elapsed // EPISODE_SEC)}"
            left = DEADLINE_SEC - elapsed % EPISODE_SEC if name == "deadline" else left
        limit = PRICES[symbol] * (1.02 if qty > 0 else 0.98) if symbol in MOVING and luck.random() < 0.1 else None
        self.sent[name], self._sent_at[name, step] = step, sent_at
        return Proposal(name, symbol, "rl", episode, step, self._seq - 1, float(qty), left, sent_at, limit_price=limit)
