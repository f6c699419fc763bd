"""Exports a run's counters in the Prometheus text format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from mmedge.runtime.sources.status import LAG_BUCKETS, SourceStatus
from mmedge.runtime.storage.outbox import OutputStatus

_CAMERA_METRICS = (
    (GaugeMetricFamily, "camera_up", "1 while frames come", lambda status: status.is_up),
    (
        GaugeMetricFamily,
        "frames_per_second",
        "Recent results a second",
        lambda status: status.compute_recent_statistics()[0],
    ),
    (CounterMetricFamily, "frames_analysed", "Frames with a result", lambda status: status.analyzed_count),
    (CounterMetricFamily, "frames_dropped", "Frames dropped to keep up", lambda status: status.dropped_count),
    (
        CounterMetricFamily,
        "frames_damaged",
        "Packets that did not decode well",
        lambda status: status.corrupt_packet_count,
    ),
    (CounterMetricFamily, "camera_outages", "Times that the camera went down", lambda status: status.outage_count),
)
_OUTPUT_METRICS = (
    (GaugeMetricFamily, "output_up", "0 while it fails", lambda output: output.error_message is None),
    (GaugeMetricFamily, "output_waiting", "Queued messages", lambda output: output.pending_count),
    (CounterMetricFamily, "output_lost", "Messages that will not reach it", lambda output: output.lost_count),
)


@dataclass(eq=False)
class _Collector:
    statuses: Sequence[SourceStatus]
    outputs: Sequence[OutputStatus]
    event_count: int

    def collect(self) -> Iterator[Metric]:
        for label, components, definitions in (
            ("source", self.statuses, _CAMERA_METRICS),
            ("output", self.outputs, _OUTPUT_METRICS),
        ):
            for family_class, name, help_text, get_value in definitions:
                family = family_class(f"mmedge_{name}", help_text, labels=[label])
                for component in components:
                    family.add_metric([component.name], get_value(component))
                yield family
        lag = HistogramMetricFamily("mmedge_lag_seconds", "From a frame's arrival to its result", labels=["source"])
        for status in self.statuses:
            buckets = zip([*map(str, LAG_BUCKETS), "+Inf"], accumulate(status.lag_counts), strict=True)
            lag.add_metric([status.name], list(buckets), status.lag_total)
        yield lag
        yield CounterMetricFamily("mmedge_events", "Events of every kind", self.event_count)


def render_metrics(statuses: Sequence[SourceStatus], outputs: Sequence[OutputStatus], event_count: int) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Collector(statuses, outputs, event_count))
    ProcessCollector(registry=registry)
    return generate_latest(registry)
