"""The flags of `halt`, `reduce-only` and `resume`, and how the first two impose a stop."""

import argparse
from typing import TYPE_CHECKING, Literal

from stream_shield.cli.operate.operator_options import add_operator, name, operator, report_late
from stream_shield.cli.options.connection import settings_from
from stream_shield.cli.output import cell, say, warn
from stream_shield.errors import InputError

if TYPE_CHECKING:
    from stream_shield.kafka.connection import Connection
    from stream_shield.operations.scope import Scope

CHECK_SECONDS = 1.0
"""The longest that looking for a typo may hold a stop up."""


def add_stop_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("scope (--firm, or any mix of the others)")
    group.add_argument("--firm", action="store_true", help="every account, symbol and policy")
    for flag in "account", "symbol", "policy":
        group.add_argument(f"--{flag}", type=name, action="append", default=[], metavar=flag[0].upper())
    add_operator(parser)


def scope_from(args: argparse.Namespace) -> "Scope":
    from stream_shield.operations.scope import Scope

    given = args.account, args.symbol, args.policy
    if args.firm == any(given):
        raise InputError("give either --firm, or any mix of --account, --symbol and --policy")
    if any(len(names) > 1 for names in given):
        raise InputError("a scope has one account, symbol and policy at most: run the command once for each")
    return Scope(*(names[0] if names else None for names in given))


def send_and_wait(
    connection: "Connection", kind: Literal["HALT", "REDUCE_ONLY", "RESUME"], scope: "Scope", args: argparse.Namespace
) -> int:
    from stream_shield.kafka.connection import now
    from stream_shield.model.messages import Command
    from stream_shield.operations.sending import await_command, covered_partitions, send_command

    offset = send_command(connection, Command(kind, operator(args), args.reason, now(), None, *scope))
    warn(f"Sent {kind} {scope}.")
    partitions = covered_partitions(connection, scope.account)
    late = await_command(connection, offset, partitions, args.wait)
    if applied := [partition for partition in partitions if partition not in late]:
        say(f"{kind} {scope} is applied on partition{'s' * (len(applied) > 1)} {cell(applied)}.")
    if late and kind != "RESUME":
        warn("Orders that are working there have NOT been cancelled: if that cannot wait, cancel them at the OMS.")
    return report_late(late)


def impose(kind: Literal["HALT", "REDUCE_ONLY"], args: argparse.Namespace) -> int:
    from stream_shield.kafka.connection import Connection

    scope, connection = scope_from(args), Connection(settings_from(args))
    if args.firm:
        return send_and_wait(connection, kind, scope, args)

    from stream_shield.operations.stops import ScopeCheck

    # The check has its own clients, so that nothing it waits for is in the stop's way.
    check = ScopeCheck(Connection(connection.settings), scope)
    if fault := check.fault(CHECK_SECONDS):
        raise InputError(f"NOTHING IS STOPPED: {fault}. Correct it, or use --firm")
    code = send_and_wait(connection, kind, scope, args)
    fault = check.fault(args.wait)
    if fault:
        raise InputError(f"NOTHING IS STOPPED: {fault}. Send it again corrected, and `resume {scope}`")
    if fault is None:
        warn("The limits could not be read, so the scope was not checked for typos: look at `stream-shield status`.")
    return code if fault == "" else 1
