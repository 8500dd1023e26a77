"""Show what needs a person, then each account's exposure and profit for the day, then the open parents.

--all or --symbol adds each book, portfolio, working order and partition. It reads topics, so it works with the shield
down. Commands, fills and parents that wait for the shield are counted in.
"""

import argparse

from stream_shield.cli.operate.operator_options import name
from stream_shield.cli.options.connection import add_settings, settings_from
from stream_shield.cli.output import add_json, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--account", type=name, metavar="A", help="this account only")
    parser.add_argument("--symbol", type=name, metavar="S", help="this symbol only, in full")
    parser.add_argument("--all", action="store_true", help="also each book, working order and partition")
    add_json(parser)
    add_settings(parser)


def run(args: argparse.Namespace) -> int:
    from stream_shield.cli.operate.status_views import print_details, print_summary
    from stream_shield.kafka.connection import Connection
    from stream_shield.operations.status import read_status

    status = read_status(Connection(settings_from(args)), args.account, args.symbol)
    if args.json:
        print_json(status)
    elif args.all or args.symbol:
        print_summary(status, most=None)
        print_details(status)
    else:
        print_summary(status)
    return 0
