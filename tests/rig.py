"""A desk on the real broker: topics, shields in threads or processes, and a hand on every input and output."""

import os
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack

from stream_shield.demo.desk_marks import create_test_topics
from stream_shield.kafka.connection import Connection, now
from stream_shield.kafka.publisher import Publisher
from stream_shield.kafka.scan import scan
from stream_shield.kafka.settings import TABLES
from stream_shield.kafka.setup import set_up
from stream_shield.kafka.tail import messages_of
from stream_shield.model.messages import Command, Execution, Proposal, Quote
from stream_shield.service.loop import Loop
from stream_shield.telemetry.tracing import Tracing
from tests.limits import limits_text

# No test may hang on how busy the machine is, so nothing goes stale unless the test asks for that.
PATIENT_BOOK = {"max_proposal_age_sec": 600, "max_quote_age_sec": 600, "max_quote_wait_sec": 60}
PATIENT_ACCOUNT = {"max_unacked_sec": 600, "max_order_age_sec": 600, "max_orders_per_sec": 1_000_000}


def patient_limits(account=None, **more):
    return limits_text(account=PATIENT_ACCOUNT | (account or {}), **(PATIENT_BOOK | more))


def eventually(probe, what="the condition", seconds=90):
    """The probe's first true result. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.03)
    return result


class Running:
    """A shield on a thread. `stop` raises what ended it, if anything did."""

    def __init__(self, shield):
        self.shield, self.error = shield, None
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def _run(self):
        try:
            self.shield.run()
        except BaseException as error:
            self.error = error

    def stop(self):
        self.shield.stop()
        self.thread.join()
        error, self.error = self.error, None
        if error is not None:
            raise error


class Rig:
    def __init__(self, settings):
        self.settings = settings
        self.connection = Connection(settings)
        self.publisher = Publisher(self.connection)
        self.running = []
        self._stack = ExitStack()
        self._steps = Counter()
        self._seqs = Counter()
        self._read = {}

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._stack.__exit__(*error)

    @property
    def env(self):
        """The environment in which a command finds this desk."""
        own = self.settings.model_dump(exclude_defaults=True, exclude=set(TABLES))
        for table in TABLES:
            own |= {f"{table}_{name.replace('.', '_')}": v for name, v in getattr(self.settings, table).items()}
        text = {name: ",".join(v) if isinstance(v, frozenset | set) else str(v) for name, v in own.items()}
        return os.environ | {f"STREAM_SHIELD_{name.upper()}": value for name, value in text.items()}

    def init(self, limits=None, partitions=1, for_tests=False):
        if for_tests:
            create_test_topics(self.connection, partitions)
        set_up(self.connection, limits or patient_limits(), partitions)
        return self

    def start(self, provider=None, **options):
        tracing = Tracing(provider, self.settings.topic("proposals"), self.settings.group_id)
        running = Running(Loop(Connection(self.settings), tracing, **options))
        self.running.append(running)
        self._stack.callback(running.stop)
        return running

    def spawn(self, *arguments, env=None, **options):
        """A Python process, by default `stream-shield run`. It is killed when the test ends."""
        command = [sys.executable, *(arguments or ["-m", "stream_shield", "run"])]
        process = subprocess.Popen(command, env=self.env | (env or {}), **options)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def cli(self, *arguments):
        command = [sys.executable, "-m", "stream_shield", *map(str, arguments)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=120, check=False)

    def send(self, topic, message, headers=None):
        self.publisher.send(topic, message, headers)
        self.publisher.flush()
        return message

    def send_bytes(self, topic, value, key=b"desk", **options):
        self.publisher.producer.produce(self.settings.topic(topic), value, key, **options)
        self.publisher.flush()

    def quote(self, bid=100.0, ask=100.02, symbol="AAA"):
        self._seqs[symbol] += 1
        return self.send("quotes", Quote(symbol, self._seqs[symbol], bid, ask, now()))

    def position(self, position=0.0, account="desk", symbol="AAA"):
        return self.send("executions", Execution(account, symbol, "POSITION", now(), position=float(position)))

    def report(self, order, status, cum_qty=0.0):
        price = order.limit_price if cum_qty else None
        report = Execution(order.account, order.symbol, status, now(), order.order_id, order.side, cum_qty, price)
        return self.send("executions", report)

    def command(self, kind, **fields):
        return self.send("control", Command(kind, "risk", "a test", now(), **fields))

    def proposal(self, qty, account="desk", symbol="AAA", **fields):
        """The book's next step, citing the symbol's last quote. It is not sent."""
        self._steps[account, symbol] += 1
        usual = {"policy_id": "rl", "episode_id": "e1", "time_remaining_sec": 3600.0, "sent_at": now()}
        usual |= {"step": self._steps[account, symbol], "quote_seq": self._seqs[symbol]}
        return Proposal(account=account, symbol=symbol, proposed_qty=float(qty), **(usual | fields))

    def propose(self, qty, headers=None, **fields):
        return self.send("proposals", self.proposal(qty, **fields), headers)

    def decide(self, qty, **fields):
        return self.decision_for(self.propose(qty, **fields))

    def decision_for(self, proposal):
        def identity(message):
            return message.account, message.symbol, message.policy_id, message.episode_id, message.step

        return self.wait_for("decisions", where=lambda decision: identity(decision) == identity(proposal))[-1]

    def read(self, topic):
        """Every committed message so far, in order within each partition."""
        offsets, messages = self._read.setdefault(topic, (Counter(), []))
        for partition in range(self.connection.require(topic)):
            end = self.connection.end_offset(topic, partition, stable=True)
            for records in scan(self.connection, topic, partition, offsets[partition], end):
                messages += messages_of(self.connection, topic, records)
            offsets[partition] = end
        return list(messages)

    def wait_for(self, topic, count=1, where=lambda message: True):
        def enough():
            for running in self.running:
                if running.error is not None:
                    running.stop()
            found = [message for message in self.read(topic) if where(message)]
            return found if len(found) >= count else None

        return eventually(enough, f"{count} of {topic}")
