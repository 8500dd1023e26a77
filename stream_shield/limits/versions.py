"""How a `SET_LIMITS` command becomes the next version of the limits. Every reader of the control topic asks here."""

from typing import NamedTuple

from stream_shield.errors import RLSafetyError
from stream_shield.limits.changes import compare
from stream_shield.limits.file import parse_limits
from stream_shield.limits.resolved import Limits
from stream_shield.limits.stored import pack_limits, unpack_limits
from stream_shield.model.approvals import is_second_person
from stream_shield.model.messages import Command


class LimitsVersion(NamedTuple):
    """`packed` is `limits` in their stored form.

    `is_strict` holds from the first limits that were published resolved. Commands before that are judged as 0.2.0
    judged them, with no second name demanded, so that their version numbers stay what they were.
    """

    number: int
    limits: Limits
    packed: bytes
    is_strict: bool


def limits_command(
    limits: Limits, by: str, reason: str, at: int, based_on: int | None, approved_by: str | None = None
) -> Command:
    """The command that publishes these limits exactly as this release has resolved them."""
    command = Command("SET_LIMITS", by, reason, at, limits.text, approved_by=approved_by, based_on=based_on)
    command.resolved_limits = pack_limits(limits)
    return command


def next_version(in_force: LimitsVersion | None, command: Command) -> LimitsVersion:
    """Raises `RLSafetyError`, with the reason, if the command is refused and `in_force` stays."""
    number = 0 if in_force is None else in_force.number
    if command.based_on not in (None, number):
        raise RLSafetyError(f"they were written against version {command.based_on}, and {number} came first")
    text, packed = command.limits or "", command.resolved_limits
    is_strict = bool(packed) or (in_force is not None and in_force.is_strict)
    limits = unpack_limits(packed, text) if packed else parse_limits(text, first_defaults=True, is_strict=is_strict)
    if is_strict and in_force is not None and not is_second_person(command.by, command.approved_by):
        looser = sorted({change.limit for change in compare(in_force.limits, limits) if change.direction != "tighter"})
        if looser:
            raise RLSafetyError(f"they change {', '.join(looser)} other than by tightening, and have no second name")
    return LimitsVersion(number + 1, limits, packed or pack_limits(limits), is_strict)
