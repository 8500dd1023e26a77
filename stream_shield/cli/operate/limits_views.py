"""How `limits` prints changes, a version and the history."""

import sys
from typing import Any, TextIO

from stream_shield.cli.output import cell, moment, print_json, print_table, say, warn
from stream_shield.errors import InputError
from stream_shield.limits.changes import Change, Place, name_some, settings_by_place
from stream_shield.operations.limit_versions import Drift, Published, Version


def print_changes(changes: list[Change], against: Published | None, file: TextIO | None = None) -> None:
    if against is not None:
        say(f"Against {_described(against)}", file)
    if not changes:
        say("No limit of any book changes.", file)
        return
    print_table(["CHANGE", "LIMIT", "FROM", "TO", "WHERE"], [[*_cells(c), name_some(c.places)] for c in changes], file)
    if any(change.limit == "book" and change.after is None for change in changes):
        say("A book that is removed while held stays reduce-only, on its last limits, until it is flat.", file)


def _cells(change: Change) -> list[str]:
    return [change.direction, change.limit, cell(change.before), cell(change.after)]


def _described(published: Published) -> str:
    command = published.command
    approved = f", approved by {command.approved_by}" if command.approved_by else ""
    reason = f": {command.reason}" if command.reason else ""
    until = "" if command.until is None else f" until {moment(command.until)}"
    return f"version {published.version}{until}, by {command.by} at {moment(command.sent_at)}{approved}{reason}"


def print_version(published: Published, account: str | None, symbol: str | None, as_json: bool) -> None:
    every, command = settings_by_place(published.limits), published.command
    accounts = {name for name, each in every if account in (None, name) and symbol in (None, each)}
    if not accounts:
        raise InputError(f"version {published.version} has no such book: `limits show` alone prints the file")
    chosen = {
        p: settings for p, settings in every.items() if p[0] in accounts and (not symbol or p[1] in (None, symbol))
    }
    if as_json:
        about = {key: getattr(command, key) for key in ("sent_at", "by", "approved_by", "reason", "until")}
        resolved = [{"account": name, "symbol": each, **settings} for (name, each), settings in chosen.items()]
        print_json({"version": published.version, **about, "text": published.limits.text, "limits": resolved})
        return
    warn(f"This is {_described(published)}")
    if account or symbol:
        places: dict[tuple[str, str], list[Place]] = {}
        for place, settings in chosen.items():
            for key, value in settings.items():
                places.setdefault((key, cell(value)), []).append(place)
        print_table(["LIMIT", "VALUE", "WHERE"], [[*limit, name_some(where)] for limit, where in places.items()])
    elif sys.stdout.isatty():
        for line in published.limits.text.expandtabs().splitlines():
            say(line)
    else:
        # Byte for byte, so that the saved file can be edited and applied.
        sys.stdout.buffer.write(published.limits.text.encode())
        sys.stdout.flush()


def print_history(versions: list[Version], drift: list[Drift], since: int) -> None:
    print_table(["VERSION", "SENT", "BY", "APPROVED BY", "CHANGES", "REASON"], map(_version_row, versions))
    say("")
    if not drift:
        say(f"Every limit is as it was in version {since}.")
        return
    say(f"Drift since version {since}:")
    rows = [
        [*_cells(d), None if d.ratio is None else f"{d.ratio - 1:+,.1%}", d.steps, name_some(d.places)] for d in drift
    ]
    print_table(["CHANGE", "LIMIT", "FROM", "TO", "DRIFT", "STEPS", "WHERE"], rows)


def _one_line(refusal: str) -> str:
    """A long one loses its middle: it may list many limits, and then end with the cause."""
    text = " ".join(refusal.split())
    return text if len(text) <= 300 else f"{text[:200]} ... {text[-80:]}"


def _version_row(entry: Version) -> list[Any]:
    counts = {"looser": entry.looser, "either": entry.either, "tighter": entry.tighter}
    changes = ", ".join(f"{count} {direction}" for direction, count in counts.items() if count)
    changes += "" if entry.until is None else f", until {moment(entry.until)}"
    approver = "NO SECOND NAME" if entry.lacks_approval else entry.approved_by
    reason = entry.reason if entry.refusal is None else f"{entry.reason} (refused, for {_one_line(entry.refusal)})"
    return [entry.version or "refused", moment(entry.sent_at), entry.by, approver, changes or None, reason]
