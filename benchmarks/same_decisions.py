"""Check that two installations of the shield give the same output from `simulate`, on seeded random event files.

    python benchmarks/same_decisions.py OLD/.venv/bin/python .venv/bin/python

Run it after a change that should alter no decision. The first installation writes the files, answering its own orders
as an OMS would. Both then simulate each file. Lines are compared on the first one's fields, so the second may add
fields. It prints how often each reason code and alert kind came up, and exits with 1 on a difference or a gap.
"""

import argparse
import contextlib
import io
import json
import math
import random
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import zip_longest
from pathlib import Path

SECOND = 1_000_000
MIDNIGHT = 1_767_744_000 * SECOND
ACCOUNTS = ("alpha", "beta", "gamma")
SYMBOLS = ("AAA", "BBB", "CCC")
POLICIES = ("rl", "rl2")
NEEDS_KAFKA = {"WRONG_PARTITION", "RECORDS_LOST", "PARTITIONS_CHANGED"}
ODD_NUMBERS = (math.nan, math.inf, -math.inf, 1e300, -1e16, 0.0, 1e-12, -5000.0, 0.05)


def toml(tables):
    def value(item):
        return "inf" if item == math.inf else json.dumps(item)

    return "\n".join(
        f"[{name}]\n" + "".join(f"{key} = {value(item)}\n" for key, item in table.items())
        for name, table in tables.items()
    )


def random_limits(draw):
    pick, off = draw.choice, math.inf
    tables = {
        "defaults": {
            "max_order_size": pick([60, 100]),
            "max_inventory": pick([150, 400, 1000]),
            "max_spread": pick([0.05, 0.5]),
            "max_cumulative_qty": pick([400, 3000, off]),
            "max_daily_qty": pick([700, 5000, off]),
            "max_order_value": pick([5500, 9000, off]),
            "tick_size": pick([0.01, 0.05]),
            "lot_size": pick([1, 1, 0.1, 10]),
            "price_collar_bps": pick([50, 50, 5, off]),
            "price_band_bps": pick([500, 500, 60, off]),
            "shortfall_long": 0.02,
            "shortfall_short": 0.03,
            "terminal_horizon_sec": pick([1, 3, 3, off]),
            "terminal_clearance_overrides_spread_veto": pick([True, True, False]),
            "max_carry": pick([0, 0, 50]),
            "clearance_interval_sec": pick([0.2, 1]),
            "clearance_grace_sec": pick([0.5, 3]),
            "max_episode_sec": pick([86_400, 86_400, 6]),
        },
        "symbols.CCC": {"multiplier": pick([1, 2.5]), "allow_nonpositive_prices": pick([False, True])},
    }
    for name in ACCOUNTS:
        account = {
            "policies": pick([POLICIES] * 7 + [POLICIES[:1]]),
            "inventory_source": pick(["executions"] * 15 + ["proposal"]) if name != "gamma" else "proposal",
            "max_orders_per_sec": pick([100, 100, 3]),
            "max_unacked_sec": pick([5, 5, 0.5]),
            "max_fills_per_min": pick([6000] * 5 + [12]),
            "day_starts_at": pick(["00:00", "19:00"]),
            "timezone": pick(["UTC", "America/New_York"]),
        }
        if draw.random() < 0.5:
            account |= {"equity": 50_000, "max_gross_exposure": pick([20_000, off]), "max_leverage": pick([0.4, 2])}
            account |= {"max_concentration": pick([0.25, 1]), "max_expected_shortfall": pick([0.008, 0.04])}
            account |= {"max_drawdown": pick([0.002, 0.05, off])}
        tables[f"accounts.{name}"] = account
        listed = [symbol for symbol in SYMBOLS if symbol == "AAA" or draw.random() < 0.9]
        tables |= {f"accounts.{name}.symbols.{symbol}": {} for symbol in listed}
    return toml(tables)


