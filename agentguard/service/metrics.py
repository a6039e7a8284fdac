"""Prometheus metrics. No label holds a name or a value that a caller chose."""

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from agentguard.types import Verdict

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.refused = Counter(
            "agentguard_refused_requests", "Requests turned away unread", ["status"], registry=registry
        )
        self._decisions = Counter(
            "agentguard_decisions", "Verdicts", ["operation", "decision"], registry=registry
        )
        self._watched = Counter(
            "agentguard_would_decisions",
            "Verdicts that watch mode did not enforce",
            ["decision"],
            registry=registry,
        )
        self._findings = Counter("agentguard_findings", "Findings", ["layer", "code"], registry=registry)
        self._seconds = Histogram(
            "agentguard_decision_seconds",
            "Time to a verdict",
            ["operation"],
            buckets=_SECONDS,
            registry=registry,
        )

    def count(self, operation: str, verdict: Verdict, seconds: float) -> None:
        self._decisions.labels(operation, verdict.decision.value).inc()
        if verdict.would:
            self._watched.labels(verdict.would.value).inc()
        self._seconds.labels(operation).observe(seconds)
        for finding in verdict.findings:
            self._findings.labels(finding.layer, finding.code).inc()
