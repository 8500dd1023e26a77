"""Lift the halt and the reduce-only stop of exactly this scope. The shield's own stops have account scope.

A loss stop is lifted only with --approved-by. Without it the scope's other stops are lifted, and the exit code is 1.
"""

import argparse
from typing import TYPE_CHECKING

from stream_shield.cli.operate.operator_options import name, operator
from stream_shield.cli.operate.stop_options import add_stop_options, await_stop, scope_from, send_stop
from stream_shield.cli.options.connection import settings_from
from stream_shield.cli.output import moment, say, some_of
from stream_shield.errors import ShieldError
from stream_shield.model.alert_kinds import AlertKind

if TYPE_CHECKING:
    from stream_shield.operations.status_rows import StopRow

MOST_LINES = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_stop_options(parser)
    parser.add_argument("--approved-by", type=name, metavar="NAME", help="a second person; needed to lift a loss stop")


def run(args: argparse.Namespace) -> int:
    from stream_shield.kafka.connection import Connection
    from stream_shield.operations.limit_versions import require_second_person
    from stream_shield.operations.stops import stops_around

    scope, connection, code = scope_from(args), Connection(settings_from(args)), 1
    require_second_person(operator(args), args.approved_by)
    own, others, parents = stops_around(connection, scope)
    lifted = [stop for stop in own if args.approved_by or not stop.needs_second_name]
    if lifted or parents:
        _say_each("Lifting", lifted)
        if parents:
            say(f"Letting these parents go on, as they stood before the bad revision: {some_of(parents, MOST_LINES)}")
        offset = send_stop(connection, "RESUME", scope, args, args.approved_by)
        code = await_stop(connection, "RESUME", scope, offset, args.wait)
        # The shield may have imposed a stop since the first read.
        own, others, _ = stops_around(connection, scope)
    _say_each("Still in force:", own + others)
    if any(stop.needs_second_name for stop in own) and not args.approved_by:
        raise ShieldError("the loss stop stays: to lift it, name a second person with --approved-by")
    if any(stop.alert_kind == AlertKind.DAILY_LOSS for stop in own):
        raise ShieldError(
            "the day's loss is past max_daily_loss: that stop stays until the day turns or the limit rises"
        )
    if own:
        raise ShieldError(f"{scope} has been stopped again since the resume: see the alerts")
    if not (lifted or parents):
        raise ShieldError(f"no stop has the scope {scope}, so nothing was sent: name a stop's own scope")
    return code


def _say_each(opening: str, stops: "list[StopRow]") -> None:
    """The widest come first, since a restricted list may be long."""
    for stop in sorted(stops, key=lambda each: each.symbol is not None)[:MOST_LINES]:
        say(f"{opening} {stop.kind} {stop.scope}, by {stop.by} at {moment(stop.since)}: {stop.reason}")
    if len(stops) > MOST_LINES:
        say(f"{opening} {len(stops) - MOST_LINES:,} more.")
