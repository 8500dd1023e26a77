"""Encodes and decodes a whole block of an incident file's messages through Arrow, many times faster than by record.

Avro writes a union as the branch's number and then its value. So a block in which every record takes the same branch
has the bytes of plain records with that number as a field, and Arrow needs no union type.
"""

import json
from collections.abc import Sequence
from io import BytesIO
from types import SimpleNamespace
from typing import Any

import fastavro
import pyarrow as pa
import pyruhvro

from stream_shield.model.messages import Decision, Order, Trace
from stream_shield.wire.columns import Columns


def _plain_record(item: dict[str, Any]) -> dict[str, Any]:
    place = {"incident_section": "string", "incident_partition": "int", "incident_branch": "int"}
    fields = [{"name": name, "type": kind} for name, kind in place.items()]
    return {"type": "record", "name": "Plain", "namespace": "stream_shield", "fields": fields + item["fields"]}


class BlockEncoder:
    """`item` is the schema of the union's branch number `branch`."""

    def __init__(self, kind: type[Decision] | type[Order], item: dict[str, Any], branch: int) -> None:
        self._columns: Columns[Any] = Columns(kind)
        self._schema = _plain_record(item)
        self._branch = branch

    def encode(self, section: str, partition: int, messages: Sequence[Decision | Order]) -> Any:
        """A block as fastavro's `write_block` takes it."""
        place = [pa.repeat(each, len(messages)) for each in (section, *pa.array([partition, self._branch], pa.int32()))]
        traces = pa.array([message.trace and message.trace.traceparent for message in messages], pa.string())
        names = [field["name"] for field in self._schema["fields"]]
        table = pa.record_batch([*place, *self._columns.table(messages).columns, traces], names)
        (records,) = pyruhvro.serialize_record_batch(table, json.dumps(self._schema), 1)
        return SimpleNamespace(num_records=len(messages), bytes_=BytesIO(b"".join(records.to_pylist())))


class BlockDecoder:
    """`item` is the schema that the file was written with. A field that it lacks takes its default."""

    def __init__(self, kind: type[Decision] | type[Order], item: dict[str, Any]) -> None:
        self._columns: Columns[Any] = Columns(kind)
        records = {"name": "records", "type": {"type": "array", "items": _plain_record(item)}}
        self._schema = json.dumps({"type": "record", "name": "Block", "fields": [records]})

    def decode(self, block: Any) -> list[Any]:
        # A count before the records and a zero after them make the block one Avro array.
        datum = BytesIO()
        fastavro.schemaless_writer(datum, "long", block.num_records)
        datum.write(block.bytes_.getvalue() + b"\0")
        records = pyruhvro.deserialize_array([datum.getvalue()], self._schema).column("records").values
        batch = pa.RecordBatch.from_struct_array(records)
        messages = self._columns.messages(batch)
        for message, traceparent in zip(messages, batch.column("traceparent").to_pylist(), strict=True):
            message.trace = traceparent and Trace(traceparent)
        return messages
