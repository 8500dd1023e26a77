"""What the commands that change a desk share: who and why, asking first, and waiting for the shield."""

import argparse
import getpass
import os
import sys

from stream_shield.cli.options.connection import add_settings
from stream_shield.cli.output import cell, warn
from stream_shield.errors import InputError, ShieldError

MAX_NAME = 200
MAX_REASON = 1000
WAIT_SECONDS = 15.0
"""Longer than a standby takes to replace an instance that has died."""


def add_operator(parser: argparse.ArgumentParser, needs_reason: bool = True) -> None:
    parser.add_argument("--reason", type=_reason, required=needs_reason, metavar="TEXT", help="why, for the record")
    add_sender(parser)


def add_sender(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--by", type=name, metavar="NAME", help="who does this (your login)")
    parser.add_argument(
        "--wait", type=_seconds, default=WAIT_SECONDS, metavar="SEC", help="how long to wait for the shield (15)"
    )
    add_settings(parser)


def name(text: str) -> str:
    """An unset shell variable must not pass for a name, least of all as a scope, where nothing means everything."""
    return _text(text, MAX_NAME)


def _reason(text: str) -> str:
    return _text(text, MAX_REASON)


def _text(text: str, most: int) -> str:
    if not 0 < len(text := text.strip()) <= most:
        raise argparse.ArgumentTypeError(f"must have 1 to {most:,} characters")
    return text.encode(errors="replace").decode()


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or float(text) > 86_400:
        raise argparse.ArgumentTypeError("must be a number of seconds, up to 86400")
    return float(text)


def operator(args: argparse.Namespace) -> str:
    try:
        return args.by or getpass.getuser()
    except (KeyError, OSError):
        # A container's user often has no name, and that must not hold up a halt.
        return f"uid {os.getuid()}"


def confirm(question: str, flag: str) -> None:
    """Return only on a yes from a person at a terminal."""
    if not sys.stdin.isatty():
        raise InputError(f"nothing was changed, since there is no terminal to ask: check the above, then add {flag}")
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise ShieldError("nothing was changed")


def report_late(late: list[int]) -> int:
    """The exit code."""
    if late:
        warn(
            f"NOT YET APPLIED on partition{'s' * (len(late) > 1)} {cell(late)}. It stays on the topic, and an instance "
            "applies it before deciding anything there. `stream-shield status` shows whether one is serving."
        )
    return int(bool(late))
