"""Three brokers and three instances are killed and frozen at random under load; then the topics are audited.

Run from the repository's root: python -m benchmarks.chaos
It exits 1 if a check fails. `--sabotage` runs shields that restore wrongly, to show that one can.
"""

import argparse
import json
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import mean

from benchmarks.chaos_audit import Evidence, audit, figures
from benchmarks.chaos_desk import Floor, accounts, limits_of
from benchmarks.chaos_faults import Faults
from stream_shield.demo.background import Background
from stream_shield.demo.broker.local_kafka import LocalKafka
from stream_shield.demo.paper_oms import PaperOms
from stream_shield.demo.venue import Venue
from stream_shield.kafka.settings import Settings
from stream_shield.service.restore import read_state, rebuild
from tests.rig import Rig, eventually

PARTITIONS = 3
TOPICS = "proposals", "quotes", "executions", "orders", "decisions", "interceptions", "alerts"


class Injector(Background):
    def __exit__(self, *error):
        """A fault under way is seen through, however long a broker takes to come back."""
        self._stopping.set()
        self._thread.join()
        super().__exit__(*error)


def stored_books(rig):
    ledgers = [rebuild(read_state(rig.connection, n), n, PARTITIONS).bookkeeper.view for n in range(PARTITIONS)]
    books = [book for ledger in ledgers for book in ledger.books()]
    return {(b.account, b.symbol): (b.position, sum(order.unfilled for order in b.working_orders())) for b in books}


def settle(probe, seconds):
    """What never settles is for the audit to report."""
    with suppress(AssertionError):
        eventually(lambda: time.sleep(0.5) or probe(), seconds=seconds)


def trade(rig, kafka, args):
    desk = accounts(args.proposals)
    rig.init(limits_of(desk), PARTITIONS)
    venue = Venue({(name, s): 0.0 for name in desk for s in desk[name][0]}, seed=args.seed, max_delay_sec=0.2)
    faults, floor = (
        Faults(rig, kafka, args.logs, args.seed, args.sabotage),
        Floor(rig.settings, desk, args.rate, args.seed),
    )
    loads = []
    with PaperOms(rig.settings, venue) as oms, Background("floor", floor.run) as market:
        eventually(lambda: oms.is_ready and all(read_state(rig.connection, number) for number in range(PARTITIONS)))
        floor.is_proposing, started_at = True, time.monotonic()
        with Injector("instances", faults.hit_instances) as one, Injector("brokers", faults.hit_brokers) as other:
            while floor.sent.total() < args.proposals or faults.counts.total() < args.faults:
                time.sleep(5)
                for thread in oms, market, one, other:
                    thread.check()
                loads.append(os.getloadavg()[0])
                longest = max((wait for at, wait in floor.waits if at > time.time() - 5), default=0)
                print(f"{time.strftime('%T')} {floor.sent.total():,} proposals, waited {longest:.1f} s", flush=True)
        floor.is_proposing, seconds = False, time.monotonic() - started_at
        faults.revive()
        settle(lambda: floor.decided == floor.sent, 60)
        # The last episode's clearance runs out, and the venue's last reports are booked.
        time.sleep(20)
        settle(lambda: not any(working for _, working in stored_books(rig).values()), 60)
        faults.revive()
        for process in faults.instances:
            process.terminate()
            process.wait(30)
    topics = {topic: rig.read(topic) for topic in TOPICS}
    evidence = Evidence(desk, floor.sent.total(), topics, venue.positions, venue.peaks, stored_books(rig))
    run = {"seed": args.seed, "seconds": round(seconds), "mean_load_average": round(mean(loads), 1)}
    run |= {"cores": os.cpu_count(), "faults": faults.counts.total(), "faults_by_kind": dict(faults.counts)}
    run["longest_wait_until_read_sec"] = max((wait for _, wait in floor.waits), default=None)
    return run | figures(evidence) | {"crashes": faults.crashes, "failures": audit(evidence)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--proposals", type=int, default=1_000_000, help="at least this many")
    parser.add_argument("--faults", type=int, default=100, help="at least this many")
    parser.add_argument("--rate", type=int, default=3500, help="proposals a second while every partition is served")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sabotage", action="store_true")
    parser.add_argument("--out", type=Path, help="a JSON file for the result")
    args = parser.parse_args()
    args.logs = Path(tempfile.mkdtemp(prefix="stream-shield-chaos-"))
    print(f"the instances' logs are in {args.logs}", flush=True)
    # A restarted broker would spend its first minutes optimising its own code.
    os.environ["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1"
    with LocalKafka(3) as kafka, Rig(Settings(bootstrap_servers=kafka.address)) as rig:
        result = trade(rig, kafka, args)
    is_wrong = any(result["failures"].values()) or result["crashes"]
    result["passed"] = not (is_wrong or result["limits_that_never_bound"] or result["routed_share"] < 0.5)
    print(text := json.dumps(result, indent=2))
    if args.out:
        args.out.write_text(text + "\n")
    return 0 if result["passed"] else 1


if __name__ == "__main__":
    raise SystemExit(main())
