"""Spans, as the real OpenTelemetry SDK exports them."""

import asyncio
import subprocess
import sys
import time

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from agentguard import Context, Firewall, ToolCall

CALL = ToolCall("send_email", {"to": "quagga@supplier.example", "body": "okapi"}, "c1")


@pytest.fixture
def provider(monkeypatch):
    provider = TracerProvider()
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)  # `set_tracer_provider` cannot be undone
    return provider


@pytest.fixture
def spans(provider):
    provider.add_span_processor(SimpleSpanProcessor(exporter := InMemorySpanExporter()))
    return lambda: [s for s in exporter.get_finished_spans() if s.instrumentation_scope.name == "agentguard"]


def letter(firewall):
    talk = firewall.conversation("ticket-1")
    talk.add({"role": "user", "content": "Answer the zebra letter."})
    talk.add_result(ToolCall("read_letter"), "Please write to quagga@supplier.example today.")
    return talk


def test_a_span_names_the_call_and_the_decision_and_no_value(spans):
    firewall = Firewall()
    verdict = firewall.admit(CALL, letter(firewall), Context(user="kim", agent="mailer"))
    [span] = spans()
    assert (span.name, span.status.is_ok) == ("run_guardrail send_email", True)
    expected = {
        "gen_ai.tool.name": "send_email",
        "gen_ai.tool.call.id": "c1",
        "gen_ai.conversation.id": "ticket-1",
        "gen_ai.agent.name": "mailer",
        "user.id": "kim",
        "agentguard.decision": "escalate",
        "agentguard.approval": verdict.approval,
        "agentguard.record": 1,
    }
    assert expected.items() <= dict(span.attributes).items()
    assert "untrusted_destination" in span.attributes["agentguard.findings"]
    assert not any(word in span.to_json() for word in ("zebra", "quagga", "okapi"))


@pytest.mark.parametrize(
    "method", ["check", "acheck", "admit", "aadmit", "run", "arun", "authorize", "aauthorize"]
)
def test_each_decision_is_one_span_under_the_current_one(spans, method):
    checked = []
    firewall = Firewall(rules=[lambda *_: checked.append(time.time_ns())])
    handler = [] if method.endswith(("check", "admit")) else [lambda: "noon"]
    with trace.get_tracer("host").start_as_current_span("turn") as turn:
        result = getattr(firewall, method)(ToolCall("get_time"), *handler)
        if asyncio.iscoroutine(result):
            asyncio.run(result)
    [span] = spans()
    assert span.parent.span_id == turn.context.span_id
    assert span.start_time <= checked[0] <= span.end_time


def test_watch_mode_says_what_would_have_happened(spans):
    firewall = Firewall(mode="watch")
    firewall.admit(CALL, letter(firewall))
    attributes = spans()[0].attributes
    assert (attributes["agentguard.decision"], attributes["agentguard.would"]) == ("allow", "escalate")


def test_only_a_failure_of_the_guard_is_an_error(spans):
    async def slow(*_):
        await asyncio.sleep(60)

    asyncio.run(Firewall(rules=[slow], deadline=0.01).aadmit(CALL))
    Firewall(policy={"deny": ["*"]}).admit(CALL)
    assert [(s.status.is_ok, s.attributes.get("error.type")) for s in spans()] == [
        (False, "deadline"),
        (True, None),
    ]


def test_a_broken_processor_changes_no_verdict(provider):
    class Broken(SpanProcessor):
        def on_end(self, span):
            raise RuntimeError

    provider.add_span_processor(Broken())
    assert Firewall().admit(ToolCall("get_time")).decision == "allow"


def test_the_api_is_not_imported_for_a_host_without_it():
    program = (
        "import sys, agentguard as a; a.Firewall().admit(a.ToolCall('get_time'));"
        "assert not {'opentelemetry', 'urllib.request'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
