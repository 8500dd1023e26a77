"""Measures the bytes on a broker's disk for each proposal, by topic, at steady rates.

Run from the repository's root: python -m benchmarks.disk
Ten books trade. Each proposal cites a new quote, is routed, and gets two reports from the paper OMS. At a low rate
each has transactions of its own and little to compress with, so it takes more room than at a high one.
"""

import argparse
import json
import random
import time
from pathlib import Path

from stream_shield.demo.broker.local_kafka import LocalKafka
from stream_shield.demo.paper_oms import PaperOms
from stream_shield.demo.venue import Venue
from stream_shield.kafka.connection import now
from stream_shield.kafka.scan import scan
from stream_shield.kafka.settings import Settings
from stream_shield.kafka.topics import TOPICS
from stream_shield.model.messages import Quote
from stream_shield.storage.live_records import PROGRESS_KEY
from tests.faults.tampering import configure
from tests.rig import Rig, eventually, patient_limits

SYMBOLS = [f"S{n}" for n in range(10)]
UNBOUNDED = {"max_inventory": 10**6, "max_cumulative_qty": 10**9, "max_daily_qty": 10**9}


def sizes(kafka, rig):
    """Of the log segments, without their indexes."""
    data = kafka.folder / "node-0/data"
    return {t: sum(f.stat().st_size for f in data.glob(f"{rig.settings.topic(t)}-0/*.log")) for t in TOPICS}


def trade(rig, rate, count, first, luck):
    started_at = time.monotonic()
    for number in range(first, first + count):
        time.sleep(max(0, started_at + (number - first) / rate - time.monotonic()))
        symbol, cents = SYMBOLS[number % len(SYMBOLS)], 10_000 + luck.randrange(10)
        rig.publisher.send("quotes", Quote(symbol, number, cents / 100, (cents + 2) / 100, now()))
        # A book only buys or only sells, so that its orders do not meet each other.
        qty = luck.randrange(1, 100) * (1 if number % 2 else -1)
        rig.publisher.send("proposals", rig.proposal(qty, symbol=symbol, quote_seq=number, time_remaining_sec=80_000.0))
    rig.publisher.flush()
    eventually(lambda: len(rig.read("decisions")) >= first + count)
    time.sleep(1)


def compact(rig):
    """Until only what a day's `delete.retention.ms` keeps is left: live records, tombstones and markers."""
    end = rig.connection.end_offset("state", 0)
    configure(rig, "state", {"segment.ms": 1, "min.cleanable.dirty.ratio": "0.0"})

    def is_compacted():
        rig.decide(0, symbol=SYMBOLS[0])
        time.sleep(1)
        pages = scan(rig.connection, "state", 0, end=end)
        return not any(each.key() == PROGRESS_KEY for page in pages for each in page)

    eventually(is_compacted)


def measure(kafka, rate, seconds):
    with Rig(Settings(bootstrap_servers=kafka.address, topic_prefix=f"r{rate}.")) as rig:
        rig.init(patient_limits({"max_fills_per_min": 10**9}, symbols=SYMBOLS, **UNBOUNDED))
        luck, count = random.Random(1), rate * seconds
        with PaperOms(rig.settings, Venue({("desk", symbol): 0.0 for symbol in SYMBOLS})) as oms:
            rig.spawn()
            eventually(lambda: oms.is_ready)
            trade(rig, 20, 20, 0, luck)
            before, orders = sizes(kafka, rig), len(rig.read("orders"))
            trade(rig, rate, count, 20, luck)
            after, orders = sizes(kafka, rig), len(rig.read("orders")) - orders
            compact(rig)
            after["state_after_compaction"] = sizes(kafka, rig)["state"]
        each = {topic: round((size - before.get(topic, 0)) / count) for topic, size in after.items()}
        return {"proposals_per_sec": rate, "proposals": count, "orders": orders, "bytes_per_proposal": each}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rates", type=int, nargs="+", default=[10, 1000])
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--out", type=Path, help="a JSON file for the result")
    args = parser.parse_args()
    with LocalKafka(settings={"log.cleaner.backoff.ms": 200}) as kafka:
        text = json.dumps([measure(kafka, rate, args.seconds) for rate in args.rates], indent=2)
    print(text)
    if args.out:
        args.out.write_text(text + "\n")


if __name__ == "__main__":
    main()
