"""Veto every proposal in a scope, cancel its working orders and stop clearing it, until a `resume` of the same scope.

It overtakes any backlog. The command exits with 0 only once every partition that it covers has applied it, and no
order in its scope is still working. It names those that still work after --wait.
"""

import argparse

from stream_shield.cli.operate.stop_options import add_stop_options, impose


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_stop_options(parser)


def run(args: argparse.Namespace) -> int:
    return impose("HALT", args)
