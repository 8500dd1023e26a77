"""Measures the bytes on a broker's disk for each proposal, by topic.

Run from the repository's root: python -m benchmarks.disk
Ten books trade. Each proposal cites a new quote, is routed, and is reported as NEW and then FILLED. They are sent in
bursts, each after the last has committed: a proposal that comes alone has transactions of its own and nothing to be
compressed with. The state topic is measured after compaction, which leaves a day's tombstones and markers.
"""

import argparse
import json
import random
import time
from pathlib import Path

from stream_shield.demo.broker.local_kafka import LocalKafka
from stream_shield.kafka.connection import now
from stream_shield.kafka.publisher import Publisher
from stream_shield.kafka.scan import scan
from stream_shield.kafka.settings import Settings
from stream_shield.kafka.tail import Tail
from stream_shield.kafka.topics import TOPICS
from stream_shield.model.messages import Execution, Quote
from stream_shield.operations.committed_offsets import CommittedOffsets
from stream_shield.storage.live_records import PROGRESS_KEY
from tests.rig import Rig, eventually, patient_limits

SYMBOLS = [f"S{n}" for n in range(10)]
ORDERS_REMEMBERED = 10_000
"""Once an account has ended this many orders, each new one leaves a tombstone."""
EAGER_COMPACTION = {"state.segment.ms": 500, "state.min.cleanable.dirty.ratio": 0.0}


class Desk:
    def __init__(self, rig, orders, progress):
        self._rig, self._orders, self._progress = rig, orders, progress
        self._publisher, self._luck, self._sent = Publisher(rig.connection, {"linger.ms": 50}), random.Random(1), 0

    def trade(self, burst):
        quotes, proposals = [], []
        for number in range(self._sent, self._sent + burst):
            symbol, cents = SYMBOLS[number % len(SYMBOLS)], 10_000 + self._luck.randrange(10)
            quotes.append(Quote(symbol, number, cents / 100, (cents + 2) / 100, now()))
            qty = self._luck.randrange(1, 100)
            proposals.append(self._rig.proposal(qty, symbol=symbol, quote_seq=number, time_remaining_sec=80_000.0))
        self._sent += burst
        self._send("quotes", quotes)
        self._send("proposals", proposals)
        orders, deadline = [], time.monotonic() + 60
        while len(orders) < burst:
            assert time.monotonic() < deadline, "every proposal was to be routed"
            orders += self._orders.poll(0.05)
        self._send(
            "executions", [Execution(o.account, o.symbol, "NEW", now(), o.order_id, o.side, 0.0) for o in orders]
        )
        fills = [
            Execution(o.account, o.symbol, "FILLED", now(), o.order_id, o.side, o.qty, o.limit_price) for o in orders
        ]
        self._send("executions", fills)
        assert not self._progress.wait_past({0: self._rig.connection.end_offset("executions", 0) - 1}, 60)

    def _send(self, topic, messages):
        self._publisher.send_all(topic, messages)
        self._publisher.flush()


def sizes(kafka, rig):
    """Of the log segments, without their indexes, once all that has been written so far is compacted."""
    end = rig.connection.end_offset("state", 0)

    def is_compacted():
        # A segment is closed, and so can be compacted, only by a later write.
        rig.position(0, symbol="*", account="idle")
        time.sleep(1)
        return not any(
            each.key() == PROGRESS_KEY for page in scan(rig.connection, "state", 0, end=end) for each in page
        )

    eventually(is_compacted)
    data = kafka.folder / "node-0/data"
    return {t: sum(f.stat().st_size for f in data.glob(f"{rig.settings.topic(t)}-0/*.log")) for t in TOPICS}


def measure(kafka, burst, rounds):
    settings = Settings(bootstrap_servers=kafka.address, topic_prefix=f"b{burst}.", topic_config=EAGER_COMPACTION)
    with Rig(settings) as rig:
        account = {"max_fills_per_min": 10**9}
        rig.init(patient_limits(account, accounts=("desk", "idle"), symbols=SYMBOLS, max_inventory=10**9))
        rig.position(0, symbol="*")
        with Tail(rig.connection, "orders") as orders, CommittedOffsets(rig.connection, "executions") as progress:
            rig.spawn()
            desk = Desk(rig, orders, progress)
            desk.trade(ORDERS_REMEMBERED)
            before = sizes(kafka, rig)
            for _ in range(rounds):
                desk.trade(burst)
            each = {topic: round((size - before[topic]) / burst / rounds) for topic, size in sizes(kafka, rig).items()}
        return {"proposals_in_a_burst": burst, "proposals": burst * rounds, "bytes_per_proposal": each}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bursts", type=int, nargs="+", default=[1, 100])
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--out", type=Path, help="a JSON file for the result")
    args = parser.parse_args()
    with LocalKafka(settings={"log.cleaner.backoff.ms": 200}) as kafka:
        text = json.dumps([measure(kafka, burst, args.rounds) for burst in args.bursts], indent=2)
    print(text)
    if args.out:
        args.out.write_text(text + "\n")


if __name__ == "__main__":
    main()
