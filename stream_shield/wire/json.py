"""JSON framing: one object with the schema's field names, and times as integer microseconds.

NaN and the infinities are written as strings, so that the output is strict JSON. They are read either way.
"""

from functools import cache
from typing import Any

import msgspec
import pydantic_core
from msgspec.structs import asdict

from stream_shield.model.messages import Command, Message
from stream_shield.wire.codec import Codec, M, UnreadableError
from stream_shield.wire.schemas import NOT_ON_THE_WIRE, wire_fields


@cache
def named_form(kind: type[Message]) -> type[msgspec.Struct]:
    """A struct with the message's wire fields alone, so that a record cannot set `trace`."""
    spec = [
        (f.name, f.type, msgspec.field(default=f.default, default_factory=f.default_factory))  # type: ignore[call-overload]
        for f in wire_fields(kind)
    ]
    return msgspec.defstruct(kind.__name__, spec, gc=False)


def to_fields(message: Message) -> dict[str, Any]:
    fields = asdict(message)
    fields.pop(NOT_ON_THE_WIRE, None)
    plain: dict[str, Any] = msgspec.to_builtins(fields)
    return plain


def from_fields(kind: type[M], fields: object) -> M:
    try:
        return kind(**asdict(msgspec.convert(fields, named_form(kind), strict=False)))
    except (msgspec.ValidationError, OverflowError) as error:
        raise UnreadableError(f"it is no {kind.__name__}: {error}"[:300]) from None


def refuse_unknown_fields(kind: type[Message], record: object) -> None:
    """A command must be obeyed whole or not at all. Other messages may carry fields that this release ignores.

    A newer field could narrow a RESUME, say, and to ignore it would lift more stops than its sender meant to.
    """
    if kind is Command and isinstance(record, dict):
        for name, value in record.items():
            if value is not None and name not in named_form(kind).__struct_fields__:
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
