"""Ways to get between a shield and a real broker."""

import threading

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType

from stream_shield.kafka.connection import Connection, partition_of
from stream_shield.service.loop import Loop
from stream_shield.telemetry.tracing import Tracing
from tests.rig import Running, eventually

OWN_POSITION = {"inventory_source": "proposal"}


class Tampered(Connection):
    """Calls `on_commit(producer)` in place of a commit, while it is set."""

    on_commit = None

    def producer(self, properties=None):
        return _Producer(self, super().producer(properties))


class _Producer:
    def __init__(self, connection, real):
        self._connection, self._real = connection, real

    def __getattr__(self, name):
        return getattr(self._real, name)

    def commit_transaction(self, timeout):
        if self._connection.on_commit is None:
            return self._real.commit_transaction(timeout)
        self._real.flush()
        return self._connection.on_commit(self._real)


class Gate:
    """An `on_commit` that keeps transactions open, with their records written, until it is opened."""

    def __init__(self):
        self.reached, self.opened = threading.Event(), threading.Event()

    def __call__(self, producer):
        self.reached.set()
        self.opened.wait(120)
        producer.commit_transaction(-1)


def timed_out():
    return KafkaException(KafkaError(KafkaError._TIMED_OUT, "the test says so"))


def start_on(rig, connection, **options):
    running = Running(Loop(connection, Tracing(None, "proposals", "group"), **options))
    rig.running.append(running)
    rig._stack.callback(running.stop)
    return running


def refusal(running):
    """What the shield said as it ended by itself."""
    eventually(lambda: not running.thread.is_alive(), "the shield to end")
    error, running.error = running.error, None
    return str(error)


def serve(rig, **options):
    running = rig.start(**options)
    eventually(lambda: running.shield.is_ready and running.shield.sessions, "the shield to be ready")
    return running


def account_on(partition, partitions):
    return next(name for n in range(99) if partition_of(name := f"a{n}", partitions) == partition)


def configure(rig, topic, settings):
    entries = [ConfigEntry(k, str(v), incremental_operation=AlterConfigOpType.SET) for k, v in settings.items()]
    name, admin = rig.settings.topic(topic), rig.connection.admin
    admin.incremental_alter_configs([ConfigResource(ResourceType.TOPIC, name, incremental_configs=entries)])

    def applied():
        (answer,) = admin.describe_configs([ConfigResource(ResourceType.TOPIC, name)]).values()
        return all(answer.result()[key].value == str(value) for key, value in settings.items())

    eventually(applied)


def delete_topic(rig, topic):
    name = rig.settings.topic(topic)
    rig.connection.admin.delete_topics([name])[name].result()
    eventually(lambda: not rig.connection.partitions(topic))


def outcome(decision):
    return decision.safe_qty, *decision.reason_codes
