"""Tracing for AgentGuard's own processes, where no application has set a provider."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agentguard.errors import MissingExtra, warn_once

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")


def export_spans() -> None:
    """Send spans over OTLP/HTTP, if OpenTelemetry's own variables name a collector."""
    for name in [*os.environ]:
        if name.startswith("AGENTGUARD_OTEL_"):  # Claude Code keeps the plain names from its hooks
            os.environ[name.removeprefix("AGENTGUARD_")] = os.environ[name]
    if not any(map(os.environ.get, _ENDPOINTS)) or os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        return
    try:
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        class OursAlone(TracerProvider):
            """Other libraries' spans may quote an error's text, so they only pass the caller's trace on."""

            def get_tracer(self, instrumenting_module_name: str, *rest: Any, **named: Any) -> trace.Tracer:
                ours = instrumenting_module_name == "agentguard"
                return super().get_tracer("agentguard", *rest, **named) if ours else trace.NoOpTracer()

        if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            os.environ.setdefault("OTEL_SERVICE_NAME", "agentguard")
            provider = OursAlone()
            provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
            trace.set_tracer_provider(provider)
    except Exception as error:  # tracing must never keep the guard from starting
        cause = MissingExtra("otel") if isinstance(error, ImportError) else "Check the OTEL_ variables."
        warn_once(f"No span is exported. {cause}")


@contextmanager
def under(traceparent: object) -> Iterator[None]:
    """Decisions made here join the trace that another process names."""
    if not (traceparent and isinstance(traceparent, str) and "opentelemetry.trace" in sys.modules):
        yield
        return
    from opentelemetry import context, propagate

    token = context.attach(propagate.extract({"traceparent": traceparent}))
    try:
        yield
    finally:
        context.detach(token)
