"""Prometheus metrics: of the calls as they happen, and of the store when they are asked for."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from shapeseek.errors import ShapeseekError
from shapeseek.errors.cancellation import time_limit
from shapeseek.server.api.service import Service
from shapeseek.server.transport.faults import faults_as_internal
from shapeseek.server.transport.health import StoreHealth
from shapeseek.v1 import shapeseek_pb2 as api

BUCKET_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
# Half of the time that Prometheus gives a scrape by default.
STORE_SECONDS = 5
_OF_STORE = {
    "indexer_running": "1 while an indexer holds the store.",
    "indexer_lag_seconds": "How long the oldest pending write has waited.",
    "pending_writes": "Writes that wait for the indexer.",
    "outdated_images": "Images that the indexer has yet to describe again after an upgrade.",
}
_OF_COLLECTION = {
    "images": "Stored images.",
    "outlines": "Their outlines.",
    "segments": "The segments that hold them.",
    "failed_files": "Files of indexed folders that could not be indexed.",
}
_OF_WORKER = {"answering": "1 while a worker answers this server.", "segments": "The segments that it holds."}


class Metrics:
    """One server's metrics."""

    def __init__(self, service: Service, health: StoreHealth) -> None:
        self._registry = registry = CollectorRegistry()
        calls = Counter("shapeseek_calls", "Ended calls.", ["method", "outcome"], registry=registry)
        seconds = Histogram(
            "shapeseek_call_seconds", "Their times.", ["method"], buckets=BUCKET_SECONDS, registry=registry
        )
        self._calls, self._seconds = cache(calls.labels), cache(seconds.labels)
        self.under_way = Gauge("shapeseek_calls_under_way", "Reads and writes at work.", registry=registry)
        self.watchers = Gauge("shapeseek_watchers", "Calls that follow changes.", registry=registry)
        self.dropped = Counter(
            "shapeseek_dropped_callers", "Callers that stalled.", ["protocol", "reason"], registry=registry
        )
        ProcessCollector(registry=registry)
        registry.register(_StoreCollector(service, health))

    def record(self, method: str, outcome: str, seconds: float) -> None:
        """Count a call that has ended, with its outcome and its duration."""
        self._calls(method, outcome).inc()
        self._seconds(method).observe(seconds)

    def text(self) -> bytes:
        """Return all metrics in Prometheus's text format."""
        return generate_latest(self._registry)


class _StoreCollector(Collector):
    def __init__(self, service: Service, health: StoreHealth) -> None:
        self._service, self._health = service, health

    def collect(self) -> Iterator[GaugeMetricFamily]:
        status = None
        # The other metrics matter most when the store is in trouble.
        if not self._health.failure:
            with suppress(ShapeseekError), faults_as_internal("Metrics"), time_limit(STORE_SECONDS):
                status = self._service.records.status(api.StatusRequest())
        yield GaugeMetricFamily("shapeseek_store_readable", "1 if the catalog answers.", status is not None)
        if status is None:
            return
        for name, meaning in _OF_STORE.items():
            yield GaugeMetricFamily(f"shapeseek_{name}", meaning, getattr(status, name))
        for label, prefix, meanings, items in (
            ("collection", "", _OF_COLLECTION, status.collections),
            ("worker", "worker_", _OF_WORKER, status.workers),
        ):
            for name, meaning in meanings.items():
                gauge = GaugeMetricFamily(f"shapeseek_{prefix}{name}", meaning, labels=[label])
                for item in items:
                    gauge.add_metric([item.name], getattr(item, name))
                yield gauge
