"""Give a policy a parent order to work, amend or cancel it, and follow its progress."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from stream_shield.cli.operate.operator_options import add_sender, name, operator, report_late
from stream_shield.cli.options.connection import add_settings, settings_from
from stream_shield.cli.options.times import add_timezone, time_to_come
from stream_shield.cli.output import add_json, print_json, say, warn
from stream_shield.errors import InputError

if TYPE_CHECKING:
    from stream_shield.clients.parents import ParentClient
    from stream_shield.kafka.connection import Connection
    from stream_shield.model.messages import Parent


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    place = actions.add_parser("place", help="place a parent")
    amend = actions.add_parser("amend", help="change some of a parent's terms, and keep the rest")
    cancel = actions.add_parser("cancel", help="cancel a parent and its working orders")
    listing = actions.add_parser("list", help="show progress against time, and the average price against arrival")
    for action, job in (place, _place), (amend, _amend), (cancel, _cancel), (listing, _list):
        action.set_defaults(job=job)
        action.add_argument("--account", type=name, required=action is place, metavar="A")
        add_json(action)
    place.add_argument("--symbol", type=name, required=True, metavar="S")
    side = place.add_mutually_exclusive_group(required=True)
    side.add_argument("--buy", type=float, metavar="QTY")
    side.add_argument("--sell", type=float, metavar="QTY")
    place.add_argument("--id", type=name, metavar="PARENT_ID", help="so that a repeat cannot place it twice")
    amend.add_argument("--qty", type=float, default=argparse.SUPPRESS, help="the new total, with what has filled")
    for action in place, amend:
        _add_terms(action, is_new=action is place)
    for action in amend, cancel:
        action.add_argument("parent_id", type=name, metavar="PARENT_ID")
    for action in place, amend, cancel:
        add_sender(action)
    listing.add_argument("--all", action="store_true", help="also those that ended in the last day")
    add_settings(listing)


def _add_terms(parser: argparse.ArgumentParser, is_new: bool) -> None:
    """A flag that is left out sets nothing, so an amendment keeps that term."""
    terms = parser.add_argument_group("terms", argument_default=argparse.SUPPRESS)
    terms.add_argument("--policy", dest="policy_id", type=name, required=is_new, metavar="P", help="who may work it")
    terms.add_argument("--end", dest="end_at", required=is_new, metavar="TIME")
    terms.add_argument("--start", dest="start_at", metavar="TIME", help="if not at once")
    terms.add_argument("--limit-price", type=_number_or_none, metavar="PRICE", help="the worst price, or none")
    terms.add_argument("--max-participation", type=_share, metavar="SHARE", help="of the volume: 10%%, 0.1, or none")
    terms.add_argument(
        "--must-complete", action=argparse.BooleanOptionalAction, help="clearance works what is left near the end"
    )
    add_timezone(parser)


def _number_or_none(text: str) -> float | None:
    try:
        return None if text.lower() == "none" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError("must be a number such as 190.5, or none") from None


def _share(text: str) -> float | None:
    share = _number_or_none(text.removesuffix("%"))
    return share / 100 if share is not None and text.endswith("%") else share


def run(args: argparse.Namespace) -> int:
    from stream_shield.kafka.connection import Connection

    return int(args.job(Connection(settings_from(args)), args))


def _terms(args: argparse.Namespace) -> dict[str, Any]:
    from stream_shield.clients.parents import Amendment
    from stream_shield.kafka.connection import now

    terms = {key: value for key, value in vars(args).items() if key in Amendment.__optional_keys__}
    for key, flag in ("end_at", "--end"), ("start_at", "--start"):
        if key in terms:
            terms[key] = time_to_come(flag, terms[key], args.timezone, now())
    return terms


def _place(connection: "Connection", args: argparse.Namespace) -> int:
    from stream_shield.operations.parents import find_parent

    terms = _terms(args)
    terms["side"], terms["qty"] = ("SELL", args.sell) if args.buy is None else ("BUY", args.buy)
    if find_parent(connection, args.account, args.id or "") is not None:
        raise InputError(f"{args.account} has a parent {args.id} already: amend that, or give another --id")
    return _submit(
        connection,
        args,
        args.account,
        lambda client: client.place(args.account, args.symbol, parent_id=args.id, **terms),
    )


def _amend(connection: "Connection", args: argparse.Namespace) -> int:
    changes, last = _terms(args), _last_revision(connection, args)
    return _submit(connection, args, last.account, lambda client: client.amend(last, **changes))


def _cancel(connection: "Connection", args: argparse.Namespace) -> int:
    last = _last_revision(connection, args)
    return _submit(connection, args, last.account, lambda client: client.cancel(last))


def _last_revision(connection: "Connection", args: argparse.Namespace) -> "Parent":
    from stream_shield.operations.parents import find_parent

    found = find_parent(connection, args.account, args.parent_id)
    if found is None:
        raise InputError(f"there is no parent {args.parent_id!r}: `stream-shield parents list --all` lists them")
    return found.terms


def _submit(
    connection: "Connection", args: argparse.Namespace, account: str, send: "Callable[[ParentClient], Parent]"
) -> int:
    from stream_shield.cli.operate.status_views import print_parents
    from stream_shield.clients.parents import ParentClient
    from stream_shield.operations.parents import submit_parent

    with ParentClient(operator(args), connection.settings) as client:
        outcome = submit_parent(connection, account, lambda: send(client), args.wait)
    if args.json:
        print_json(outcome)
    else:
        print_parents([outcome.parent])
    for warning in outcome.warnings:
        warn(f"Warning: {warning}")
    if outcome.parent.state == "cancelled" and outcome.parent.working_qty:
        warn("Its working orders are being cancelled, and may still fill: `stream-shield parents list` shows them.")
    return report_late(outcome.pending_partitions)


def _list(connection: "Connection", args: argparse.Namespace) -> int:
    from stream_shield.cli.operate.status_views import print_parents
    from stream_shield.kafka.connection import now
    from stream_shield.operations.parents import parent_row, read_parents

    rows = [parent_row(parent, now()) for parent in read_parents(connection, args.account)]
    shown = [row for row in rows if args.all or row.is_open]
    if args.json:
        print_json({"parents": shown})
        return 0
    if shown:
        print_parents(shown)
    if len(shown) < len(rows) or not rows:
        say(f"{len(shown):,} open, and {len(rows) - len(shown):,} ended in the last day, which --all lists.")
    return 0
