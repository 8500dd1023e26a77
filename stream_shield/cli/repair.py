"""Put right what `run` refuses: the topics' configs, a state that is not the one committed, or the topics' owner."""

import argparse
from typing import TYPE_CHECKING

from stream_shield.cli.options.connection import add_settings, settings_from
from stream_shield.files.text import printable

if TYPE_CHECKING:
    from stream_shield.kafka.connection import Connection

KEYS_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True)
    topics = actions.add_parser("topics", help="set the topic configs that safety needs; shields may be running")
    topics.set_defaults(repair=_topics)
    state = actions.add_parser("state", help="compare the state with the journal; stop the shields first")
    state.add_argument("--yes", action="store_true", help="write the rebuilt state; without it, exit 1 if it differs")
    state.set_defaults(repair=_state)
    owner = actions.add_parser("owner", help="hand the topics to the group in the settings")
    owner.add_argument("--from", dest="former", required=True, metavar="GROUP", help="the `group` that has them now")
    owner.set_defaults(repair=_owner)
    for action in topics, state, owner:
        add_settings(action)


def run(args: argparse.Namespace) -> int:
    from stream_shield.kafka.connection import Connection

    return int(args.repair(args, Connection(settings_from(args))))


def _topics(_: argparse.Namespace, connection: "Connection") -> int:
    from stream_shield.kafka.topics import repair_topics

    print(*repair_topics(connection) or ["every topic has the configs that it needs"], sep="\n")
    return 0


def _state(args: argparse.Namespace, connection: "Connection") -> int:
    from stream_shield.review.replay.repair import plan_repair, repair_state

    differs = False
    for partition in range(connection.require("state")):
        repair = (repair_state if args.yes else plan_repair)(connection, partition)
        if repair is None:
            print(f"partition {partition} is sound")
            continue
        differs = True
        outcome = "was rebuilt" if args.yes else "can be rebuilt with --yes"
        print(f"partition {partition} {outcome}: {len(repair.came_back):,} came back, {len(repair.missing):,} missing")
        for what, keys in ("came back", repair.came_back), ("missing", repair.missing):
            for key in keys[:KEYS_SHOWN]:
                print(f"  {what}: {printable(key[:200].decode(errors='replace'))}")
    return int(differs and not args.yes)


def _owner(args: argparse.Namespace, connection: "Connection") -> int:
    from stream_shield.kafka.connection import Connection
    from stream_shield.review.replay.repair import change_owner

    group = connection.settings.group_id
    change_owner(Connection(settings_from(args, group=args.former)), group)
    print(f"{connection.settings.topic('state')} and its desk belong to group {group}")
    return 0
