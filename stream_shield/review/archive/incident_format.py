"""The incident file's format.

It is an Avro container whose blocks each hold one section of one partition. The last block is the `Summary`, with a
digest of every byte before it, since a container that is cut between blocks would otherwise look whole.

Format 2 adds the `alerts` section, and lists the file's sections in its header. Its decisions and orders start at the
journal's snapshot, where those of format 1 start at the window. Its control records have every field of a
command. In either format a journal page is stored as it was made, and has its own format.
"""

import hashlib
from collections.abc import Iterator
from types import NoneType
from typing import Any, BinaryIO, get_args, get_origin

import msgspec

from stream_shield.model.messages import Alert, Decision, Order
from stream_shield.review.archive.base import ControlRow
from stream_shield.wire.schemas import plain_schema, schema_text

FORMAT_KEY, SECTIONS_KEY = "stream_shield.incident", "stream_shield.sections"
FORMAT = "2"
READABLE_FORMATS = "1", "2"
SECTIONS = "journal", "decisions", "orders", "alerts", "control", "summary"
SECTIONS_OF_FORMAT_1 = "journal", "decisions", "orders", "control", "summary"
SUMMARY = "partitions", "since", "until", "first_at", "last_at"


def incident_schema() -> dict[str, Any]:
    control = {field.name: _avro_type(field.type) for field in msgspec.structs.fields(ControlRow)}
    window = dict.fromkeys(SUMMARY, "long")
    items = [
        _record(
            "Page", "A journal page. A replay can start after starts_at.", starts_at=["null", "long"], page="bytes"
        ),
        _with_trace(Decision),
        _with_trace(Order),
        _record("Control", "A record of the control topic.", **control),
        _record("Summary", "The window, and the digest of all the bytes before this block.", **window, sha256="string"),
        plain_schema(schema_text(Alert)),
    ]
    doc = "A part of a stream-shield incident. Times are microseconds since 1970."
    return _record("Incident", doc, section="string", partition="int", item=items)


def branch_of(schema: dict[str, Any], name: str) -> tuple[int, dict[str, Any]]:
    """The place and the schema of one kind of item, in the schema of an incident file."""
    (items,) = (field["type"] for field in schema["fields"] if field["name"] == "item")
    return next((place, item) for place, item in enumerate(items) if _short_name(item) == name)


def names_in(schema: Any, path: str = "") -> Iterator[str]:
    """Every record, field and enum value of a schema, as in `Decision.checks`."""
    if isinstance(schema, list):
        for branch in schema:
            yield from names_in(branch, path)
    elif isinstance(schema, dict):
        yield from names_in(schema.get("items") or schema.get("values"), path)
        yield from (f"{path} = {symbol}" for symbol in schema.get("symbols", ()))
        for field in schema.get("fields", ()):
            yield (name := f"{_short_name(schema)}.{field['name']}")
            yield from names_in(field["type"], name)


def digest(file: BinaryIO, size: int, summary: dict[str, Any]) -> str:
    """Of the summary's numbers, in decimal with spaces between, and then the file's first `size` bytes."""
    file.seek(0)
    sha256 = hashlib.sha256(" ".join(str(summary[name]) for name in SUMMARY).encode())
    while size and (chunk := file.read(min(size, 2**20))):
        sha256.update(chunk)
        size -= len(chunk)
    return sha256.hexdigest()


def _record(name: str, doc: str, **fields: Any) -> dict[str, Any]:
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "namespace": "stream_shield", "doc": doc, "fields": listed}


def _avro_type(annotation: Any) -> Any:
    if get_origin(annotation) is tuple:
        return {"type": "array", "items": _avro_type(get_args(annotation)[0])}
    names = {NoneType: "null", bool: "boolean", int: "long", float: "double", str: "string", bytes: "bytes"}
    return [_avro_type(each) for each in reversed(get_args(annotation))] or names[annotation]


def _with_trace(kind: type[Decision] | type[Order]) -> dict[str, Any]:
    schema: dict[str, Any] = plain_schema(schema_text(kind))
    schema["fields"].append({"name": "traceparent", "type": ["null", "string"]})
    return schema


def _short_name(record: dict[str, Any]) -> str:
    return str(record["name"]).rpartition(".")[2]
