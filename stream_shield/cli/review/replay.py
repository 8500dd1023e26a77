"""Run the journal through the engine again. Nothing is written to Kafka.

stream-shield replay --from -15m --account desk     # decisions, orders and alerts as JSON lines
stream-shield replay incident.avro --verify         # compare them with what was committed
stream-shield replay --limits tighter.toml          # what other limits would have done
"""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from stream_shield.cli.output import add_json, print_json, say, warn
from stream_shield.cli.review.options import add_archive, archive_from, selection_from
from stream_shield.version import __version__

if TYPE_CHECKING:
    from stream_shield.review.replay.replay import Replay


def add_arguments(parser: argparse.ArgumentParser) -> None:
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--verify", action="store_true", help="exit with 1 if anything differs from what was committed")
    mode.add_argument("--limits", type=Path, metavar="OTHER.toml", help="list what these limits would have changed")
    add_json(parser)
    add_archive(parser)


def run(args: argparse.Namespace) -> int:
    from stream_shield.cli.review.what_if import print_what_if
    from stream_shield.limits.instruments import read_limits
    from stream_shield.review.replay.replay import Replay
    from stream_shield.review.replay.what_if import WhatIf
    from stream_shield.review.times import iso

    selection, other = selection_from(args), args.limits and read_limits(args.limits)
    replay = Replay(archive_from(args), selection)
    if replay.has_expired:
        warn(
            f"The journal's oldest pages have expired, so this starts at {iso(replay.selection.since, selection.zone)}."
        )
    code = 0
    if args.verify:
        code = _verify(replay, args.json)
    elif other:
        print_what_if(WhatIf(replay, other), args.json)
    else:
        _print_lines(replay)
    if replay.other_releases:
        warn(
            f"Release {' and '.join(sorted(replay.other_releases))} made some or all of this journal, and "
            f"{__version__} replayed it. Where their rules differ, the replay is not what happened. "
            "`report` and `export` show what did."
        )
    if replay.has_format_1:
        warn(
            "Since 0.2.0, clearance leaves holdings alone and waits longer, reports are checked more strictly, and "
            "quotes are judged by reference prices that its journal does not hold. So differences are to be expected."
        )
    return code


def _print_lines(replay: "Replay") -> None:
    from stream_shield.wire.lines import output_line

    out, found = sys.stdout.buffer, False
    for outputs in replay.outputs():
        found = True
        out.write(b"".join(map(output_line, outputs)))
    out.flush()
    if not found:
        raise replay.nothing_found()


def _verify(replay: "Replay", as_json: bool) -> int:
    from stream_shield.review.replay.verify import verify
    from stream_shield.review.times import iso
    from stream_shield.review.wording import counted

    verdict = verify(replay)
    first, compared = verdict.first, f"{counted(verdict.decisions, 'decision')} and {counted(verdict.orders, 'order')}"
    if as_json:
        print_json(verdict)
    elif first is None:
        say(f"No difference in {compared}.")
    else:
        more = "" if verdict.is_complete else "At least "
        say(f"{more}{counted(verdict.differences, 'difference')} in {compared}. The first:")
        say(f"  {iso(first.at, replay.selection.zone)}  {first.subject}")
        say(f"  {first.finding}")
    return int(first is not None)
