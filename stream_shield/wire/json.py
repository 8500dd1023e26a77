"""JSON framing: one object with the schema's field names, and times as integer microseconds.

NaN and the infinities are written as strings, so that the output is strict JSON. They are read either way.
"""

from functools import cache
from typing import Any

import msgspec
import pydantic_core
from msgspec.structs import astuple

from stream_shield.model.messages import Message
from stream_shield.wire.codec import Codec, M, UnreadableError


@cache
def named_form(kind: type[Message]) -> type[msgspec.Struct]:
    """The message's wire fields, read and written by name."""
    fields = [field for field in msgspec.structs.fields(kind) if field.name != "trace"]
    spec = [(f.name, f.type) if f.required else (f.name, f.type, f.default) for f in fields]
    return msgspec.defstruct(kind.__name__, spec, gc=False)


def to_fields(message: Message) -> dict[str, Any]:
    form = named_form(type(message))
    fields: dict[str, Any] = msgspec.to_builtins(form(*astuple(message)[: len(form.__struct_fields__)]))
    return fields


def from_fields(kind: type[M], fields: object) -> M:
    try:
        return kind(*astuple(msgspec.convert(fields, named_form(kind), strict=False)))
    except (msgspec.ValidationError, OverflowError) as error:
        raise UnreadableError(f"it is no {kind.__name__}: {error}"[:300]) from None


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
        return from_fields(self.kind, load_json(value))
