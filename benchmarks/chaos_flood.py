"""Floods one account, one symbol, or both, on default limits, and counts what that costs a quiet book elsewhere.

Run from the repository's root: python -m benchmarks.chaos_flood
"""

import argparse
import json
import os
import subprocess
import time
from collections import Counter
from pathlib import Path
from statistics import median

from stream_shield.demo.background import Background
from stream_shield.demo.broker.local_kafka import LocalKafka
from stream_shield.kafka.connection import now
from stream_shield.kafka.publisher import Publisher
from stream_shield.kafka.scan import scan
from stream_shield.kafka.settings import Settings
from stream_shield.kafka.tail import messages_of
from stream_shield.model.messages import Proposal, Quote
from tests.faults.tampering import account_on
from tests.limits import limits_text
from tests.rig import Rig, eventually

FLOODING, QUIET = account_on(0, 2), account_on(1, 2)
TICK_SEC = 0.1


def flood(rig, quotes, proposals):
    """Each tick repeats one encoded record of each kind, so that the flood costs its sender little."""
    producer, codec, topic = rig.connection.producer({"linger.ms": 20}), rig.connection.codec, rig.settings.topic

    def run(stopping):
        seq = 0
        while not stopping.wait(-time.monotonic() % TICK_SEC):
            seq += 1
            quote = codec("quotes").encode(Quote("AAA", seq, 100.0, 100.02, now()))
            proposal = codec("proposals").encode(Proposal(FLOODING, "AAA", "rl", "e1", seq, seq, 1.0, 3600.0, now()))
            # Both symbols share a partition, which is the worst case.
            producer.produce_batch(topic("quotes"), [{"value": quote}] * max(1, int(quotes * TICK_SEC)), partition=0)
            if proposals:
                producer.produce_batch(
                    topic("proposals"), [{"value": proposal}] * int(proposals * TICK_SEC), partition=0
                )
            producer.flush()

    return run


def measure(rig, quotes, proposals, seconds):
    rig.init(limits_text([FLOODING, QUIET], account={"inventory_source": "proposal"}), 2)
    rig.spawn(stderr=subprocess.DEVNULL)
    for account in FLOODING, QUIET:
        rig.decide(0, account=account, symbol="BBB")
    publisher, sent_at = Publisher(rig.connection), {}
    with Background("flood", flood(rig, quotes, proposals)):
        for seq in range(100, 100 + seconds * 20):
            time.sleep(0.05)
            quote = rig.connection.codec("quotes").encode(Quote("BBB", seq, 100.0, 100.02, now()))
            publisher.producer.produce(rig.settings.topic("quotes"), quote, partition=0)
            publisher.flush()
            proposal = rig.proposal(0, QUIET, "BBB", quote_seq=seq, current_inventory=0.0)
            sent_at[proposal.step] = proposal.sent_at
            publisher.send("proposals", proposal)

    def all_decided():
        decisions = [
            d for page in scan(rig.connection, "decisions", 1) for d in messages_of(rig.connection, "decisions", page)
        ]
        return decisions[1:] if len(decisions) > len(sent_at) else None

    decisions = eventually(all_decided)
    waits = [(decision.decided_at - sent_at[decision.step]) / 1000 for decision in decisions]
    return {
        "flood_quotes_per_sec": quotes,
        "flood_proposals_per_sec": proposals,
        "quiet_proposals": len(decisions),
        "quiet_vetoes": dict(Counter(code for decision in decisions for code in decision.reason_codes)),
        "quiet_wait_ms": {"median": round(median(waits)), "longest": round(max(waits))},
        "load_average": round(os.getloadavg()[0], 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=6)
    parser.add_argument("--quotes", type=int, default=50_000)
    parser.add_argument("--proposals", type=int, default=150_000)
    parser.add_argument("--out", type=Path, help="a JSON file for the result")
    args, results = parser.parse_args(), []
    with LocalKafka() as kafka:
        for run, rates in enumerate([(args.quotes, 0), (0, args.proposals), (args.quotes, args.proposals)]):
            with Rig(Settings(bootstrap_servers=kafka.address, topic_prefix=f"flood{run}.")) as rig:
                results.append(measure(rig, *rates, args.seconds))
            print(json.dumps(results[-1]), flush=True)
    if args.out:
        args.out.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