class Day:
    """Makes events as dicts. `take` must be given each event's output before the next is drawn."""

    def __init__(self, seed):
        self.draw = draw = random.Random(seed)
        self.limits = random_limits(draw)
        self.now = MIDNIGHT - draw.randrange(40 * SECOND)
        self.mid, self.seq = {"AAA": 100.0, "BBB": 40.0, "CCC": 3.0}, Counter()
        self.accounts, self.symbols = ACCOUNTS[draw.randrange(2) :], SYMBOLS[: draw.randint(1, 3)]
        self.episodes, self.position, self.step = {}, Counter(), 0
        self.working, self.ended, self.last_order_no, self.stops = [], [], Counter(), []

    def events(self, count):
        draw = self.draw
        for account in self.accounts:
            if draw.random() < 0.9:
                yield self._execution(account, "*", "POSITION", position=0)
        makers = {self._quote: 330, self._proposal: 330, self._report: 270, self._tick: 30, self._command: 12}
        makers |= {self._position: 12, self._external_fill: 5, self._senseless_report: 0.4}
        for make in draw.choices([*makers], [*makers.values()], k=count):
            self.now += self._pause()
            yield make()

    def _pause(self):
        roll = self.draw.random()
        if roll < 0.001:
            return self.draw.choice([700, 30_000, 90_000]) * SECOND
        if roll < 0.006:
            return self.draw.randrange(-2 * SECOND, 7 * SECOND)
        return self.draw.randrange(60_000)

    def take(self, message):
        if message["type"] == "order" and message["action"] == "NEW":
            self.working.append(message | {"cum_qty": 0})
            self.last_order_no[message["account"]] = message["order_no"]

    def _tick(self):
        return {"type": "tick"}

    def _sometimes_odd(self, number, chance=0.005):
        return self.draw.choice(ODD_NUMBERS) if self.draw.random() < chance else number

    def _quote(self):
        draw, symbol = self.draw, self.draw.choice(self.symbols)
        self.seq[symbol] = 1 if draw.random() < 0.003 else self.seq[symbol] + draw.choice([1] * 8 + [0, 3])
        self.mid[symbol] *= 1 + draw.gauss(0, 0.04 if draw.random() < 0.01 else 0.0005)
        half = 0.01 if draw.random() < 0.92 else draw.choice([0, 0.1, 0.6, -0.1, 5])
        bid, ask = (self._sometimes_odd(round(self.mid[symbol] + side * half, 2)) for side in (-1, 1))
        sent_at = self.now + (draw.randrange(-9 * SECOND, 9 * SECOND) if draw.random() < 0.02 else 0)
        return {"type": "quote", "symbol": symbol, "seq": self.seq[symbol], "bid": bid, "ask": ask, "sent_at": sent_at}

    def _proposal(self):
        draw = self.draw
        book = account, symbol = draw.choice(self.accounts), draw.choice(self.symbols)
        number, deadline = self.episodes.get(book, (0, 0))
        if self.now > deadline + 2 * SECOND:
            number, deadline = self.episodes[book] = number + 1, self.now + draw.randrange(3, 20) * SECOND
        if number % 3 == 0 and deadline - self.now < 4 * SECOND:
            return self._tick()
        self.step += draw.random() > 0.03
        return {
            "type": "proposal",
            "account": account if draw.random() > 0.005 else "stranger",
            "symbol": symbol,
            "policy_id": draw.choice(POLICIES),
            "episode_id": f"e{number + (draw.random() < 0.02)}",
            "step": self.step,
            "quote_seq": self.seq[symbol] + (draw.choice([-60, -2, -1, 1, 2]) if draw.random() < 0.1 else 0),
            "proposed_qty": self._sometimes_odd(round(draw.gauss(25 if number % 2 else -25, 60), 1), 0.03),
            "time_remaining_sec": self._sometimes_odd((deadline - self.now) / SECOND),
            "sent_at": self.now + (draw.randrange(-2 * SECOND, 2 * SECOND) if draw.random() < 0.02 else 0),
            "base_reward": self._sometimes_odd(1.0),
            "limit_price": self._sometimes_odd(self._price(symbol, 0.005)) if draw.random() < 0.25 else None,
            "current_inventory": self._sometimes_odd(self.position[book]) if draw.random() < 0.98 else None,
            "settled_order_no": max(0, self.last_order_no[account] - draw.choice([0, 0, 0, 1, 4])),
        }

    def _price(self, symbol, deviation):
        return round(self.mid[symbol] * (1 + self.draw.gauss(0, deviation)), 3)

    def _execution(self, account, symbol, status, **fields):
        return {"type": "execution", "account": account, "symbol": symbol, "status": status} | fields

    def _report(self):
        """Mostly news of a working order; sometimes a repeat, a late fill or an overfill."""
        draw = self.draw
        is_late = self.ended and draw.random() < 0.05
        if not (is_late or self.working):
            return self._tick()
        order = draw.choice(self.ended if is_late else self.working)
        rest = order["qty"] - order["cum_qty"]
        fill = min(rest, draw.choice([0, 20, rest, rest])) + (5 if draw.random() < 0.003 else 0)
        order["cum_qty"] = round(order["cum_qty"] + fill, 9)
        self.position[order["account"], order["symbol"]] += fill if order["side"] == "BUY" else -fill
        lives = "PARTIALLY_FILLED" if order["cum_qty"] else "NEW"
        status = "FILLED" if fill >= rest else draw.choice([lives, lives, lives, "CANCELED", "EXPIRED", "REJECTED"])
        if status != lives and not is_late:
            self.working.remove(order)
            self.ended.append(order)
        fields = {name: order[name] for name in ("order_id", "side", "cum_qty")}
        fields["avg_price"] = draw.choice([self._price(order["symbol"], 0.0005)] * 8 + [None, 0])
        if status == "REJECTED" and draw.random() < 0.5:
            fields["reason"] = "past send_by"
        elif draw.random() < 0.02:
            fields |= {"by": "ops", "reason": "lost report"}
        return self._execution(order["account"], order["symbol"], status, **fields)

    def _position(self):
        draw = self.draw
        book = draw.choice([*self.accounts * 5, "stranger"]), draw.choice(self.symbols)
        if draw.random() < 0.15:
            return self._execution(book[0], "*", "POSITION", position=0, reason=draw.choice([None, "end of list"]))
        self.position[book] += draw.choice([0, 0, 0, 35, -300])
        by_hand = {"by": "ops", "reason": "statement", "as_of": self.now - draw.choice([0, 20 * SECOND])}
        return self._execution(*book, "POSITION", position=self.position[book], **draw.choice([{}, {}, by_hand]))

    def _external_fill(self):
        draw = self.draw
        book, qty = (draw.choice(self.accounts), draw.choice(self.symbols)), draw.choice([-70, 30, 200])
        self.position[book] += qty
        fields = {"order_id": f"hand-{self.step}", "side": "BUY" if qty > 0 else "SELL", "cum_qty": abs(qty)}
        return self._execution(
            *book, draw.choice(["FILLED", "PARTIALLY_FILLED"]), **fields, avg_price=self.mid[book[1]]
        )

    def _senseless_report(self):
        fields = {"order_id": "unheard-of", "cum_qty": self.draw.choice([math.nan, -1, 5])}
        return self._execution(self.draw.choice(self.accounts), "AAA", "FILLED", **fields)

    def _command(self):
        draw, roll = self.draw, self.draw.random()
        command = {"type": "command", "by": "risk", "reason": "a test", "approved_by": "head of risk"}
        if self.stops and roll < 0.7:
            return command | {"kind": "RESUME"} | self.stops.pop()
        if roll < 0.3:
            return command | {"kind": "RESUME", "account": draw.choice(self.accounts)}
        if roll < 0.65:
            limits = random_limits(draw) if draw.random() < 0.9 else "[defaults"
            return command | {"kind": "SET_LIMITS", "limits": limits, "based_on": draw.choice([None, None, 1, 2])}
        choices = {"account": self.accounts, "symbol": self.symbols, "policy_id": POLICIES}
        self.stops.append({name: draw.choice(each) for name, each in choices.items() if draw.random() < 0.6})
        return command | {"kind": draw.choice(["HALT", "REDUCE_ONLY"])} | self.stops[-1]


