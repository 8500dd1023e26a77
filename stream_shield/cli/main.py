"""Finds the command, imports it alone, and turns errors into exit codes.

A command's module has `add_arguments(parser)` and `run(args) -> int`, and its docstring is its help.
"""

import argparse
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence

from stream_shield.errors import InputError, ShieldError
from stream_shield.wire.text import printable

COMMANDS = {
    "demo": "run the whole system on a local Kafka",
    "broker": "run a local Kafka",
    "init": "create the topics and publish the first limits",
    "run": "run the shield",
    "feed": "publish a file of quotes",
    "simulate": "run a file of events through the engine, with no broker",
    "limits": "check, compare, apply and review limits",
    "halt": "veto all proposals in a scope and cancel its working orders",
    "reduce-only": "allow a scope only orders towards flat",
    "resume": "lift the stops of a scope",
    "positions": "load a broker's positions",
    "orders": "release an order whose last report was lost",
    "status": "show positions, budgets, deadlines and stops",
    "watch": "show interceptions and alerts as they happen",
    "replay": "run the journal through the engine again",
    "report": "write an incident report as one HTML file",
    "export": "save an incident file, audit tables or training transitions",
    "calibrate": "estimate shortfall rates and exposure caps from prices",
}


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="stream-shield", description="Hard pre-trade limits for trading policies, inline on Kafka."
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter)
        if argv and argv[0] == name:
            module = importlib.import_module(f"stream_shield.cli.{name.replace('-', '_')}")
            command.description = module.__doc__
            command.set_defaults(run=module.run)
            module.add_arguments(command)
    return parser.parse_args(argv or ["--help"])


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if argv is None:
        # Messages make no cycles, and the default would search all that is imported for them again and again.
        gc.set_threshold(100_000)
    try:
        args = parse(sys.argv[1:] if argv is None else argv)
        return int(args.run(args))
    except BrokenPipeError:
        # The reader has left, as `head` does. Keep the interpreter's last flush quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (ShieldError, OSError) as error:
        print(*map(printable, f"stream-shield: {error}".split("\n")), sep="\n", file=sys.stderr)
        names_a_file = isinstance(error, OSError) and error.filename is not None
        return 2 if names_a_file or isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 130
