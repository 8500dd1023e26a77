"""Reads records that were written with another Avro schema than this release's own."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import fastavro

from stream_shield.model.messages import Quote
from stream_shield.wire.codec import M, UnreadableError
from stream_shield.wire.reshaping import QuoteShape, Reshaper

MAX_SCHEMA_CHARS = 200_000
MAX_TYPES = 2000
MAX_DEPTH = 16
PRIMITIVES = ("boolean", "int", "long", "float", "double", "bytes", "string")


def read_body(value: bytes, start: int, schema: Any) -> Any:
    """The record that fills the value from `start` on."""
    stream = io.BytesIO(value)
    stream.seek(start)
    try:
        record = fastavro.schemaless_reader(stream, schema)
    except EOFError:
        raise UnreadableError("it is truncated") from None
    except (ValueError, IndexError, OverflowError, MemoryError) as error:
        raise UnreadableError(f"it is not valid Avro ({type(error).__name__})") from None
    if stream.tell() != len(value):
        raise UnreadableError(f"it has {len(value) - stream.tell()} trailing bytes")
    return record


def reader_for(
    kind: type[M], shape: QuoteShape, text: str, references: Sequence[str] = ()
) -> Callable[[bytes, int], M]:
    """Raises `UnreadableError` if the schema cannot give this message, or would let a record take unbounded work."""
    if len(text) + sum(map(len, references)) > MAX_SCHEMA_CHARS:
        raise UnreadableError(f"its schema has over {MAX_SCHEMA_CHARS:,} characters")
    try:
        named: dict[str, Any] = {}
        parsed = [fastavro.parse_schema(json.loads(each), named) for each in (*references, text)][-1]
        schema = _written_out(parsed, named, iter(range(MAX_TYPES)), 0)
        # Avro's schema resolution demands that record names match. Quotes are exempt: a feed names its own record.
        if schema["type"] != "record" or (kind is not Quote and schema["was"].rpartition(".")[2] != kind.__name__):
            raise UnreadableError(f"its schema is no {kind.__name__} record")
        reshape = Reshaper(kind, shape, schema)
        plain = fastavro.parse_schema(json.loads(json.dumps(schema), object_hook=_without_logical_type))
    except UnreadableError:
        raise
    except Exception as error:
        # fastavro raises many kinds of error for a bad schema, and a producer's schema must never crash the shield.
        raise UnreadableError(f"its schema is not valid Avro ({type(error).__name__})") from None
    return lambda value, start: reshape(read_body(value, start, plain))


def _without_logical_type(node: dict[str, Any]) -> dict[str, Any]:
    """Keeps fastavro from making datetimes and Decimals. `Reshaper` converts the values it needs, without rounding."""
    return {key: value for key, value in node.items() if key != "logicalType"}


def _written_out(node: Any, named: dict[str, Any], numbers: Iterator[int], depth: int) -> Any:
    """The type with every name replaced by its definition.

    It refuses types whose values take no bytes. Otherwise ten bytes could announce an array of 2**62 nulls.
    """
    number = next(numbers, None)
    if number is None or depth > MAX_DEPTH:
        raise UnreadableError(f"its schema is recursive, or has over {MAX_TYPES:,} types or {MAX_DEPTH} levels")

    def inner(child: Any) -> Any:
        return _written_out(child, named, numbers, depth + 1)

    if isinstance(node, list):
        return ["null" if branch in ("null", {"type": "null"}) else inner(branch) for branch in node]
    if isinstance(node, str):
        node = named.get(node, {"type": node})
    kind = node["type"]
    out = {key: node[key] for key in ("type", "logicalType", "scale", "size", "symbols") if key in node}
    if kind in ("record", "enum", "fixed"):
        out |= {"name": f"type{number}", "was": node["name"]}
    if kind == "record" and node["fields"]:
        out["fields"] = [{"name": each["name"], "type": inner(each["type"])} for each in node["fields"]]
    elif kind in ("array", "map"):
        part = "items" if kind == "array" else "values"
        out[part] = inner(node[part])
    elif not (kind in PRIMITIVES or kind == "enum" or (kind == "fixed" and node["size"] > 0)):
        raise UnreadableError("its schema has a type that takes no bytes, such as null outside a union")
    return out
