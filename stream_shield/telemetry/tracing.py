"""The shield's span for a decision. Only its ids are made before the commit: the span itself is built after it."""

import time
from random import getrandbits
from typing import TYPE_CHECKING, NamedTuple, cast

from stream_shield.model.messages import SHIELD, Decision, Order, Trace
from stream_shield.telemetry.allowance import Allowance
from stream_shield.telemetry.attributes import attributes_of, messaging
from stream_shield.telemetry.export import SCOPE
from stream_shield.telemetry.export import provider_from_environment as provider_from_environment
from stream_shield.telemetry.headers import SAMPLED, Ids, ids_of

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import Tracer, TracerProvider

SPANS_PER_SEC = 2000
INTERCEPTIONS_PER_SEC = 100


class Planned(NamedTuple):
    decision: Decision
    trace_id: int
    span_id: int
    parent_id: int | None
    offset: int | None


class Tracing:
    """A decision that gets no span, as with no provider, passes its proposal's trace context on as it came.

    A proposal's sampled flag is followed, and the provider's sampler decides for one with no context. Those spans are
    held to `spans_per_sec`. An interception that they leave out is traced all the same, up to `interceptions_per_sec`.
    """

    def __init__(
        self,
        provider: "TracerProvider | None",
        topic: str,
        group: str,
        spans_per_sec: int = SPANS_PER_SEC,
        interceptions_per_sec: int = INTERCEPTIONS_PER_SEC,
    ) -> None:
        self.is_on = provider is not None
        if provider is not None:
            from opentelemetry.sdk.util.instrumentation import InstrumentationScope

            self._tracer = cast("Tracer", provider.get_tracer(SCOPE))
            self._scope = InstrumentationScope(SCOPE)
        self._name = f"process {topic}"
        self._common = messaging("process", topic, group)
        self._sampled, self._intercepted = Allowance(spans_per_sec), Allowance(interceptions_per_sec)

    def start(self, decisions: list[Decision], orders: list[Order]) -> list[Planned]:
        """Put the ids of each span in its decision's trace, which the order shares."""
        if not self.is_on:
            return []
        sampled, intercepted = self._sampled, self._intercepted
        sampled.renew_if_due()
        intercepted.renew_if_due()
        planned, slices = [], {}
        for decision in decisions:
            if not sampled.left and not (intercepted.left and decision.is_intercepted):
                continue
            parent = ids_of(decision.trace)
            trace_id = getrandbits(128) or 1 if parent is None else int(parent.trace_id, 16)
            is_wanted = self._is_sampled(parent, trace_id) and sampled.take()
            if is_wanted or (decision.is_intercepted and intercepted.take()):
                if decision.trace is None:
                    decision.trace = slices[decision.order_id] = Trace()
                planned.append(_plan(decision, decision.trace, parent, trace_id))
        for order in orders if slices else ():
            order.trace = order.trace or slices.get(order.order_id)
        return planned

    def _is_sampled(self, parent: Ids | None, trace_id: int) -> bool:
        if parent is not None:
            return bool(parent.flags & SAMPLED)
        return self._tracer.sampler.should_sample(None, trace_id, self._name).decision.name == "RECORD_AND_SAMPLE"

    def end(self, spans: list[Planned]) -> None:
        """Call this once the transaction has committed. It queues the spans, and never waits for the collector."""
        if not spans:
            return
        # The SDK's tracer cannot be told a span's id, so the finished span goes straight to its processor.
        from opentelemetry.sdk.trace import ReadableSpan
        from opentelemetry.trace import SpanContext, SpanKind, TraceFlags

        tracer, flags, ended_at = self._tracer, TraceFlags(SAMPLED), time.time_ns()
        for decision, trace_id, span_id, parent_id, offset in spans:
            attributes, is_slice = attributes_of(decision), decision.policy_id == SHIELD and offset is None
            if not is_slice:
                attributes |= self._common
                attributes["messaging.destination.partition.id"] = str(decision.partition)
            if offset is not None:
                attributes["messaging.kafka.offset"] = offset
            span = ReadableSpan(
                "clear position" if is_slice else self._name,
                SpanContext(trace_id, span_id, False, flags),
                None if parent_id is None else SpanContext(trace_id, parent_id, True),
                tracer.resource,
                attributes,
                kind=SpanKind.INTERNAL if is_slice else SpanKind.CONSUMER,
                start_time=min(decision.decided_at * 1000, ended_at),
                end_time=ended_at,
                instrumentation_scope=self._scope,
            )
            tracer.span_processor.on_end(span)


def _plan(decision: Decision, trace: Trace, parent: Ids | None, trace_id: int) -> Planned:
    span_id = getrandbits(64) or 1
    trace.traceparent = f"00-{trace_id:032x}-{span_id:016x}-{SAMPLED | (parent.flags & 3 if parent else 0):02x}"
    if parent is None:
        trace.tracestate = None
    return Planned(decision, trace_id, span_id, None if parent is None else int(parent.span_id, 16), trace.offset)
