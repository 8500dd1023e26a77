"""Run a file of events through the engine, with no broker.

Each line of EVENTS is a JSON object: a message's fields, its `type` (quote, proposal, parent, execution, command, or
tick for none) and `at`, the shield's clock in microseconds. Each decision, order and alert is printed as one JSON line.
"""

import argparse
import sys
from pathlib import Path

from stream_shield.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("events", metavar="EVENTS", help="a file of JSON lines, or - for standard input")
    parser.add_argument("--limits", type=Path, required=True, metavar="FILE")


def run(args: argparse.Namespace) -> int:
    from stream_shield.engine.simulation import Simulation
    from stream_shield.wire.lines import output_line, read_events

    simulation, out = Simulation.from_file(args.limits), sys.stdout.buffer
    at = None
    with sys.stdin.buffer if args.events == "-" else Path(args.events).open("rb") as file:
        for at, event in read_events(file, args.events):
            out.writelines(map(output_line, simulation.step(event, at)))
            if args.events == "-":
                out.flush()  # The program at the other end may be waiting for this answer.
    if at is None:
        raise InputError(f"{args.events} has no events")
    out.writelines(map(output_line, simulation.finish()))
    out.flush()
    return 0
