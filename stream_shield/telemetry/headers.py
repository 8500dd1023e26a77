"""W3C trace context in Kafka headers."""

import re
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

from stream_shield.model.messages import Trace

Headers: TypeAlias = list[tuple[str, str | bytes | None]]

SAMPLED = 1

_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(?:-|$)")


class Ids(NamedTuple):
    trace_id: str
    span_id: str
    flags: int


def ids_of(trace: Trace | None) -> Ids | None:
    """None unless the `traceparent` is valid.

    It is parsed here because an order waits for this, and the SDK's propagator takes ten times as long.
    """
    found = _TRACEPARENT.match(trace.traceparent) if trace is not None and trace.traceparent else None
    return None if found is None else Ids(found[1], found[2], int(found[3], 16))


def trace_from(headers: Iterable[Any], offset: int | None = None) -> Trace | None:
    """A header that is not ASCII is dropped, as the W3C rules allow."""
    found = {name: value.decode() for name, value in headers if value.isascii()}
    return Trace(found["traceparent"], found.get("tracestate"), offset) if "traceparent" in found else None


def headers_of(trace: Trace | None) -> Headers | None:
    if trace is None or trace.traceparent is None:
        return None
    headers: Headers = [("traceparent", trace.traceparent)]
    return [*headers, ("tracestate", trace.tracestate)] if trace.tracestate else headers


def current_headers() -> Headers | None:
    """The context of the caller's current span. A program that has not loaded OpenTelemetry has none."""
    if "opentelemetry.trace" not in sys.modules:
        return None
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    carrier: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(carrier)
    return [*carrier.items()] or None
