"""How a `SET_LIMITS` command becomes the next version of the limits. Every reader of the control topic asks here."""

from typing import NamedTuple

from stream_shield.errors import RLSafetyError
from stream_shield.limits.file import parse_limits
from stream_shield.limits.resolved import Limits
from stream_shield.limits.stored import pack_limits, unpack_limits
from stream_shield.model.messages import Command


class LimitsVersion(NamedTuple):
    """`packed` is `limits` in their stored form."""

    number: int
    limits: Limits
    packed: bytes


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
    limits = unpack_limits(packed, text) if packed else parse_limits(text, first_defaults=True)
    return LimitsVersion(number + 1, limits, packed or pack_limits(limits))
