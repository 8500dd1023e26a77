"""Floods an input, on default limits and with no quota, and counts what that costs a quiet book.

The quiet book is on another partition, or is the flooder's neighbour on the same one.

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
from stream_shield.kafka.connection import now, partition_of
from stream_shield.kafka.publisher import Publisher
from stream_shield.kafka.scan import scan
from stream_shield.kafka.settings import Settings
from stream_shield.kafka.tail import messages_of
from stream_shield.model.messages import Execution, Proposal, Quote
from stream_shield.operations.committed_offsets import CommittedOffsets
from tests.limits import limits_text
from tests.rig import Rig, eventually

FLOODING, NEIGHBOUR, *_ = (name for n in range(99) if partition_of(name := f"a{n}", 2) == 0)
ELSEWHERE = next(name for n in range(99) if partition_of(name := f"a{n}", 2) == 1)
TICK_SEC = 0.1


def flood(rig, sent, quotes=0, proposals=0, reports=0):
    """Each tick repeats one encoded record of each kind, so that the flood costs its sender little."""
    producer = rig.connection.producer({"linger.ms": 20, "queue.buffering.max.messages": 0})

    def repeat(topic, message, key, per_sec):
        records = [{"key": key, "value": rig.connection.codec(topic).encode(message)}] * int(per_sec * TICK_SEC)
        if records:
            sent[topic] += producer.produce_batch(rig.settings.topic(topic), records, partition=0)

    def run(stopping):
        seq = 0
        while not stopping.wait(-time.monotonic() % TICK_SEC):
            seq += 1
            # Both symbols share a partition, which is the worst case.
            repeat("quotes", Quote("AAA", seq, 100.0, 100.02, now()), "AAA", max(quotes, 1 / TICK_SEC))
            proposal = Proposal(FLOODING, "AAA", "rl", "e1", seq, seq, 1.0, 3600.0, now())
            repeat("proposals", proposal, FLOODING, proposals)
            repeat("executions", Execution(FLOODING, "AAA", "POSITION", now(), position=0.0), FLOODING, reports)
            producer.flush()

    return run


def measure(rig, quiet, rates, seconds):
    rig.init(limits_text([FLOODING, quiet]), 2)
    for account in FLOODING, quiet:
        rig.position(0, account, "*")
    rig.spawn(stderr=subprocess.DEVNULL)
    for account in FLOODING, quiet:
        rig.decide(0, account=account, symbol="BBB")
    partition, publisher, sent, sent_at = partition_of(quiet, 2), Publisher(rig.connection), Counter(), {}
    start, until = rig.connection.end_offset("decisions", partition), time.monotonic() + seconds
    with Background("flood", flood(rig, sent, **rates)):
        while time.monotonic() < until:
            time.sleep(0.05)
            seq = 100 + len(sent_at)
            quote = rig.connection.codec("quotes").encode(Quote("BBB", seq, 100.0, 100.02, now()))
            publisher.producer.produce(rig.settings.topic("quotes"), quote, partition=0)
            publisher.flush()
            proposal = rig.proposal(0, quiet, "BBB", quote_seq=seq)
            sent_at[proposal.step] = proposal.sent_at
            publisher.send("proposals", proposal)
    publisher.flush()
    # Reading the decisions any sooner would take a core from the shield.
    end = rig.connection.end_offset("proposals", partition)
    with CommittedOffsets(rig.connection, "proposals") as progress:
        assert not progress.wait_past({partition: end - 1}, 600)

    def all_decided():
        pages = scan(rig.connection, "decisions", partition, start)
        records = [record for page in pages for record in page if record.key() == quiet.encode()]
        return len(records) >= len(sent_at) and messages_of(rig.connection, "decisions", records)

    decisions = eventually(all_decided, seconds=600)
    waits = [(decision.decided_at - sent_at[decision.step]) / 1000 for decision in decisions]
    floods = [alert for alert in rig.read("alerts") if alert.kind == "FLOOD"]
    return {
        "quiet_book": "same partition" if quiet == NEIGHBOUR else "another partition",
        "flood_per_sec": {topic: round(count / seconds) for topic, count in sent.items()},
        "quiet_proposals": len(decisions),
        "quiet_vetoes": dict(Counter(code for decision in decisions for code in decision.reason_codes)),
        "quiet_wait_ms": {"median": round(median(waits)), "longest": round(max(waits))},
        "flood_alerts": dict(Counter(alert.account for alert in floods)),
        "load_average": round(os.getloadavg()[0], 1),
    }


CASES = {
    "quotes": (ELSEWHERE, {"quotes": 50_000}),
    "proposals": (ELSEWHERE, {"proposals": 150_000}),
    "both": (ELSEWHERE, {"quotes": 50_000, "proposals": 150_000}),
    "neighbour": (NEIGHBOUR, {"proposals": 400_000}),
    "reports": (NEIGHBOUR, {"reports": 20_000}),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--seconds", type=int, default=20)
    parser.add_argument("--out", type=Path, help="a JSON file for the result")
    args, results = parser.parse_args(), []
    with LocalKafka() as kafka:
        for case in args.cases:
            with Rig(Settings(bootstrap_servers=kafka.address, topic_prefix=f"{case}.")) as rig:
                results.append(measure(rig, *CASES[case], args.seconds))
            print(json.dumps(results[-1]), flush=True)
    if args.out:
        args.out.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
