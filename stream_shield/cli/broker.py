"""Run a real Apache Kafka on loopback, until Ctrl-C or SIGTERM. It prints its address once it is ready.

It needs no Docker, Java or Maven. The first run downloads Kafka.
"""

import argparse
import signal
import sys
import time
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=9092, help="default: %(default)s; 0 takes any free port")
    parser.add_argument("--data", type=Path, metavar="DIR", help="keep the topics here (default: discard them at exit)")


def run(args: argparse.Namespace) -> int:
    from stream_shield.demo.broker.local_kafka import LocalKafka

    for ending in signal.SIGINT, signal.SIGTERM:
        signal.signal(ending, signal.default_int_handler)
    try:
        with LocalKafka(port=args.port or None, folder=args.data) as kafka:
            print(kafka.address, flush=True)
            print(f"Kafka is ready. To use it: export STREAM_SHIELD_BOOTSTRAP_SERVERS={kafka.address}", file=sys.stderr)
            if args.data is None:
                print("Its topics are discarded at exit. To keep them, start it with --data DIR.", file=sys.stderr)
            while True:
                time.sleep(0.5)
                kafka.check()
    except KeyboardInterrupt:
        return 0
