import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx

AGENT, APPROVER = "agent-" + "a" * 32, "approver-" + "b" * 32


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def served(*options, **variables):
    """A client of a real `agentguard serve` on loopback, with the agent's token."""
    command = [sys.executable, "-m", "agentguard", "serve", "--port", "0", *options]
    with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=url, headers=bearer(AGENT), timeout=60, trust_env=False) as client:
                yield client
        finally:
            process.terminate()


def post(client, action, id="a", **body):
    response = client.post(f"/v1/conversations/{id}/{action}", json=body)
    assert response.is_success, response.text
    return response.json() if response.content else None


def say(client, text, id="a"):
    post(client, "messages", id, messages=[{"role": "user", "content": text}])


def email(to):
    return {"name": "send_email", "arguments": {"to": to, "body": "The budget is ready."}}


def codes(answer):
    return [finding["code"] for finding in answer["findings"]]
