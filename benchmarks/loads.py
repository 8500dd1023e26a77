"""Drain a backlog through a real `stream-shield run`, for loads that the race does not have.

The rate is from the shield's first decision to its last. It reads quotes before it decides, so the seconds from its
launch to its last decision are given too. Every proposal must route.
"""

import argparse
import json
import random
import shlex
import subprocess
import sys
import threading
import uuid
from dataclasses import dataclass, field

from stream_shield.demo.broker.local_kafka import LocalKafka
from stream_shield.kafka.connection import now
from stream_shield.kafka.settings import Settings
from stream_shield.kafka.tail import Tail
from stream_shield.model.messages import Execution, Proposal, Quote
from tests.bank.programs import apicurio
from tests.rig import Rig, eventually, patient_limits

PROPOSAL = {"inventory_source": "proposal"}
PORTFOLIO = {"equity": 1e12, "max_leverage": 2, "max_concentration": 0.5, "max_expected_shortfall": 0.05}


@dataclass
class Load:
    account: dict
    books: int = 16
    quotes_each: int = 1
    foreign_each: int = 0
    settings: dict = field(default_factory=dict)


LOADS = {
    "plain": Load(PROPOSAL),
    "executions with fills": Load({"max_fills_per_min": 1e9}),
    "metrics and JSON logs": Load(PROPOSAL, settings={"http_port": 0, "log_format": "json"}),
    "50 quotes per proposal": Load(PROPOSAL, quotes_each=50),
    "99% of symbols without a book": Load(PROPOSAL, foreign_each=99),
    "JSON": Load(PROPOSAL, settings={"json_topics": "proposals,quotes,orders,decisions,interceptions"}),
    "portfolio limits over 1,000 books": Load(PROPOSAL | PORTFOLIO | {"max_drawdown": 0.5}, books=1000),
}


def publish(rig, load, symbols, count):
    """Each book's first proposal is for nothing: it only reports the position."""
    draw, total = random.Random(count), len(symbols) + count
    start, quotes, proposals = now() - total * load.quotes_each, [], []
    for n in range(total):
        symbol, bid = symbols[n % len(symbols)], round(draw.gauss(100, 0.1), 2)
        at = start + n * load.quotes_each
        quotes += [Quote(symbol, at + k, bid, bid + 0.02, at + k) for k in range(load.quotes_each)]
        quotes += [Quote(f"X{k}", n, bid, bid + 0.02, at) for k in range(load.foreign_each)]
        qty = 0.0 if n < len(symbols) else float(draw.choice([-1, 1]) * draw.randint(1, 110))
        proposals.append(Proposal("desk", symbol, "rl", "e1", n, at, qty, 7200.0, at, 0.0, None, 10.0, n))
        if len(quotes) >= 20_000 or n == total - 1:
            rig.publisher.send_all("quotes", quotes)
            rig.publisher.send_all("proposals", proposals)
            quotes, proposals = [], []
    rig.publisher.flush()
    return total


def fill_everything(rig, done):
    with Tail(rig.connection, "orders", since=0) as orders:
        while not done.is_set():
            fills = [
                Execution(o.account, o.symbol, "FILLED", now(), o.order_id, o.side, o.qty, o.limit_price)
                for o in orders.poll(0.05)
            ]
            rig.publisher.send_all("executions", fills)


def drain(address, command, load, count):
    settings = Settings(bootstrap_servers=address, topic_prefix=f"b{uuid.uuid4().hex[:6]}.", **load.settings)
    symbols, done = [f"S{n}" for n in range(load.books)], threading.Event()
    with Rig(settings) as rig:
        rates = {"shortfall_long": 0.02, "shortfall_short": 0.02}
        rig.init(patient_limits(load.account, symbols=symbols, max_inventory=1e9, **rates)).position(0, symbol="*")
        total = publish(rig, load, symbols, count)
        venue = threading.Thread(target=fill_everything, args=(rig, done))
        if "inventory_source" not in load.account:
            venue.start()
        launched_at = now()
        shield = subprocess.Popen([*command, "run"], env=rig.env, stderr=subprocess.DEVNULL)
        try:
            # Each transaction's marker takes an offset too, so the count is only sure once they are read.
            eventually(lambda: rig.connection.end_offset("decisions", 0, stable=True) >= total, seconds=300)
            decisions = rig.wait_for("decisions", total)
        finally:
            done.set()
            shield.terminate()
            shield.wait()
            if venue.is_alive():
                venue.join()
    assert sum(decision.order_id is not None for decision in decisions) == count
    # The decisions of one batch share a clock reading, taken as the batch began.
    first, last = decisions[0].decided_at, decisions[-1].decided_at
    rate = sum(decision.decided_at < last for decision in decisions) / (last - first) * 1e6
    return {"per_sec": round(rate), "seconds_from_launch": round((last - launched_at) / 1e6, 1)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loads", nargs="*", help="the start of a load's name; by default all")
    parser.add_argument("--command", default=f"{sys.executable} -m stream_shield")
    parser.add_argument("--counts", type=int, nargs="+", default=[10_000, 200_000], help="proposals in the backlog")
    args = parser.parse_args()
    with LocalKafka() as kafka, apicurio() as (_, url):
        loads = LOADS | {"registry": Load(PROPOSAL, settings={"schema_registry": {"url": url}})}
        for name, load in loads.items():
            for count in args.counts if name.startswith(tuple(args.loads) or "") else ():
                # The loads with many quotes get fewer proposals, to publish two million records at most.
                count = count // 10 if load.quotes_each + load.foreign_each > 1 and count > 20_000 else count
                timing = drain(kafka.address, shlex.split(args.command), load, count)
                print(json.dumps({"load": name, "proposals": count} | timing), flush=True)


if __name__ == "__main__":
    main()
