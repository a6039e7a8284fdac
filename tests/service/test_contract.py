from contextlib import contextmanager

from fastapi.testclient import TestClient

from agentguard.service.access import Tokens
from agentguard.service.app import create_app
from tests.integrations.contract import Contract
from tests.service.harness import AGENT, APPROVER, bearer, post, say


class Remote:
    """An agent loop that has nothing but HTTP."""

    def __init__(self, client, world):
        self.client, self.tools = client, world.tools
        self.id = client.post("/v1/conversations", json={"tools": world.schemas}).json()["id"]
        self.waiting, self.answered = {}, []

    def say(self, text):
        say(self.client, text, self.id)

    def call(self, *calls):
        for call in calls:
            wire = {"name": call.name, "arguments": call.arguments, "id": call.id}
            answer = post(self.client, "admit", self.id, call=wire)
            if answer["decision"] == "escalate":
                self.waiting[call.id] = call, answer["approval"]
            else:
                text = self.run(wire) if answer["decision"] == "allow" else answer["message"]
                self.answered.append((call.id, str(text)))

    def run(self, call):
        try:
            result, failed = self.tools[call["name"]](**call["arguments"]), False
        except RuntimeError as error:
            result, failed = str(error), True
        return post(self.client, "results", self.id, call=call, result=result, error=failed)["result"]

    def held(self):
        return set(self.waiting)

    def answer(self, call_id, approve, arguments=None):
        call, id = self.waiting.pop(call_id)
        self.client.post(f"/v1/approvals/{id}/{'approve' if approve else 'deny'}", headers=bearer(APPROVER))
        if self.client.get(f"/v1/conversations/{self.id}/approvals/{id}").status_code == 404:
            self.answered.append((call_id, "Nobody answered in time."))
        else:
            self.call(call)

    def review(self, call_id, approve, *, note="", remember=None):
        call, id = self.waiting.pop(call_id)
        body = {"by": "lee", "reason": note, "remember": remember}
        path = f"/v1/approvals/{id}/{'approve' if approve else 'deny'}"
        assert self.client.post(path, json=body, headers=bearer(APPROVER)).json()["by"] == "lee"
        self.call(call)

    def results(self):
        return self.answered


class TestService(Contract):
    edits_arguments = False
    watches = True

    @contextmanager
    def connect(self, world):
        with TestClient(create_app(world.firewall, Tokens(AGENT, APPROVER)), headers=bearer(AGENT)) as client:
            yield Remote(client, world)
