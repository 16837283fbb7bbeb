"""Every Prometheus metric of the collector."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.accepted = self._counter("spans_accepted", "Spans and log records acknowledged.")
        self.rejected = self._counter("spans_rejected", "Malformed spans in accepted requests.")
        self.refused = self._counter("requests_refused", "OTLP requests refused whole.", "status")
        self.projected = self._counter("spans_projected", "Spans written to the store.")
        self.dead_letters = self._counter("dead_letters", "Events that could not be read.")
        self.retries = self._counter("projector_retries", "Batches that had to be tried again.")
        self.lag = self._gauge("lag_spans", "Spans accepted and not yet projected.")
        self.in_flight = self._gauge("in_flight_bytes", "Request bytes held in memory.")
        self.stopped = self._gauge("projector_stopped", "1 after a run of unreadable events.")
        self.acknowledge_seconds = Histogram(
            "goldtrace_acknowledge_seconds",
            "From a request's last byte until the log has it.",
            registry=self.registry,
        )

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"goldtrace_{name}", meaning, labels, registry=self.registry)

    def _gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(f"goldtrace_{name}", meaning, registry=self.registry)
