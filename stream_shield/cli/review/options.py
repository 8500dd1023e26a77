"""The flags with which `replay`, `report`, `export` and `watch` choose what to look at."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from stream_shield.cli.options.connection import add_settings, settings_from
from stream_shield.errors import InputError

if TYPE_CHECKING:
    from stream_shield.review.archive.base import Archive
    from stream_shield.review.selection import Selection


def add_selection(parser: argparse.ArgumentParser, has_end: bool = True) -> None:
    # argparse would take -15m for a flag.
    parser._negative_number_matcher = re.compile(r"-\d")
    group = parser.add_argument_group("selection (a TIME is like 2027-03-01T14:30Z, 14:30 for today, -15m, or now)")
    group.add_argument("--from", "--since", dest="since", metavar="TIME", help="the first moment")
    if has_end:
        group.add_argument("--to", "--until", dest="until", metavar="TIME", help="up to but not including this")
    group.add_argument("--timezone", default="UTC", metavar="ZONE", help="of times shown or typed without one (UTC)")
    for name in "account", "symbol", "policy", "episode":
        group.add_argument(f"--{name}", metavar="NAME", help=f"only this {name}")
    add_settings(parser)


def add_archive(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", type=Path, metavar="INCIDENT", help="read this incident file, not Kafka")
    add_selection(parser)


def selection_from(args: argparse.Namespace) -> "Selection":
    from stream_shield.kafka.connection import now
    from stream_shield.review.selection import Selection
    from stream_shield.review.times import iso, parse_time, zone_named

    zone, moment, whole = zone_named(args.timezone), now(), Selection()
    since = whole.since if args.since is None else parse_time(args.since, zone, moment)
    until = whole.until if getattr(args, "until", None) is None else parse_time(args.until, zone, moment)
    if since >= until:
        raise InputError(f"the window is empty: --from {iso(since, zone)} is not before --to {iso(until, zone)}")
    return Selection(since, until, args.account, args.symbol, args.policy, args.episode, zone)


def archive_from(args: argparse.Namespace, *outputs: Path | None) -> "Archive":
    """`outputs` are the files that the command will write."""
    from stream_shield.kafka.connection import Connection
    from stream_shield.review.archive.incident import IncidentFile
    from stream_shield.review.archive.topics import Topics

    if args.file is None:
        return Topics(Connection(settings_from(args)))
    if any(path is not None and path.exists() and path.samefile(args.file) for path in outputs):
        raise InputError(f"{args.file} is the file being read: write to another")
    return IncidentFile(args.file)
