"""`stream-shield run` with its telemetry on."""

import json
import socket
import subprocess
import threading

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from stream_shield.demo.broker.server_properties import free_ports
from stream_shield.errors import ShieldError
from stream_shield.service import monitor as monitored
from stream_shield.telemetry.endpoints import serving
from stream_shield.telemetry.tracing import Tracing
from tests.bank.programs import ROOT, http
from tests.bank.stand_in import stand_in
from tests.rig import eventually, patient_limits

TRACE = "0af7651916cd43dd8448eb211c80319c"


def samples(text):
    """Keyed by the name and the label values, in the order of the labels' names."""
    found = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return {(each.name, *(each.labels[name] for name in sorted(each.labels))): each.value for each in found}


def test_metrics_and_json_logs_tell_what_committed_under_bounded_labels(rig, tmp_path):
    (port,), exported = free_ports(1), []
    portfolio = {"equity": 100_000, "max_leverage": 2, "max_gross_exposure": 400_000}
    rig.init(patient_limits(portfolio, accounts=["desk", "idle"], max_cumulative_qty=500, max_daily_qty=2000)).position(
        400
    )
    rig.position(0, symbol="BBB")
    rig.quote(99.99, 100.01)
    with (
        stand_in(lambda _, body: (exported.append(body), (200, b""))[1]) as collector,
        (tmp_path / "log").open("w") as log,
    ):
        variables = {"STREAM_SHIELD_HTTP_PORT": str(port), "STREAM_SHIELD_LOG_FORMAT": "json"}
        shield = rig.spawn(env=variables | {"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": collector}, stderr=log)
        eventually(lambda: http(f"http://127.0.0.1:{port}/readyz")[0] == 200)
        rig.propose(150, [("traceparent", f"00-{TRACE}-b7ad6b7169203331-01")])
        rig.propose(0)
        for number in range(30):
            rig.propose(1, account=f"stranger\x1b[2J{number}", symbol=f"S{number}", sent_at=-(2**62))
        rig.send_bytes("proposals", b"junk")
        rig.wait_for("alerts")
        rig.command("HALT", account="desk")
        rig.position(5, account="idle", symbol="BBB")
        rig.report(rig.wait_for("orders", 2)[0], "CANCEL_REJECTED")
        wanted = {
            ("shield_decisions_total", "desk", "changed"): 1,
            ("shield_decisions_total", "desk", "passed"): 1,
            ("shield_decisions_total", "(other)", "vetoed"): 30,
            ("shield_reasons_total", "desk", "MAX_ORDER_SIZE"): 1,
            ("shield_reasons_total", "(other)", "NOT_PERMITTED"): 30,
            ("shield_alerts_total", "UNREADABLE_RECORD"): 1,
            # A position of 400 and a working buy of 100, at a mid of 100.
            ("shield_limit_utilisation", "desk", "max_inventory"): 0.5,
            ("shield_limit_utilisation", "desk", "max_cumulative_qty"): 0.2,
            ("shield_limit_utilisation", "desk", "max_daily_qty"): 0.05,
            ("shield_limit_utilisation", "desk", "max_leverage"): 0.25,
            ("shield_limit_utilisation", "desk", "max_gross_exposure"): 0.125,
            ("shield_stops", "desk", "HALT"): 1,
            ("shield_alerts_total", "CANCEL_FAILED"): 1,
            ("shield_cancels_unanswered", "desk"): 1,
            ("shield_cancels_unanswered", "idle"): 0,
            ("shield_books_unmarked", "desk"): 0,
            ("shield_books_unmarked", "idle"): 1,
            ("shield_decision_latency_seconds_count",): 32,
            ("shield_join_wait_seconds_bucket", "0.001"): 32,
            ("shield_lag", "proposals", "0"): 0,
            ("shield_restores_total",): 1,
            ("shield_partitions_served",): 1,
        }

        def scraped():
            found = samples(http(f"http://127.0.0.1:{port}/metrics")[1])
            return (
                found
                if found.get(("shield_stops", "desk", "HALT"))
                and found["shield_alerts_total", "CANCEL_FAILED"]
                and found["shield_cancels_unanswered", "desk"]
                and found[("shield_restores_total",)]
                and not found["shield_lag", "proposals", "0"]
                else None
            )

        found = eventually(scraped)
        shield.terminate()
        assert shield.wait() == 0
    assert {key: found.get(key) for key in wanted} == wanted
    assert "stranger" not in str(found)
    assert [key[1] for key in sorted(found) if key[0] == "shield_quote_age_seconds"] == ["AAA", "BBB"]
    assert 30 * 60 < found["shield_decision_latency_seconds_sum",] < 32 * 60
    page = (ROOT / "docs/telemetry.md").read_text()
    names = {key[0].removesuffix("_bucket").removesuffix("_count").removesuffix("_sum") for key in found}
    assert [name for name in names if name.startswith("shield_") and f"`{name}`" not in page] == []

    (resource,) = ExportMetricsServiceRequest.FromString(exported[-1]).resource_metrics
    sent = {metric.name: metric for scope in resource.scope_metrics for metric in scope.metrics}
    assert sum(point.as_int for point in sent["shield.decisions"].sum.data_points) == 32
    assert sent["shield.decision.latency"].histogram.data_points[0].count == 32

    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    (traced,) = [line for line in lines if "trace_id" in line]
    assert (traced["trace_id"], traced["shield.reason_codes"]) == (TRACE, ["MAX_ORDER_SIZE"])
    assert [line["level"] for line in lines if line.get("shield.alert") == "UNREADABLE_RECORD"] == ["WARNING"]


