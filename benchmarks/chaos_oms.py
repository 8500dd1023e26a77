"""The chaos run's OMS: a process with no memory of its own, which restarts by the steps in docs/integration.md."""

import argparse
import logging
import signal
import threading
import time
from collections import defaultdict
from multiprocessing.connection import Client

import msgspec

from stream_shield.clients import Execution, OmsClient, Order, ShieldError, UndeliveredError

POLL_SEC = 0.05
FLUSH_SEC = 0.25


class Request(msgspec.Struct):
    confirmed: int = 0
    """Kafka has this many of the venue's reports, so the venue need never send those again."""
    orders: list[Order] = []
    doubts: list[Order] = []


class Answer(msgspec.Struct):
    reports: list[Execution]
    count: int
    """How many reports the venue has made, these included."""
    positions: list[tuple[str, str, float]]
    """After those reports. Only the first answer of a session has them."""


def send(link, message):
    link.send_bytes(msgspec.msgpack.encode(message))


def receive(link, kind):
    return msgspec.msgpack.decode(link.recv_bytes(), type=kind)


def serve(link, stopping, one_at_a_time, sabotage):
    def ask(request):
        send(link, request)
        answer = receive(link, Answer)
        for report in answer.reports:
            oms.send(report)
        return answer

    def answer_doubt(order):
        ask(Request(orders=[order]) if sabotage else Request(doubts=[order]))

    with OmsClient(on_doubt=answer_doubt) as oms:
        # The venue first sends again what the last OMS may not have passed on.
        answer, accounts = ask(Request()), defaultdict(dict)
        for account, symbol, position in answer.positions:
            accounts[account][symbol] = position
        for account, positions in accounts.items():
            oms.report_positions(account, positions)
        confirmed, flush_at = 0, 0
        while not stopping.is_set():
            if one_at_a_time:
                for order in oms.poll(POLL_SEC):
                    ask(Request(orders=[order]))
            answer = ask(Request(confirmed, [] if one_at_a_time else oms.poll_batch(POLL_SEC)))
            if time.monotonic() >= flush_at:
                confirmed = answer.count if is_flushed(oms) else confirmed
                flush_at = time.monotonic() + FLUSH_SEC


def is_flushed(oms):
    try:
        oms.flush(FLUSH_SEC)
    except UndeliveredError:
        raise
    except ShieldError:
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("venue", help="the path of its socket")
    parser.add_argument("--one-at-a-time", action="store_true", help="take orders with poll, not poll_batch")
    parser.add_argument("--sabotage", action="store_true", help="send an order in doubt again")
    args, stopping = parser.parse_args(), threading.Event()
    logging.basicConfig(format="%(asctime)s %(message)s")
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    with Client(args.venue, "AF_UNIX") as link:
        serve(link, stopping, args.one_at_a_time, args.sabotage)


if __name__ == "__main__":
    main()
