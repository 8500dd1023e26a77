"""Bounds a fetched record's key and headers, and drops the headers that the shield does not read."""

from collections.abc import Sequence
from typing import Any

from confluent_kafka import Message

SCHEMA_ID_HEADER = "__value_schema_id"
COMMAND_FORMAT_HEADER = "stream-shield-command-format"
KEPT_HEADERS = frozenset({"traceparent", "tracestate", SCHEMA_ID_HEADER, COMMAND_FORMAT_HEADER})
MAX_HEADER_BYTES = 512
MAX_KEY_BYTES = 512


def trim(records: Sequence[Message]) -> None:
    # For a name that is not UTF-8, `headers` sets an error and still returns a half-built list, which crashes whoever
    # reads it. A call through `map` raises that error; a direct one, once the interpreter has optimised it, does not.
    each_headers = map(Message.headers, records)
    for record in records:
        try:
            headers: Any = next(each_headers)
        except (SystemError, UnicodeDecodeError):
            record.set_headers(headers := [])
        if headers:
            kept = {name: v for name, v in headers if name in KEPT_HEADERS and v and len(v) <= MAX_HEADER_BYTES}
            if len(kept) < len(headers):
                record.set_headers(list(kept.items()))
        key = record.key()
        if key is not None and len(key) > MAX_KEY_BYTES:
            record.set_key(key[:MAX_KEY_BYTES])
