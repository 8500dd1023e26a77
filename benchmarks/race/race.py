"""Race the shield against its peers on one real broker. Run it from the project's root.

`drain` times a backlog, leaving out the first half as warm-up. `live` sends at a steady rate and times each proposal
from when it was due until a read_committed reader has its decision. Every decision is checked. The peers run four
guards and write no journal, and accounts are named after their symbols so that no peer has to repartition: both favour
them. A peer takes its commit interval in ms after a colon, as in `streams-tuned:5`. Any name that starts with `shield`
is the shield, with its command after an equals sign, as in `shield-compiled=wheel/bin/stream-shield`.
"""

import argparse
import contextlib
import functools
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid

from broker import broker, java
from confluent_kafka import Consumer, IsolationLevel, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec
from job import DECISIONS, HERE, INTERCEPTIONS, ORDERS, PROPOSALS, QUOTES, Codec
from workload import LIMITS, Workload

workload = functools.cache(Workload)


class Heat:
    """One contestant on topics of its own."""

    def __init__(self, name, address, args, count):
        name, _, command = name.partition("=")
        name, self.command = "shield" if name.startswith("shield") else name, shlex.split(command or args.command)
        self.name, self.args, self.prefix = name, args, f"r{uuid.uuid4().hex[:6]}."
        self.kafka = {"bootstrap.servers": address, "socket.nagle.disable": True, "log_level": 3}
        self.env = os.environ | {"STREAM_SHIELD_BOOTSTRAP_SERVERS": address, "STREAM_SHIELD_TOPIC_PREFIX": self.prefix}
        self.env.pop("VIRTUAL_ENV", None)
        schemas = "schemas" if name == "shield" else HERE / "schemas"
        self.work = workload(count, schemas, args.seed, args.quotes)
        self.decode = Codec("proposal" if name == "relay" else "decision", schemas).decode
        self.admin = AdminClient(self.kafka)
        if name == "shield":
            with tempfile.NamedTemporaryFile("w", suffix=".toml") as limits:
                print(LIMITS, file=limits, flush=True)
                subprocess.run(
                    [*self.command, "init", "--limits", limits.name, "--partitions", "1"],
                    env=self.env,
                    check=True,
                    stdout=subprocess.DEVNULL,
                )
        else:
            names = PROPOSALS, QUOTES, ORDERS, DECISIONS, INTERCEPTIONS
            for created in self.admin.create_topics([NewTopic(self.prefix + n, 1, 1) for n in names]).values():
                created.result()

    @contextlib.contextmanager
    def running(self, interval):
        name, _, given = self.name.partition(":")
        interval = given or str(interval)
        streams = [*java(), "-XX:+UseParallelGC", HERE / "Streams.java", HERE / "schemas", interval]
        self.process = subprocess.Popen(
            {
                "shield": [*self.command, "run"],
                "relay": [sys.executable, HERE / "relay.py"],
                "quix": [
                    "uv",
                    "run",
                    "-q",
                    "--no-project",
                    "--with",
                    "quixstreams==3.28.1,fastavro",
                    HERE / "quix.py",
                    interval,
                ],
                "streams": [*streams, "join"],
                "streams-tuned": [*streams, "tuned"],
            }[name],
            env=self.env,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def require_alive(self):
        if self.process.poll() is not None:
            sys.exit(f"{self.name} exited with {self.process.returncode}")

    def send(self, producer, step):
        key, quote, proposal = step
        producer.produce(self.prefix + QUOTES, quote, key)
        producer.produce(self.prefix + PROPOSALS, proposal, key)

    def reader(self):
        reader = Consumer(self.kafka | {"group.id": "race", "enable.auto.commit": False, "fetch.queue.backoff.ms": 1})
        reader.assign([TopicPartition(self.prefix + DECISIONS, 0, 0)])
        return reader

    def check(self, values):
        """The decisions' places in the workload; exits if one is wrong or repeated."""
        places = []
        for record in map(self.decode, values):
            places.append(place := self.work.index(record))
            if self.name != "relay" and record["safe_qty"] != self.work.safe[place]:
                sys.exit(f"{self.name}: expected safe_qty {self.work.safe[place]} in {record}")
        if not places or len(set(places)) != len(places):
            sys.exit(f"{self.name}: {len(places)} decisions for {len(set(places))} proposals")
        return places

    def committed(self):
        asked = {TopicPartition(self.prefix + DECISIONS, 0): OffsetSpec.latest()}
        (answer,) = self.admin.list_offsets(asked, isolation_level=IsolationLevel.READ_COMMITTED).values()
        return answer.result().offset

    def drain(self):
        producer = Producer(self.kafka | {"queue.buffering.max.messages": 0, "linger.ms": 50})
        for step in self.work.steps:
            self.send(producer, step)
        producer.flush()
        progress, deadline = [(0.0, 0)], time.monotonic() + 120
        with self.running(interval=100):
            while progress[-1][1] < len(self.work.steps) and time.monotonic() < deadline:
                time.sleep(0.02)
                self.require_alive()
                if (done := self.committed()) > progress[-1][1]:
                    progress.append((time.monotonic(), done))
                    deadline = progress[1][0] + self.args.seconds
        reader, values = self.reader(), []
        while batch := reader.consume(100_000, 1):
            values += [m.value() for m in batch]
        reader.close()
        decided = len(self.check(values))
        (end, last), (start, first) = progress[-1], max(p for p in progress if p[1] <= progress[-1][1] / 2)
        return {"per_sec": round((last - first) / (end - start) * min(1, decided / last)), "checked": decided}

    def live(self):
        producer, reader, due, seen = Producer(self.kafka | {"linger.ms": self.args.linger}), self.reader(), [], []
        timed = self.args.rate * self.args.seconds
        warm_up = len(self.work.steps) - timed

        def send_paced(steps, rate):
            start = time.monotonic()
            for n, step in enumerate(steps):
                due.append(start + n / rate)
                # Even a sleep of 0 takes over 50 µs, so a sender that batches sleeps only when it is early.
                if (early := due[-1] - time.monotonic()) > 0 or not self.args.linger:
                    time.sleep(max(0, early))
                self.send(producer, step)
                producer.poll(0)

        def exchange(steps, rate):
            target, sender = len(due) + len(steps), threading.Thread(target=send_paced, args=(steps, rate), daemon=True)
            sender.start()
            deadline = time.monotonic() + len(steps) / rate + 120
            while len(seen) < target:
                self.require_alive()
                if time.monotonic() > deadline:
                    sys.exit(f"{self.name}: {len(seen)} of {target} decisions came")
                if (message := reader.poll(0.5)) is not None:
                    seen.append((time.monotonic(), message.value()))

        with self.running(interval=10 if self.name == "streams" else 2):
            exchange(self.work.steps[:1], 1)
            exchange(self.work.steps[1:warm_up], 4000)
            exchange(self.work.steps[warm_up:], self.args.rate)
        reader.close()
        places = self.check([value for _, value in seen])
        waits = sorted(
            (at - due[place]) * 1000 for (at, _), place in zip(seen, places, strict=True) if place >= warm_up
        )
        return {f"p{q}_ms": round(waits[int(len(waits) * q / 100)], 1) for q in (50, 99, 99.9)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("test", choices=["drain", "live"])
    parser.add_argument("contestants", nargs="*", default=["relay", "shield", "quix", "streams", "streams-tuned"])
    parser.add_argument("--command", default="uv run stream-shield")
    parser.add_argument("--broker", help="an address on loopback; by default one is started")
    parser.add_argument("--count", type=int, default=1_000_000, help="proposals in the backlog")
    parser.add_argument("--rate", type=int, default=1000, help="live proposals a second")
    parser.add_argument("--linger", type=int, default=0, help="ms that the live sender may gather records for")
    parser.add_argument("--seconds", type=int, default=20, help="the longest that a contestant is timed")
    parser.add_argument("--quotes", help="a file of quotes, as `feed` reads; by default a random walk")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_intermixed_args()
    count = args.count if args.test == "drain" else (4000 + args.rate) * args.seconds
    with contextlib.nullcontext(args.broker) if args.broker else broker() as address:
        for name in args.contestants:
            print(
                json.dumps(
                    {"contestant": name.partition("=")[0]} | getattr(Heat(name, address, args, count), args.test)()
                ),
                flush=True,
            )


if __name__ == "__main__":
    main()
