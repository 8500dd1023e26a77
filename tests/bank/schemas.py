"""Records as other producers would write them."""

import io
import json

import fastavro

from stream_shield.model.messages import Proposal
from stream_shield.wire.avro import single_object_header
from stream_shield.wire.json import to_fields
from stream_shield.wire.schemas import schema_text

PROPOSAL = Proposal("desk", "AAA", "rl", "e1", 1, 2, 30.0, 60.0, 1_700_000_000_000_000)


def changed(kind, drop=(), add=(), **types):
    """The kind's schema without some fields, with more in front, and with other types."""
    schema = json.loads(schema_text(kind))
    kept = [each | {"type": types.get(each["name"], each["type"])} for each in schema["fields"]]
    return schema | {"fields": [*add, *(each for each in kept if each["name"] not in drop)]}


def record_of(name, **types):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": value} for key, value in types.items()]}


def body(schema, fields):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, fields if isinstance(fields, dict) else to_fields(fields))
    return out.getvalue()


def single_object(schema, fields):
    return single_object_header(json.dumps(schema)) + body(schema, fields)


def confluent(schema_id, schema, fields):
    return b"\0" + schema_id.to_bytes(4) + body(schema, fields)


OLDER = changed(Proposal, drop=("settled_order_no", "limit_price"), step="int", proposed_qty="float")
NEWER = changed(Proposal, add=[{"name": "tags", "type": {"type": "map", "values": "string"}, "default": {"a": "b"}}])