class CrowdedDay(Day):
    """One book gets more orders than it may have working, or than its account remembers once they have ended."""

    def __init__(self, seed):
        super().__init__(seed)
        off = math.inf
        book = {"max_order_size": 1, "max_inventory": 10**6, "max_spread": 1, "tick_size": 0.01, "lot_size": 1}
        book |= dict.fromkeys(("max_cumulative_qty", "max_daily_qty", "max_order_value"), off)
        account = {"policies": POLICIES, "max_orders_per_sec": off, "max_unacked_sec": off}
        self.limits = toml({"defaults": book, "accounts.alpha": account, "accounts.alpha.symbols.AAA": {}})

    def events(self, count):
        yield self._execution("alpha", "*", "POSITION", position=0)
        yield {"type": "quote", "symbol": "AAA", "seq": 1, "bid": 100, "ask": 100.02}
        proposal = {"type": "proposal", "account": "alpha", "symbol": "AAA", "policy_id": "rl", "episode_id": "e1"}
        proposal |= {"quote_seq": 1, "proposed_qty": 1, "time_remaining_sec": 600, "limit_price": 99}
        for step in range(10_010):
            yield proposal | {"step": step}
        for order in [*self.working]:
            yield self._execution("alpha", "AAA", "CANCELED", order_id=order["order_id"])
        self.now += 2 * 86_400 * SECOND
        yield self._execution("alpha", "AAA", "FILLED", order_id="hand", side="BUY", cum_qty=1)
        yield self._execution("alpha", "AAA", "FILLED", order_id="alpha-1", side="BUY", cum_qty=1)


