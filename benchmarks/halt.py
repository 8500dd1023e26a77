"""Times a halt behind a backlog of proposals, and the operator's commands on a small and a large desk.

Run from the repository's root: python -m benchmarks.halt
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from stream_shield.demo.broker.local_kafka import LocalKafka
from stream_shield.kafka.connection import now
from stream_shield.kafka.settings import Settings
from stream_shield.model.messages import Command
from stream_shield.operations.committed_offsets import CommittedOffsets
from stream_shield.operations.sending import await_command, send_command
from tests.rig import Rig, eventually, patient_limits


def decided(rig):
    with CommittedOffsets(rig.connection, "proposals") as progress:
        return max(0, progress.next_offsets([0])[0])


def halt_behind_backlog(rig, backlog):
    """Milliseconds to connect and publish, then until its commit is seen; and the proposals still queued."""
    rig.init(patient_limits({"inventory_source": "proposal"}))
    rig.quote()
    # Each proposal settles the order before it, so every one is routed. The extra lets the shield reach full speed.
    total = backlog + 30_000
    proposals = [rig.proposal(1, current_inventory=0.0, settled_order_no=step) for step in range(total)]
    rig.publisher.send_all("proposals", proposals)
    rig.publisher.flush()
    rig.spawn(stderr=subprocess.DEVNULL)
    assert not await_command(rig.connection, 0, [0], 60)
    eventually(lambda: decided(rig) >= 15_000)
    with CommittedOffsets(rig.connection, "control") as progress:
        progress.next_offsets([0])
        start = time.perf_counter()
        offset = send_command(rig.connection, Command("HALT", "risk", "a benchmark", now()))
        sent = time.perf_counter()
        while progress.next_offsets([0])[0] <= offset:
            time.sleep(0.002)
        return (sent - start) * 1000, (time.perf_counter() - sent) * 1000, total - decided(rig)


def time_commands(rig, accounts, symbols, folder):
    names, tickers = [f"desk{n}" for n in range(accounts)], [f"S{n}" for n in range(symbols)]
    rig.init(patient_limits(accounts=names, symbols=tickers), partitions=4)
    limits, statement = folder / "limits.toml", folder / "positions.csv"
    limits.write_text(patient_limits(accounts=names, symbols=tickers, max_inventory=900))
    statement.write_text("account,symbol,position\n" + "".join(f"{a},{s},5\n" for a in names for s in tickers))
    rig.spawn(stderr=subprocess.DEVNULL)
    assert not await_command(rig.connection, 0, [0, 1, 2, 3], 60)
    why = "--reason", "a benchmark"
    for name, *flags in (
        ("positions load", statement, "--as-of", datetime.now(UTC).isoformat(), "--yes", *why),
        ("limits check", limits),
        ("limits diff", limits),
        ("limits apply", limits, "--based-on", 1),
        ("limits history",),
        ("halt --firm", *why),
        ("halt --account desk0", *why),
        ("resume --firm", *why),
        ("status",),
        ("status --json",),
    ):
        start = time.perf_counter()
        ran = rig.cli(*name.split(), *flags)
        assert ran.returncode == 0, ran.stderr
        print(f"{accounts * symbols:>7,} books  {name:<22}{time.perf_counter() - start:6.2f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backlog", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=10)
    args = parser.parse_args()
    with LocalKafka() as kafka, tempfile.TemporaryDirectory() as folder:

        def desk(prefix):
            return Rig(Settings(bootstrap_servers=kafka.address, topic_prefix=f"{prefix}."))

        times = []
        for run in range(args.runs):
            with desk(f"halt{run}") as rig:
                sending, millis, queued = halt_behind_backlog(rig, args.backlog)
            times.append(millis)
            print(f"published in {sending:.0f} ms, committed {millis:.0f} ms later, {queued:,} queued", flush=True)
        if times:
            print(f"from published to committed: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms")
        for accounts, symbols in (1, 2), (100, 100):
            with desk(f"books{accounts}") as rig:
                time_commands(rig, accounts, symbols, Path(folder))


if __name__ == "__main__":
    main()
