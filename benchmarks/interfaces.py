"""Time start-up, `simulate`, `feed`, `status`, the two clients and an idle instance, on small and large inputs."""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import psutil

from stream_shield.clients import OmsClient, Order, PolicyClient, Proposal, Quote, Settings
from stream_shield.demo.broker.local_kafka import LocalKafka
from stream_shield.wire.lines import event_line
from tests.rig import Rig, eventually, patient_limits

SHIELD = [sys.executable, "-m", "stream_shield"]
SIZES = 1000, 200_000


def show(what, **figures):
    print(json.dumps({"what": what} | {name: round(value, 3) for name, value in figures.items()}), flush=True)


def seconds(*command, env=None, runs=3):
    def once():
        start = time.perf_counter()
        subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(runs))


def simulate(folder, count):
    draw, events, limits = random.Random(count), folder / "events.jsonl", folder / "limits.toml"
    limits.write_text(patient_limits({"inventory_source": "proposal"}))
    with events.open("wb") as file:
        for n in range(count):
            at, bid, qty = 10**15 + n * 1000, round(draw.gauss(100, 0.1), 2), float(round(draw.gauss(0, 60)))
            file.write(event_line(Quote("AAA", n, bid, bid + 0.02, at), at))
            file.write(event_line(Proposal("desk", "AAA", "rl", "e1", n, n, qty, 7200.0, at, 0.0, None, 0.0, n), at))
    show("simulate", proposals=count, seconds=seconds(*SHIELD, "simulate", events, "--limits", limits))


def feed(rig, folder, count):
    draw, quotes = random.Random(count), folder / "quotes.csv"
    bids = (draw.gauss(100, 0.1) for _ in range(count))
    rows = (f"{1_767_261_600_000 + n},{bid:.2f},{bid + 0.02:.2f}\n" for n, bid in enumerate(bids))
    quotes.write_text("time,bid,ask\n" + "".join(rows))
    show("feed", quotes=count, seconds=seconds(*SHIELD, "feed", quotes, "--symbol=Z", "--speed=max", env=rig.env))


def oms_client(rig, count, method):
    """`method` is "poll" or "poll_batch"."""
    terms = "d", "A", "BUY", 1.0, 9.0, "IOC", "rl", "e", 1, 2**60, 0
    new = [Order("NEW", f"{method}-{n}", n, *terms) for n in range(count)]
    with OmsClient(rig.settings) as oms:
        eventually(lambda: list(oms.poll(0.1)) or oms.is_ready)
        for value in rig.connection.codec("orders").encode_all(new):
            rig.publisher.producer.produce(rig.settings.topic("orders"), value, b"d")
            rig.publisher.producer.poll(0)
        rig.publisher.flush()
        start, taken = time.perf_counter(), 0
        while taken < count:
            for order in getattr(oms, method)():
                oms.report(order, "FILLED", 1.0, 9.0)
                taken += 1
        oms.flush()
    show(f"OMS client: {method} and report", orders=count, per_sec=count / (time.perf_counter() - start))


def served(rig, books):
    rig.init(patient_limits(symbols=["AAA", *(f"S{n}" for n in range(books - 1))]), partitions=4)
    rig.position(0, symbol="*")
    quote, shield = rig.quote(), psutil.Process(rig.spawn(stderr=subprocess.DEVNULL).pid)
    rig.decide(0)
    with PolicyClient("desk", "rl2", ["AAA"], rig.settings) as policy:
        waits = []
        for _ in range(1000):
            start = time.perf_counter()
            assert policy.propose(quote, 0.5, episode_id="e1", time_remaining_sec=3600).is_trainable
            waits.append((time.perf_counter() - start) * 1000)
    show("policy client: round trip", books=books, median_ms=statistics.median(waits))
    show("status", books=books, seconds=seconds(*SHIELD, "status", "--json", env=rig.env))
    shield.cpu_percent()
    time.sleep(10)
    show("idle instance, 4 partitions", books=books, percent_of_a_core=shield.cpu_percent())


def main():
    show("--help", seconds=seconds(*SHIELD, "--help", runs=9))
    show("import stream_shield", seconds=seconds(sys.executable, "-c", "import stream_shield", runs=9))
    with tempfile.TemporaryDirectory() as folder, LocalKafka() as kafka:

        def rig():
            return Rig(Settings(bootstrap_servers=kafka.address, topic_prefix=f"b{uuid.uuid4().hex[:6]}."))

        for count, books in zip(SIZES, (2, 10_000), strict=True):
            simulate(Path(folder), count)
            with rig() as desk:
                feed(desk.init(), Path(folder), count)
                oms_client(desk, count, "poll_batch")
                oms_client(desk, min(count, 20_000), "poll")
            with rig() as desk:
                served(desk, books)


if __name__ == "__main__":
    main()
