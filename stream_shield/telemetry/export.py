"""Where traces and metrics go, as the standard `OTEL_*` variables say. With none set, the SDK is not even loaded.

Platforms set these variables for every pod, so one that cannot be honoured is logged, and never stops trading.
"""

import atexit
import logging
import os
import threading
import time
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Literal, TypeVar

if TYPE_CHECKING:
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider

log = logging.getLogger(__name__)
# Warn only where logging is set up, as in the shield. In a client program, `OTEL_*` variables that we cannot honour
# may be meant for the program's own exporter.
log.addHandler(logging.NullHandler())

SCOPE = "stream_shield"
LAST_EXPORT_SECONDS = 2.0

T = TypeVar("T")

_shutdowns: list[Callable[[], object]] = []


def is_exported(signal: Literal["TRACES", "METRICS"]) -> bool:
    env = os.environ
    named = env.get(f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT") or env.get("OTEL_EXPORTER_OTLP_ENDPOINT")
    exporter = env.get(f"OTEL_{signal}_EXPORTER") or ("otlp" if named else "none")
    if exporter == "none" or env.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return False
    protocol = env.get(f"OTEL_EXPORTER_OTLP_{signal}_PROTOCOL") or env.get("OTEL_EXPORTER_OTLP_PROTOCOL")
    if exporter != "otlp":
        remedy = "; for Prometheus set STREAM_SHIELD_HTTP_PORT" if signal == "METRICS" else ""
        fault = f"OTEL_{signal}_EXPORTER must be otlp or none{remedy}"
    elif protocol not in (None, "", "http/protobuf"):
        fault = "OTLP goes out over HTTP, so set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, usually on port 4318"
    else:
        return True
    log.warning("%s are not exported: %s", signal.lower(), fault)
    return False


def with_defaults_on_failure(build: Callable[[], T]) -> T:
    """If the SDK refuses an `OTEL_*` variable, build again on its defaults: `/metrics` must still be served."""
    try:
        return build()
    except Exception as error:
        log.warning("metrics are not exported, since OpenTelemetry refuses an OTEL_* variable: %r", error)
    # The SDK takes its settings from the environment alone, some of them when it is imported.
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        del os.environ[name]
    return build()


def resource(service: str) -> "Resource":
    from opentelemetry.sdk.resources import Resource

    env = os.environ
    is_named = env.get("OTEL_SERVICE_NAME") or "service.name=" in env.get("OTEL_RESOURCE_ATTRIBUTES", "")
    return Resource.create({} if is_named else {"service.name": service})


def provider_from_environment(service: str = "stream-shield") -> "TracerProvider | None":
    try:
        return _provider(service) if is_exported("TRACES") else None
    except Exception as error:
        log.warning("traces are not exported, since OpenTelemetry refuses an OTEL_* variable: %r", error)
        return None


@cache
def _provider(service: str) -> "TracerProvider":
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider(resource=resource(service), shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    flush_at_exit(provider.shutdown)
    return provider


def flush_at_exit(shutdown: Callable[[], object]) -> None:
    """The SDK's own exit hook would wait out every retry on a dead collector, and so hold up a rolling update."""
    _shutdowns.append(shutdown)


@atexit.register
def flush() -> None:
    threads = [threading.Thread(target=shutdown, daemon=True) for shutdown in _shutdowns]
    _shutdowns.clear()
    deadline = time.monotonic() + LAST_EXPORT_SECONDS
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
