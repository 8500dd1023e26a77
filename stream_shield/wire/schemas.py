"""The Avro schemas of the messages."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from stream_shield.model.messages import Message

_PACKAGE = Path(__file__).parents[1]
# The wheel carries a copy inside the package; a checkout has the originals beside it.
FOLDER = _PACKAGE / "schemas" if (_PACKAGE / "schemas").is_dir() else _PACKAGE.parent / "schemas"


@cache
def schema_text(kind: type[Message]) -> str:
    return (FOLDER / f"{kind.__name__.lower()}.avsc").read_text(encoding="utf-8")


def released_texts(kind: type[Message]) -> list[str]:
    """Every version that has been released. Their records stay on topics for years."""
    return [path.read_text(encoding="utf-8") for path in FOLDER.glob(f"released/{kind.__name__.lower()}-*.avsc")]


def plain_schema(text: str) -> Any:
    """The schema without prose, and with times left as integers."""
    return json.loads(text, object_hook=_plain)


def _plain(node: dict[str, Any]) -> Any:
    if node.get("logicalType") == "timestamp-micros":
        return node.get("type")
    return {key: value for key, value in node.items() if key != "doc"}
