"""The JSON lines that `simulate` reads, and that `simulate`, `replay` and `watch` write."""

import codecs
from collections.abc import Iterator
from typing import BinaryIO, TypeAlias

from stream_shield.errors import InputError
from stream_shield.files.toml import unknown_key
from stream_shield.model.messages import Command, Execution, Message, Parent, Proposal, Quote
from stream_shield.wire.codec import MAX_RECORD_BYTES
from stream_shield.wire.json import dump_json, from_fields, load_json, to_fields
from stream_shield.wire.schemas import wire_names

Event: TypeAlias = Quote | Proposal | Parent | Execution | Command

KINDS: dict[str, type[Event]] = {
    "quote": Quote,
    "proposal": Proposal,
    "parent": Parent,
    "execution": Execution,
    "command": Command,
}
KEYS = {name: frozenset({"type", "at", *wire_names(kind)}) for name, kind in KINDS.items()}
MAX_LINE_BYTES = 2 * MAX_RECORD_BYTES[Command]
LAST_MOMENT = 32_503_680_000_000_000
"""The year 3000. A later `at` is nanoseconds by mistake."""


def output_line(message: Message) -> bytes:
    return dump_json({"type": type(message).__name__.lower()} | to_fields(message)) + b"\n"


def event_line(message: Event, at: int) -> bytes:
    return dump_json({"type": type(message).__name__.lower(), "at": at} | to_fields(message)) + b"\n"


def read_events(file: BinaryIO, name: str) -> Iterator[tuple[int, Event | None]]:
    """Each line's clock reading and its message, or None for a tick."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
        try:
            if len(line) == MAX_LINE_BYTES:
                raise InputError(f"it is over the limit of {MAX_LINE_BYTES:,} bytes")
            if text := line.removeprefix(codecs.BOM_UTF8).strip():
                yield _event(text)
        except InputError as error:
            raise InputError(f"{name}, line {number}: {error}") from None


def _event(text: bytes) -> tuple[int, Event | None]:
    if not (text.startswith(b"{") and isinstance(fields := load_json(text), dict)):
        raise InputError("each line must be one JSON object, with no list round them and no comments")
    name, at = str(fields.pop("type", None)).lower(), fields.pop("at", None)
    if name != "tick" and name not in KINDS:
        raise InputError(f"type must be one of {', '.join(KINDS)} or tick")
    if type(at) is not int or not 0 <= at < LAST_MOMENT:
        raise InputError("at must be the shield's clock, in whole microseconds since 1970")
    if name == "tick":
        return at, None
    if not KEYS[name].issuperset(fields):
        key = min(fields.keys() - KEYS[name])
        raise InputError(f"{key[:100]}: {unknown_key(key[:100], KEYS[name])}")
    fields.setdefault("sent_at", at)
    return at, from_fields(KINDS[name], fields)
