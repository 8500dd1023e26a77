"""The Avro schemas of the messages."""

import json
from collections.abc import KeysView
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_origin

import msgspec

from stream_shield.model.messages import Message

NOT_ON_THE_WIRE = "trace"
"""The one field of a message that no schema has. It travels in the record's Kafka headers."""

_PACKAGE = Path(__file__).parents[1]
# The wheel carries a copy inside the package; a checkout has the originals beside it.
FOLDER = _PACKAGE / "schemas" if (_PACKAGE / "schemas").is_dir() else _PACKAGE.parent / "schemas"


@cache
def schema_text(kind: type[Message]) -> str:
    return (FOLDER / f"{kind.__name__.lower()}.avsc").read_text(encoding="utf-8")


def released_texts(kind: type[Message]) -> list[str]:
    """Every version that has been released. Their records stay on topics for years."""
    return [path.read_text(encoding="utf-8") for path in FOLDER.glob(f"released/{kind.__name__.lower()}-*.avsc")]


def wire_fields(kind: type[Message]) -> list[msgspec.structs.FieldInfo]:
    return [field for field in msgspec.structs.fields(kind) if field.name != NOT_ON_THE_WIRE]


@cache
def wire_names(kind: type[Message]) -> KeysView[str]:
    """In the struct's order."""
    return dict.fromkeys(field.name for field in wire_fields(kind)).keys()


def nested_fields(kind: type[Message]) -> dict[str, Any]:
    """The type of each field that is a tuple. Avro libraries give its value as a list, and structs in it as dicts."""
    return {
        field.name: field.type
        for field in wire_fields(kind)
        if any(get_origin(each) is tuple for each in (field.type, *get_args(field.type)))
    }


def plain_schema(text: str) -> Any:
    """The schema without its `doc` texts, and with timestamps as plain longs, so that no library makes datetimes."""
    return json.loads(text, object_hook=_plain)


def _plain(node: dict[str, Any]) -> Any:
    if node.get("logicalType") == "timestamp-micros":
        return node.get("type")
    return {key: value for key, value in node.items() if key != "doc"}
