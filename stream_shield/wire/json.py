"""JSON framing: one object with the schema's field names, and times as integer microseconds.

NaN and the infinities are written as strings, so that the output is strict JSON. They are read either way.
"""

from functools import cache
from typing import Any

import msgspec
import pydantic_core
from msgspec.structs import astuple

from stream_shield.engine.messages import Message
from stream_shield.wire.codec import Codec, M, UnreadableError


@cache
def named_form(kind: type[Message], is_closed: bool = False) -> type[msgspec.Struct]:
    """The message's wire fields, read and written by name. A closed form refuses any other field."""
    fields = [field for field in msgspec.structs.fields(kind) if field.name != "trace"]
    spec = [(f.name, f.type) if f.required else (f.name, f.type, f.default) for f in fields]
    return msgspec.defstruct(kind.__name__, spec, gc=False, forbid_unknown_fields=is_closed)


def to_json(message: Message) -> bytes:
    form = named_form(type(message))
    values = astuple(message)[: len(form.__struct_fields__)]
    text = msgspec.json.encode(form(*values))
    # msgspec is the quicker, but it writes NaN and the infinities as null.
    return text if text.count(b"null") == values.count(None) else dump_json(msgspec.to_builtins(form(*values)))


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
    def __init__(self, kind: type[M]) -> None:
        super().__init__(kind)
        self._decode_plain = msgspec.json.Decoder(named_form(kind, is_closed=True), strict=False).decode

    def encode(self, message: M) -> bytes:
        return to_json(message)

    def _parse(self, value: bytes) -> M:
        try:
            return self.kind(*astuple(self._decode_plain(value)))
        except (ValueError, OverflowError, RecursionError, msgspec.DecodeError):
            # A bare NaN, a field of the producer's own, or a fault to be named.
            return from_fields(self.kind, load_json(value))
