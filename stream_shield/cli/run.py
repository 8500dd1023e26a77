"""Run the shield. Start more instances with the same settings to share the partitions and to stand by.

SIGTERM or Ctrl-C finishes the transactions under way, hands the partitions over and exits.
"""

import argparse
import logging

from stream_shield.cli.options.connection import add_settings, settings_from
from stream_shield.errors import InputError, ShieldError

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--skip-lost-records",
        action="store_true",
        help="go on although input records were deleted unread; lost executions make positions unknown",
    )
    add_settings(parser)


def run(args: argparse.Namespace) -> int:
    from stream_shield.kafka.secrets import secrets_in
    from stream_shield.service.process import serve
    from stream_shield.telemetry.export import flush
    from stream_shield.telemetry.logs import logging_to_stderr

    settings = settings_from(args)
    is_json = settings.log_format == "json"
    with logging_to_stderr(is_json, settings.log_level, secrets_in(settings.kafka | settings.schema_registry)):
        try:
            serve(settings, args.skip_lost_records)
        except Exception as error:
            if not is_json:
                raise
            log.error("%s", error, exc_info=not isinstance(error, ShieldError))
            return 2 if isinstance(error, InputError) else 1
        finally:
            flush()
    return 0
