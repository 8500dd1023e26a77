"""The flags of `halt`, `reduce-only` and `resume`, and how the first two impose a stop."""

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from stream_shield.cli.operate.operator_options import add_operator, name, operator, report_late
from stream_shield.cli.options.connection import settings_from
from stream_shield.cli.options.tables import add_table_options, table_options_from
from stream_shield.cli.output import cell, say, some_of, warn
from stream_shield.errors import InputError, ShieldError

if TYPE_CHECKING:
    from stream_shield.kafka.connection import Connection
    from stream_shield.operations.scope import Scopes


def add_stop_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("scope (--firm, or any mix of the others)")
    group.add_argument("--firm", action="store_true", help="every account, symbol and policy")
    for flag in "account", "symbol", "policy":
        group.add_argument(f"--{flag}", type=name, action="append", default=[], metavar=flag[0].upper())
    group.add_argument("--symbols", type=Path, metavar="FILE", help="a restricted list; its symbols need no book yet")
    add_operator(parser)
    add_table_options(parser, "symbol=1")


def scope_from(args: argparse.Namespace) -> "Scopes":
    from stream_shield.operations.scope import Scopes

    if args.firm == any([args.account, args.symbol, args.symbols, args.policy]):
        raise InputError("give either --firm, or any mix of --account, --symbol, --symbols and --policy")
    if len(args.account) > 1 or len(args.policy) > 1:
        raise InputError("a scope has one account and one policy at most: run the command once for each")
    symbols = list(args.symbol)
    if args.symbols is not None:
        from stream_shield.files.symbol_lists import read_symbols

        symbols += read_symbols(args.symbols, table_options_from(args))
    is_list = args.symbols is not None or len(symbols) > 1
    return Scopes(next(iter(args.account), None), tuple(dict.fromkeys(symbols)), next(iter(args.policy), None), is_list)


def send_stop(
    connection: "Connection",
    kind: Literal["HALT", "REDUCE_ONLY", "RESUME"],
    scope: "Scopes",
    args: argparse.Namespace,
    approved_by: str | None = None,
) -> int:
    """Returns the command's offset."""
    from stream_shield.kafka.connection import now
    from stream_shield.model.messages import Command
    from stream_shield.operations.sending import send_command

    command = Command(kind, operator(args), args.reason, now(), approved_by=approved_by)
    command.account, command.policy_id = scope.account, scope.policy_id
    if len(scope.symbols) == 1:
        (command.symbol,) = scope.symbols
    else:
        command.symbols = scope.symbols
    offset = send_command(connection, command)
    warn(f"Sent {kind} {scope}.")
    return offset


def await_stop(connection: "Connection", kind: str, scope: "Scopes", offset: int, seconds: float) -> int:
    """Returns the exit code."""
    from stream_shield.operations.sending import await_command, covered_partitions

    partitions = covered_partitions(connection, scope.account)
    late = await_command(connection, offset, partitions, seconds)
    if applied := [partition for partition in partitions if partition not in late]:
        say(f"{kind} {scope} is applied on partition{'s' * (len(applied) > 1)} {cell(applied)}.")
    if late and kind != "RESUME":
        warn("Orders that are working there have NOT been cancelled: if that cannot wait, cancel them at the OMS.")
    return report_late(late)


def impose(kind: Literal["HALT", "REDUCE_ONLY"], args: argparse.Namespace) -> int:
    from stream_shield.kafka.connection import Connection

    scope, connection = scope_from(args), Connection(settings_from(args))
    # The stop goes first. No topic is read before it, and the code that reads them is not even loaded.
    offset = send_stop(connection, kind, scope, args)
    deadline = time.monotonic() + args.wait

    from stream_shield.cli.operate.order_wait import await_orders, seconds_to_read
    from stream_shield.operations.stops import find_typo
    from stream_shield.operations.timed_read import TimedRead
    from stream_shield.operations.working_orders import read_open_orders

    with TimedRead(lambda: None if args.firm else find_typo(Connection(connection.settings), scope)) as check:
        code = await_stop(connection, kind, scope, offset, args.wait)
        try:
            typo = check.result(seconds_to_read(deadline))
        except ShieldError as error:
            warn(f"The scope was not checked for typos ({error}): look at `stream-shield status`.")
            typo, code = None, 1
    if typo is not None:
        raise InputError(f"NOTHING IS STOPPED: {typo}. Send it again corrected, then tidy up with `resume {scope}`")
    if scope.is_list and not _is_spelt_as_the_limits(connection, scope):
        code = 1
    if kind == "HALT" and not await_orders(lambda: read_open_orders(connection, scope, offset), deadline):
        return 1
    return code


def _is_spelt_as_the_limits(connection: "Connection", scope: "Scopes") -> bool:
    from stream_shield.operations.stops import symbols_without_books

    unknown = symbols_without_books(connection, scope)
    if unknown:
        say(f"{len(unknown):,} of them have no book, and are stopped if they get one: {some_of(list(unknown), 10)}.")
    if missed := [spelling for spelling in unknown.values() if spelling is not None]:
        warn(f"NOT STOPPED, since the list has them in another case: {some_of(missed, 10)}. Correct it, and repeat.")
    return not missed
