"""Lift the halt and the reduce-only stop of exactly this scope. The shield's own stops have account scope."""

import argparse
from typing import TYPE_CHECKING

from stream_shield.cli.operate.stop_options import add_stop_options, scope_from, send_and_wait
from stream_shield.cli.options.connection import settings_from
from stream_shield.cli.output import moment, say
from stream_shield.errors import ShieldError

if TYPE_CHECKING:
    from stream_shield.engine.records import Stop


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_stop_options(parser)


def run(args: argparse.Namespace) -> int:
    from stream_shield.kafka.connection import Connection
    from stream_shield.operations.stops import stops_around

    scope, connection = scope_from(args), Connection(settings_from(args))
    own, others = stops_around(connection, scope)
    for stop in own:
        say(f"Lifting {_described(stop)}")
    code = send_and_wait(connection, "RESUME", scope, args) if own else 1
    for stop in others:
        say(f"Still in force: {_described(stop)}")
    if not own:
        raise ShieldError(f"no stop has the scope {scope}, so nothing was sent: name a stop's own scope")
    return code


def _described(stop: "Stop") -> str:
    from stream_shield.operations.scope import Scope

    causes = "; and ".join(f"by {cause.by} at {moment(cause.since)}: {cause.reason}" for cause in stop.causes)
    return f"{stop.kind} {Scope.of(stop)}, {causes}"
