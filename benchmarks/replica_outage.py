"""Makes a replica miss the state topic's tombstones, on three real brokers, and then lets it lead.

Run from the repository's root: python -m benchmarks.replica_outage [--python PATH]
The state topic keeps tombstones for a second here, so that a short outage stands for one of more than a day. With
--python, that installation is the shield, and this one only drives it: release 0.2.0 then shows the fault.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from confluent_kafka import ElectionType, TopicPartition

from stream_shield.demo.broker.local_kafka import LocalKafka
from stream_shield.kafka.scan import scan
from stream_shield.kafka.settings import Settings
from tests.faults.tampering import configure
from tests.rig import Rig, eventually, patient_limits

QUICK_CLEANER = {"log.cleaner.backoff.ms": 200, "auto.leader.rebalance.enable": False}
FORGETFUL = {"delete.retention.ms": 1000, "segment.ms": 200, "min.cleanable.dirty.ratio": "0.0"}


class Desk:
    """The shield's commands as processes of any release, which is why the inputs are JSON or sent by its commands."""

    def __init__(self, rig, python):
        self.rig, self._command, self._shield = rig, [python, "-P", "-m", "stream_shield"], None

    def run(self, *words):
        done = subprocess.run([*self._command, *words], env=self.rig.env, capture_output=True, text=True, check=False)
        print(f"$ stream-shield {' '.join(words)}\n{done.stdout}{done.stderr}", end="", flush=True)
        return done.returncode

    def start(self):
        self._shield = subprocess.Popen(
            [*self._command, "run"], env=self.rig.env | {"STREAM_SHIELD_LOG_LEVEL": "warning"}
        )

    def stop(self):
        if self._shield is not None:
            self._shield.terminate()
            self._shield.wait()

    def decide(self):
        """The reason codes for a small proposal, or None if the shield exits instead."""
        step = self.rig.propose(0).step

        def decided():
            return [each for each in self.rig.read("decisions") if each.step == step]

        eventually(lambda: self._shield.poll() is not None or decided())
        return next((each.reason_codes for each in decided()), None)


def state_partition(rig):
    name = rig.settings.topic("state")
    return rig.connection.admin.list_topics(name, timeout=30).topics[name].partitions[0]


def stop_keys(rig):
    return [each.key() for page in scan(rig.connection, "state", 0) for each in page if b'"stop"' in each.key()]


def play(kafka, desk):
    rig = desk.rig
    rig.position(0)
    rig.quote()
    desk.start()
    desk.run("halt", "--firm", "--reason", "a drill")
    assert desk.decide() == ("HALTED",)
    away = state_partition(rig).replicas[0]
    kafka.stop(away)
    print(f"Broker {away} is down, and holds the halt.", flush=True)
    desk.run("resume", "--firm", "--reason", "over")
    configure(rig, "state", FORGETFUL)
    eventually(lambda: desk.decide() == () and not stop_keys(rig), "the tombstone to be compacted away", 120)
    desk.stop()
    configure(rig, "state", {"delete.retention.ms": 86_400_000})
    kafka.start(away)
    eventually(lambda: away in state_partition(rig).isrs)
    rig.connection.admin.elect_leaders(
        ElectionType.PREFERRED, [TopicPartition(rig.settings.topic("state"), 0)]
    ).result()
    eventually(lambda: state_partition(rig).leader == away)
    time.sleep(1)
    print(f"Broker {away} leads again, and serves {stop_keys(rig)}.", flush=True)
    desk.start()
    codes = desk.decide()
    print("The shield refused to start." if codes is None else f"The shield started, and decided {codes}.", flush=True)
    desk.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable)
    args = parser.parse_args()
    with LocalKafka(3, settings=QUICK_CLEANER) as kafka, tempfile.TemporaryDirectory() as folder:
        in_json = frozenset({"proposals", "quotes", "executions", "decisions"})
        rig = Rig(Settings(bootstrap_servers=kafka.address, json_topics=in_json))
        (limits := Path(folder, "limits.toml")).write_text(patient_limits())
        desk, repaired = Desk(rig, args.python), Desk(rig, sys.executable)
        try:
            desk.run("init", "--limits", str(limits), "--partitions", "1")
            play(kafka, desk)
            repaired.run("repair", "topics")
            repaired.run("repair", "state", "--yes")
            repaired.start()
            print(f"After the repair it decided {(codes := repaired.decide())}.")
        finally:
            desk.stop()
            repaired.stop()
    return codes != ()


if __name__ == "__main__":
    sys.exit(main())
