"""Put right what `run` refuses."""

import argparse

from stream_shield.cli.options.connection import add_settings, settings_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    add_settings(actions.add_parser("topics", help="set the topic configs that safety needs; shields may be running"))


def run(args: argparse.Namespace) -> int:
    from stream_shield.kafka.connection import Connection
    from stream_shield.kafka.topics import repair_topics

    print(*repair_topics(Connection(settings_from(args))) or ["every topic has the configs that it needs"], sep="\n")
    return 0