def write_files(folder, files, events):
    from stream_shield.engine.codes import MEANINGS
    from stream_shield.engine.simulation import Simulation
    from stream_shield.wire.lines import output_line, read_events

    try:
        from stream_shield.model.alert_kinds import AlertKind
    except ImportError:  # Where 0.2.0 has it.
        from stream_shield.engine.codes import AlertKind

    (folder / "known.json").write_text(json.dumps({"reason codes": [*MEANINGS], "alert kinds": [*AlertKind]}))
    for seed in range(files):
        day, lines = (Day if seed else CrowdedDay)(seed), []
        simulation = Simulation(day.limits)
        for fields in day.events(events):
            lines.append(json.dumps(fields | {"at": day.now}) + "\n")
            ((at, event),) = read_events(io.BytesIO(lines[-1].encode()), "the new line")
            for message in simulation.step(event, at):
                day.take(json.loads(output_line(message)))
        (folder / f"{seed:04}.toml").write_text(day.limits)
        (folder / f"{seed:04}.jsonl").write_text("".join(lines))


def simulate_files(folder, suffix):
    from stream_shield.cli.main import main

    for events in sorted(folder.glob("*.jsonl")):
        with events.with_suffix(suffix).open("w") as out, contextlib.redirect_stdout(out):
            if main(["simulate", str(events), "--limits", str(events.with_suffix(".toml"))]):
                sys.exit(f"simulate refused {events}")


def first_difference(events, ignored, seen):
    """Returns its description, or None. Counts the first installation's codes and alerts in `seen`."""
    outputs = [events.with_suffix(suffix).read_text().splitlines() for suffix in (".first", ".second")]
    found = None
    for number, lines in enumerate(zip_longest(*outputs, fillvalue="{}"), 1):
        first, second = map(json.loads, lines)
        seen["lines"][first.get("type")] += 1
        seen["reason codes"].update(first.get("reason_codes", ()))
        seen["alert kinds"].update([first["kind"]] if "kind" in first else ())
        differing = [name for name in first or second if name not in ignored and first.get(name) != second.get(name)]
        if differing and not found:
            found = f"{events.name}, output line {number}, in {', '.join(differing)}:\n  {lines[0]}\n  {lines[1]}"
    return found


def compare(args, folder):
    def run(python, *job):
        subprocess.run([python, __file__, *job, folder, str(args.files), str(args.events)], check=True)

    if not (folder / "known.json").exists():
        run(args.first, "write")
        run(args.first, ".first")
    run(args.second, ".second")
    seen = {"lines": Counter(), "reason codes": Counter(), "alert kinds": Counter()}
    files = sorted(folder.glob("*.jsonl"))
    differences = [found for events in files if (found := first_difference(events, args.ignore, seen))]
    print(f"{len(files)} files gave", ", ".join(f"{count:,} {kind}s" for kind, count in seen["lines"].items() if kind))
    missed = []
    for title, names in json.loads((folder / "known.json").read_text()).items():
        reachable = [name for name in names if name not in NEEDS_KAFKA]
        missed += [name for name in reachable if not seen[title][name]]
        print(f"{title}:", ", ".join(f"{name} {seen[title][name]:,}" for name in reachable))
    print(
        f"never reached: {', '.join(missed) or 'none'}, apart from {', '.join(sorted(NEEDS_KAFKA))}, which need Kafka"
    )
    print(f"{len(differences)} files differ", *differences[: args.show], sep="\n")
    return 1 if differences or missed else 0


def main():
    # `compare` runs this file again under each installation's Python, with one of these jobs.
    match sys.argv[1:]:
        case ["write", folder, files, events]:
            return write_files(Path(folder), int(files), int(events))
        case [".first" | ".second" as suffix, folder, _, _]:
            return simulate_files(Path(folder), suffix)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("first", help="the Python of the installation to compare with")
    parser.add_argument("second", help="the Python of the changed installation")
    parser.add_argument("--files", type=int, default=300)
    parser.add_argument("--events", type=int, default=1000, help="in each file")
    parser.add_argument("--ignore", nargs="+", default=(), metavar="FIELD", help="such as an alert's message")
    parser.add_argument("--show", type=int, default=1, metavar="N", help="print the first difference of N files")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the files; a later run reuses the first's")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        return compare(args, folder)


if __name__ == "__main__":
    sys.exit(main())
