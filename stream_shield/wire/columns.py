"""Avro for large batches, through Arrow: several times quicker than record by record."""

import json
from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from operator import iadd
from typing import Any, Generic

import pyarrow as pa
import pyruhvro
from msgspec.structs import astuple

from stream_shield.model.messages import Check
from stream_shield.wire.codec import M
from stream_shield.wire.schemas import plain_schema, schema_text


class Columns(Generic[M]):
    def __init__(self, kind: type[M]) -> None:
        self._kind = kind
        self._avro = json.dumps(plain_schema(schema_text(kind)))
        self._arrow = pyruhvro.deserialize_array([], self._avro).schema
        self._places = [(kind.__struct_fields__.index(field.name), field.type) for field in self._arrow]
        self._fields = [name for name in kind.__struct_fields__ if name in self._arrow.names]

    def warm_up(self) -> None:
        self._bodies(pa.record_batch([_array((), type_) for type_ in self._arrow.types], schema=self._arrow))
        self.decode([])

    def table(self, messages: Sequence[M]) -> pa.RecordBatch:
        """At least one message, as a batch with the schema's columns."""
        values: list[Any] = reduce(iadd, map(astuple, messages), [])
        width = len(self._kind.__struct_fields__)
        arrays = [_array(values[place::width], type_) for place, type_ in self._places]
        return pa.RecordBatch.from_arrays(arrays, schema=self._arrow)

    def encode(self, messages: Sequence[M]) -> list[bytes]:
        return self._bodies(self.table(messages))

    def decode(self, bodies: list[bytes]) -> list[M] | None:
        """None if any body is faulty: the caller then finds which."""
        try:
            batch = pyruhvro.deserialize_array(bodies, self._avro)
            columns = [_values(batch.column(name)) for name in self._fields]
        except ValueError:
            return None
        # The decoder passes over trailing bytes. Writing the batch again shows them.
        return list(map(self._kind, *columns)) if self._bodies(batch) == bodies else None

    def _bodies(self, batch: pa.RecordBatch) -> list[bytes]:
        (chunk,) = pyruhvro.serialize_record_batch(batch, self._avro, 1)
        bodies: list[bytes] = chunk.to_pylist()
        return bodies


def _holds_checks(type_: pa.DataType) -> bool:
    return bool(pa.types.is_list(type_) and pa.types.is_struct(type_.value_type))


def _array(values: Sequence[Any], type_: pa.DataType) -> pa.Array:
    if not _holds_checks(type_):
        return pa.array(values, type_, from_pandas=False)
    checks = pa.array([astuple(check) for row in values for check in row], type_.value_type, from_pandas=False)
    return pa.ListArray.from_arrays(pa.array(accumulate(map(len, values), initial=0), pa.int32()), checks, type_)


def _values(column: pa.Array) -> list[Any]:
    if pa.types.is_string(column.type):
        # A batch repeats a few names. One object for each saves more than finding them costs.
        coded = column.dictionary_encode(null_encoding="encode")
        return list(map(coded.dictionary.to_pylist().__getitem__, coded.indices.to_pylist()))
    values: list[Any] = column.to_pylist()
    if _holds_checks(column.type):
        return [tuple([Check(**check) for check in row]) if row else () for row in values]
    return list(map(tuple, values)) if pa.types.is_list(column.type) else values
