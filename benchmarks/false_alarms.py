"""Count the shield's false alarms on recorded quotes.

    python benchmarks/false_alarms.py quotes.csv.gz ticks.zip

Each file is played at its recorded times, with every limit that has a default left at it. One account cites each
usable quote in a proposal for nothing, which shows whether the quote is held as suspect. Another runs a sound policy:
it builds and unwinds a small position in ten-minute episodes, and a venue fills it at the touch. The exit code is 1 if
0.01% of a file's usable quotes are held, or if the sound policy is ever stopped.
"""

import argparse
import statistics
import sys
from collections import Counter
from decimal import Decimal
from itertools import islice
from math import isfinite
from pathlib import Path

from stream_shield.cli.options.quotes import guessed_quote_file
from stream_shield.cli.options.tables import add_table_options
from stream_shield.engine.simulation import Simulation
from stream_shield.model.messages import Alert, Decision, Execution, Order, Proposal

SECOND = 1_000_000
EPISODE = 600 * SECOND
MOST_HELD = 0.0001
STOP_CODES = ("HALTED", "REDUCE_ONLY", "OMS_SILENT", "POSITION_UNKNOWN")
LIMITS = """
[defaults]
max_order_size = 10
max_inventory = 50
max_spread = {max_spread:.9f}
max_cumulative_qty = 5000
max_daily_qty = 500000
max_order_value = {order_value:.0f}
tick_size = {tick:.9f}
lot_size = 1

[accounts.probe]
policies = ["probe"]
symbols."{symbol}" = {{}}

[accounts.sound]
policies = ["sound"]
equity = {equity:.0f}
max_leverage = 1
max_drawdown = 0.05
symbols."{symbol}" = {{}}
"""


def is_usable(quote):
    return isfinite(quote.ask) and 0 < quote.bid <= quote.ask


def limits_for(quotes):
    """As a desk would set them from a sample: `max_spread` is three usual spreads, and equity ten full positions."""
    sample = [*islice(filter(is_usable, quotes), 100_000)]
    tick = 10.0 ** min(Decimal(repr(quote.bid)).normalize().as_tuple().exponent for quote in sample)
    max_spread = 3 * max(tick, statistics.median(quote.ask - quote.bid for quote in sample))
    price = statistics.median(quote.bid for quote in sample)
    sizes = {"order_value": 20 * price, "equity": 500 * price}
    return LIMITS.format(symbol=sample[0].symbol, max_spread=max_spread, tick=tick, **sizes), max_spread


class Run:
    def __init__(self, limits):
        self.simulation, self.now = Simulation(limits), 0
        self.counts, self.alerts, self.stops = Counter(), Counter(), Counter()
        self._quote, self._step, self._position, self._next_trade_at = None, 0, 0, 0

    def see(self, quote):
        is_first, self.now = not self.now, max(self.now, quote.sent_at, 1)
        for account in ("probe", "sound") if is_first else ():
            self._send(Execution(account, "*", "POSITION", self.now, position=0.0))
        self.counts["quotes"] += 1
        if is_usable(quote):
            self._quote = quote
        self._send(quote)
        if is_usable(quote):
            self.counts["usable"] += 1
            self._propose("probe", 0)
            if self.now >= self._next_trade_at:
                self._next_trade_at = self.now + 2 * SECOND
                self._trade()

    def _trade(self):
        """Long in one episode and short in the next, turning every 30 s, and flat for the last two minutes."""
        episode, elapsed = divmod(self.now, EPISODE)
        wanted = 0 if elapsed > 0.8 * EPISODE else (-1) ** episode * (50 if elapsed // (30 * SECOND) % 2 else 20)
        if qty := max(-10, min(10, wanted - self._position)):
            self._propose("sound", qty)

    def _propose(self, account, qty):
        self._step += 1
        episode, elapsed = divmod(self.now, EPISODE)
        names = {"account": account, "symbol": self._quote.symbol, "policy_id": account, "episode_id": str(episode)}
        numbers = {"step": self._step, "quote_seq": self._quote.seq, "proposed_qty": float(qty)}
        self._send(Proposal(**names, **numbers, time_remaining_sec=(EPISODE - elapsed) / SECOND, sent_at=self.now))

    def _send(self, event):
        for message in self.simulation.step(event, self.now):
            if isinstance(message, Alert) and message.account != "probe":
                self.alerts[message.kind] += 1
            elif isinstance(message, Decision) and message.account == "probe":
                self.counts["held"] += "SUSPECT_QUOTE" in message.reason_codes
            elif isinstance(message, Decision) and message.policy_id == "sound":
                self.counts.update(proposed=1, routed=int(bool(message.safe_qty)))
                self.stops.update(code for code in message.reason_codes if code in STOP_CODES)
            elif isinstance(message, Order) and message.action == "NEW":
                self._fill(message)

    def _fill(self, order):
        side, touch = (1, self._quote.ask) if order.side == "BUY" else (-1, self._quote.bid)
        report = Execution(order.account, order.symbol, "CANCELED", self.now, order.order_id, order.side)
        if side * (order.limit_price - touch) >= 0:
            report.status, report.cum_qty, report.avg_price = "FILLED", order.qty, touch
            self._position += side * order.qty
        self._send(report)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--symbol", help="the symbol to pick, from files that have several")
    add_table_options(parser, "time=1,bid=2,ask=3")
    parser.set_defaults(empty_side=None)
    args, failed = parser.parse_args(), False
    for path in args.files:
        quotes, _ = guessed_quote_file(path, args, default_symbol="X")
        limits, max_spread = limits_for(quotes)
        run = Run(limits)
        for quote in quotes:
            run.see(quote)
        counts = run.counts
        share = counts["held"] / counts["usable"]
        print(f"{path.name}: {counts['quotes']:,} quotes, {counts['usable']:,} usable, max_spread {max_spread:.6g}")
        print(f"  held as suspect: {counts['held']:,} ({share:.4%})")
        print(
            f"  sound policy: {counts['routed']:,} of {counts['proposed']:,} routed, stops {dict(run.stops) or 'none'}"
        )
        print(f"  its alerts: {dict(run.alerts) or 'none'}")
        failed |= share >= MOST_HELD or bool(run.stops) or not counts["routed"]
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
