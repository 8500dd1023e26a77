"""Kills, freezes and restarts the chaos run's instances and brokers."""

import os
import random
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress

from confluent_kafka import KafkaException

from tests.rig import eventually

FORGETFUL_SHIELD = """
from stream_shield.cli.main import main
from stream_shield.service import restore
exact = restore.restore
def forgetful(*arguments):
    ledger, waiting = exact(*arguments)
    for book in ledger.books():
        book.spent_today, book.position = 0, book.position // 2
    return ledger, waiting
restore.restore = forgetful
raise SystemExit(main(["run"]))
"""


class Faults:
    """Instances and brokers fail independently of each other, one of each at a time."""

    def __init__(self, rig, kafka, logs, seed, sabotage):
        self._rig, self._kafka, self._logs, self._seed = rig, kafka, logs, seed
        self._command = ["-c", FORGETFUL_SHIELD] if sabotage else []
        self.counts, self.crashes = Counter(), []
        self._started_at = {}
        self.instances = [self._spawn(number) for number in range(3)]

    def _spawn(self, number):
        self._started_at[number] = time.monotonic()
        with (self._logs / f"instance-{number}.log").open("a") as log:
            print("--- start", file=log, flush=True)
            return self._rig.spawn(*self._command, stderr=log, start_new_session=True)

    def _note(self, fault, number):
        self.counts[fault] += 1
        print(f"{time.strftime('%T')} fault {self.counts.total()}: {fault} {number}", flush=True)

    def revive(self):
        """An instance that ends by itself fails the run."""
        for number, process in enumerate(self.instances):
            if process.poll() is not None:
                self._crashed(number, f"ended with status {process.returncode}")
                self.instances[number] = self._spawn(number)

    def _crashed(self, number, how):
        last = (self._logs / f"instance-{number}.log").read_text().splitlines()[-1]
        self.crashes.append(f"{time.strftime('%T')} instance {number} {how}: {last}")
        print(self.crashes[-1], flush=True)

    def hit_instances(self, stopping):
        luck = random.Random(self._seed)
        while not stopping.wait(luck.uniform(4, 7)):
            self.revive()
            # The oldest is spared while the others are starting, or the outage would only measure a start.
            oldest, second, _ = sorted(range(3), key=self._started_at.get)
            is_alone = time.monotonic() - self._started_at[second] < 10 < time.monotonic() - self._started_at[oldest]
            number = luck.choice([each for each in range(3) if not (is_alone and each == oldest)])
            fault = luck.choice(["kill", "kill", "freeze", "freeze", "terminate"])
            process = self.instances[number]
            self._note(f"{fault} instance", number)
            if fault == "freeze":
                _freeze(process.pid, luck.uniform(1, 10))
                continue
            process.send_signal(signal.SIGKILL if fault == "kill" else signal.SIGTERM)
            try:
                # One that is still starting has no handler yet.
                if process.wait(30) not in (0, -signal.SIGKILL, -signal.SIGTERM):
                    self._crashed(number, f"stopped with status {process.returncode}")
            except subprocess.TimeoutExpired:
                self._crashed(number, "did not stop")
                process.kill()
            time.sleep(luck.uniform(0, 2))
            self.instances[number] = self._spawn(number)

    def hit_brokers(self, stopping):
        luck = random.Random(self._seed + 1)
        while not stopping.wait(luck.uniform(10, 20)):
            node, fault = luck.randrange(3), luck.choice(["kill", "freeze"])
            self._note(f"{fault} broker", node)
            if fault == "freeze":
                _freeze(self._kafka.pid(node), luck.uniform(1, 10))
            else:
                self._kafka.stop(node, kill=True)
                self._kafka.start(node)
            eventually(self._is_in_sync, "every replica to be in sync", 180)

    def _is_in_sync(self):
        time.sleep(1)
        with suppress(KafkaException):
            topics = self._rig.connection.admin.list_topics(timeout=2).topics.values()
            return all(len(partition.isrs) == 3 for topic in topics for partition in topic.partitions.values())
        return False


def _freeze(pid, seconds):
    os.kill(pid, signal.SIGSTOP)
    time.sleep(seconds)
    os.kill(pid, signal.SIGCONT)
