"""Avro single-object encoding: two marker bytes, the schema's fingerprint, and the record."""

import io
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import fastavro
import msgspec
from fastavro.schema import fingerprint, to_parsing_canonical_form
from msgspec.structs import asdict

from stream_shield.model.messages import Alert, Command
from stream_shield.wire.codec import Codec, M, RegistryDownError, UnreadableError
from stream_shield.wire.foreign_schemas import read_body, reader_for
from stream_shield.wire.reshaping import OWN_SHAPE, QuoteShape
from stream_shield.wire.schemas import nested_fields, plain_schema, released_texts, schema_text

if TYPE_CHECKING:
    from stream_shield.wire.columns import Columns

Reader: TypeAlias = Callable[[bytes, int], M]
"""Reads a message from a Kafka record's value, given the index at which the header ends."""

MARKER = b"\xc3\x01"
HEADER_BYTES = 10
WRITTEN_AT_ONCE = 32
READ_AT_ONCE = 100
"""The smallest batches that go through Arrow. For fewer records its fixed cost outweighs its speed."""


def single_object_header(schema: str) -> bytes:
    return MARKER + bytes.fromhex(fingerprint(to_parsing_canonical_form(json.loads(schema)), "CRC-64-AVRO"))


class AvroCodec(Codec[M]):
    """It writes this release's schema. It also reads every released one, and those in `writers`."""

    def __init__(self, kind: type[M], writers: Sequence[str] = (), shape: QuoteShape = OWN_SHAPE) -> None:
        super().__init__(kind)
        self.header = self._own_header = single_object_header(schema_text(kind))
        self._schema = fastavro.parse_schema(plain_schema(schema_text(kind)))
        self._nested = nested_fields(kind)
        self._comes_in_batches = kind not in (Alert, Command)
        self._writers, self._shape = writers, shape

    @cached_property
    def _columns(self) -> "Columns[M]":
        from stream_shield.wire.columns import Columns

        return Columns(self.kind)

    @cached_property
    def _readers(self) -> dict[bytes, Reader[M] | str]:
        """For each known header, its schema's reader, or the reason why its records cannot be read."""
        readers: dict[bytes, Reader[M] | str] = {}
        for text in [*released_texts(self.kind), *self._writers]:
            try:
                readers[single_object_header(text)] = self._reader_for(text, [])
            except UnreadableError as error:
                readers[single_object_header(text)] = str(error)
        # A fingerprint ignores logical types. A schema in `writers` that differs from ours only in its unit of time
        # therefore has our fingerprint, and must take precedence.
        return {self._own_header: self._read_own} | readers

    def _reader_for(self, text: str, references: list[str]) -> Reader[M]:
        with suppress(ValueError, RecursionError):
            if plain_schema(text) == plain_schema(schema_text(self.kind)):
                return self._read_own
        return reader_for(self.kind, self._shape, text, references)

    def warm_up(self) -> None:
        self._header_if_own(self._own_header)
        if self._comes_in_batches:
            self._columns.warm_up()

    def encode(self, message: M) -> bytes:
        record = asdict(message)
        for name in self._nested:
            if record[name]:
                record[name] = msgspec.to_builtins(record[name])
        out = io.BytesIO()
        out.write(self.header)
        fastavro.schemaless_writer(out, self._schema, record, disable_tuple_notation=True)
        return out.getvalue()

    def _parse(self, value: bytes) -> M:
        if value.startswith(self._own_header) and not self._writers:
            return self._read_own(value, HEADER_BYTES)
        read, start = self._reader(value)
        return read(value, start)

    def _reader(self, value: bytes) -> tuple[Reader[M], int]:
        found = self._readers.get(value[:HEADER_BYTES]) or self._misframed(value)
        if isinstance(found, str):
            raise UnreadableError(found)
        return found, HEADER_BYTES

    def _read_own(self, value: bytes, start: int) -> M:
        record = read_body(value, start, self._schema)
        for name, type_ in self._nested.items():
            record[name] = () if record[name] == [] else msgspec.convert(record[name], type_)
        return self.kind(**record)

    def _misframed(self, value: bytes) -> str:
        if value.startswith(MARKER):
            return (
                f"its fingerprint {value[2:10].hex()} is of no known {self.kind.__name__} schema, "
                "and none in the folder of the writer_schemas setting has it"
            )
        if value.startswith(b"{"):
            return "it looks like JSON, and the topic is not in the json_topics setting"
        if value.startswith(b"\0"):
            return (
                "it is not in Avro single-object framing, and Confluent framing needs the schema_registry.url setting"
            )
        return "it is not in Avro single-object framing"

    def encode_all(self, messages: Sequence[M]) -> list[bytes]:
        if len(messages) < WRITTEN_AT_ONCE or not self._comes_in_batches:
            return super().encode_all(messages)
        header = self.header
        return [header + body for body in self._columns.encode(messages)]

    def decode_all(self, values: Sequence[bytes | None]) -> Sequence[M | UnreadableError]:
        if len(values) >= READ_AT_ONCE and self._comes_in_batches and (header := self._header_if_own(values[0] or b"")):
            start, most = len(header), self.max_bytes
            bodies = [value[start:] for value in values if value and value[:start] == header and len(value) <= most]
            if len(bodies) == len(values) and (messages := self._columns.decode(bodies)) is not None:
                return messages
        return super().decode_all(values)

    def _header_if_own(self, value: bytes) -> bytes | None:
        """The value's header, if it stands for this release's schema."""
        try:
            read, start = self._reader(value)
        except (UnreadableError, RegistryDownError):
            return None
        return value[:start] if read == self._read_own else None
