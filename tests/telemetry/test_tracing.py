import subprocess
import sys

import pytest
from msgspec.structs import replace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF, ALWAYS_ON
from opentelemetry.trace import SpanKind

from stream_shield.model.messages import Decision, Trace
from stream_shield.telemetry import allowance
from stream_shield.telemetry.export import provider_from_environment
from stream_shield.telemetry.tracing import Tracing
from tests.rig import eventually, patient_limits

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
SAMPLED, UNSAMPLED = f"00-{TRACE}-{PARENT}-01", f"00-{TRACE}-{PARENT}-00"
PLAIN = Decision("desk", "AAA", "rl", "e1", 1, 1, 5.0, 5.0, False, (), (), False, True, 0.0, 0.0, 0.0, 1, 0, 1, 0)


def recording(sampler=ALWAYS_ON):
    provider, exporter = TracerProvider(sampler), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter.get_finished_spans


def decision(traceparent, is_intercepted=False):
    return replace(PLAIN, is_intercepted=is_intercepted, trace=Trace(traceparent, "desk=1", 7))


def contexts(rig):
    traces = [rig.wait_for(topic)[0].trace for topic in ("orders", "decisions", "interceptions")]
    return [(trace.traceparent, trace.tracestate) for trace in traces]


def test_a_traceparent_continues_through_the_shields_span_into_order_decision_and_interception(rig):
    provider, spans = recording()
    rig.init().position(0)
    rig.quote()
    rig.start(provider)
    rig.propose(150, [("traceparent", SAMPLED), ("tracestate", "desk=1")])
    (span,) = eventually(spans)
    assert contexts(rig) == [(f"00-{TRACE}-{span.context.span_id:016x}-01", "desk=1")] * 3
    assert (f"{span.context.trace_id:032x}", f"{span.parent.span_id:016x}") == (TRACE, PARENT)
    topic = rig.settings.topic("proposals")
    assert (span.name, span.kind) == (f"process {topic}", SpanKind.CONSUMER)
    assert span.attributes == {
        "messaging.system": "kafka",
        "messaging.operation.name": "process",
        "messaging.operation.type": "process",
        "messaging.destination.name": topic,
        "messaging.destination.partition.id": "0",
        "messaging.consumer.group.name": rig.settings.group_id,
        "messaging.kafka.offset": 0,
        "shield.account": "desk",
        "shield.symbol": "AAA",
        "shield.policy_id": "rl",
        "shield.episode_id": "e1",
        "shield.step": 1,
        "shield.proposed_qty": 150,
        "shield.safe_qty": 100,
        "shield.reason_codes": ("MAX_ORDER_SIZE",),
        "shield.order_id": "desk-1",
        "shield.limits_version": 1,
    }


def test_with_no_otel_variable_the_header_passes_on_untouched(rig):
    rig.init().position(0)
    rig.quote()
    rig.spawn()
    rig.propose(150, [("traceparent", SAMPLED), ("tracestate", "desk=1")])
    assert contexts(rig) == [(SAMPLED, "desk=1")] * 3


def test_with_no_otel_variable_opentelemetry_is_not_loaded():
    code = (
        "import sys, stream_shield.service.loop, stream_shield.clients\n"
        "from stream_shield.telemetry import client_spans, export\n"
        "client_spans.SendSpans('t'), export.provider_from_environment()\n"
        "print([name for name in sys.modules if name.startswith('opentelemetry')])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_a_slice_for_a_silent_policy_starts_a_trace_that_its_order_shares(rig):
    provider, spans = recording()
    rig.init(patient_limits(clearance_interval_sec=0.05, clearance_grace_sec=600, clear_holdings=True)).position(50)
    rig.quote()
    rig.start(provider)
    rig.report(rig.decide(0, time_remaining_sec=1) and rig.wait_for("orders")[0], "CANCELED")
    order = rig.wait_for("orders", where=lambda order: order.policy_id == "shield")[0]
    span = eventually(lambda: [span for span in spans() if span.name == "clear position"])[0]
    assert order.trace.traceparent == f"00-{span.context.trace_id:032x}-{span.context.span_id:016x}-01"


def test_a_span_exists_only_once_its_transaction_has_committed():
    provider, spans = recording()
    tracing = Tracing(provider, "proposals", "group")
    tracing.start([decision(SAMPLED)], [])
    committed = tracing.start([replace(decision(SAMPLED), step=2)], [])
    assert spans() == ()
    tracing.end(committed)
    assert [span.attributes["shield.step"] for span in spans()] == [2]


@pytest.mark.parametrize(
    ("traceparent", "sampler", "is_intercepted", "is_traced"),
    [
        (SAMPLED, ALWAYS_OFF, False, True),
        (UNSAMPLED, ALWAYS_ON, False, False),
        (UNSAMPLED, ALWAYS_ON, True, True),
        (None, ALWAYS_ON, False, True),
        (None, ALWAYS_OFF, False, False),
        (None, ALWAYS_OFF, True, True),
    ],
)
def test_the_parents_sampling_is_followed_but_an_interception_is_always_traced(
    traceparent, sampler, is_intercepted, is_traced
):
    made = decision(traceparent, is_intercepted)
    assert len(Tracing(recording(sampler)[0], "proposals", "group").start([made], [])) == is_traced
    assert (made.trace.traceparent != traceparent) == is_traced
    assert not is_traced or made.trace.traceparent.endswith("-01")


@pytest.mark.parametrize("header", ["junk", f"00-{'0' * 32}-{PARENT}-01", f"ff-{TRACE}-{PARENT}-01", SAMPLED + "0"])
def test_an_invalid_traceparent_starts_a_new_trace(header):
    made = decision(header)
    (planned,) = Tracing(recording()[0], "proposals", "group").start([made], [])
    assert (planned.parent_id, made.trace.tracestate) == (None, None)
    assert len(made.trace.traceparent) == 55
    assert TRACE not in made.trace.traceparent


def test_each_second_has_its_allowance_and_interceptions_have_their_own(monkeypatch):
    tracing = Tracing(recording()[0], "proposals", "group", spans_per_sec=3, interceptions_per_sec=2)

    def traced_at(second):
        monkeypatch.setattr(allowance, "monotonic", lambda: second)
        flood = [decision(SAMPLED, is_intercepted=place >= 10) for place in range(20)]
        tracing.start(flood, [])
        return [place for place, each in enumerate(flood) if each.trace.traceparent != SAMPLED]

    assert [traced_at(5.0), traced_at(5.9), traced_at(6.0)] == [[0, 1, 2, 10, 11], [], [0, 1, 2, 10, 11]]


def test_an_exporter_that_is_not_shipped_is_logged_with_the_remedy(monkeypatch, caplog):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:4317")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    assert provider_from_environment() is None
    assert "http/protobuf" in caplog.text
