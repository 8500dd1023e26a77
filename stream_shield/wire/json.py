"""JSON framing: one object with the schema's field names, and times as integer microseconds.

NaN and the infinities are written as strings, so that the output is strict JSON. They are read either way.
"""

from functools import cache
from typing import Any, get_args

import msgspec
import pydantic_core
from msgspec.structs import asdict

from stream_shield.model.messages import Command, Message
from stream_shield.wire.codec import Codec, M, UnreadableError
from stream_shield.wire.schemas import NOT_ON_THE_WIRE, nested_fields, wire_fields, wire_names


@cache
def _not_plain(kind: type[Message]) -> list[str]:
    """The fields that need converting for JSON: tuples, which may hold structs, and bytes, which become base64."""
    return [*nested_fields(kind), *(f.name for f in wire_fields(kind) if bytes in (f.type, *get_args(f.type)))]


@cache
def _known(kind: type[Message]) -> frozenset[str]:
    return frozenset(wire_names(kind))


def to_fields(message: Message) -> dict[str, Any]:
    fields = asdict(message)
    fields.pop(NOT_ON_THE_WIRE, None)
    for name in _not_plain(type(message)):
        fields[name] = msgspec.to_builtins(fields[name])
    return fields


def from_fields(kind: type[M], fields: object) -> M:
    """Fields that are not in the message's schema are ignored, so a record cannot set `trace`."""
    if isinstance(fields, dict) and not (known := _known(kind)).issuperset(fields):
        fields = {name: value for name, value in fields.items() if name in known}
    try:
        return msgspec.convert(fields, kind, strict=False)
    except (msgspec.ValidationError, OverflowError) as error:
        raise UnreadableError(f"it is no {kind.__name__}: {error}"[:300]) from None


def refuse_unknown_fields(kind: type[Message], record: object) -> None:
    """A command must be obeyed whole or not at all. Other messages may carry fields that this release ignores.

    A newer field could narrow a RESUME, say, and to ignore it would lift more stops than its sender meant to.
    """
    if kind is Command and isinstance(record, dict):
        for name, value in record.items():
            if value is not None and name not in wire_names(kind):
                raise UnreadableError(f"it has the field {name!r:.100}, which this release does not know: upgrade it")


def dump_json(value: object) -> bytes:
    return pydantic_core.to_json(value, inf_nan_mode="strings")


def load_json(text: bytes) -> Any:
    try:
        return pydantic_core.from_json(text)
    except ValueError as error:
        raise UnreadableError(f"it is not valid JSON: {error}") from None


class JsonCodec(Codec[M]):
    def encode(self, message: M) -> bytes:
        return dump_json(to_fields(message))

    def _parse(self, value: bytes) -> M:
        record = load_json(value)
        refuse_unknown_fields(self.kind, record)
        return from_fields(self.kind, record)
