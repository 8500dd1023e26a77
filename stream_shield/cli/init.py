"""Create the missing topics, check those that exist, and publish the first limits. It is safe to repeat."""

import argparse
import getpass
from pathlib import Path

from stream_shield.cli.options.connection import add_settings, settings_from
from stream_shield.errors import InputError

MAX_PARTITIONS = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limits", type=Path, required=True, metavar="FILE")
    parser.add_argument("--partitions", type=int, metavar="N", help="the most instances that can share the work (4)")
    parser.add_argument("--by", metavar="NAME", help="who publishes the limits (your login)")
    parser.add_argument("--for-tests", action="store_true", help="let `feed` and the demo's traffic use this new desk")
    add_settings(parser)


def run(args: argparse.Namespace) -> int:
    from stream_shield.demo.desk_marks import create_test_topics
    from stream_shield.kafka.connection import Connection
    from stream_shield.kafka.setup import set_up
    from stream_shield.limits.instruments import read_limits

    if args.partitions is not None and not 1 <= args.partitions <= MAX_PARTITIONS:
        raise InputError(f"--partitions must be from 1 to {MAX_PARTITIONS}")
    limits = read_limits(args.limits)
    try:
        by = args.by or getpass.getuser()
    except (KeyError, OSError):
        by = "init"
    connection = Connection(settings_from(args))
    done = create_test_topics(connection, args.partitions) if args.for_tests else []
    print(*done, *set_up(connection, limits.text, args.partitions, by), sep="\n")
    return 0
