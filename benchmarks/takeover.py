"""Times a takeover after kill -9, a freeze and SIGTERM, on default settings and a broker's default timings.

It also times a partition's move between two live instances, when a frozen one wakes or a new one joins, and the first
orders of two instances that start together.

Run from the repository's root: python -m benchmarks.takeover
"""

import argparse
import json
import os
import re
import signal
import subprocess
import threading
import time
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

from stream_shield.demo.background import Background
from stream_shield.demo.broker.local_kafka import LocalKafka
from stream_shield.kafka.connection import now
from stream_shield.kafka.settings import Settings
from stream_shield.kafka.tail import Tail
from stream_shield.model.messages import Quote
from tests.faults.tampering import account_on
from tests.limits import limits_text
from tests.rig import Rig, eventually

PARTITIONS = 4
ACCOUNTS = [account_on(partition, PARTITIONS) for partition in range(PARTITIONS)]
SIGNALS = {"kill -9": signal.SIGKILL, "freeze": signal.SIGSTOP, "SIGTERM": signal.SIGTERM}


class Instance:
    """A `stream-shield run`, and the partitions that its log says it serves."""

    def __init__(self, rig):
        self.process, self.serves = rig.spawn(stderr=subprocess.PIPE, text=True), set()
        threading.Thread(target=self._follow, daemon=True).start()

    def _follow(self):
        for line in self.process.stderr:
            if found := re.search(r"partition (\d+) (is served|is handed over|is lost|starts again)", line):
                (self.serves.add if found[2] == "is served" else self.serves.discard)(int(found[1]))


class Desk:
    """Proposes 50 times a second for each account, and notes when an OMS could read each order."""

    def __init__(self, rig):
        self._rig, self.read_at = rig, defaultdict(list)

    def propose(self, stopping):
        rig, seq = self._rig, 0
        while not stopping.wait(0.02):
            seq += 1
            rig.publisher.send("quotes", Quote("AAA", seq, 100.0, 100.02, now()))
            known = {"quote_seq": seq, "current_inventory": 0.0, "settled_order_no": 10**9}
            rig.publisher.send_all("proposals", [rig.proposal(1, account, **known) for account in ACCOUNTS])

    def listen(self, stopping):
        with Tail(self._rig.connection, "orders") as orders:
            while not stopping.is_set():
                for order in orders.poll(0.01):
                    self.read_at[ACCOUNTS.index(order.account)].append((time.monotonic(), order.sent_at))


def has_open_transaction(rig, partitions):
    end = rig.connection.end_offset
    return any(end("orders", n, stable=True) < end("orders", n) for n in partitions)


def take_over(rig, desk, victim, fault):
    moved = set(victim.serves)
    if fault != "SIGTERM":
        # The worst moment: its orders are written and not committed, so they block the OMS.
        while True:
            victim.process.send_signal(signal.SIGSTOP)
            time.sleep(0.03)
            if has_open_transaction(rig, moved):
                break
            victim.process.send_signal(signal.SIGCONT)
            time.sleep(0.013)
    started_at = time.monotonic() - (0 if fault == "SIGTERM" else 0.03)
    victim.process.send_signal(SIGNALS[fault])
    if fault == "SIGTERM":
        eventually(lambda: not victim.serves)
    gone_at = now()
    eventually(lambda: all(desk.read_at[number][-1][1] > gone_at for number in moved))
    back_at = max(next(at for at, sent_at in desk.read_at[number] if sent_at > gone_at) for number in moved)
    time.sleep(0.5)
    return {
        "oms_reads_new_orders_sec": round(back_at - started_at, 2),
        "longest_pause_elsewhere_sec": longest_pause(desk, set(range(PARTITIONS)) - moved, started_at),
    }


def longest_pause(desk, partitions, since):
    pauses = []
    for number in partitions:
        times = [since, *(at for at, _ in desk.read_at[number] if at > since), time.monotonic()]
        pauses += [after - before for before, after in pairwise(times)]
    return round(max(pauses), 2)


def share_out(desk, instances):
    """Wait until both instances serve two partitions, and return the longest that any went without orders."""
    since = time.monotonic()
    eventually(lambda: all(len(each.serves) == 2 for each in instances) and len(desk.read_at) == PARTITIONS)
    time.sleep(0.5)
    return longest_pause(desk, range(PARTITIONS), since)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--initial-delay-ms", type=int, default=3000, help="group.initial.rebalance.delay.ms")
    parser.add_argument("--out", type=Path, help="a JSON file for the result")
    args, result = parser.parse_args(), defaultdict(list)
    broker = {"group.initial.rebalance.delay.ms": args.initial_delay_ms}
    with LocalKafka(settings=broker) as kafka, Rig(Settings(bootstrap_servers=kafka.address)) as rig:
        rig.init(limits_text(ACCOUNTS, account={"inventory_source": "proposal"}), PARTITIONS)
        desk, instances = Desk(rig), [Instance(rig), Instance(rig)]
        with Background("oms", desk.listen), Background("policy", desk.propose):
            result["start_together_sec"] = share_out(desk, instances)
            for fault in [*SIGNALS] * args.runs:
                victim = instances.pop(0)
                result[fault].append(take_over(rig, desk, victim, fault))
                if fault == "freeze":
                    victim.serves.clear()
                    victim.process.send_signal(signal.SIGCONT)
                    instances.append(victim)
                else:
                    victim.process.kill()
                    instances.append(Instance(rig))
                move = "pause_when_one_wakes_sec" if fault == "freeze" else "pause_when_one_joins_sec"
                result[move].append(share_out(desk, instances))
                print(time.strftime("%T"), fault, result[fault][-1], move, result[move][-1], flush=True)
        sent_at = {(p.account, p.step): p.sent_at for p in rig.read("proposals")}
        ages = [order.sent_at - sent_at[order.account, order.step] for order in rig.read("orders")]
        stale = sum("STALE_PROPOSAL" in decision.reason_codes for decision in rig.read("decisions"))
    result |= {"vetoed_as_stale": stale, "oldest_proposal_routed_sec": max(ages) / 1e6}
    result |= {"cores": os.cpu_count(), "load_average": round(os.getloadavg()[0], 1)}
    print(text := json.dumps(result, indent=2))
    if args.out:
        args.out.write_text(text + "\n")


if __name__ == "__main__":
    main()
