"""A histogram that takes a batch at a time. The SDK's own costs more for each value than a decision does."""

import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from opentelemetry.sdk.metrics import export
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

from stream_shield.model.exact import SECOND
from stream_shield.telemetry.export import SCOPE

BOUNDS = (0.001, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.015, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)
LONGEST = 60 * SECOND
"""Longer durations count as this. They come from producers' clocks, and one wrong date would swamp the sum."""
_EDGES = [round(bound * SECOND) for bound in BOUNDS]


class Durations(export.MetricProducer, Collector):
    """One thread adds, and any may read: over OTLP through `produce`, and for Prometheus through `collect`."""

    def __init__(self, name: str, description: str) -> None:
        self._name, self._description, self._since = name, description, time.time_ns()
        self._totals: tuple[Sequence[int], int] = ([0] * (len(BOUNDS) + 1), 0)

    def add(self, micros: list[int]) -> None:
        micros.sort()
        counts, total = self._totals
        places = [0, *[bisect_right(micros, edge) for edge in _EDGES], len(micros)]
        first, last = bisect_right(micros, 0), bisect_right(micros, LONGEST)
        total += sum(micros[first:last]) + LONGEST * (len(micros) - last)
        self._totals = (
            [count + end - start for count, (start, end) in zip(counts, pairwise(places), strict=True)],
            total,
        )

    def produce(self, timeout_millis: float = 10_000) -> list[export.ScopeMetrics]:
        counts, total = self._totals
        point = export.HistogramDataPoint(
            {}, self._since, time.time_ns(), sum(counts), total / SECOND, counts, BOUNDS, None, None
        )
        data = export.Histogram([point], export.AggregationTemporality.CUMULATIVE)
        # The OTLP encoder keeps only the last of several equal scopes.
        scope = InstrumentationScope(f"{SCOPE}.{self._name}")
        return [export.ScopeMetrics(scope, [export.Metric(self._name, self._description, "s", data)], "")]

    def collect(self) -> Iterator[HistogramMetricFamily]:
        counts, total = self._totals
        buckets = list(zip([*map(str, BOUNDS), "+Inf"], accumulate(counts), strict=True))
        yield HistogramMetricFamily(
            self._name.replace(".", "_"), self._description, buckets, total / SECOND, unit="seconds"
        )