@pytest.mark.slow
def test_orders_flow_while_the_collector_never_answers_and_nobody_reads_the_log(rig):
    released, called = threading.Event(), threading.Event()
    rig.init(patient_limits(max_inventory=10**6)).position(0)
    rig.quote()
    with stand_in(lambda *_: (called.set(), released.wait(), (503, b""))[2]) as collector:
        variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector, "OTEL_EXPORTER_OTLP_TIMEOUT": "3600"}
        variables |= {
            "OTEL_BSP_SCHEDULE_DELAY": "1",
            "OTEL_BSP_MAX_QUEUE_SIZE": "4",
            "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "2",
        }
        variables |= {"STREAM_SHIELD_LOG_FORMAT": "json"}
        unread, log = socket.socketpair()
        with unread, log:
            log.setblocking(False)
            with pytest.raises(BlockingIOError):
                while True:
                    log.send(bytes(65_536))
            log.setblocking(True)
            shield = rig.spawn(env=variables, stderr=log)
            try:
                rig.decide(150)
                eventually(called.is_set)
                rig.publisher.send_all("proposals", [rig.proposal(150) for _ in range(50)])
                assert rig.decide(150).order_id == "desk-52"
                shield.terminate()
                assert shield.wait(60) == 0
            finally:
                released.set()


def test_an_instance_is_live_while_it_starts_and_dead_once_its_loop_is_stuck(rig):
    monitor = monitored.Monitor()
    with serving("127.0.0.1", 0, monitor.is_live, monitor.is_ready, monitor.metrics.text) as port:

        def statuses():
            return [http(f"http://127.0.0.1:{port}/{path}")[0] for path in ("livez", "readyz", "other")]

        assert statuses() == [200, 503, 404]
        shield = monitor.make_loop(rig.init().connection, Tracing(None, "", ""), False, [])
        shield.turned_at -= monitored.STUCK_AFTER
        assert statuses() == [503, 503, 404]
        shield.stop()
        shield.run()
        with pytest.raises(ShieldError, match="another http_port"), serving("127.0.0.1", port, bool, bool, bytes):
            pass


def test_in_json_a_failure_to_start_is_a_json_line_too(rig):
    shield = rig.spawn(env={"STREAM_SHIELD_LOG_FORMAT": "json"}, stderr=subprocess.PIPE)
    line = json.loads(shield.communicate()[1])
    assert (shield.returncode, line["level"]) == (1, "ERROR")
    assert "stream-shield init" in line["message"]


@pytest.mark.parametrize(
    "variables",
    [
        {"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "grpc", "OTEL_METRICS_EXPORTER": "prometheus"},
        {"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "many", "OTEL_METRICS_EXEMPLAR_FILTER": "some"},
    ],
)
def test_a_variable_that_cannot_be_honoured_is_logged_and_the_shield_trades_and_serves_its_port(
    rig, tmp_path, variables
):
    (port,) = free_ports(1)
    rig.init().position(0)
    rig.quote()
    with stand_in(lambda *_: (200, b"")) as collector, (tmp_path / "log").open("w") as log:
        usual = {"STREAM_SHIELD_HTTP_PORT": str(port), "OTEL_EXPORTER_OTLP_ENDPOINT": collector}
        shield = rig.spawn(env=usual | variables, stderr=log)
        eventually(lambda: shield.poll() is not None or http(f"http://127.0.0.1:{port}/readyz")[0] == 200)
        assert shield.poll() is None
        assert rig.decide(150).safe_qty == 100
        assert "shield_partitions_served 1" in http(f"http://127.0.0.1:{port}/metrics")[1]
    logged = (tmp_path / "log").read_text()
    assert "traces are not exported" in logged and "metrics are not exported" in logged
