"""A real Apache Kafka on loopback, for the demo, the tests and the benchmarks."""

import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from stream_shield.demo import reaper
from stream_shield.demo.broker.jars import java
from stream_shield.demo.broker.server_properties import CLUSTER_ID, HOST, free_ports, is_free, server_properties
from stream_shield.errors import InputError, ShieldError
from stream_shield.files.text import printable

START_TIMEOUT_SEC = 120
STOP_TIMEOUT_SEC = 30
JVM_OPTIONS = (
    "-Xms128m",
    "-Xmx1g",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-XX:+ExitOnOutOfMemoryError",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
)
_NOISE = ("", "\tat", "\t...", "WARNING:")
"""How the log's stack frames and the JVM's deprecation notices begin."""


class LocalKafka:
    """A cluster that runs inside a `with` block and never outlives this process.

    Nodes count from 0, which is also their broker id. With `port` they listen on it and the ports after it. With
    `folder` the data is kept, and used again the next time. `settings` are extra server properties, and
    `plugins` is a folder of the classes that they name.
    """

    def __init__(
        self,
        nodes: int = 1,
        port: int | None = None,
        folder: Path | None = None,
        settings: Mapping[str, object] | None = None,
        plugins: Path | None = None,
    ) -> None:
        if nodes < 1:
            raise InputError("a cluster needs at least one node")
        if port is not None and not 0 < port <= 65536 - nodes:
            raise InputError(f"{port} is not a port: give one from 1 to {65536 - nodes}")
        self.ports = free_ports(nodes) if port is None else list(range(port, port + nodes))
        self.address = ",".join(f"{HOST}:{port}" for port in self.ports)
        self._kept = folder
        self._settings = settings or {}
        self._plugins = plugins
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        nodes = range(len(self.ports))
        for port in self.ports:
            if not is_free(port):
                raise ShieldError(f"cannot listen on {HOST}:{port}: stop what is using it, or choose another port")
        self._java = java(*JVM_OPTIONS, plugins=self._plugins)
        self.folder = Path(self._kept or tempfile.mkdtemp(prefix="stream-shield-kafka-")).resolve()
        with ExitStack() as stack:
            self._reaper = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-I", "-S", reaper.__file__, *([] if self._kept else [str(self.folder)])],
                    stdin=subprocess.PIPE,
                    bufsize=0,
                    start_new_session=True,
                )
            )
            for node in nodes:
                # A lone node closes its logs if they are kept. The last of several would wait for a quorum.
                stack.callback(self.stop, node, kill=not self._kept or len(nodes) > 1)
            self._prepare(nodes)
            for node in nodes:
                self._launch(node, "kafka.Kafka")
            self._await(nodes)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def pid(self, node: int = 0) -> int:
        """The process id of a running node's JVM."""
        return self._processes[node].pid

    def stop(self, node: int = 0, kill: bool = False) -> None:
        """Shut a node down, or with `kill` crash it. Returns once its process is gone."""
        if process := self._processes.get(node):
            try:
                if not kill:
                    process.terminate()
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(STOP_TIMEOUT_SEC)
            finally:
                process.kill()
                process.wait()
                del self._processes[node]
                self._tell_reaper()

    def start(self, node: int = 0) -> None:
        """Start a stopped node on its old port and data. Returns once it serves, or at once if there is no quorum."""
        if node not in self._processes or self._processes[node].poll() is not None:
            self._launch(node, "kafka.Kafka")
        if len(self._processes) > len(self.ports) // 2:
            self._await([node])

    def check(self) -> None:
        """Raise if a node has ended without being asked to."""
        for node, process in self._processes.items():
            if process.poll() is not None:
                raise self._failure(node, f"ended with status {process.returncode}")

    def _path(self, node: int, name: str) -> Path:
        return self.folder / f"node-{node}" / name

    def _prepare(self, nodes: range) -> None:
        controllers = free_ports(len(nodes), self.ports)
        for node in nodes:
            data = self._path(node, "data")
            data.mkdir(parents=True, exist_ok=True)
            properties = server_properties(node, self.ports[node], controllers, data, self._settings)
            self._path(node, "server.properties").write_text(properties)
            if not (data / "meta.properties").exists():
                self._launch(
                    node, "-XX:TieredStopAtLevel=1", "kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c"
                )
        for node, process in list(self._processes.items()):
            if process.wait():
                raise self._failure(node, "could not format its storage")
            self.stop(node)

    def _launch(self, node: int, *arguments: str) -> None:
        with self._path(node, "server.log").open("wb") as log:
            # In a session of its own, so that Ctrl-C lets the clients finish before the broker goes.
            self._processes[node] = subprocess.Popen(
                [*self._java, *arguments, self._path(node, "server.properties")],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._tell_reaper()

    def _tell_reaper(self) -> None:
        assert self._reaper.stdin
        with suppress(BrokenPipeError):
            self._reaper.stdin.write(" ".join(str(p.pid) for p in self._processes.values()).encode() + b"\n")

    def _await(self, nodes: Iterable[int]) -> None:
        """Wait until each of the nodes answers, and knows of all of them."""
        wanted = set(nodes)
        deadline = time.monotonic() + START_TIMEOUT_SEC
        for node in wanted:
            while not wanted <= _brokers_known_at(self.ports[node]):
                if (status := self._processes[node].poll()) is not None:
                    raise self._failure(node, f"did not start (status {status})")
                if time.monotonic() > deadline:
                    raise self._failure(node, f"did not start within {START_TIMEOUT_SEC} s")
                time.sleep(0.03)

    def _failure(self, node: int, what: str) -> ShieldError:
        lines = self._path(node, "server.log").read_text(errors="replace").splitlines()
        causes = [printable(line[:400]) for line in lines if line.partition(" ")[0] not in _NOISE][-4:]
        return ShieldError("\n  ".join([f"the local Kafka {what}; the end of its log:", *causes]))


def _brokers_known_at(port: int) -> set[int]:
    try:
        # librdkafka backs off from a closed port, so knock first.
        socket.create_connection((HOST, port), timeout=1).close()
        admin = AdminClient({"bootstrap.servers": f"{HOST}:{port}", "log_level": 0})
        return set(admin.list_topics(timeout=1).brokers)
    except (OSError, KafkaException):
        return set()
