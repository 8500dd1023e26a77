"""The spans of the policy's client and the OMS's."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from stream_shield.model.messages import Order, Proposal, Trace
from stream_shield.telemetry.attributes import attributes_of, messaging
from stream_shield.telemetry.export import SCOPE, provider_from_environment
from stream_shield.telemetry.headers import Headers, current_headers, ids_of

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer


def _tracer(service: str) -> "Tracer | None":
    """A tracer from the program's global provider if it has set one, or else from the `OTEL_*` variables."""
    if "opentelemetry.trace" in sys.modules:
        from opentelemetry.trace import ProxyTracerProvider, get_tracer_provider

        if not isinstance(get_tracer_provider(), ProxyTracerProvider):
            return get_tracer_provider().get_tracer(SCOPE)
    provider = provider_from_environment(service)
    return None if provider is None else provider.get_tracer(SCOPE)


class SendSpans:
    def __init__(self, topic: str) -> None:
        self._tracer = _tracer("policy")
        self._name, self._common = f"send {topic}", messaging("send", topic)

    @contextmanager
    def around(self, proposal: Proposal) -> Iterator[Headers | None]:
        """Gives the proposal's headers. The caller's current span is the parent."""
        if self._tracer is None:
            yield current_headers()
            return
        from opentelemetry.trace import SpanKind

        attributes = self._common | attributes_of(proposal)
        with self._tracer.start_as_current_span(self._name, kind=SpanKind.PRODUCER, attributes=attributes):
            yield current_headers()


class ProcessSpans:
    def __init__(self, topic: str, group: str) -> None:
        self._tracer = _tracer("oms")
        self._name, self._common = f"process {topic}", messaging("process", topic, group)

    @contextmanager
    def around(self, order: Order) -> Iterator[None]:
        """Opens a span and stores its context in the order, for its reports to carry. An untraced order gets none."""
        if self._tracer is None or order.trace is None or ids_of(order.trace) is None:
            yield
            return
        from opentelemetry.trace import SpanKind, set_span_in_context
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        propagator = TraceContextTextMapPropagator()
        carrier = {"traceparent": order.trace.traceparent or "", "tracestate": order.trace.tracestate or ""}
        attributes = self._common | attributes_of(order)
        span = self._tracer.start_span(self._name, propagator.extract(carrier), SpanKind.CONSUMER, attributes)
        propagator.inject(carrier, set_span_in_context(span))
        order.trace = Trace(carrier["traceparent"], carrier["tracestate"] or None)
        try:
            yield
        finally:
            span.end()
