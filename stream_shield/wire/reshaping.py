"""Makes a message from a record of another shape: an older or newer schema, or a desk's own quotes."""

import datetime as dt
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from typing import Any, Generic

from stream_shield.model.messages import Quote
from stream_shield.wire.codec import M, UnreadableError
from stream_shield.wire.json import JsonCodec, from_fields, load_json, refuse_unknown_fields
from stream_shield.wire.schemas import wire_fields

TIMES = ("sent_at", "send_by", "decided_at", "as_of", "start_at", "end_at", "until")
NANOS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
TIMESTAMPS = {"timestamp-millis": "ms", "timestamp-micros": "us", "timestamp-nanos": "ns"}
MAX_SCALE = 38
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


@dataclass(frozen=True)
class QuoteShape:
    """A feed's own name for each field of a quote, and the units of its times and prices.

    The units apply to plain numbers only: an Avro timestamp or decimal states its unit in the schema.
    """

    fields: Mapping[str, str] = field(default_factory=dict)
    time_unit: str = "us"
    price_scale: int = 0


OWN_SHAPE = QuoteShape()


class Reshaper(Generic[M]):
    """Fields that the record lacks take their defaults. Extra fields are ignored, except in a command.

    `schema` is the writer's Avro schema, with each named type replaced by its definition. It is None for JSON.
    """

    def __init__(self, kind: type[M], shape: QuoteShape = OWN_SHAPE, schema: Any = None) -> None:
        self._kind = kind
        self._sources: list[tuple[str, list[str], Callable[[Any], Any] | None]] = []
        for wanted in wire_fields(kind):
            is_needed = wanted.required or wanted.name in shape.fields
            if not is_needed and shape != OWN_SHAPE:
                # A desk's feed may have a `volume` or a `status` that means something else, so each must be named.
                continue
            path = shape.fields.get(wanted.name, wanted.name).split(".")
            written = {} if schema is None else _type_at(schema, path)
            if written is not None:
                self._sources.append((wanted.name, path, _converter(wanted.name, written, shape)))
            elif is_needed:
                remedy = ": name the feed's own in the quote_fields setting" if kind is Quote else ""
                raise UnreadableError(f"its schema has no field {'.'.join(path)}{remedy}")

    def __call__(self, record: Any) -> M:
        refuse_unknown_fields(self._kind, record)
        fields = {}
        for name, path, convert in self._sources:
            try:
                value = record
                for part in path:
                    value = value[part]
                fields[name] = value if convert is None or value is None else convert(value)
            except (LookupError, TypeError, ValueError, ArithmeticError):
                raise UnreadableError(f"its field {'.'.join(path)} is missing, or is no valid {name}") from None
        return from_fields(self._kind, fields)


class MappedJsonCodec(JsonCodec[Quote]):
    """Reads a desk's own quotes from JSON."""

    def __init__(self, shape: QuoteShape) -> None:
        super().__init__(Quote)
        self._reshape = Reshaper(Quote, shape)

    def _parse(self, value: bytes) -> Quote:
        return self._reshape(load_json(value))


def _type_at(schema: Any, path: list[str]) -> dict[str, Any] | None:
    """The type of the field at that path of names, or None if the schema has no such field."""
    if isinstance(schema, list):
        branches = [branch for branch in schema if branch != "null"]
        if len(branches) > 1 and any(isinstance(branch, dict) and "logicalType" in branch for branch in branches):
            raise UnreadableError("its schema has a union in which the unit of a value cannot be told")
        return _type_at(branches[0], path) if branches else {}
    node = schema if isinstance(schema, dict) else {}
    if not path:
        return node
    found = [each["type"] for each in node.get("fields", ()) if each["name"] == path[0]]
    return _type_at(found[0], path[1:]) if found else None


def _converter(name: str, written: dict[str, Any], shape: QuoteShape) -> Callable[[Any], Any] | None:
    logical = written.get("logicalType")
    if name in TIMES or logical in TIMESTAMPS:
        if logical not in (None, *TIMESTAMPS):
            raise UnreadableError(f"its schema has {name} as {logical!r:.40}, which is no moment in UTC")
        return partial(_micros, NANOS[TIMESTAMPS[logical] if logical else shape.time_unit])
    if logical == "decimal":
        scale = written.get("scale", 0)
        if type(scale) is not int or not 0 <= scale <= MAX_SCALE:
            raise UnreadableError(f"its schema gives {name} a scale outside 0 to {MAX_SCALE}")
        return lambda value: int.from_bytes(value, signed=True) / 10**scale
    if name in ("bid", "ask") and shape.price_scale:
        return lambda value: float(Decimal(str(value)).scaleb(-shape.price_scale))
    return _symbol if name == "symbol" else None


def _symbol(value: Any) -> Any:
    """Some feeds number their instruments."""
    return str(value) if type(value) is int else value


def _micros(nanos_in_unit: int, value: Any) -> int:
    if isinstance(value, str):
        if not value.replace(".", "", 1).isdecimal():
            # A time with no zone cannot be subtracted from the epoch, and so is refused.
            return (dt.datetime.fromisoformat(value) - _EPOCH) // dt.timedelta(microseconds=1)
        value = Decimal(value[:40])
    if type(value) not in (int, float, Decimal):
        raise TypeError
    return int((Decimal(repr(value)) if type(value) is float else value) * nanos_in_unit // 1000)
