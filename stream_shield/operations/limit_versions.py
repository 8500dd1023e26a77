"""The numbered versions of the limits: publishing the next, and how far they have drifted."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from stream_shield.errors import InputError, ShieldError
from stream_shield.files.text import printable
from stream_shield.kafka.connection import Connection, now
from stream_shield.kafka.control_log import Item, history
from stream_shield.limits.changes import Change, Place, compare, needs_approver
from stream_shield.limits.resolved import Limits
from stream_shield.model.approvals import is_second_person
from stream_shield.model.messages import SHIELD, Command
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
    """True if it loosened a limit with no second name, which only release 0.2.0 allowed."""
    until: int | None = None


class Drift(Change):
    """A change over several versions. `ratio` is after over before, and `steps` the versions that moved it."""

    ratio: float | None
    steps: int


class Published(Struct):
    version: int
    offset: int
    command: Command
    limits: Limits
    lasting: Limits
    """`limits`, or if they are temporary, those that they fall back to."""


def _attempts(connection: Connection) -> Iterator[tuple[Item, Command]]:
    """Each `SET_LIMITS` command, and in the same form each lapse of temporary limits that has come."""
    lapse: tuple[Item, Command] | None = None
    for item in history(connection):
        if isinstance(command := item.command, Command) and command.kind == "SET_LIMITS":
            if lapse is not None and lapse[1].sent_at <= command.sent_at:
                yield lapse
                lapse = None
            yield item, command
            if item.refusal is None:
                lapse = None
                if command.until is not None:
                    lapsed = Command("SET_LIMITS", SHIELD, f"version {item.version} lapsed", command.until)
                    lapse = Item(item.offset, lapsed, item.version + 1, item.fallback, None), lapsed
    if lapse is not None and lapse[1].sent_at <= now():
        yield lapse


def find_version(connection: Connection, number: int | None = None) -> Published | None:
    """That version, or by default the one in force. None if no limits have been published."""
    found = None
    for item, command in _attempts(connection):
        if item.limits is not None and item.refusal is None:
            found = Published(item.version, item.offset, command, item.limits, item.fallback or item.limits)
            if found.version == number:
                return found
    if number is not None:
        raise _no_version(number, found.version if found else 0)
    return found


def _no_version(number: int, newest: int) -> InputError:
    return InputError(f"there is no version {number} of the limits: the newest is {newest}")


def require_second_person(by: str, approver: str | None) -> None:
    if approver is not None and not is_second_person(by, approver):
        raise InputError(f"--by and --approved-by must name two people, not {by!r} and {approver!r}")


def require_approval(current: Published, limits: Limits, command: Command) -> None:
    """The engine would refuse these limits too. Saying so first keeps a refused attempt off the record."""
    require_second_person(command.by, command.approved_by)
    changes = compare(current.lasting, limits)
    if command.until is not None and (tighter := {each.limit for each in changes if each.direction == "tighter"}):
        raise InputError(
            f"{', '.join(sorted(tighter))} would loosen again at --until: apply what is tighter without it"
        )
    if needs_approver(changes) and not (command.reason and command.approved_by):
        since = "" if current.lasting is current.limits else f" than before the temporary version {current.version}"
        raise InputError(f"not every change is tighter{since}, so give --reason, and a second person as --approved-by")


def publish(connection: Connection, limits: Limits, command: Command) -> tuple[int, int]:
    """Replace the version that `command` is based on, unless another has. Returns the new version and its offset."""
    if not all(account.trusts_proposals for account in limits.accounts.values()):
        connection.require("executions")
    offset = send_command(connection, command)
    for item in history(connection):
        if item.offset == offset:
            if item.refusal is None:
                return item.version, offset
            in_force = find_version(connection)
            if in_force is not None and in_force.version != command.based_on:
                raise overtaken(command.based_on or 0, in_force)
            raise ShieldError(f"nothing was changed: the shield refuses these limits, for {item.refusal}")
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
    for item, command in _attempts(connection):
        is_taken = item.refusal is None and item.limits is not None
        newest = item.version if is_taken else newest
        if newest >= since:
            entry = Version(None, command.sent_at, command.by, command.approved_by, command.reason, item.refusal)
            entry.until = command.until
            versions.append(entry)
            if is_taken and item.limits is not None:
                entry.version = newest
                changes: list[Change] = compare(last, item.limits) if last else []
                for change in changes:
                    setattr(entry, change.direction, getattr(entry, change.direction) + 1)
                    moves.update((place, change.limit) for place in change.places if first)
                # A lapse has no text, and needs no name.
                is_approved = command.limits is None or is_second_person(entry.by, entry.approved_by)
                entry.lacks_approval = needs_approver(changes) and not is_approved
                first = first or item.limits
        last = item.limits if is_taken else last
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
