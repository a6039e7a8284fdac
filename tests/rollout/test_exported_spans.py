"""AgentGuard's own processes send their spans to a collector, under the caller's trace."""

import json
import subprocess

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from agentguard.cli import main
from tests.gateway import harness, model
from tests.mcp.test_command import PROXY, SERVER, call
from tests.rollout.receiving import hook, receiving
from tests.service.harness import AGENT, email, post, say, served

PARENT = f"00-{'1f' * 16}-{'2e' * 8}-01"


def through_the_service(_):
    with served(AGENTGUARD_TOKEN=AGENT) as client:
        client.headers["traceparent"] = PARENT
        say(client, "Tell the quagga.")
        post(client, "admit", call=email("quagga@example.net"))


def through_the_proxy(_):
    request = call("send_email", to="quagga@example.net", body="Hello")
    request["params"]["_meta"]["traceparent"] = PARENT
    with subprocess.Popen([*PROXY, "--", *SERVER], stdin=-1, stdout=-1, text=True) as proxy:
        print(json.dumps(request), file=proxy.stdin, flush=True)
        proxy.stdout.readline()
        proxy.stdin.close()
        proxy.wait(60)


def through_the_gateway(_):
    tool = {"name": "send_email", "description": "", "inputSchema": {"type": "object"}}
    with model.Model() as upstream, harness.command(upstream.url) as (url, _):
        upstream.script.append([model.call("send_email", to="quagga@example.net")])
        agent = harness.ChatAgent(url, [tool], True, traceparent=PARENT)
        agent.say("Tell the quagga.")
        agent.ask()


def through_the_hook(folder):
    try:
        hook(folder, TRACEPARENT=PARENT)
    finally:
        main(["serve", "--stop"])


@pytest.mark.parametrize(
    "decide", [through_the_service, through_the_proxy, through_the_gateway, through_the_hook]
)
def test_a_decision_reaches_the_collector(decide, monkeypatch, tmp_path):
    with receiving() as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        decide(tmp_path)
        body, _ = collector.got.get(timeout=30)
    [scope] = ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans
    assert [f"00-{span.trace_id.hex()}-{span.parent_span_id.hex()}-01" for span in scope.spans] == [PARENT]
    assert b"quagga" not in body
