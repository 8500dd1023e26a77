"""Allow a scope only orders towards flat, and cancel those that add risk, until a `resume` of the same scope.

The command exits with 0 only once every partition that it covers has applied it.
"""

import argparse

from stream_shield.cli.operate.stop_options import add_stop_options, impose


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_stop_options(parser)


def run(args: argparse.Namespace) -> int:
    return impose("REDUCE_ONLY", args)
