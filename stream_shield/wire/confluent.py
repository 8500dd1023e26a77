"""The Confluent wire format: a zero byte, the schema's id in a Schema Registry, and the record."""

import json
from collections.abc import Sequence
from contextlib import suppress

from stream_shield.errors import ShieldError
from stream_shield.wire.avro import AvroCodec, Reader
from stream_shield.wire.codec import M, RegistryDownError, UnreadableError
from stream_shield.wire.registry import Registry
from stream_shield.wire.reshaping import OWN_SHAPE, QuoteShape
from stream_shield.wire.schema_lookups import Lookups
from stream_shield.wire.schemas import schema_text

PREFIX_BYTES = {b"\0": 5, b"\1": 17}
"""By first byte, the length of the prefix that names the schema: 0 starts a 4-byte id, and 1 a 16-byte GUID.

A producer may send the prefix in a Kafka header instead. The consumer then puts it in front of the value.
"""


def prefix_in(value: bytes | None) -> bytes | None:
    size = PREFIX_BYTES.get(value[:1], 0) if value else 0
    return value[:size] if value and 0 < size <= len(value) else None


class ConfluentCodec(AvroCodec[M]):
    """It still reads single-object framing, so a registry can be brought in while the topics are in use."""

    def __init__(
        self,
        kind: type[M],
        registry: Registry,
        subject: str,
        writers: Sequence[str] = (),
        shape: QuoteShape = OWN_SHAPE,
        writes_ids: bool = True,
    ) -> None:
        super().__init__(kind, writers, shape)
        self._registry, self._subject = registry, subject
        self._lookups = Lookups(registry, subject, self._reader_for)
        self._lacks_id = writes_ids

    def prepare_to_write(self) -> None:
        if self._lacks_id:
            text = json.dumps(json.loads(schema_text(self.kind)))
            self.header, self._lacks_id = self._registry.id_for(self._subject, text), False

    def warm_up(self) -> None:
        """Also fetch the subject's schemas, so that their records can still be read if the registry goes down."""
        super().warm_up()
        # The first record that needs the subject will ask again.
        with suppress(ShieldError):
            self._lookups.list_subject()

    def encode(self, message: M) -> bytes:
        self.prepare_to_write()
        return super().encode(message)

    def encode_all(self, messages: Sequence[M]) -> list[bytes]:
        self.prepare_to_write()
        return super().encode_all(messages)

    def _reader(self, value: bytes) -> tuple[Reader[M], int]:
        prefix = prefix_in(value)
        if prefix is None:
            return super()._reader(value)
        found = self._read_own if prefix == self.header else self._lookups.get(prefix)
        if found is None:
            self._lookups.want([prefix])
            raise RegistryDownError("its schema has not been looked up yet")
        if isinstance(found, str):
            raise UnreadableError(found)
        return found, len(prefix)

    def decode_all(self, values: Sequence[bytes | None]) -> Sequence[M | UnreadableError]:
        results = super().decode_all(values)
        if len(results) < len(values):
            prefixes = dict.fromkeys(map(prefix_in, values[len(results) :]))
            self._lookups.want(prefix for prefix in prefixes if prefix and prefix != self.header)
        return results

    def wait(self, seconds: float) -> ShieldError | None:
        self._lookups.wait(seconds)
        return self._lookups.trouble

    def _misframed(self, value: bytes) -> str:
        return "it is truncated" if value[:1] in PREFIX_BYTES else super()._misframed(value)
