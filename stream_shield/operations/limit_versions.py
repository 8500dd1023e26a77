"""The numbered versions of the limits: publishing the next, and how far they have drifted."""

from collections import Counter
from typing import Any

from msgspec import Struct

from stream_shield.errors import InputError, ShieldError
from stream_shield.files.text import printable
from stream_shield.kafka.connection import Connection, now
from stream_shield.kafka.control_log import Item, history
from stream_shield.limits.changes import Change, Place, compare, needs_approver
from stream_shield.limits.resolved import Limits
from stream_shield.limits.versions import limits_command
from stream_shield.model.approvals import is_second_person
from stream_shield.model.messages import Command
from stream_shield.operations.sending import send_command


class Version(Struct):
    """One attempt to set limits. One that was refused has no number."""

    version: int | None
    sent_at: int
    by: str
    approved_by: str | None
    reason: str
    refusal: str | None = None
    tighter: int = 0
    looser: int = 0
    either: int = 0
    lacks_approval: bool = False
    """It loosened a limit with no second name. Only a version from the time of release 0.2.0 can have."""


class Drift(Change):
    """A change over several versions. `ratio` is after over before, and `steps` the versions that moved it."""

    ratio: float | None
    steps: int


class Published(Struct):
    version: int
    offset: int
    command: Command
    limits: Limits


def find_version(connection: Connection, number: int | None = None) -> Published | None:
    """That version, or by default the one in force. None if no limits have been published."""
    found = None
    for item in history(connection):
        if (published := _published(item)) is not None:
            found = published
            if found.version == number:
                return found
    if number is not None:
        raise _no_version(number, found.version if found else 0)
    return found


def _published(item: Item) -> Published | None:
    if isinstance(item.command, Command) and item.command.kind == "SET_LIMITS" and item.limits and not item.refusal:
        return Published(item.version, item.offset, item.command, item.limits)
    return None


def _no_version(number: int, newest: int) -> InputError:
    return InputError(f"there is no version {number} of the limits: the newest is {newest}")


def require_second_person(by: str, approver: str | None) -> None:
    if approver is not None and not is_second_person(by, approver):
        raise InputError(f"--by and --approved-by must name two people, not {by!r} and {approver!r}")


def require_approval(changes: list[Change], by: str, reason: str | None, approver: str | None) -> None:
    """The engine would refuse these limits too. Saying so first keeps a refused attempt off the record."""
    require_second_person(by, approver)
    if needs_approver(changes) and not (reason and approver):
        raise InputError("not every change is tighter, so give --reason, and a second person as --approved-by")


def publish(
    connection: Connection, limits: Limits, based_on: int, by: str, reason: str, approver: str | None
) -> tuple[int, int]:
    """Replace version `based_on`, unless another has. Returns the new version and the command's offset."""
    if not all(account.trusts_proposals for account in limits.accounts.values()):
        connection.require("executions")
    command = limits_command(limits, by, reason, now(), based_on, approver)
    offset, in_force = send_command(connection, command), None
    for item in history(connection):
        if item.offset == offset:
            if item.refusal is None:
                return item.version, offset
            if in_force is not None and in_force.version != based_on:
                raise overtaken(based_on, in_force)
            raise ShieldError(f"nothing was changed: the shield refuses these limits, for {item.refusal}")
        in_force = _published(item) or in_force
    raise ShieldError("the limits were sent but cannot be read back: check `stream-shield limits history`")


def overtaken(based_on: int, newest: Published) -> ShieldError:
    return ShieldError(
        f"nothing was changed: these limits are based on version {based_on}, but version {newest.version}, from "
        f"{printable(newest.command.by)}, is in force. Merge with `limits show`, then `limits diff` again"
    )


def read_history(connection: Connection, since: int) -> tuple[list[Version], list[Drift]]:
    """Every attempt from version `since` on, and what they add up to."""
    versions: list[Version] = []
    moves: Counter[tuple[Place, str]] = Counter()
    first = last = None
    newest = 0
    for item in history(connection):
        command, newest = item.command, item.version
        if newest >= since and isinstance(command, Command) and command.kind == "SET_LIMITS":
            entry = Version(None, command.sent_at, command.by, command.approved_by, command.reason, item.refusal)
            versions.append(entry)
            if item.refusal is None and item.limits is not None:
                entry.version = newest
                changes: list[Change] = compare(last, item.limits) if last else []
                for change in changes:
                    setattr(entry, change.direction, getattr(entry, change.direction) + 1)
                    moves.update((place, change.limit) for place in change.places if first)
                entry.lacks_approval = needs_approver(changes) and not is_second_person(entry.by, entry.approved_by)
                first = first or item.limits
        last = item.limits
    if first is None or last is None:
        raise _no_version(since, newest)
    return versions, [
        Drift(c.direction, c.limit, c.before, c.after, c.places, _ratio(c.before, c.after), _steps(c, moves))
        for c in compare(first, last)
    ]


def _steps(change: Change, moves: Counter[tuple[Place, str]]) -> int:
    return max(1, *(moves[place, change.limit] for place in change.places))


def _ratio(before: Any, after: Any) -> float | None:
    if type(before) is float and type(after) is float and 0 < before < float("inf"):
        return after / before
    return None
