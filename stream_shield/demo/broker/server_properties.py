"""The ports and the configuration of a local Kafka's nodes."""

import os
import random
import socket
from collections.abc import Mapping, Sequence
from pathlib import Path

from stream_shield.errors import ShieldError

HOST = "127.0.0.1"
CLUSTER_ID = "c3RyZWFtLXNoaWVsZC1rYQ"
"""Every local Kafka has this id, by which its desks are known to be test desks."""

_PORTS = range(15_000, 32_000)
"""Below the ports that systems give to outgoing connections, one of which could take a stopped node's port."""


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        if os.name == "posix":
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def free_ports(count: int, taken: Sequence[int] = ()) -> list[int]:
    tried = random.SystemRandom().sample(_PORTS, count + 50)
    ports = [port for port in tried if port not in taken and is_free(port)]
    if len(ports) < count:
        raise ShieldError(f"found no free port on {HOST}: close some servers and try again")
    return ports[:count]


def server_properties(node: int, port: int, controllers: Sequence[int], data: Path, extra: Mapping[str, object]) -> str:
    """The text of `server.properties` for a node that is both broker and controller."""
    replicas = min(len(controllers), 3)
    in_sync = replicas // 2 + 1
    properties = {
        "process.roles": "broker,controller",
        "node.id": node,
        "controller.quorum.voters": ",".join(f"{n}@{HOST}:{p}" for n, p in enumerate(controllers)),
        "controller.listener.names": "CONTROLLER",
        "listeners": f"PLAINTEXT://{HOST}:{port},CONTROLLER://{HOST}:{controllers[node]}",
        "log.dirs": data.as_posix(),
        "auto.create.topics.enable": False,
        "default.replication.factor": replicas,
        "min.insync.replicas": in_sync,
        "offsets.topic.replication.factor": replicas,
        "offsets.topic.num.partitions": 1,
        "transaction.state.log.replication.factor": replicas,
        "transaction.state.log.min.isr": in_sync,
        "transaction.state.log.num.partitions": 1,
        "group.initial.rebalance.delay.ms": 0,
        # A killed node cannot come back until its old session has run out: 9 s by default.
        "broker.heartbeat.interval.ms": 500,
        "broker.session.timeout.ms": 4000,
        "log.cleaner.dedupe.buffer.size": 16 << 20,
        "log.segment.delete.delay.ms": 1000,
    }
    return "".join(f"{name}={_escaped(value)}\n" for name, value in {**properties, **extra}.items())


def _escaped(value: object) -> str:
    """Java reads properties as Latin-1, with UTF-16 escapes."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return "".join(c if " " <= c <= "~" and c != "\\" else _utf16(c) for c in text)


def _utf16(character: str) -> str:
    return "\\u" + character.encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")
