"""Show positions, interceptions, alerts and stops as they happen.

In a terminal it draws a live picture. Piped, or with --json, it prints a JSON line for each interception, alert and
command.

    stream-shield watch --account desk --from -5m
    stream-shield watch | jq 'select(.type == "alert")'
"""

import argparse
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from stream_shield.cli.options.connection import settings_from
from stream_shield.cli.output import add_json, warn
from stream_shield.cli.review.options import add_selection, selection_from

if TYPE_CHECKING:
    from datetime import tzinfo

    from stream_shield.review.watch.live import LiveFeed

POLL_SEC = 0.1
REDRAW_SEC = 0.25


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_json(parser)
    parser.add_argument("--all", action="store_true", help="a JSON line for every decision, intercepted or not")
    add_selection(parser, has_end=False)


def run(args: argparse.Namespace) -> int:
    from stream_shield.kafka.connection import Connection
    from stream_shield.review.watch.live import LiveFeed

    selection, as_lines = selection_from(args), args.json or args.all or not sys.stdout.isatty()
    connection = Connection(settings_from(args))
    with suppress(KeyboardInterrupt), LiveFeed(connection, selection, as_lines and not args.all) as live:
        if as_lines:
            warn("Watching. Ctrl-C ends.")
            _print_lines(live)
        else:
            _draw(live, selection.zone)
    return 0


def _print_lines(live: "LiveFeed") -> None:
    from stream_shield.wire.lines import output_line

    while True:
        sys.stdout.buffer.write(b"".join(map(output_line, live.poll(POLL_SEC))))
        sys.stdout.buffer.flush()


def _draw(live: "LiveFeed", zone: "tzinfo") -> None:
    import rich.live

    from stream_shield.review.watch.screen import Screen

    screen = Screen(live.limits, zone)
    with rich.live.Live(screen, auto_refresh=False, vertical_overflow="crop") as display:
        while True:
            display.refresh()
            due = time.monotonic() + REDRAW_SEC
            while time.monotonic() < due:
                for message in live.poll(POLL_SEC):
                    screen.add(message)
