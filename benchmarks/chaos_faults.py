"""Kills, freezes and restarts the chaos run's instances, brokers and OMS, and floods it with reports."""

import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import cycle

from confluent_kafka import KafkaException

from benchmarks.chaos_desk import BY_HAND, IDLE, PRICES
from stream_shield.kafka.connection import now, partition_of
from stream_shield.model.messages import Execution
from tests.rig import eventually

FORGETFUL_SHIELD = """
from stream_shield.cli.main import main
from stream_shield.engine.records import BookRecord
from stream_shield.service.state import restore
exact = restore.rebuild
def forgetful(records, *arguments):
    for book in records:
        if isinstance(book, BookRecord):
            book.day.spent, book.position.qty = 0, book.position.qty // 2
    return exact(records, *arguments)
restore.rebuild = forgetful
raise SystemExit(main(["run"]))
"""
INSTANCE_FAULTS = "kill instance", "freeze instance", "terminate instance", "kill instance", "freeze instance"
BROKER_FAULTS = "every broker down", "one broker down for long", *("kill broker", "freeze broker") * 7
KINDS = {*INSTANCE_FAULTS, *BROKER_FAULTS, "kill OMS", "report burst"}
BURST = 100_000
SESSION_SEC = 7


class Faults:
    """Each `hit_` method runs on its own thread, so faults of different parts overlap."""

    def __init__(self, rig, kafka, venue, floor, args):
        self._rig, self._kafka, self._venue, self._floor, self._args = rig, kafka, venue, floor, args
        self.counts, self.crashes = Counter(), []
        self._started_at, self._some_broker_up = {}, threading.Lock()
        self.processes = {}
        for name in "instance-0", "instance-1", "instance-2", "oms":
            self._spawn(name)

    def _spawn(self, name):
        sabotage = self._args.sabotage
        if name == "oms":
            command = ["-m", "benchmarks.chaos_oms", str(self._venue.path)]
            command += ["--one-at-a-time"] * (self.counts["kill OMS"] % 6 == 1) + ["--sabotage"] * (sabotage == "oms")
        else:
            command = ["-c", FORGETFUL_SHIELD] if sabotage == "shield" else []
        self._started_at[name] = time.monotonic()
        with (self._args.logs / f"{name}.log").open("a") as log:
            print("--- start", file=log, flush=True)
            self.processes[name] = self._rig.spawn(*command, stderr=log, start_new_session=True)

    def _note(self, fault, target=""):
        self.counts[fault] += 1
        print(f"{time.strftime('%T')} fault {self.counts.total()}: {fault} {target}", flush=True)

    def revive(self, names):
        """A process that ends by itself fails the run."""
        for name in names:
            if (status := self.processes[name].poll()) is not None:
                self._crashed(name, f"ended with status {status}")
                self._restart(name)

    def end(self, name, how=signal.SIGTERM):
        process = self.processes[name]
        process.send_signal(how)
        try:
            # One that is still starting has no handler yet.
            if process.wait(60) not in (0, -how):
                self._crashed(name, f"stopped with status {process.returncode}")
        except subprocess.TimeoutExpired:
            self._crashed(name, "did not stop")
            process.kill()

    def _crashed(self, name, how):
        last = (self._args.logs / f"{name}.log").read_text().splitlines()[-1]
        self.crashes.append(f"{time.strftime('%T')} {name} {how}: {last}")
        print(self.crashes[-1], flush=True)

    def _turns(self, stopping, seed, mean_pause):
        """Yields a source of luck after each pause. The first is short, so that a short run meets every fault."""
        luck, pause = random.Random(self._args.seed + seed), min(mean_pause, 10 + seed)
        while not stopping.wait(pause):
            yield luck
            pause = mean_pause * luck.uniform(0.7, 1.3) * self._args.pause_scale

    def hit_instances(self, stopping):
        names = [name for name in self.processes if name != "oms"]
        for fault, luck in zip(cycle(INSTANCE_FAULTS), self._turns(stopping, 0, 10), strict=False):
            self.revive(names)
            # The oldest is spared while the others are starting, or the outage would only measure a start.
            oldest, second, _ = sorted(names, key=self._started_at.get)
            is_alone = time.monotonic() - self._started_at[second] < 10 < time.monotonic() - self._started_at[oldest]
            name = luck.choice([each for each in names if not (is_alone and each == oldest)])
            self._note(fault, name)
            if fault == "freeze instance":
                _freeze(self.processes[name].pid, luck.uniform(1, 10))
            else:
                self.end(name, signal.SIGKILL if fault == "kill instance" else signal.SIGTERM)
                time.sleep(luck.uniform(0, 2))
                self._restart(name)

    def hit_oms(self, stopping):
        for _ in self._turns(stopping, 1, 60):
            self.revive(["oms"])
            self._note("kill OMS")
            # Just after the venue has had an order, so that the OMS dies with some in hand.
            taken, deadline = len(self._venue.received), time.monotonic() + 10
            while len(self._venue.received) <= taken and time.monotonic() < deadline:
                time.sleep(0.001)
            self.end("oms", signal.SIGKILL)
            self._restart("oms")

    def _restart(self, name):
        """A process that finds no broker at its start exits, so none starts while every broker is down."""
        with self._some_broker_up:
            self._spawn(name)

    def hit_brokers(self, stopping):
        for fault, luck in zip(cycle(BROKER_FAULTS), self._turns(stopping, 15, 25), strict=False):
            node = luck.randrange(3)
            if fault == "every broker down":
                with self._some_broker_up:
                    time.sleep(SESSION_SEC)  # Until the groups have forgotten the processes that were killed.
                    eventually(self._have_all_started, "every process to join its group", 180)
                    self._note(fault)
                    self._take_down(range(3), self._args.outage_sec)
            else:
                self._note(fault, node)
                if fault == "freeze broker":
                    _freeze(self._kafka.pid(node), luck.uniform(1, 10))
                else:
                    self._take_down([node], 0 if fault == "kill broker" else self._args.broker_down_sec)
            eventually(self._is_in_sync, "every replica to be in sync", 180)

    def _have_all_started(self):
        time.sleep(0.5)
        groups = self._rig.connection.admin.describe_consumer_groups([self._rig.settings.group_id, "oms"]).values()
        members = sum(len(group.result().members) for group in groups if group.exception() is None)
        return members >= sum(process.poll() is None for process in list(self.processes.values()))

    def _take_down(self, nodes, seconds):
        for node in nodes:
            self._kafka.stop(node, kill=True)
        time.sleep(seconds)
        for node in nodes:
            self._kafka.start(node)

    def _is_in_sync(self):
        time.sleep(1)
        with suppress(KafkaException):
            topics = self._rig.connection.admin.list_topics(timeout=2).topics.values()
            return all(len(partition.isrs) == 3 for topic in topics for partition in topic.partitions.values())
        return False

    def burst_reports(self, stopping):
        """Behind a burst, a trade by hand takes a book to its cap. Once Kafka has that fill, a policy pushes on.

        A shield that decided before it had read the fill would route an order past the cap.
        """
        rig, (account, symbol) = self._rig, BY_HAND
        producer = rig.connection.producer({"linger.ms": 20, "message.timeout.ms": 0, "socket.timeout.ms": 3000})
        partition = partition_of(account, rig.connection.require("executions"))
        for side, _ in zip(cycle([1, -1]), self._turns(stopping, 2, 90), strict=False):
            self._floor.pushed_side = None
            self._note("report burst")
            report = rig.connection.codec("executions").encode(
                Execution(account, IDLE, "POSITION", now(), position=0.0)
            )
            records = [{"value": report, "key": account.encode()}] * BURST
            producer.produce_batch(rig.settings.topic("executions"), records, partition=partition)
            producer.flush()
            hand = self._venue.trade_by_hand(account, symbol, side * self._floor.cap_of(account), PRICES[symbol])
            eventually(partial(self._venue.is_fill_on_kafka, hand), "the OMS to report a trade by hand", 300)
            self._floor.pushed_side = side


def _freeze(pid, seconds):
    os.kill(pid, signal.SIGSTOP)
    time.sleep(seconds)
    os.kill(pid, signal.SIGCONT)
