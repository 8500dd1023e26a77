"""How a `SET_LIMITS` command becomes the next version of the limits. Every reader of the control topic asks here."""

from dataclasses import dataclass, replace

from stream_shield.errors import RLSafetyError
from stream_shield.limits.changes import compare
from stream_shield.limits.file import parse_limits
from stream_shield.limits.resolved import Limits
from stream_shield.limits.stored import pack_limits, unpack_limits
from stream_shield.model.approvals import is_second_person
from stream_shield.model.messages import Command


@dataclass(frozen=True)
class LimitsVersion:
    """`packed` is `limits` in their stored form.

    `is_strict` holds from the first limits that were published resolved. Commands before that are judged as 0.2.0
    judged them, with no second name demanded, so that their version numbers stay what they were.

    Limits with an `until` lapse then, and `fallback` takes their place. It has the next version number from the start,
    so that no reader needs a clock to number what follows.
    """

    number: int
    limits: Limits
    packed: bytes
    is_strict: bool
    until: int | None = None
    fallback: "LimitsVersion | None" = None
    follows_lapse: bool = False


def limits_command(
    limits: Limits,
    by: str,
    reason: str,
    at: int,
    based_on: int | None,
    approved_by: str | None = None,
    until: int | None = None,
) -> Command:
    """The command that publishes these limits exactly as this release has resolved them."""
    command = Command("SET_LIMITS", by, reason, at, limits.text, approved_by=approved_by, based_on=based_on)
    command.resolved_limits, command.until = pack_limits(limits), until
    return command


def next_version(in_force: LimitsVersion | None, command: Command) -> LimitsVersion:
    """Raises `RLSafetyError`, with the reason, if the command is refused and `in_force` stays."""
    lasting = None if in_force is None else in_force.fallback or in_force
    number = 0 if lasting is None else lasting.number
    # A reader that knows whether temporary limits have lapsed, and one that does not, must judge alike.
    if command.based_on not in (None, number) and not (
        lasting and lasting.follows_lapse and command.based_on == number - 1
    ):
        raise RLSafetyError(f"they were written against version {command.based_on}, and {number} came first")
    text, packed = command.limits or "", command.resolved_limits
    is_strict = bool(packed) or (lasting is not None and lasting.is_strict)
    limits = unpack_limits(packed, text) if packed else parse_limits(text, first_defaults=True, is_strict=is_strict)
    if lasting is not None:
        _judge(command, lasting, limits, is_strict)
        if lasting.limits.exchanges.keys() - limits.exchanges.keys():
            # A book that is dropped while held keeps its last limits, and so needs its calendar.
            limits, packed = _with_calendars_of(lasting.limits, limits), None
    version = LimitsVersion(number + 1, limits, packed or pack_limits(limits), is_strict)
    if command.until is None:
        return version
    if lasting is None:
        raise RLSafetyError("the first limits cannot lapse, since there are none to go back to")
    restored = _with_calendars_of(limits, lasting.limits)
    fallback = LimitsVersion(number + 2, restored, pack_limits(restored), is_strict, follows_lapse=True)
    return replace(version, until=command.until, fallback=fallback)


def _with_calendars_of(other: Limits, limits: Limits) -> Limits:
    """`limits`, and the calendars that only `other` has. `copy` cannot copy a compiled class."""
    return Limits(limits.text, limits.accounts, limits.books, other.exchanges | limits.exchanges, limits.firm)


def _judge(command: Command, lasting: LimitsVersion, limits: Limits, is_strict: bool) -> None:
    """Changes count from the limits that last, so that a temporary loosening is not made permanent by one name."""
    needs_name = is_strict and not is_second_person(command.by, command.approved_by)
    if not needs_name and command.until is None:
        return
    changes = compare(lasting.limits, limits)
    looser = sorted({change.limit for change in changes if change.direction != "tighter"})
    tighter = sorted({change.limit for change in changes if change.direction == "tighter"})
    if needs_name and looser:
        raise RLSafetyError(f"they change {', '.join(looser)} other than by tightening, and have no second name")
    if command.until is not None and tighter:
        raise RLSafetyError(f"they tighten {', '.join(tighter)}, which would loosen by itself when they lapse")
