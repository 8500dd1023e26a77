"""Serves metrics to Prometheus and sends them over OTLP. Nothing here runs on the loop's thread."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.metrics import CallbackOptions, Observation
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader
from opentelemetry.sdk.metrics.view import View
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from stream_shield.telemetry.export import SCOPE, flush_at_exit, is_exported, resource
from stream_shield.telemetry.histogram import Durations

MAX_SERIES = 20_000


class Instrument(NamedTuple):
    name: str
    description: str
    labels: tuple[str, ...]
    read: Callable[[], Mapping[Any, float]]
    """The values by their labels: a tuple, or a lone label by itself."""
    is_counter: bool = False
    unit: str = ""

    def observe(self, _: CallbackOptions) -> Iterable[Observation]:
        for key, value in self.read().items():
            labels = map(str, key if isinstance(key, tuple) else (key,))
            yield Observation(value, dict(zip(self.labels, labels, strict=True)))


class Metrics:
    def __init__(self, instruments: Sequence[Instrument], durations: Sequence[Durations]) -> None:
        self._registry, self._lock = CollectorRegistry(), threading.Lock()
        ProcessCollector(registry=self._registry)
        for each in durations:
            self._registry.register(each)
        readers: list[MetricReader] = [PrometheusMetricReader(scope_info_enabled=False, registry=self._registry)]
        if is_exported("METRICS"):
            from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter

            readers.append(PeriodicExportingMetricReader(OTLPMetricExporter(), metric_producers=durations))
        views = [View(instrument_name="*", aggregation_cardinality_limit=MAX_SERIES)]
        provider = MeterProvider(readers, resource("stream-shield"), shutdown_on_exit=False, views=views)
        flush_at_exit(provider.shutdown)
        meter = provider.get_meter(SCOPE)
        for instrument in instruments:
            arguments = instrument.name, [instrument.observe], instrument.unit, instrument.description
            if instrument.is_counter:
                meter.create_observable_counter(*arguments)
            else:
                meter.create_observable_gauge(*arguments)

    def text(self) -> bytes:
        """In Prometheus's format. Without the lock, two scrapes at once would get each other's samples."""
        with self._lock:
            return generate_latest(self._registry)
